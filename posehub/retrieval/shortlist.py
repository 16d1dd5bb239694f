"""Selecting, by a scan of short vectors, the candidates that the matcher then compares exactly."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numkong
import numpy as np

from posehub.devices import cores
from posehub.methods import validation
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.feedback import DistanceFunction, select_by_feedback
from posehub.retrieval.query import Query
from posehub.skeleton import COUNT

MIN_CANDIDATES = 400  # unless the matcher's `shortlist` is smaller
MAX_REEMBEDDED_CANDIDATES = 512  # when a body part needs new embeddings
MIN_PEOPLE_PER_THREAD = 2**16
# In multiples of the number of candidates: the fewest people for whom feedback is used, and the size of its pool.
MIN_FEEDBACK_PEOPLE, FEEDBACK_POOL_SIZE = 40, 10


@dataclass(frozen=True)
class SearchIndex:
    """What is held in memory of a gallery's N people.

    ids: [N], ascending. vectors: [N, D], the matcher's. embeddings: [N, ...], or None in a large gallery.
    """

    ids: np.ndarray
    descriptors: Descriptors
    vectors: np.ndarray
    embeddings: np.ndarray | None

    @cached_property
    def indices_by_feature_presence(self) -> dict[bool, np.ndarray]:
        """The indices of the people with image features (True) and without (False). An empty group is omitted."""
        groups = {value: np.flatnonzero(self.descriptors.has_features == value) for value in (True, False)}
        return {value: indices for value, indices in groups.items() if len(indices)}


def compute_squared_distances(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return float32 [Q, G] between `queries` [Q, D] and `vectors` [G, D], both float32 or both int8, in one pass."""
    distances = np.empty((len(vectors), len(queries)), np.float32)

    def scan_rows(rows: np.ndarray, output: np.ndarray) -> None:
        numkong.cdist(rows, np.ascontiguousarray(queries), "sqeuclidean", out=output)

    thread_count = min(cores(), len(vectors) // MIN_PEOPLE_PER_THREAD)
    if thread_count < 2:
        scan_rows(vectors, distances)
    else:
        with ThreadPoolExecutor(thread_count) as pool:
            list(pool.map(scan_rows, np.array_split(vectors, thread_count), np.array_split(distances, thread_count)))
    return distances.T


def _get_candidate_count(query: Query, person_count: int) -> int:
    matcher = query.metric.matcher
    if not query.metric.uses_stored_embeddings:
        return min(matcher.shortlist, MAX_REEMBEDDED_CANDIDATES)
    fraction = matcher.shortlist_share if query.metric.part == "whole" else 1
    return min(matcher.shortlist, max(MIN_CANDIDATES, int(person_count * fraction)))


def _scan_vectors(query: Query, index: SearchIndex, has_features: bool) -> np.ndarray | None:
    """Return distances [V, N] by the matcher's vectors, or None unless those suit people with `has_features`."""
    metric = query.metric
    if not metric.uses_stored_embeddings or not (has_features or metric.part == "whole"):
        return None
    weights = np.ones(COUNT, np.float32) if metric.weights is None else metric.weights
    vectors = validation.compute_vectors(metric.matcher, query.embeddings, weights)
    return None if vectors is None else compute_squared_distances(vectors, index.vectors)


def _select_nearest(distances: np.ndarray, indices: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` of the ascending `indices` with the smallest `distances` [V, N], in ascending order."""
    nearest = np.minimum(distances[0], distances[-1])
    nearest = nearest if len(indices) == len(nearest) else nearest[indices]
    return indices[np.sort(np.argpartition(nearest, min(count, len(indices) - 1))[:count])]


def _select_in_rounds(
    distances: np.ndarray, indices: np.ndarray, count: int, vectors: np.ndarray, compute_distances: DistanceFunction
) -> np.ndarray:
    """Like `_select_nearest`, but by feedback from `compute_distances`, among a pool of the nearest `vectors`."""
    pool = _select_nearest(distances, indices, FEEDBACK_POOL_SIZE * count)
    distances = distances[:, pool]
    if not (is_finite := np.isfinite(distances).any(0)).all():
        pool, distances = pool[is_finite], distances[:, is_finite]
    if len(pool) <= count:
        return pool
    return pool[select_by_feedback(vectors.take(pool, 0), distances, count, lambda rows: compute_distances(pool[rows]))]


def select_candidates(
    query: Query,
    index: SearchIndex,
    top: int,
    compute_distances: DistanceFunction,
    is_admitted: np.ndarray | None = None,
) -> np.ndarray | slice:
    """Return ascending indices into `index` among which to find the `top` matches of `query`; a slice if all.

    compute_distances: the matcher's, by index. In a large gallery, it is called on the candidates as they are chosen.
    is_admitted: [N] booleans that restrict the candidates.
    """
    count, part = max(_get_candidate_count(query, len(index.ids)), 8 * top), query.metric.part
    if is_admitted is not None and is_admitted.sum() <= count:
        return np.flatnonzero(is_admitted)
    if len(index.ids) <= count:
        return slice(None)
    candidates = []
    # Distances to people with and without image features have different scales, so each group gets a shortlist.
    for has_features, indices in index.indices_by_feature_presence.items():
        if is_admitted is not None and not len(indices := indices[is_admitted[indices]]):
            continue
        if (scanned := _scan_vectors(query, index, has_features)) is not None:
            distances = query.apply_filters(scanned, index.descriptors)
            if len(indices) >= MIN_FEEDBACK_PEOPLE * count:
                candidates.append(_select_in_rounds(distances, indices, count, index.vectors, compute_distances))
            else:
                candidates.append(_select_nearest(distances, indices, count))
        if scanned is None or part != "whole":  # the vectors may leave out a body part's geometry
            distances = query.descriptors.compute_distances(index.descriptors, part)
            candidates.append(_select_nearest(query.apply_filters(distances, index.descriptors), indices, count))
    return candidates[0] if len(candidates) == 1 else np.unique(np.concatenate(candidates))
