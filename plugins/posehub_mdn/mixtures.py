"""Draws pose hypotheses from the network's output."""

from dataclasses import dataclass

import numpy as np

from posehub.methods import make_fixed_noise
from posehub.skeleton import COUNT


@dataclass(frozen=True)
class Prediction:
    """The network's output for B people, in its normalization frame, with K components and R factors.

    estimate: [B, 19, 3], the point estimate.
    means: [B, 19, K, 3].
    sigmas, weights: [B, 19, K].
    factors: [B, R, 19, 3], the low-rank factors of the estimate's error covariance.
    """

    estimate: np.ndarray
    means: np.ndarray
    sigmas: np.ndarray
    weights: np.ndarray
    factors: np.ndarray | None = None

    def sample(self, count: int) -> np.ndarray:
        """Draw hypotheses [B, count, 19, 3]: whole poses from `factors`, or each joint separately if that is None."""
        if self.factors is None:
            return self._sample_joints(count)
        person_count, rank = self.factors.shape[:2]
        errors = make_fixed_noise(count, rank) @ self.factors.reshape(person_count, rank, -1)
        return self.estimate[:, None] + errors.reshape(person_count, count, COUNT, 3)

    def _sample_joints(self, count: int) -> np.ndarray:
        # Each hypothesis takes the same quantile of every joint's depth-sorted components, which correlates its joints.
        order = self.means[..., 2].argsort(-1)
        cumulative_weights = np.take_along_axis(self.weights, order, -1).cumsum(-1)
        quantiles = (np.arange(count) + 0.5) / count
        components = np.take_along_axis(order, (cumulative_weights[..., :-1, None] < quantiles).sum(-2), -1)[..., None]
        means, sigmas = (np.take_along_axis(x, components, 2) for x in (self.means, self.sigmas[..., None]))
        return means.swapaxes(1, 2) + sigmas.swapaxes(1, 2) * make_fixed_noise(count, COUNT, 3)
