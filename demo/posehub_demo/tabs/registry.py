"""Every action that the page may request, by its function's name."""

from collections.abc import Callable
from typing import Any

from posehub_demo.context import ActionContext
from posehub_demo.tabs import (
    benchmark,
    compare,
    evaluation,
    explore,
    live,
    own_galleries,
    practice,
    queries,
    search,
    viewer,
)

_FUNCTIONS: list[Callable[[ActionContext, Any], Any]] = [
    queries.show_query,
    queries.export_figure,
    search.show_matches,
    search.download_matches,
    viewer.show_match,
    viewer.play_match,
    own_galleries.change_gallery,
    compare.compare_combinations,
    practice.show_subject,
    practice.show_frame,
    practice.download_analysis,
    practice.play_subject,
    practice.compare_subjects,
    practice.show_moment,
    live.search_live,
    live.practice_live,
    explore.explore_gallery,
    benchmark.show_benchmark,
    benchmark.download_benchmark,
    evaluation.evaluate_gallery,
    evaluation.download_evaluation,
    evaluation.show_thumbnails,
]
ACTIONS = {function.__name__: function for function in _FUNCTIONS}
