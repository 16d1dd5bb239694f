"""The Compare tab: one query through several combinations of methods."""

from typing import Annotated, Any

from pydantic import Field

import posehub
from posehub_demo.context import ActionContext
from posehub_demo.serialization import format_error
from posehub_demo.sessions.uploads import MissingUploadError
from posehub_demo.tabs.arguments import Arguments
from posehub_demo.tabs.search import SearchArguments, compute_search, serialize_cards

MAX_COMBINATIONS = 4


class CompareArguments(Arguments):
    """One search for each combination."""

    searches: Annotated[tuple[SearchArguments, ...], Field(max_length=MAX_COMBINATIONS)]


def _compute_row(context: ActionContext, search: SearchArguments) -> dict[str, Any]:
    try:
        compute_search(context, search)  # loads the weights, so that the second run's time is representative
        result = compute_search(context, search)
    except MissingUploadError:
        raise
    except posehub.PoseHubError as error:
        return {"matches": [], "error": format_error(error)}
    milliseconds = sum(stage["milliseconds"] for kind, stage in result.stages.items() if stage and kind != "detector")
    return {"matches": serialize_cards(context, search.gallery.name, result.matches), "milliseconds": milliseconds}


def compare_combinations(context: ActionContext, arguments: CompareArguments) -> dict[str, Any]:
    """Return a row for each search: its matches and time, or its error."""
    return {"rows": [_compute_row(context, search) for search in arguments.searches]}
