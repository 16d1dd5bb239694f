"""`posehub plugins`."""

import os
from pathlib import Path

import click

from posehub.cli.options import MethodSelection, json_option, method_options
from posehub.cli.output import escape_control_characters, print_json, print_plugin_warnings
from posehub.errors import MethodError
from posehub.methods import registry


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def plugins(context: click.Context, as_json: bool) -> None:
    """List the installed methods and their settings, or create or check one."""
    if context.invoked_subcommand:
        return
    print_plugin_warnings()
    for kind, methods in registry.get_registry().methods.items():
        for name, method in methods.items():
            package, _, version = method.package.partition(" ")
            default, settings = registry.DEFAULTS[kind] == name, method.get_settings()
            if as_json:
                details = {"package": package, "version": version, "default": default, "summary": method.get_summary()}
                print_json(
                    {"kind": kind, "name": name, **details, "settings": {n: s.default for n, s in settings.items()}}
                )
                continue
            title = f"{name} (default)" if default else name
            click.echo(escape_control_characters(f"{kind:9}{title:16} {package:10} {method.get_summary()}"))
            for key, setting in settings.items():
                choices = f" One of: {', '.join(setting.choices)}." if setting.choices else ""
                click.echo(
                    escape_control_characters(f"{'':11}--set {name}.{key}={setting.default}  {setting.help}{choices}")
                )


@plugins.command()
@click.argument("name")
@click.option("--kind", type=click.Choice(list(registry.KINDS)), help="By default matcher, or lifter if --trainable.")
@click.option("--trainable", is_flag=True, help="Write a small network, a training script and a model card.")
def new(name: str, kind: str | None, trainable: bool) -> None:
    """Create the directory NAME: a package with a working method called NAME."""
    from posehub.methods.scaffold import write_plugin

    write_plugin(directory := Path(name), kind or ("lifter" if trainable else "matcher"), trainable)
    commands = [f"python {directory / 'train.py'}"] if trainable else []
    commands += [f"pip install {os.path.join('.', directory)}", f"posehub plugins check {directory.name}"]
    click.echo("\n  ".join([f"Wrote {directory}. Next:", *commands]))


@plugins.command()
@click.argument("name")
@json_option
@method_options()
def check(selection: MethodSelection, name: str, as_json: bool) -> None:
    """Test the method NAME or NAME@WEIGHTS, and say what to change."""
    from posehub.testing import run_checks

    methods, method_name = registry.get_registry().methods, name.partition("@")[0]
    kinds = [kind for kind in methods if method_name in methods[kind]]
    if not kinds:
        raise MethodError(
            f"there is no method {method_name!r}; choose from: {', '.join(n for m in methods.values() for n in m)}"
        )
    failed = False
    for kind in kinds:
        for title, failure in run_checks(selection.create_method(kind, name)):
            failed |= failure is not None
            if as_json:
                print_json(
                    {"kind": kind, "name": method_name, "check": title, "passed": failure is None, "advice": failure}
                )
            else:
                click.echo(
                    escape_control_characters(f"ok    {title}" if failure is None else f"FAIL  {title}: {failure}")
                )
    if failed:
        raise SystemExit(1)
