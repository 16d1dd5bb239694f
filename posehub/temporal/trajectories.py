"""The test of whether two people's repetitions are the same movement."""

from dataclasses import dataclass

import numpy as np

from posehub import geometry
from posehub.temporal.angles import ANGLE_NAMES, DIRECTION_INDICES, Motion, interpolate_frames, mirror_directions

MIN_ANGLE_SIMILARITY = 0.8  # the cosine between the trajectories of the joint angles
MIN_DIRECTION_SIMILARITY = 0.35  # and between those of the limbs that lead the movement
# The arms vary more between people in a movement of the legs than the legs do in one of the arms.
FREE_ARMS_WEIGHT, FREE_LEGS_WEIGHT = 0.35, 0.7
MAX_TILT_DEGREES = 50  # between the directions of gravity in the two torso frames
_IS_ARM_ANGLE = np.array([name.endswith(("elbow", "shoulder")) for name in ANGLE_NAMES])
_MIRRORED_ANGLES = [1, 0, 3, 2, 5, 4, 7, 6, 8]


def compute_similarity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the cosine [...] between trajectories [..., K, D, C], each less its mean over the K phases."""
    a, b = ((x - x.mean(-3, keepdims=True)).reshape(*x.shape[:-3], -1) for x in (first, second))
    return (geometry.unit(a) * geometry.unit(b)).sum(-1)


def is_same_orientation(gravity: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return whether the vectors `gravity` and `other` [..., 3] are within MAX_TILT_DEGREES of each other."""
    return (geometry.unit(gravity) * geometry.unit(other)).sum(-1) > np.cos(np.radians(MAX_TILT_DEGREES))


@dataclass(frozen=True)
class Trajectory:
    """A `Motion` at K phases from rest onwards: its `angles` [..., K, 9] and its `directions` [..., K, 9, 3]."""

    angles: np.ndarray
    directions: np.ndarray

    @classmethod
    def from_motion(cls, motion: Motion, positions: np.ndarray) -> "Trajectory":
        """Sample `motion` at the fractional frame indices `positions` [..., K]."""
        angles = np.stack([interpolate_frames(motion.angles[name], positions) for name in ANGLE_NAMES], -1)
        return cls(angles, interpolate_frames(motion.directions, positions))

    @classmethod
    def stack(cls, trajectories: "list[Trajectory]") -> "Trajectory":
        """Join `trajectories` along a new first axis."""
        return cls(np.array([t.angles for t in trajectories]), np.array([t.directions for t in trajectories]))

    def mirror(self) -> "Trajectory":
        """Return the mirror image."""
        return Trajectory(self.angles[..., _MIRRORED_ANGLES], mirror_directions(self.directions))

    def measure_agreement(self, other: "Trajectory", joint: str) -> np.ndarray:
        """Return [...]: 0 for different movements, rising to 1 for equal ones, whatever their offsets and ranges.

        `joint` leads the movement. An angle that is out of view in either does not count.
        """
        arms_lead = joint in ("elbow", "shoulder")
        weights = np.where(_IS_ARM_ANGLE, *((1, FREE_LEGS_WEIGHT) if arms_lead else (FREE_ARMS_WEIGHT, 1)))
        is_known = np.isfinite(self.angles + other.angles).all(-2, keepdims=True)
        similarity = compute_similarity(*(np.where(is_known, t.angles * weights, 0)[..., None] for t in (self, other)))
        limbs = (t.directions[..., DIRECTION_INDICES[joint], :] for t in (self, other))
        # Orientations are compared at rest, where they do not depend on the range of motion.
        is_comparable = is_same_orientation(self.directions[..., 0, -1, :], other.directions[..., 0, -1, :])
        is_comparable &= compute_similarity(*limbs) > MIN_DIRECTION_SIMILARITY
        return np.interp(similarity, (MIN_ANGLE_SIMILARITY, 1), (0, 1)) * is_comparable
