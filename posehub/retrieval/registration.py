"""Alignment and comparison of P pairs of square greyscale images, for the verification of copies.

A warp is float32 [P, 2, 2]: the scales, then the shifts in image sides, each for x and y. It maps a position in the
first image of a pair, measured from the centre, to the position in the second.
"""

import numpy as np

from posehub import geometry

MARGIN_FRACTION = 0.08  # of the side; pixels nearer to the border are not compared
DAMPING = 1e-4  # relative to the diagonal of the normal equations


def _get_interior_positions(side: int) -> np.ndarray:
    """Return the centres of the compared pixels along one axis, in image sides from the image's centre."""
    margin = round(MARGIN_FRACTION * side)
    return (np.arange(margin, side - margin, dtype=np.float32) + 0.5) / side - 0.5


def _crop_interior(images: np.ndarray) -> np.ndarray:
    margin = round(MARGIN_FRACTION * images.shape[-1])
    return images[..., margin:-margin, margin:-margin]


def warp_images(images: np.ndarray, warps: np.ndarray) -> np.ndarray:
    """Sample `images` [P, S, S] bilinearly at `warps`. Return the interior [P, I, I], with NaN outside the image."""
    side = images.shape[-1]
    positions = warps[:, 0, :, None] * _get_interior_positions(side) + warps[:, 1, :, None]
    indices = (positions * side + (side - 1) / 2).clip(0, side - 1)
    # The warp is separable, so it is one interpolation matrix for each axis.
    matrices = np.maximum(1 - np.abs(indices[..., None] - np.arange(side, dtype=np.float32)), 0)
    matrices[np.abs(positions) > 0.5] = np.nan
    return matrices[:, 1] @ images @ matrices[:, 0].mT


def refine_warps(first: np.ndarray, second: np.ndarray, warps: np.ndarray, step_count: int) -> np.ndarray:
    """Return `warps` after `step_count` Lucas-Kanade steps that align `second` with `first`, at any gain and bias."""
    pair_count, side = first.shape[:2]
    target, positions = _crop_interior(first), _get_interior_positions(side)
    dy, dx = (_crop_interior(gradient) * side for gradient in np.gradient(first, axis=(1, 2)))
    columns = [dx * positions, dy * positions[:, None], dx, dy, target, np.ones_like(target)]
    jacobian = np.stack(columns, 1).reshape(pair_count, 6, -1)
    hessian = (jacobian @ jacobian.mT).astype(float)
    # The damping keeps the system solvable for an image that is constant along an axis.
    inverse_hessian = np.linalg.inv(hessian * (1 + DAMPING * np.eye(6)) + np.eye(6))[:, :4]
    for _ in range(step_count):
        residuals = np.nan_to_num(warp_images(second, warps) - target, copy=False).reshape(pair_count, -1, 1)
        steps = (inverse_hessian @ (jacobian @ residuals)).reshape(-1, 2, 2).astype(np.float32)
        warps = warps - warps[:, :1] * steps
    return warps


def compute_aligned_edges(first: np.ndarray, second: np.ndarray, warps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the unit-length gradients [2, P, D] of `first` and the warped `second`, and their overlap [P] in 0..1."""
    pairs = np.concatenate([_crop_interior(first), warp_images(second, warps)])
    edges = np.stack(np.gradient(pairs, axis=(1, 2)), 1).reshape(2, len(first), -1)
    is_overlap = np.isfinite(edges[1])
    return geometry.unit(np.where(is_overlap, edges, 0)), is_overlap.mean(1)
