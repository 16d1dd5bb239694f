"""int8 vectors whose Euclidean distances rank as a weighted sum of cosines. Each segment is [N, D], of norm about 1."""

import numpy as np

from posehub.geometry import TINY, unit

SEGMENT_NORM = 124  # the norm of a gallery segment, which stays under 127 after rounding


def _quantize(segment: np.ndarray) -> np.ndarray:
    """Round `segment` at the scale with the least error along its own direction, which would bias every near cosine."""
    candidates = (
        segment * np.linspace(SEGMENT_NORM - 0.5, SEGMENT_NORM + 0.5, 9, dtype=np.float32)[:, None, None]
    ).round()
    errors = np.einsum("tnd,nd->tn", candidates - segment * SEGMENT_NORM, segment)
    return candidates[np.abs(errors).argmin(0), np.arange(len(segment))]


def pack_gallery(segments: list[np.ndarray]) -> np.ndarray:
    """Return gallery vectors, padded to a constant norm so that missing segments and rounding add no bias."""
    rounded = np.hstack([_quantize(segment) for segment in segments])
    padding, remainder = [], len(segments) * 127**2 - np.square(rounded).sum(1)
    for _ in range(len(segments) + 2):
        padding.append(np.floor(np.sqrt(remainder.clip(0, 127**2))))
        remainder -= np.square(padding[-1])
    return np.column_stack([rounded, *padding])


def pack_query(segments: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return query vectors with `weights` [N, segments], scaled together to fill the range of int8."""
    joined = unit(np.hstack([segment * weight[:, None] for segment, weight in zip(segments, weights.T)]))
    padding = np.zeros((len(joined), len(segments) + 2), joined.dtype)
    return np.hstack([joined * (127 / (np.abs(joined).max() + TINY)), padding])
