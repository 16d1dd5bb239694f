"""`posehub benchmark`."""

from pathlib import Path

import click

from posehub.cli.leaderboard import print_leaderboard
from posehub.cli.options import MethodSelection, method_options
from posehub.cli.output import print_message
from posehub.errors import InputError, MethodError
from posehub.methods import registry, validation

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.option("--output", "-o", type=_FILE, help="Write the result file, which `posehub leaderboard` reads.")
@click.option("--data", type=_FILE, help="An .npz file with your own true 3D poses, instead of the synthetic data.")
@click.option("--task", "tasks", multiple=True, help="Run only this task, such as lifting or cameras; repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print the result file instead of the table.")
@method_options("detector", "lifter", "matcher", repeat=True)
def benchmark(
    selection: MethodSelection, output: Path | None, data: Path | None, tasks: tuple[str, ...], as_json: bool
) -> None:
    """Score methods against true 3D poses; it needs no data. --detector, --lifter and --matcher are repeatable."""
    from posehub.evaluation.benchmark import Benchmark, build_leaderboard, save_runs
    from posehub.evaluation.benchmark.runs import add_builtin_runs, serialize_runs
    from posehub.gallery import TqdmProgress

    if output and output.suffix.lower() != ".json":
        raise InputError(f"the name of a result file must end in .json, unlike {output.name}")
    if output and not output.expanduser().parent.is_dir():
        raise InputError(f"there is no directory {output.parent} to write {output.name} in")
    detectors, lifters, matchers = [
        [selection.create_method(kind, spec) for spec in selection.specs[kind] or [None]] for kind in registry.KINDS
    ]
    pairs = validation.list_compatible_pairs(lifters, matchers)
    compatible = [(detector, *pair) for detector in dict.fromkeys(detectors) for pair in pairs]
    runner, runs = Benchmark(data, TqdmProgress()), []
    for combination in compatible:
        try:
            runs.append(runner.run(*combination, tasks or None))
        except MethodError as error:
            print_message(f"Error: {error}")
            continue
        if output:
            save_runs(runs, output)  # after each run, so that an interruption loses only the current one
    if runs and as_json:
        click.echo(serialize_runs(runs))
    elif runs:
        print_leaderboard(build_leaderboard(add_builtin_runs(runs)), tasks)
    if len(runs) < len(compatible):
        raise SystemExit(1)
