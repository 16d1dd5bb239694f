"""Confidence intervals and significance tests for the mean of grouped values."""

import numpy as np


def estimate_mean(values: np.ndarray, groups: np.ndarray) -> tuple[float, tuple[float, float] | None, float | None]:
    """Return the mean of `values` [Q], its 95% interval, and the two-sided p-value for a true mean of 0.

    Values with the same entry in `groups` [Q] may be correlated, so this is a t-test with a cluster-robust standard
    error and one degree of freedom less than there are groups. With a single group, there is no interval or p-value.
    """
    from scipy.special import stdtr, stdtrit

    mean = float(values.mean())
    residuals = np.bincount(np.unique_inverse(groups).inverse_indices, values - mean)
    if (degrees := len(residuals) - 1) < 1:
        return mean, None, None
    error = float(np.sqrt(np.square(residuals).sum() * (degrees + 1) / degrees)) / len(values)
    margin = float(stdtrit(degrees, 0.975)) * error
    p_value = float(2 * stdtr(degrees, -abs(mean) / error)) if error else float(mean == 0)
    return mean, (mean - margin, mean + margin), p_value
