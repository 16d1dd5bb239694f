"""Ordering people by the probability that they have the query's pose."""

from dataclasses import dataclass

import numpy as np

from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.query import Query
from posehub.retrieval.scores import apply_clarity, compute_scores


@dataclass(frozen=True)
class Ranking:
    """The K people that the options admit, best first: their `indices`, `scores`, `distances` and `mirrored` [K]."""

    indices: np.ndarray
    scores: np.ndarray
    distances: np.ndarray
    mirrored: np.ndarray


def rank_people(query: Query, embeddings: np.ndarray, descriptors: Descriptors) -> Ranking:
    """Rank the people with `embeddings` [G, ...] and `descriptors` for `query`: by score, then by distance."""
    return rank_distances(query, query.metric.compute_distances(query.embeddings, embeddings), descriptors)


def rank_distances(query: Query, version_distances: np.ndarray, descriptors: Descriptors) -> Ranking:
    """Like `rank_people`, for people at the matcher's `version_distances` [V, G] from the versions of `query`."""
    distances, mirrored = query.select_versions(version_distances, descriptors)
    hidden_counts = query.descriptors.count_hidden_joints(descriptors, query.metric.part)
    indices = np.flatnonzero(np.isfinite(distances))
    scores = compute_scores(query, distances[indices], np.where(mirrored, hidden_counts[-1], hidden_counts[0])[indices])
    scores = apply_clarity(scores, descriptors.clarity[indices])
    order = np.lexsort([distances[indices], -scores])
    indices = indices[order]
    return Ranking(indices, scores[order], distances[indices], mirrored[indices])
