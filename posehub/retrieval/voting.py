"""Naming a pose by the votes of its labelled neighbours, with rejection of a pose that the gallery lacks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from posehub import geometry

NEIGHBOUR_COUNT = 64
CORE_MEMBER_COUNT = 3  # the nearest members of the winning class
MIN_RELATIVE_DISTANCE = 0.05  # of the neighbours' median distance, so that a copy is no outlier on a log scale
# A logistic model over `compute_vote_features`, then its intercept. `benchmarks/words.py` fits and prints it.
COEFFICIENTS = (1.17, 1.07, -4.09, 2.58, 0.61)
MIN_CONFIDENCE = 0.61
# From the indices [M] of some of the K neighbours to their distances [M, K] to all of them.
DistanceFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Vote:
    """`label` is None if the pose is none of the gallery's classes.

    confidence: in 0..1, the probability that the class with the most votes is right, even if it was rejected.
    """

    label: str | None
    confidence: float


def compute_vote_features(
    query_distances: np.ndarray, compute_distances: DistanceFunction, labels: np.ndarray, class_sizes: np.ndarray
) -> tuple[str, np.ndarray]:
    """Return the label with the most votes, and four features that are independent of the matcher's unit.

    query_distances: [K] ascending, to the K nearest people.
    labels, class_sizes: [K], each one's label and the number of people in the gallery who have it.
    """
    names, class_indices = np.unique(labels, return_inverse=True)
    winner = np.bincount(class_indices, (np.arange(len(labels)) + 2.0) ** -1.5).argmax()
    members, others = np.flatnonzero(class_indices == winner), np.flatnonzero(class_indices != winner)
    core = members[:CORE_MEMBER_COUNT]
    min_distance = MIN_RELATIVE_DISTANCE * np.median(query_distances) + geometry.TINY
    from_query, from_members = (np.log(d.clip(min_distance)) for d in (query_distances, compute_distances(members)))
    # A member's distance to itself is no evidence, so it is replaced by one that is neutral below.
    from_members[np.arange(len(members)), members] = from_query[members]

    # A member of a class is about as far from each neighbour as the class's other members are.
    residuals = from_query - from_members[: len(core)].mean(0)
    margin = from_query[others[:2] if len(others) else -1].mean() - from_query[core].mean()
    contrast = (residuals[others].mean() if len(others) else 0) - residuals[members].mean()
    # The query's rank among the members' distances to each other is near 1 outside the class.
    outlier_rank = ((from_members[:, members] < from_query[members, None]).sum(1).mean() + 0.5) / len(members)
    class_recall = len(members) / min(class_sizes[members[0]], NEIGHBOUR_COUNT)
    relative_margin, relative_contrast = np.arcsinh(np.array([margin, contrast]) / (residuals.std() + 0.01))
    return str(names[winner]), np.array([relative_margin, relative_contrast, outlier_rank, class_recall])


def vote_on_label(
    query_distances: np.ndarray, compute_distances: DistanceFunction, labels: np.ndarray, class_sizes: np.ndarray
) -> Vote:
    """Name a pose from the arguments of `compute_vote_features`. An empty label votes for no class."""
    if not len(labels):
        return Vote(None, 0.0)
    label, features = compute_vote_features(query_distances, compute_distances, labels, class_sizes)
    confidence = float(geometry.sigmoid(np.append(features, 1) @ COEFFICIENTS)) if label else 0.0
    return Vote(label if confidence >= MIN_CONFIDENCE else None, confidence)
