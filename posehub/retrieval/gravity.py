"""Estimation of the up direction in the camera frame from a 3D pose, as the pitch of the camera.

Pitch is in degrees, and positive when the camera looks down. Roll is taken as 0, since photos are stored upright.
"""

from functools import cache

import numpy as np

from posehub import geometry, skeleton
from posehub.structures import Poses
from posehub.weights import Weights, bundled

PITCH_BIN_EDGES = np.arange(-65, 96, 10, dtype=np.float32)
LAYER_NAMES = ("0", "2", "4")  # the linear layers of the network in `posehub.training.pitch`
BATCH_SIZE = 8192
# Matchers tolerate an ordinary camera tilt, so a pose is rotated only by the excess over these limits.
ORDINARY_PITCH_RANGE = (-15, 20)


def compute_pitch_features(pose: np.ndarray) -> np.ndarray:
    """Return the network input [N, 102] for `pose` [N, 19, 3]: scale-normalized joints and unit bone vectors."""
    joints = geometry.at_pelvis(pose) * (2 * skeleton.ADULT_BONES / geometry.bone_total(pose))
    features = np.concatenate([joints, geometry.unit(geometry.bones(pose))], 1)
    return features.reshape(len(pose), -1).astype(np.float32)


@cache
def load_pitch_weights() -> Weights:
    """Return the bundled weights of the pitch network."""
    return Weights.find(bundled("pitch"))


@cache
def _load_layers() -> list[tuple[np.ndarray, np.ndarray]]:
    arrays = {name: array.astype(np.float32) for name, array in load_pitch_weights().arrays().items()}
    return [(arrays[f"{name}.weight"].T, arrays[f"{name}.bias"]) for name in LAYER_NAMES]


def _predict_bin_logits(pose: np.ndarray) -> np.ndarray:
    *hidden_layers, (output_weight, output_bias) = _load_layers()
    activations = compute_pitch_features(pose)
    for weight, bias in hidden_layers:
        activations = np.maximum(activations @ weight + bias, 0)
    return activations @ output_weight + output_bias


def _estimate_batch(pose: np.ndarray) -> np.ndarray:
    logits = (_predict_bin_logits(pose) + _predict_bin_logits(geometry.mirror(pose))) / 2
    probabilities = np.exp(logits - logits.max(1, keepdims=True))
    probabilities /= probabilities.sum(1, keepdims=True)
    # The median, since the posterior can be bimodal: a person standing below the camera resembles one who lies.
    mass_below_bin = probabilities.cumsum(1) - probabilities
    fraction_below_median = ((0.5 - mass_below_bin) / (probabilities + geometry.TINY)).clip(0, 1)
    return PITCH_BIN_EDGES[0] + fraction_below_median @ np.diff(PITCH_BIN_EDGES)


def estimate_pitch(pose: np.ndarray) -> np.ndarray:
    """Estimate the camera pitch [N] in degrees for each of `pose` [N, 19, 3]. A mirror image has the same pitch."""
    batches = [_estimate_batch(pose[start : start + BATCH_SIZE]) for start in range(0, len(pose), BATCH_SIZE)]
    return np.concatenate([np.zeros(0, np.float32), *batches])


def remove_pitch(points: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """Rotate `points` [N, ..., 3] from cameras with `pitch` [N] degrees to level cameras, in which up is -y."""
    angle = np.radians(pitch).astype(np.float32).reshape(-1, *[1] * (points.ndim - 2))
    x, y, z = np.moveaxis(points, -1, 0)
    return np.stack([x, np.cos(angle) * y + np.sin(angle) * z, np.cos(angle) * z - np.sin(angle) * y], -1)


def compute_excess_pitch(pitch: np.ndarray) -> np.ndarray:
    """Return the rotation [N] in degrees that a matcher needs for `pitch` [N].

    It is 0 within `ORDINARY_PITCH_RANGE`, and grows continuously to the whole pitch at twice that range.
    """
    low, high = ORDINARY_PITCH_RANGE
    return np.interp(pitch, [-180, 2 * low, low, high, 2 * high, 180], [-180, 2 * low, 0, 0, 2 * high, 180])


def level_steep_poses(poses: Poses) -> Poses:
    """Return `poses` with those seen from a steep camera rotated upright, so that standing is not taken for lying."""
    has_depth = poses.best[..., 2].any(1)  # a lifter that gives no 3D leaves it at 0
    excess_pitch = compute_excess_pitch(estimate_pitch(poses.best)) * has_depth
    if not excess_pitch.any():
        return poses
    return Poses(remove_pitch(poses.best, excess_pitch), remove_pitch(poses.hypotheses, excess_pitch), poses.xy)
