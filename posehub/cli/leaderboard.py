"""`posehub leaderboard`."""

import itertools
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import click

from posehub.cli.options import json_option
from posehub.cli.output import escape_control_characters, print_json
from posehub.errors import InputError
from posehub.files import atomic_write

if TYPE_CHECKING:
    from posehub.evaluation.benchmark import Column, Leaderboard, Row


def _format_score(column: "Column", row: "Row") -> str:
    score = row.scores[column.key]
    text = f"{column.format(score.value):>7}"
    text += f"  {' to '.join(map(column.format, score.interval or ())):>16}"
    if score.difference is not None:
        text += f"  {'+' * (score.difference >= 0) + column.format(score.difference):>7}"
    if score.p_value is not None:
        text += "  p < 0.001" if score.p_value < 0.001 else f"  p = {score.p_value:.3f}"
    return text + "  baseline" * row.is_baseline


def print_leaderboard(board: "Leaderboard", tasks: Collection[str] = (), all_metrics: bool = False) -> None:
    """Print a ranking for the primary metric of each of `tasks` (by default all), or for `all_metrics` of them."""
    width = max(len(escape_control_characters(row.title)) for row in board.rows)
    click.echo(
        escape_control_characters(
            f"On {board.dataset}: each value, its 95% interval, and its paired difference from the baseline."
        )
    )
    for task, group in itertools.groupby(board.columns, lambda column: column.task):
        columns = list(group) if not tasks or task in tasks else []
        # All of the lifting metrics belong together: the best of 20 means little without the single answer.
        for column in columns if all_metrics or task == "lifting" else columns[:1]:
            click.echo(f"\n{column.title}, {column.unit}")
            rows = [row for row in board.rows if column.key in row.scores]
            for row in sorted(rows, key=lambda row: column.get_sort_key(row.scores[column.key].value)):
                click.echo(f"  {escape_control_characters(row.title):{width}}{_format_score(column, row)}")


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE.json]...")
@click.option("--builtin/--no-builtin", default=True, help="Include the built-in methods, if on the same data set.")
@click.option("--all-metrics", is_flag=True, help="Print each task's secondary metrics too.")
@click.option("--table", type=click.Path(dir_okay=False, path_type=Path), help="Write the table to this .csv or .md.")
@json_option
def leaderboard(files: tuple[str, ...], builtin: bool, all_metrics: bool, table: Path | None, as_json: bool) -> None:
    """Merge result files of `posehub benchmark`, with intervals and paired tests against the default methods."""
    from posehub.evaluation.benchmark import build_leaderboard, load_runs
    from posehub.evaluation.benchmark.runs import add_builtin_runs
    from posehub.formats.tables import format_csv

    if table and table.suffix.lower() not in (".csv", ".md"):
        raise InputError(f"the name of a table must end in .csv or .md, unlike {table.name}")
    runs = [run for file in files for run in load_runs(file)]
    board = build_leaderboard(add_builtin_runs(runs) if builtin else runs)
    if table:
        with atomic_write(table) as temporary:
            text = board.to_markdown() if table.suffix.lower() == ".md" else format_csv(board.to_records())
            temporary.write_bytes(text.encode(errors="replace"))
    if as_json:
        for record in board.to_records():
            print_json(record)
    else:
        print_leaderboard(board, all_metrics=all_metrics)
