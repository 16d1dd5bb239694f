"""The Leaderboard tab's benchmark: the results that ship with PoseHub, and the user's own result files."""

from dataclasses import asdict
from functools import cache
from typing import Annotated, Any

from pydantic import Field

import posehub
from posehub.evaluation.benchmark import Column, Leaderboard, Score, build_leaderboard, load_builtin_runs, load_runs
from posehub_demo.context import ActionContext
from posehub_demo.serialization import format_error
from posehub_demo.tabs.arguments import Arguments, Name
from posehub_demo.tabs.search import create_table_file

MAX_RESULT_FILES = 20


class BenchmarkArguments(Arguments):
    """The ids of the result files to merge with the built-in results, and a download's file extension."""

    uploads: Annotated[tuple[Name, ...], Field(max_length=MAX_RESULT_FILES)] = ()
    suffix: Name = "json"


@cache
def _build_builtin_leaderboard() -> Leaderboard:
    return build_leaderboard(load_builtin_runs())


def _merge_results(context: ActionContext, upload_ids: list[str]) -> tuple[Leaderboard, dict[str, str]]:
    """Return the leaderboard with every usable file of `upload_ids`, and why each other one was refused, by id."""
    leaderboard, refusals = _build_builtin_leaderboard(), {}
    runs = list(load_builtin_runs()) if upload_ids else []
    for upload_id, path in zip(upload_ids, context.session.uploads.get_paths(upload_ids)):
        try:
            with context.app.queues.interactive.acquire():
                added = load_runs(path, path.name)
                leaderboard = build_leaderboard(runs + added)
            runs += added
        except posehub.PoseHubError as error:
            message = format_error(error)
            refusals[upload_id] = message if path.name in message else f"{path.name}: {message}"
    return leaderboard, refusals


def show_benchmark(context: ActionContext, arguments: BenchmarkArguments) -> dict[str, Any]:
    """Return the table's columns and rows, and the refused files. A smaller `rank` is a better score."""
    leaderboard, refusals = _merge_results(context, list(arguments.uploads))
    builtin_titles = {row.title for row in _build_builtin_leaderboard().rows}

    def serialize_score(column: Column, score: Score) -> dict[str, Any]:
        return {
            "rank": column.get_sort_key(score.value),
            "value": column.format(score.value),
            "interval": score.interval and list(map(column.format, score.interval)),
            "difference": None if score.difference is None else column.format(score.difference),
            "p_value": score.p_value,
        }

    rows = [
        {
            "title": row.title,
            "is_baseline": row.is_baseline,
            "is_added": row.title not in builtin_titles,
            "scores": {
                column.key: serialize_score(column, row.scores[column.key])
                for column in leaderboard.columns
                if column.key in row.scores
            },
        }
        for row in leaderboard.rows
    ]
    columns = [asdict(column) | {"key": column.key} for column in leaderboard.columns]
    return {"dataset": leaderboard.dataset, "columns": columns, "rows": rows, "refusals": refusals}


def download_benchmark(context: ActionContext, arguments: BenchmarkArguments) -> dict[str, str]:
    """Return the table as `posehub leaderboard` writes it."""
    leaderboard, _ = _merge_results(context, list(arguments.uploads))
    return create_table_file(leaderboard.to_records(), "benchmark", arguments.suffix)
