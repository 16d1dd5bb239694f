"""Confidence intervals, paired tests, and the near-duplicate groups that make queries dependent."""

from collections.abc import Sequence

import numpy as np

from posehub.retrieval.copies import compute_edge_descriptors, correlate_edges

RESAMPLE_COUNT = 20_000
MIN_DUPLICATE_CORRELATION = 0.85  # between the gradients of two thumbnails


def compute_wilson_interval(is_correct: np.ndarray) -> list[float]:
    """Return the 95% Wilson score interval of the fraction of true values in `is_correct` [Q]."""
    from scipy.stats import binomtest

    return list(map(float, binomtest(int(is_correct.sum()), len(is_correct)).proportion_ci(method="wilson")))


def compute_paired_p_value(differences: np.ndarray, groups: np.ndarray) -> float:
    """Return the two-sided p-value of `differences` [Q], each -1, 0 or 1, from random sign flips of whole `groups` [Q].

    With one query in each group, this is McNemar's exact test.
    """
    from scipy.stats import permutation_test

    sums = np.bincount(groups, differences)
    if np.count_nonzero(sums) < 2:
        return 1.0
    options = {"permutation_type": "samples", "n_resamples": RESAMPLE_COUNT, "batch": 500, "rng": 0}
    return float(permutation_test([sums[sums != 0]], np.sum, vectorized=True, **options).pvalue)


def group_near_duplicates(thumbnails: Sequence[bytes]) -> np.ndarray:
    """Return a group number [N] for each JPEG in `thumbnails`. Resized, recoloured and mirrored copies share one."""
    from scipy.sparse import csr_array, vstack
    from scipy.sparse.csgraph import connected_components

    if not thumbnails:
        return np.zeros(0, int)
    descriptors = compute_edge_descriptors(thumbnails)
    chunks = np.array_split(descriptors, len(thumbnails) // 1000 + 1, axis=1)
    is_duplicate = vstack(
        [csr_array(correlate_edges(chunk, descriptors)[0] > MIN_DUPLICATE_CORRELATION) for chunk in chunks]
    )
    return connected_components(is_duplicate, directed=False)[1]
