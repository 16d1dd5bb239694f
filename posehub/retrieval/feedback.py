"""Relevance feedback: choosing which of a pool of candidates the matcher should compare next.

A short vector only approximates the matcher, and in a large gallery thousands of people lie within its error. So the
candidates are compared in rounds. After each, a linear model of the vectors is fitted to the exact distances so far.
"""

from collections.abc import Callable

import numkong
import numpy as np

from posehub.geometry import TINY

ROUND_COUNT = 3
PRIOR_SLOPE = 0.4  # of the standardized exact distance on the standardized approximate one
RANK_OFFSET = 0.03  # as a fraction of the compared people; the model predicts log(rank + offset)
SOLVER_STEPS = 8  # stopping early is what regularizes the fit
# From ascending indices [K] to the matcher's distances [V, K] from the V versions of the query.
DistanceFunction = Callable[[np.ndarray], np.ndarray]


def _fit_linear_model(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return weights [D] for centred `features` [N, D] and `targets` [N], by conjugate gradients on the squared error.

    scipy has this solver, but importing it would take longer than a search.
    """
    weights, residuals = np.zeros(features.shape[1], np.float32), targets.astype(np.float32)
    direction, previous_norm = np.zeros_like(weights), np.inf
    for _ in range(SOLVER_STEPS):
        gradient = residuals @ features
        if (norm := float(gradient @ gradient)) < TINY:
            break
        direction, previous_norm = gradient + norm / previous_norm * direction, norm
        change = features @ direction
        step = norm / (float(change @ change) + TINY)
        weights, residuals = weights + step * direction, residuals - step * change
    return weights


def _predict_ranks(
    vectors: np.ndarray, approximate: np.ndarray, compared: np.ndarray, versions: np.ndarray, exact: np.ndarray
) -> np.ndarray:
    """Return [V, P], which grows with the predicted distance from each version of the query to each of `vectors`.

    approximate: [V, P], the vectors' distances. compared: [K] indices into P, with their `exact` distances [K] from
    the query's `versions` [K].
    """
    targets = np.log(exact.argsort().argsort() + RANK_OFFSET * len(exact), dtype=np.float32)
    sampled = approximate[versions, compared]
    predictions = (approximate - sampled.mean()) * (PRIOR_SLOPE * targets.std() / (sampled.std() + TINY))
    residuals = targets - predictions[versions, compared]
    for version in np.unique(versions):
        rows = versions == version
        features, bias = vectors[compared[rows]].astype(np.float32), residuals[rows].mean()
        features -= (centre := features.mean(0))
        weights = _fit_linear_model(features, residuals[rows] - bias)
        step = np.abs(weights).max() / 127 + TINY  # so that int8 vectors are multiplied without conversion
        quantized = (weights / step).round().astype(vectors.dtype)
        products = np.asarray(numkong.cdist(vectors, quantized[None], "dot", out_dtype="float32"))[:, 0]
        predictions[version] += (products - quantized @ centre) * step + bias
    return predictions


def select_by_feedback(
    vectors: np.ndarray, approximate: np.ndarray, count: int, compute_distances: DistanceFunction
) -> np.ndarray:
    """Compare about `count` of P candidates through `compute_distances`, and return their ascending indices.

    vectors: [P, D], int8 or float32, where P exceeds `count`.
    approximate: [V, P], the vectors' distances from the query's versions. Each column has a finite one; an infinite
        one excludes that version.
    """
    predictions, round_size = approximate, count // ROUND_COUNT
    compared, versions, exact = np.zeros(0, int), np.zeros(0, int), np.zeros(0, np.float32)
    for round_index in range(ROUND_COUNT):
        if round_index:
            predictions = _predict_ranks(vectors, approximate, compared, versions, exact)
        nearest = np.minimum(predictions[0], predictions[-1])
        nearest[compared] = np.inf
        chosen = np.sort(np.argpartition(nearest, round_size)[:round_size])
        chosen_versions = predictions[:, chosen].argmin(0)
        compared, versions = np.append(compared, chosen), np.append(versions, chosen_versions)
        exact = np.append(exact, compute_distances(chosen)[chosen_versions, np.arange(round_size)])
    return np.sort(compared)
