"""The benchmark's tasks. Increase a task's version with any change that alters its results."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from posehub.evaluation.benchmark.dataset import Dataset, View
from posehub.evaluation.benchmark.detections import Corruption, crop_bottom, occlude_joint
from posehub.evaluation.benchmark.predictions import TOP_K, Predictor
from posehub.inference.people import detect

HYPOTHESIS_COUNT = 20
TIMED_QUERY_COUNT = 16
NO_MATCH = -1
# Batches of queries: their sample indices [Q], and each metric's values [Q].
Outcomes = Iterator[tuple[np.ndarray, dict[str, np.ndarray]]]


@dataclass(frozen=True)
class Task:
    """`run(predictor, views)` yields the outcomes of the queries in `views`, or nothing if the task does not apply."""

    version: int
    run: Callable[[Predictor, list[View]], Outcomes]


def _score_rankings(queries: np.ndarray, rankings: list[np.ndarray], ids: np.ndarray) -> dict[str, np.ndarray]:
    """Return each query's first "match", and whether its own value of `ids` [N] is among its top 1 and top 5."""
    hits = {
        f"hit{k}": np.array([ids[query] in ids[ranking[:k]] for query, ranking in zip(queries, rankings)])
        for k in (1, TOP_K)
    }
    return hits | {"match": np.array([next(iter(ranking), NO_MATCH) for ranking in rankings])}


def _select_paired(dataset: Dataset, views: list[View]) -> list[View]:
    """Return `views` with only the samples whose instant the next camera also has, omitting views with none."""
    if (instants := dataset.ids.get("instant")) is None:
        return []
    paired = [(view.indices[np.isin(instants[view.indices], instants[view.candidates])], view) for view in views]
    return [View(indices, view.candidates, view.is_first) for indices, view in paired if len(indices)]


def run_lifting(predictor: Predictor, views: list[View]) -> Outcomes:
    """Compare each sample's lifted pose with the truth."""
    for view in views if predictor.lifter.gives_3d else ():
        yield view.indices, predictor.compute_errors(view.indices, hypotheses=HYPOTHESIS_COUNT)


def run_cameras(predictor: Predictor, views: list[View]) -> Outcomes:
    """Search for each sample's instant among the next camera's samples."""
    for view in _select_paired(predictor.dataset, views):
        rankings = predictor.rank_samples(view.indices, view.candidates)
        yield view.indices, _score_rankings(view.indices, rankings, predictor.dataset.ids["instant"])


def run_classes(predictor: Predictor, views: list[View]) -> Outcomes:
    """Search for the label of each first camera's sample among those of the other groups."""
    dataset = predictor.dataset
    if "label" in dataset.ids:
        queries = np.concatenate([view.indices for view in views if view.is_first])
        candidates = np.concatenate([view.indices for view in dataset.views if view.is_first])
        rankings = predictor.rank_samples(queries, candidates, exclude_same="group")
        yield queries, _score_rankings(queries, rankings, dataset.ids["label"])


def run_corrupted(corruption: Corruption, predictor: Predictor, views: list[View]) -> Outcomes:
    """Lift each first camera's sample after `corruption`, and search for its instant in the next camera's."""
    dataset = predictor.dataset
    for view in _select_paired(dataset, views) or views:
        if view.is_first and dataset.has_images:
            values: dict[str, Any] = {}
            if predictor.lifter.gives_3d:
                errors = predictor.compute_errors(view.indices, corruption)
                values |= {name: errors[name] for name in ("mpjpe", "found")}
            if _select_paired(dataset, [view]):
                rankings = predictor.rank_samples(view.indices, view.candidates, corruption)
                values |= _score_rankings(view.indices, rankings, dataset.ids["instant"])
            yield view.indices, values


def run_parts(predictor: Predictor, views: list[View]) -> Outcomes:
    """Search the next camera's samples by one body part, for another pose that has the query's arms, or its legs."""
    ids = predictor.dataset.ids
    for view in _select_paired(predictor.dataset, views):
        for part in ("arms", "legs"):
            if view.is_first and part in ids:
                rankings = predictor.rank_samples(view.indices, view.candidates, part=part, exclude_same="instant")
                yield view.indices, _score_rankings(view.indices, rankings, ids[part])


def run_speed(predictor: Predictor, views: list[View]) -> Outcomes:
    """Time warm queries, from a decoded image to the ranking of one camera's samples."""
    dataset = predictor.dataset
    if dataset.has_images:
        indices, search = views[0].indices, predictor.build_search(dataset.views[0].indices)
        queries, seconds = indices[:: max(1, len(indices) // TIMED_QUERY_COUNT)][:TIMED_QUERY_COUNT], []
        for photo in dataset.read_photos(np.r_[queries[0], queries]):  # the first one loads the methods
            start = np.array([time.process_time(), time.perf_counter()])
            search(detect(photo, predictor.detector, most=1), None)
            seconds.append(np.array([time.process_time(), time.perf_counter()]) - start)
        yield queries, dict(zip(("cpu_ms", "wall_ms"), 1000 * np.array(seconds[1:]).T))


TASKS = {
    "lifting": Task(1, run_lifting),
    "cameras": Task(1, run_cameras),
    "classes": Task(1, run_classes),
    "occluded": Task(1, partial(run_corrupted, occlude_joint)),
    "cropped": Task(1, partial(run_corrupted, crop_bottom)),
    "parts": Task(1, run_parts),
    "speed": Task(1, run_speed),
}
