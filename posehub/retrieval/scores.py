"""Scores from 0 to 1 that are comparable across methods, parts and queries: the probability of the same pose.

A distance alone does not give that: different standing poses are centimetres apart, while two instances of one backbend
may be far apart. So each distance is weighed against the density of the reference poses around the query.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from posehub.geometry import TINY, sigmoid
from posehub.methods import Lifter, Matcher, validation
from posehub.retrieval.parts import PartMetric
from posehub.retrieval.query import Query
from posehub.synthetic.sampling import make_reference_pairs

MIN_MATCH_SCORE = 0.5  # a best score below this means that the gallery lacks the pose
NEIGHBOUR_COUNT = 5  # a query's isolation is its mean normalized distance to this many reference poses
# Piecewise-linear functions of the isolation: the normalized distance that is tolerated, and the slope of the logit.
# Where poses are dense, the margin (tolerance minus distance) is less informative, so the slope is lower.
ISOLATION_KNOTS, TOLERANCES, LOGIT_SLOPES = (0, 0.5, 2), (0, 0.6, 1.2), (1.8, 4.5, 4.5)
ANCHOR_SCORE, ANCHOR_MARGIN = 0.8, 0.56  # the score at this margin, for any isolation
PARTIAL_QUERY_PENALTY = 0.15  # subtracted from the margin if the query shows only half of the requested body
HIDDEN_JOINT_PROBABILITY = 0.7  # that a joint which is hidden in a photo is positioned like the query's
MAX_CERTAINTY = 0.99  # in `apply_clarity`, so that even at a score of 1 an unclear person ranks below a clear one


@dataclass(frozen=True)
class DistanceCalibration:
    """The scale of one lifter's and matcher's distances for one body part, measured on the reference poses.

    embeddings: those of the reference poses. The three distances are medians from a pose: to itself, to a perturbed
    copy of it, and to any other pose.
    """

    embeddings: np.ndarray
    self_distance: float
    copy_distance: float
    other_distance: float

    def normalize(self, distances: np.ndarray) -> np.ndarray:
        """Map `distances` logarithmically: 0 at `copy_distance`, 1 at `other_distance`. The unit and power cancel."""
        copy, other = (max(value - self.self_distance, TINY) for value in (self.copy_distance, self.other_distance))
        return np.log(np.maximum((distances - self.self_distance) / copy, 1e-6)) / np.log(max(other / copy, 1.1))


@lru_cache(maxsize=64)
def fit_distance_calibration(lifter: Lifter, matcher: Matcher, part: str) -> DistanceCalibration:
    """Measure `lifter` and `matcher` on the body `part` of the reference poses, once for each process."""
    metric = PartMetric(matcher, part)
    originals, copies = (metric.embed(people, validation.lift(lifter, people)) for people in make_reference_pairs())
    self_distances = metric.compute_distances(originals[:8], originals[:8]).diagonal()
    distances = metric.compute_distances(originals, copies)
    medians = (float(np.median(values)) for values in (self_distances, distances.diagonal(), distances))
    return DistanceCalibration(originals, *medians)


def _calibrate_distances(query: Query, distances: np.ndarray) -> np.ndarray:
    calibration = fit_distance_calibration(query.lifter, query.metric.matcher, query.metric.part)
    reference_distances = query.metric.compute_distances(query.embeddings, calibration.embeddings).min(0)
    isolation = calibration.normalize(np.sort(reference_distances)[:NEIGHBOUR_COUNT]).mean()
    margin = np.interp(isolation, ISOLATION_KNOTS, TOLERANCES) - calibration.normalize(distances)
    margin -= PARTIAL_QUERY_PENALTY * (query.metric.part != query.options.part)
    slope = np.interp(isolation, ISOLATION_KNOTS, LOGIT_SLOPES)
    return sigmoid(np.log(ANCHOR_SCORE / (1 - ANCHOR_SCORE)) + slope * (margin - ANCHOR_MARGIN))


def compute_scores(query: Query, distances: np.ndarray, hidden_counts: np.ndarray) -> np.ndarray:
    """Return the scores [G] of people at `distances` [G], in whom `hidden_counts` [G] of the query's joints are hidden.

    The matcher's own `probability` is used if it has one.
    """
    probabilities = validation.compute_probability(query.metric.matcher, distances)
    if probabilities is None:
        probabilities = _calibrate_distances(query, distances.astype(float))
    return probabilities * HIDDEN_JOINT_PROBABILITY ** hidden_counts.astype(float)


def apply_clarity(scores: np.ndarray, clarity: np.ndarray) -> np.ndarray:
    """Return `scores` [G] with their odds multiplied by about `clarity` [G]. A clarity of 1 changes nothing."""
    return scores * clarity / (1 - MAX_CERTAINTY * scores * (1 - clarity))
