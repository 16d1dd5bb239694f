"""Separation of a real difference between two people's limbs from the error of estimating them from photos.

A photo fixes a bone well across its line of sight, and badly along it. So the difference between two limbs is weighed
against a full covariance, and explained by the most probable of four models: no change, a swing of the whole limb, a
change of the lower bone alone, or both.
"""

from dataclasses import dataclass

import numpy as np

from posehub import geometry
from posehub.comparison.pose_pair import UncertainPose

# The noise model was fitted by maximum likelihood on rendered pairs with one known change.
BASE_NOISE, DEPTH_NOISE = 0.018, 0.02  # metres; standard deviations of a bone's end, in any direction and in depth
FORESHORTENING_NOISE = 0.14  # of a bone's extent in depth, whose sign and size are ambiguous in a photo
YAW_NOISE = 0.08  # radians, of the estimated angle between the two cameras
HYPOTHESIS_WEIGHT, DETECTION_WEIGHT = 0.35, 0.6  # factors on the lifter's and the detector's variances
DEGREES_OF_FREEDOM = 4  # of the Student's t distribution of the errors
CHANGE_SCALE = 0.45  # radians; the standard deviation of a real change
ESTIMATION_SCALE = 0.9  # radians; a wider prior for the amount of a change, so that it is not biased low
MODEL_PRIORS = np.array([0.65, 0.15, 0.15, 0.05])  # no change, swing, lower bone, both


@dataclass(frozen=True)
class LimbChange:
    """A limb's estimated bone directions [2, 3] in the `query` and in the `reference`, given that they differ.

    log_odds: that they differ at all. swings: the upper bone is part of the difference.
    """

    query: np.ndarray
    reference: np.ndarray
    log_odds: float
    swings: bool


def _get_bones(poses: np.ndarray, chain: list[int]) -> np.ndarray:
    """Return the vectors [..., 2, 3] between the three joints `chain` of `poses` [..., 19, 3]."""
    return np.diff(poses[..., chain, :], axis=-2)


def _join_blocks(blocks: np.ndarray) -> np.ndarray:
    """Return the block diagonal matrix [6, 6] of `blocks` [2, 3, 3]."""
    return np.einsum("ab,aij->aibj", np.eye(2), blocks).reshape(6, 6)


def _project_on_tangents(directions: np.ndarray) -> np.ndarray:
    """Return the projections [2, 3, 3] onto the planes that are orthogonal to `directions` [2, 3]."""
    return np.eye(3) - directions[:, :, None] * directions[:, None]


def _estimate_covariance(person: UncertainPose, chain: list[int]) -> np.ndarray:
    """Return the covariance [6, 6] of the two unit bone vectors along `chain`."""
    bones = _get_bones(person.pose, chain)
    directions = geometry.unit(bones)
    errors = (geometry.unit(_get_bones(person.hypotheses, chain)) - directions).reshape(-1, 6)
    lengths = np.linalg.norm(bones, axis=1, keepdims=True) + geometry.TINY
    depth_errors = DEPTH_NOISE / lengths * (_project_on_tangents(directions) @ person.depth_axis)
    extent_errors = FORESHORTENING_NOISE * np.outer(directions @ person.depth_axis, person.depth_axis)
    joint_noise = person.detection_uncertainty[chain]
    variances = BASE_NOISE**2 + DETECTION_WEIGHT * np.maximum(joint_noise[:-1], joint_noise[1:]) ** 2
    return (
        HYPOTHESIS_WEIGHT * errors.T @ errors / len(errors)
        + sum(_join_blocks(vectors[:, :, None] * vectors[:, None]) for vectors in (depth_errors, extent_errors))
        + np.diag(np.repeat(variances / lengths[:, 0] ** 2, 3))
    )


def estimate_limb_change(query: UncertainPose, reference: UncertainPose, chain: list[int]) -> LimbChange:
    """Estimate how the limb with the joints `chain` (root, middle, end) differs between two aligned people."""
    own, other = (geometry.unit(_get_bones(person.pose, chain)) for person in (query, reference))
    middle, difference = geometry.unit(own + other), (other - own).ravel()
    # Row k: how both bones move under a small rotation about the axis k.
    rotations = np.cross(np.eye(3)[:, None], middle).reshape(3, 6)
    own_noise, other_noise = (_estimate_covariance(person, chain) for person in (query, reference))
    other_noise += YAW_NOISE**2 * np.outer(rotations[1], rotations[1])
    tangents = _project_on_tangents(middle)
    swing, lower = rotations.T @ tangents[0] @ rotations, _join_blocks(tangents * np.reshape([0, 1], (2, 1, 1)))
    noise, changes = own_noise + other_noise, np.array([0 * swing, swing, lower, swing + lower])
    covariances = noise + CHANGE_SCALE**2 * changes
    whitened = np.linalg.solve(covariances, difference[:, None])[..., 0]
    log_posteriors = np.log(MODEL_PRIORS) - np.linalg.slogdet(covariances)[1] / 2
    log_posteriors -= (DEGREES_OF_FREEDOM + 4) / 2 * np.log1p(whitened @ difference / DEGREES_OF_FREEDOM)
    model = 1 + int(log_posteriors[1:].argmax())
    # What the model does not explain is estimation error, which each photo has in proportion to its covariance.
    residual = np.linalg.solve(noise + ESTIMATION_SCALE**2 * changes[model], difference)
    own_error, other_error = ((covariance @ residual).reshape(2, 3) for covariance in (own_noise, other_noise))
    log_odds = float(np.logaddexp.reduce(log_posteriors[1:]) - log_posteriors[0])
    return LimbChange(geometry.unit(own + own_error), geometry.unit(other - other_error), log_odds, model != 2)
