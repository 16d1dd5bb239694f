"""An approximation of the pose distance as one dot product, for shortlists.

For the Gram roots q of a query and g of a gallery person, it is sum(w (q - g)^2), with weights w from that person's
confidence. This equals 2 minus twice the dot product of the concatenated `encode_query` and `encode_gallery`.
"""

from functools import cache

import numpy as np

from posehub import geometry
from posehub.skeleton import BODY_NAMES, BONE_NAMES
from posehub_blend.packing import SEGMENT_NORM
from posehub_blend.pose_geometry import JOINT_COUNT, VECTOR_COUNT, VECTOR_WEIGHTS, PoseGeometry

WEIGHT_SCALE = 4  # scales the weights to about the norm of a Gram root


def _build_selection_matrix() -> np.ndarray:
    """Return [15, 32], which selects the limbs, spine, torso width, gaze and centered extremities."""
    identity = np.eye(VECTOR_COUNT, dtype=np.float32)
    weighted = identity * np.sqrt(VECTOR_WEIGHTS)
    points, bones = (
        dict(zip(BODY_NAMES, identity - identity[:JOINT_COUNT].mean(0))),
        dict(zip(BONE_NAMES, weighted[JOINT_COUNT:])),
    )
    limbs = [row for name, row in bones.items() if name.endswith(("elbow", "wrist", "knee", "ankle", "thorax"))]
    width = bones["left_hip"] - bones["right_hip"] + bones["left_shoulder"] - bones["right_shoulder"]
    extremities = [1.3 * row for name, row in points.items() if name.endswith(("wrist", "ankle"))]
    return np.array([*limbs, 0.63 * width, identity[-1], *extremities])


_SELECTION = _build_selection_matrix()
LEG_ROWS = slice(4, 8)  # the thighs and the shins
_SOURCES = np.abs(_SELECTION) > 0.2
# The entries of a symmetric matrix over the main vectors and the vertical, and each one's row and column.
_ROWS, _COLUMNS = np.triu_indices(len(_SELECTION) + 1)
_ENTRY_MEANS = np.eye(len(_SELECTION) + 1, dtype=np.float32)[[_ROWS, _COLUMNS]].mean(0)


@cache
def _get_upper_triangle(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows and columns of a symmetric matrix's distinct entries, and the factors that keep its norm."""
    rows, columns = np.triu_indices(size)
    return rows, columns, np.where(rows == columns, 1, 2**0.5).astype(np.float32)


def compute_gram_root(poses: PoseGeometry, rows: slice = slice(None)) -> np.ndarray:
    """Return [N, 136 or fewer] at unit length: the root of the Gram matrix of the selected `rows` and the vertical.

    It is invariant to yaw, so poses need no canonical frame, which would be unstable. Distances between
    such roots lie within a factor of 1.42 of Procrustes distances.
    """
    vertical = np.broadcast_to(np.array([[0], [0.5], [0]], np.float32), (len(poses.vectors), 3, 1))
    main = np.dstack([poses.vectors @ _SELECTION[rows].T, vertical])
    variances, axes = np.linalg.eigh(main @ main.mT)
    whitened = (axes / (variances[:, None] + 1e-3) ** 0.25).mT @ main
    root = whitened.mT @ whitened
    i, j, factors = _get_upper_triangle(root.shape[1])
    return geometry.unit(root[:, i, j] * factors)


def encode_gallery(poses: PoseGeometry) -> list[np.ndarray]:
    """Return [N, 136], which is w g, and [N, 17], which holds 1 - w for each vector and 1 - sum(w g^2)."""
    confidence = poses.confidence @ _SOURCES.T / _SOURCES.sum(1, dtype=np.float32)
    weights = np.pad(np.square(confidence), [(0, 0), (0, 1)], constant_values=1)
    weights /= np.sqrt(weights.mean(1, keepdims=True))
    # Quantized here as it will be stored, since the terms of the sum must cancel.
    deficits = ((1 - weights) / WEIGHT_SCALE * SEGMENT_NORM).round() / SEGMENT_NORM
    entry_weights, roots = (1 - WEIGHT_SCALE * deficits) @ _ENTRY_MEANS.T, compute_gram_root(poses)
    return [entry_weights * roots, np.column_stack([deficits, 1 - (entry_weights * np.square(roots)).sum(1)])]


def encode_query(poses: PoseGeometry) -> list[np.ndarray]:
    """Return the query segments that multiply those of `encode_gallery`."""
    roots = compute_gram_root(poses)
    return [
        roots,
        np.column_stack([WEIGHT_SCALE * np.square(roots) @ _ENTRY_MEANS, np.ones(len(roots), np.float32)]) / 2,
    ]
