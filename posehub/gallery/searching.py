"""Ranking a snapshot's people for each kind of request: by pose, by text, or in pairs."""

from dataclasses import dataclass, replace

import numpy as np

from posehub.gallery.search_request import SearchRequest
from posehub.gallery.snapshot import Snapshot
from posehub.retrieval.pairs import PairGeometry, select_pairs
from posehub.retrieval.query import Query
from posehub.retrieval.ranking import Ranking, rank_distances
from posehub.retrieval.shortlist import select_candidates
from posehub.retrieval.text import compute_salience, find_changes, score_conditions, score_unchanged_parts
from posehub.retrieval.views import VIEWS

MIN_TEXT_SCORE = 0.05  # a person who fits the text less well than this is no match
MIN_NARROWING_SCORE = 0.3  # the same, where the text only narrows a search by pose
MIN_CANDIDATES, CANDIDATES_PER_MATCH = 256, 8


@dataclass(frozen=True)
class RankedPeople:
    """`ranking`, with indices into the snapshot's index. `is_truncated`: a longer shortlist would add people.

    partners: [K], the second person of each pair, or None unless the search is for pairs.
    """

    ranking: Ranking
    is_truncated: bool
    partners: np.ndarray | None = None


class _Comparer:
    """Compares `query` with the people of `snapshot` through the matcher, with each of them at most once."""

    def __init__(self, snapshot: Snapshot, query: Query) -> None:
        self.snapshot, self.query = snapshot, query
        self._is_compared = np.zeros(len(snapshot.index.ids), bool)
        self._distances = np.empty((len(self._is_compared), len(query.embeddings)), np.float32)

    def compute_distances(self, indices: np.ndarray | slice) -> np.ndarray:
        """Return the distances [V, K] from the query's versions to the people at the ascending `indices`."""
        missing = indices if isinstance(indices, slice) else indices[~self._is_compared[indices]]
        if isinstance(missing, slice) or len(missing):
            metric = self.query.metric
            embeddings = self.snapshot.get_embeddings(metric, missing)
            self._distances[missing] = metric.compute_distances(self.query.embeddings, embeddings).T
            self._is_compared[missing] = True
        return self._distances[indices].T

    def rank(self, candidates: np.ndarray | slice, is_mirrored: bool | None = None) -> Ranking:
        """Rank the people at the ascending indices `candidates`; with `is_mirrored`, for only that version."""
        index, query = self.snapshot.index, self.query
        indices = np.arange(len(index.ids))[candidates] if isinstance(candidates, slice) else candidates
        if not len(indices):
            return Ranking(indices, np.zeros(0), np.zeros(0), np.zeros(0, bool))
        query = query if is_mirrored is None else query.restrict_to_version(is_mirrored)
        ranking = rank_distances(query, self.compute_distances(candidates), index.descriptors[candidates])
        return replace(ranking, indices=indices[ranking.indices])


def _reorder(ranking: Ranking, order: np.ndarray) -> Ranking:
    return Ranking(ranking.indices[order], ranking.scores[order], ranking.distances[order], ranking.mirrored[order])


def rank_by_pose(snapshot: Snapshot, query: Query, top: int, is_admitted: np.ndarray | None = None) -> RankedPeople:
    """Rank enough of the people for whom `is_admitted` [N] is true, by default of all, to find `top` matches."""
    comparer = _Comparer(snapshot, query)
    candidates = select_candidates(query, snapshot.index, top, comparer.compute_distances, is_admitted)
    admitted_count = len(snapshot.index.ids) if is_admitted is None else is_admitted.sum()
    is_truncated = not isinstance(candidates, slice) and len(candidates) < admitted_count
    return RankedPeople(comparer.rank(candidates), bool(is_truncated))


def _rank_by_scores(scores: np.ndarray, is_admitted: np.ndarray, mirrored: np.ndarray, top: int) -> RankedPeople:
    """Rank the best of the people for whom `is_admitted` [N] is true by `scores` [N]."""
    indices, count = np.flatnonzero(is_admitted), max(MIN_CANDIDATES, CANDIDATES_PER_MATCH * top)
    if is_truncated := len(indices) > count:
        indices = np.sort(indices[np.argpartition(-scores[indices], count)[:count]])
    indices = indices[np.argsort(-scores[indices], kind="stable")]
    return RankedPeople(Ranking(indices, scores[indices], 1 - scores[indices], mirrored[indices]), is_truncated)


def _rank_by_text(snapshot: Snapshot, request: SearchRequest, top: int, is_admitted: np.ndarray) -> RankedPeople:
    """Rank by the request's conditions alone, or by its one person's pose as they change or narrow it."""
    scenes, conditions = snapshot.scenes, request.conditions
    bodies = scenes.layouts.bodies
    text_scores = score_conditions(conditions, bodies)
    is_admitted = is_admitted & (text_scores >= MIN_TEXT_SCORE)
    if not request.queries:
        scores = text_scores * compute_salience(conditions, bodies) * scenes.prominence
        return _rank_by_scores(scores, is_admitted, np.zeros(len(scores), bool), top)

    [query], query_body = request.queries, request.layouts.bodies
    changes = find_changes(conditions, query_body)
    if not changes:
        ranked = rank_by_pose(snapshot, query, top, is_admitted & (text_scores >= MIN_NARROWING_SCORE))
        ranking = replace(ranked.ranking, scores=ranked.ranking.scores * np.sqrt(text_scores[ranked.ranking.indices]))
        return replace(ranked, ranking=_reorder(ranking, np.argsort(-ranking.scores, kind="stable")))

    # The changed pose has no keypoints or image features, so the matcher cannot embed it.
    uses_mirror = query.options.mirror and not any(change.side in ("left", "right") for change in changes)
    versions = [query_body, query_body.mirrored][: 1 + uses_mirror]
    similarities = np.stack([score_unchanged_parts(body, bodies, changes, query.options.part) for body in versions])
    filtered = query.apply_filters(np.zeros((len(query.embeddings), len(bodies))), snapshot.index.descriptors)
    similarities *= np.isfinite(filtered[: len(versions)])
    scores = text_scores * similarities.max(0) * scenes.prominence
    return _rank_by_scores(scores, is_admitted & (scores > 0), similarities.argmax(0) == 1, top)


def _rank_pairs(snapshot: Snapshot, request: SearchRequest, top: int, is_admitted: np.ndarray) -> RankedPeople:
    """Shortlist pairs by geometry, then rank them by the matcher's score of both people and by that geometry."""
    scenes, count = snapshot.scenes, max(MIN_CANDIDATES, CANDIDATES_PER_MATCH * top)
    query_pair, mirror = (
        PairGeometry.from_layouts(request.layouts, np.array([[0, 1]])),
        request.queries[0].options.mirror,
    )
    pairs = select_pairs(query_pair, scenes.pair_geometry, scenes.pairs, mirror, count, is_admitted)
    scores, distances = np.zeros(pairs.indices.shape), np.full(pairs.indices.shape, np.inf)
    for column, query in enumerate(request.queries):
        comparer = _Comparer(snapshot, query)
        comparer.compute_distances(np.unique(pairs.indices[:, column]))  # one call is faster than one for each version
        for is_mirrored in np.unique(pairs.mirrored):
            rows = np.flatnonzero(pairs.mirrored == is_mirrored)
            people, inverse = np.unique(pairs.indices[rows, column], return_inverse=True)
            ranking = comparer.rank(people, bool(is_mirrored))
            results = np.tile([0, np.inf], (len(people), 1))
            results[people.searchsorted(ranking.indices)] = np.column_stack([ranking.scores, ranking.distances])
            scores[rows, column], distances[rows, column] = results[inverse].T
    pair_scores = np.sqrt(scores.prod(1)) * pairs.scores * scenes.size_weights[pairs.indices].max(1)
    order = np.argsort(-pair_scores, kind="stable")
    order = order[np.isfinite(distances[order]).all(1)]
    ranking = _reorder(Ranking(pairs.indices[:, 0], pair_scores, distances.mean(1), pairs.mirrored), order)
    return RankedPeople(ranking, len(pair_scores) == count, pairs.indices[order, 1])


def rank_request(snapshot: Snapshot, request: SearchRequest, top: int) -> RankedPeople:
    """Rank enough of the people in `snapshot`, which is not empty, to find `top` matches of `request`."""
    if len(request.queries) == 1 and not request.conditions and request.view is None:
        return rank_by_pose(snapshot, request.queries[0], top)  # this needs no scenes
    is_admitted = np.ones(len(snapshot.index.ids), bool)
    if request.view is not None:
        is_admitted = snapshot.scenes.views == VIEWS.index(request.view)
    if len(request.queries) == 2:
        return _rank_pairs(snapshot, request, top, is_admitted)
    if request.conditions:
        return _rank_by_text(snapshot, request, top, is_admitted)
    return rank_by_pose(snapshot, request.queries[0], top, is_admitted)
