"""Options that several commands share."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from posehub import skeleton
from posehub.cli.output import print_message, print_plugin_warnings
from posehub.devices import choose_device
from posehub.errors import InputError
from posehub.methods import registry

if TYPE_CHECKING:
    from posehub.gallery import Gallery

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object per line.")
mirror_option = click.option("--mirror/--no-mirror", default=True, help="Whether mirror images match.")
part_option = click.option(
    "--part", type=click.Choice(list(skeleton.PARTS)), default="whole", help="The body part to compare."
)
angle_option = click.option(
    "--angle",
    type=click.Choice(["any", "same", "other"]),
    default="any",
    help="The camera angle, relative to the query's.",
)
time_option = click.option(
    "--time", type=click.FloatRange(0), help="For a video: the frame's time in seconds; by default the middle."
)


def _parse_size(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*([1-9]\d{0,5})\s*[xX\u00d7*,]\s*([1-9]\d{0,5})\s*", text)):
        raise click.BadParameter(f"{text!r} is not a width and a height in pixels, such as 1920x1080")
    return int(match[1]), int(match[2])


def keypoint_options[Command: Callable[..., None]](command: Command) -> Command:
    """Add `--layout` and `--size`, which the command gets as `layout` and `size`; see `posehub.read_keypoints`."""
    layout_help = "For keypoint files: the order of the points, such as body25b, if it is ambiguous. Repeatable."
    size_help = "For keypoint files with normalized coordinates: the image size in pixels."
    command = click.option("--size", metavar="WIDTHxHEIGHT", callback=_parse_size, help=size_help)(command)
    return click.option("--layout", multiple=True, metavar="NAME", help=layout_help)(command)


@dataclass(frozen=True)
class MethodSelection:
    """The methods selected on the command line: `specs` by kind, `settings` by method name, and the `device`."""

    specs: dict[str, tuple[str, ...]]
    settings: dict[str, dict[str, str]]
    device: str | None

    def create_method(self, kind: str, spec: str | None = None) -> Any:
        """Create the method of `kind` that `spec` names, by default the selected one, with its settings applied."""
        spec = spec or next(iter(self.specs.get(kind, ())), registry.DEFAULTS[kind])
        return getattr(registry, kind)(spec, self.device, **self.settings.get(registry.parse_spec(spec)[0], {}))

    def open_gallery(self, source: str, output: str | None = None, **options: Any) -> "Gallery":
        """Call `posehub.open_gallery` with progress bars, and print each skipped photo with the reason."""
        from posehub.gallery import TqdmProgress, open_gallery

        options = {"detector": self.create_method("detector")} | options
        gallery = open_gallery(source, output, device=self.device, progress=TqdmProgress(), **options)
        for photo, reason in gallery.report.skipped.items():
            print_message(f"Skipped {photo}: {reason}")
        return gallery


def _parse_settings(texts: tuple[str, ...]) -> dict[str, dict[str, str]]:
    methods_by_name = {
        name: method_class
        for methods in registry.get_registry().methods.values()
        for name, method_class in methods.items()
        if method_class.get_settings()
    }
    settings: dict[str, dict[str, str]] = {}
    for text in texts:
        key, equals, value = text.partition("=")
        method, _, name = key.partition(".")
        if not equals or method not in methods_by_name or name not in methods_by_name[method].get_settings():
            choices = ", ".join(
                f"{method}.{name}" for method in methods_by_name for name in methods_by_name[method].get_settings()
            )
            raise InputError(f"--set takes METHOD.SETTING=VALUE, not {text!r}; choose from: {choices}")
        settings.setdefault(method, {})[name] = value
    return settings


def method_options(*kinds: str, repeat: bool = False) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that adds an option for each of `kinds`, plus `--set` and `--device`.

    The command receives them as a `MethodSelection` in its first argument. With `repeat`, a kind may be given twice.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run_command(settings: tuple[str, ...], device: str | None, **command_options: Any) -> None:
            print_plugin_warnings()
            selection = MethodSelection(
                {kind: command_options.pop(kind) for kind in kinds}, _parse_settings(settings), device
            )
            if device:
                choose_device(device)
            for kind, specs in selection.specs.items():
                if len(specs) > 1 and not repeat:
                    raise click.UsageError(f"--{kind} is given {len(specs)} times; only `evaluate` takes several")
                for spec in specs or [None]:
                    selection.create_method(kind, spec)  # fail on a wrong name before any slow work
            command(selection, **command_options)

        options = [
            click.option(
                f"--{kind}",
                multiple=True,
                metavar="NAME[@WEIGHTS][,SETTING=VALUE]",
                help=f"See `posehub plugins`; by default {registry.DEFAULTS[kind]}.",
            )
            for kind in kinds
        ]
        options += [
            click.option(
                "--set", "settings", multiple=True, metavar="METHOD.SETTING=VALUE", help="Change a method's setting."
            ),
            click.option("--device", help="cuda, mps or cpu; by default the first of these that works."),
        ]
        decorated: Callable[..., None] = run_command
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate
