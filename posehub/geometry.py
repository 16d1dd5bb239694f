"""Geometry on batches of poses.

A pose is [..., 19, 3] in the camera's frame: x right, y down, z away. Rotation matrices act on row vectors.
"""

import numpy as np

from posehub import skeleton

__all__ = [
    "TINY",
    "at_pelvis",
    "bend",
    "best_rotation",
    "body",
    "bone_total",
    "bones",
    "build_rotation",
    "canonical",
    "centred",
    "compute_aligned_error",
    "fit_over",
    "fit_upright_rotation",
    "mirror",
    "miss_ratios",
    "mpjpe",
    "pa_mpjpe",
    "pair_sums",
    "rotate_between",
    "shape_vectors",
    "sigmoid",
    "squared_distances",
    "torso_frame",
    "turn_towards",
    "turn_upright",
    "turned_similarity",
    "unit",
    "weakest",
]

TINY = 1e-8
_NEXT_AXES, _PREVIOUS_AXES = np.array([1, 2, 0]), np.array([2, 0, 1])
# The alignment template: each joint's (lateral offset, height above the pelvis). Its torso is broad and its limbs are
# short, so the torso dominates the alignment.
_TEMPLATE = {
    "shoulder": (0.3, 0.5),
    "elbow": (0.15, 0.2),
    "wrist": (0.0, 0.0),
    "hip": (0.3, 0.0),
    "knee": (0.1, -0.3),
    "ankle": (0.05, -0.5),
    "neck": (0.0, 0.6),
    "top": (0.0, 0.8),
    "pelvis": (0.0, 0.0),
    "thorax": (0.0, 0.5),
}


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale `vectors` to unit length along the last axis. A zero vector stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + TINY)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """Compute 1 / (1 + exp(-`logits`)) without overflow."""
    return 0.5 + np.tanh(logits / 2) / 2


def body(pose: np.ndarray) -> np.ndarray:
    """Convert `pose` [..., 19, D] to the 16 body joints [..., 16, D], in the order of `skeleton.BODY_NAMES`."""
    return skeleton.BODY @ pose


def bones(pose: np.ndarray) -> np.ndarray:
    """Return the 15 bone vectors [..., 15, D] of `pose` [..., 19, D], in the order of `skeleton.BONE_NAMES`."""
    return skeleton.BONES @ pose


def bend(points: np.ndarray, root: int, middle: int, end: int) -> np.ndarray:
    """Return the flexion [...] in degrees at the joint `middle` of `points` [..., 19, D]; 0 is straight.

    `root`, `middle` and `end` are the indices of the limb's three joints.
    """
    upper, lower = (unit(points[..., b, :] - points[..., a, :]) for a, b in ((root, middle), (middle, end)))
    return np.degrees(np.arccos((upper * lower).sum(-1).clip(-1, 1)))


def weakest(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the minimum of `weights` [..., 19] over the keypoints used by each of `rows` [R, 19], as [..., R].

    `rows` is `skeleton.BODY` or `skeleton.BONES`.
    """
    return np.where(rows != 0, weights[..., None, :], np.inf).min(-1)


def bone_total(pose: np.ndarray) -> np.ndarray:
    """Return the total bone length [..., 1, 1] of `pose`, for scale normalization."""
    return np.linalg.norm(bones(pose), axis=-1).sum(-1)[..., None, None] + TINY


def at_pelvis(pose: np.ndarray) -> np.ndarray:
    """Translate `pose` so that its pelvis, the midpoint of the hips, is at the origin."""
    return pose - pose[..., skeleton.HIPS, :].mean(-2, keepdims=True)


def mirror(points: np.ndarray) -> np.ndarray:
    """Negate x and swap the left and right joints of `points` [..., 19, D]."""
    mirrored = points[..., skeleton.MIRROR, :]
    mirrored[..., 0] *= -1
    return mirrored


def _cross(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return `np.cross(a, b)` for [..., 3], with a fraction of its overhead for a few vectors."""
    return a.take(_NEXT_AXES, -1) * b.take(_PREVIOUS_AXES, -1) - a.take(_PREVIOUS_AXES, -1) * b.take(_NEXT_AXES, -1)


def torso_frame(pose: np.ndarray) -> np.ndarray:
    """Return the torso's axes [..., 3, 3] as rows: left, down and back.

    The result is the identity for an upright `pose` that faces the camera.
    """
    shoulders, hips = pose.take(skeleton.SHOULDERS, -2), pose.take(skeleton.HIPS, -2)
    down = unit((hips - shoulders).sum(-2) / 2)
    across = shoulders + hips
    back = unit(_cross(across[..., 0, :] - across[..., 1, :], down))
    return np.stack([_cross(down, back), down, back], -2)


def centred(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Subtract from `points` [..., J, D] their mean, weighted by `weights` [..., J]."""
    w = weights[..., None]
    return points - (points * w).sum(-2, keepdims=True) / (w.sum(-2, keepdims=True) + TINY)


def fit_over(points: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Scale and translate `points` [..., J, 2] to fit `target`, by least squares with `weights` [..., J]."""
    a, b, w = centred(points, weights), centred(target, weights), weights[..., None]
    scale = (w * a * b).sum((-1, -2), keepdims=True) / ((w * a * a).sum((-1, -2), keepdims=True) + TINY)
    return a * np.abs(scale) + (target - b)


def best_rotation(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the rotation R [..., 3, 3] that brings `points @ R` closest to `target` (the Kabsch algorithm).

    Both inputs are centred [..., J, 3] arrays. R is never a reflection.
    """
    u, _, vt = np.linalg.svd(np.swapaxes(points, -1, -2) @ target)
    u[..., -1] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def turn_towards(pose: np.ndarray, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Rotate `pose` [J, 3] about the vertical axis to best fit `target`, weighting joints by `weights` [J]."""
    return pose @ fit_upright_rotation(pose, target, weights)


def fit_upright_rotation(points: np.ndarray, target: np.ndarray, weights: np.ndarray, tilt: float = 0) -> np.ndarray:
    """Return the rotation R [3, 3] that brings `points @ R` closest to `target` [J, 3], weighted by `weights` [J].

    R has any yaw, and at most `tilt` radians of pitch and of roll. It rotates about the origin, so centre the inputs.
    """
    matrices = np.hstack([(points * weights[:, None]).T @ target, np.eye(3)])
    turn_upright(matrices, tilt)
    return matrices[:, 3:].T


def build_rotation(rotation_vectors: np.ndarray) -> np.ndarray:
    """Convert `rotation_vectors` [..., 3] (axis times angle in radians) to matrices [..., 3, 3] for row vectors.

    This is Rodrigues' formula. It is not taken from scipy, which is too slow to import for a cold search.
    """
    angle = np.linalg.norm(rotation_vectors, axis=-1)[..., None, None]
    axis, identity = unit(rotation_vectors)[..., None, :], np.eye(3, dtype=angle.dtype)
    cos, sin = np.cos(angle), np.sin(angle)
    return identity * cos + np.cross(axis, identity) * sin + axis.mT * axis * (1 - cos)


def rotate_between(vectors: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Apply to `vectors` [..., 3] the smallest rotation that takes the direction `start` [3] to `end` [3]."""
    axis = np.cross(start, end)
    angle = np.arctan2(sine := np.linalg.norm(axis), start @ end)
    if sine < TINY:  # parallel or opposite directions: any perpendicular axis works
        axis = np.cross(start, np.eye(3)[np.abs(start).argmin()])
    return vectors @ build_rotation(axis / max(np.linalg.norm(axis), TINY) * angle)


def mpjpe(pose: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the mean per-joint position error [...] of `pose` over the body joints, in the unit of `truth`.

    The pelvises are aligned, and `pose` is scaled to the total bone length of `truth`.
    """
    scaled = at_pelvis(pose) * bone_total(truth) / bone_total(pose)
    return np.linalg.norm(body(scaled - at_pelvis(truth)), axis=-1).mean(-1)


def pa_mpjpe(pose: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the Procrustes-aligned MPJPE [...] of `pose` over the body joints, in the unit of `truth`."""
    return compute_aligned_error(body(pose), body(truth))


def compute_aligned_error(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the mean distance [...] from `points` to `target` [..., J, 3] after Procrustes alignment.

    The alignment is the best rotation, scale and translation, without reflection. The result is in `target`'s unit.
    """
    a, b = (p - p.mean(-2, keepdims=True) for p in (points, target))
    a = a @ best_rotation(a, b)
    scale = (a * b).sum((-1, -2), keepdims=True) / ((a * a).sum((-1, -2), keepdims=True) + TINY)
    return np.linalg.norm(a * scale - b, axis=-1).mean(-1)


def miss_ratios(best: np.ndarray, hypotheses: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return calibration ratios [N, 15]: each body joint's error divided by its predicted 90% radius.

    The error is the distance from `best` [N, 19, 3] to `truth`, which is first scaled to the bone length of `best`. The
    radius is that of the ball around `best` that contains 90% of `hypotheses` [N, H, 19, 3]. All poses have their
    pelvis at the origin, so that joint is left out.
    """
    radii = np.quantile(np.linalg.norm(body(hypotheses - best[:, None]), axis=-1), 0.9, axis=1)
    errors = np.linalg.norm(body(truth * bone_total(best) / bone_total(truth) - best), axis=-1)
    return np.delete(errors / (radii + TINY), skeleton.BODY_NAMES.index("pelvis"), -1)


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the squared Euclidean distances [A, B] between the rows of `a` [A, D] and `b` [B, D]."""
    return np.maximum(np.einsum("ij,ij->i", a, a)[:, None] + np.einsum("ij,ij->i", b, b) - 2 * a @ b.T, 0)


def pair_sums(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the dot products [K, L, A, B] of the rows of `a` [K, A, J] and `b` [L, B, J], in one matrix product."""
    count = a.shape[-1]
    return (a.reshape(-1, count) @ b.reshape(-1, count).T).reshape(*a.shape[:2], *b.shape[:2]).swapaxes(1, 2)


def turn_upright(matrices: np.ndarray, tilt: float) -> None:
    """Rotate the first axis of `matrices` [3, 3 + K, ...] in place to maximize the trace of the leading 3 x 3 block.

    That block is the cross-covariance of two point sets, and the other K columns are vectors that rotate with it. Yaw
    is unconstrained, and pitch and roll are each limited to `tilt` radians. The limit allows for camera tilt, but does
    not let a lying pose match a standing one.
    """
    m = matrices
    # The optimal rotation about one axis has a closed form, so use coordinate descent over the axes.
    for i, j, limit in [(0, 2, np.pi), *[(0, 1, tilt), (1, 2, tilt), (0, 2, np.pi)] * (tilt > 0)]:
        angle = np.arctan2(m[i, j] - m[j, i], m[i, i] + m[j, j]).clip(-limit, limit)
        cos, sin = np.cos(angle), np.sin(angle)
        m[i], m[j] = cos * m[i] - sin * m[j], sin * m[i] + cos * m[j]


def turned_similarity(
    a: np.ndarray, a_weights: np.ndarray, b: np.ndarray, b_weights: np.ndarray, tilt: float
) -> np.ndarray:
    """Return the cosine similarities [A, B] of the point sets `a` [A, J, 3] and `b` [B, J, 3] after alignment.

    Each pair is centred and aligned by `turn_upright` with `tilt`. Point j has the weight `a_weights[:, j] *
    b_weights[:, j]`.
    """

    def compute_moments(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        x = np.ascontiguousarray(points.transpose(2, 0, 1))
        return np.concatenate([x, np.ones_like(x[:1]), (x * x).sum(0, keepdims=True)]) * weights

    sums = pair_sums(compute_moments(a, a_weights), compute_moments(b, b_weights))
    total, sum_a, sum_b = sums[3, 3] + TINY, sums[:3, 3], sums[3, :3]
    cross = sums[:3, :3] - sum_a[:, None] * (sum_b / total)
    variance_product = (sums[4, 3] - (sum_a * sum_a).sum(0) / total) * (sums[3, 4] - (sum_b * sum_b).sum(0) / total)
    turn_upright(cross, tilt)
    return (np.trace(cross) / np.sqrt(np.maximum(variance_product, TINY))).clip(-1, 1)


def canonical(pose: np.ndarray) -> np.ndarray:
    """Rotate `pose` into its own `torso_frame`, which makes it independent of the camera."""
    return pose @ np.swapaxes(torso_frame(pose), -1, -2)


def shape_vectors(joints: np.ndarray) -> np.ndarray:
    """Align body `joints` [N, 16, 3] to a template, and return them as unit vectors [N, 48].

    Euclidean distances between these approximate Procrustes distances, well enough to select candidates.
    """
    joints = joints - joints.mean(1, keepdims=True)
    # Aligning to a template is more stable than `torso_frame`, which depends on only four joints.
    template = np.zeros((len(skeleton.BODY), 3), np.float32)
    for row, name in enumerate(skeleton.BODY_NAMES):
        side, _, kind = name.rpartition("_")
        lateral, height = _TEMPLATE[kind]
        template[row, :2] = lateral * {"left": 1, "right": -1}.get(side, 0), -height
    aligned = joints @ best_rotation(joints, template - template.mean(0))
    return unit(aligned.reshape(len(joints), template.size))
