"""The Leaderboard tab's evaluation of every combination of methods on one gallery."""

from typing import Annotated, Any, Literal

from pydantic import Field

import posehub
from posehub.evaluation import NO_ANSWER, Evaluation
from posehub.methods import list_combinations
from posehub_demo.context import ActionContext
from posehub_demo.serialization import encode_data_url, format_error, get_display_name
from posehub_demo.tabs.arguments import Arguments, GalleryChoice, Index, Name
from posehub_demo.tabs.search import create_table_file

MAX_THUMBNAILS = 200
EVALUATORS = {"classes": posehub.evaluate, "cameras": posehub.evaluate_cameras}


class EvaluationArguments(Arguments):
    """The `test` of `posehub evaluate` to run on `gallery`."""

    gallery: GalleryChoice
    test: Literal["classes", "cameras"]


def _serialize_queries(evaluation: Evaluation) -> dict[str, Any]:
    """Return the classes, and each photo's name, main person's id (None without one) and class index."""
    return {
        "classes": evaluation.classes,
        "names": list(map(get_display_name, evaluation.photos)),
        "ids": [None if person_id == NO_ANSWER else person_id for person_id in evaluation.ids.tolist()],
        "labels": evaluation.truth.tolist(),
    }


def _run_evaluation(context: ActionContext, arguments: EvaluationArguments) -> dict[str, Any]:
    app, job, gallery = context.app, context.job, context.get_gallery(arguments.gallery.name)
    pairs = [(app.create_method("lifter", a), app.create_method("matcher", b)) for a, b in list_combinations()]
    rows: list[dict[str, Any]] = []
    table: dict[str, Any] = {"rows": rows, "queries": None, "first_matches": []}

    def report_progress(task: str, done: int, total: int) -> None:
        job.report_progress(task, len(rows), len(pairs))

    with app.queues.evaluation.acquire():
        report_progress("Starting", 0, 0)
        for result in EVALUATORS[arguments.test](gallery, pairs, progress=report_progress):  # type: ignore[operator]
            row = result.as_dict()
            rows.append(row | {"error": format_error(row["error"])} if "error" in row else row)
            table["first_matches"].append(result.nearest.tolist() if isinstance(result, Evaluation) else None)
            if isinstance(result, Evaluation) and not table["queries"]:
                table["queries"] = _serialize_queries(result)
            job.partial_result = {"rows": list(rows)}
    return table


def evaluate_gallery(context: ActionContext, arguments: EvaluationArguments) -> dict[str, Any]:
    """Return the `rows` of `posehub evaluate`, and for each row the index of every query's first match, or -1.

    A complete table without failures, on a shared gallery, is kept for all users.
    """
    if arguments.gallery.name in context.session.galleries:
        return _run_evaluation(context, arguments)
    key = arguments.gallery.name, arguments.test
    table = context.app.shared_results.get(key) or _run_evaluation(context, arguments)
    if not any("error" in row for row in table["rows"]):
        context.app.shared_results[key] = table
    return table


class TableArguments(Arguments):
    """The `rows` that the page shows, as a file with the extension `suffix`."""

    rows: list[dict[str, Any]]
    suffix: Name


def download_evaluation(context: ActionContext, arguments: TableArguments) -> dict[str, str]:
    """Return the table as `posehub evaluate` writes it."""
    return create_table_file(arguments.rows, "leaderboard", arguments.suffix)


class ThumbnailArguments(Arguments):
    """The people with `ids` in `gallery`."""

    gallery: GalleryChoice
    ids: Annotated[tuple[Index, ...], Field(max_length=MAX_THUMBNAILS)]


def show_thumbnails(context: ActionContext, arguments: ThumbnailArguments) -> dict[int, str]:
    """Return the thumbnails as data URLs, by id."""
    thumbnails = context.get_gallery(arguments.gallery.name).get_thumbnails(arguments.ids)
    return {person_id: encode_data_url(jpeg) for person_id, jpeg in thumbnails.items()}
