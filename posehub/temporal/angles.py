"""Joint angles and limb directions of a sequence of poses. Neither depends on the camera's azimuth."""

from dataclasses import dataclass

import numpy as np

from posehub import geometry, skeleton
from posehub.skeleton import joints

# The keypoints at, and below, each joint whose angle is measured; for a hinge also the one above.
_HINGES = {"knee": ("hip", "knee", "ankle"), "elbow": ("shoulder", "elbow", "wrist")}
_BALL_JOINTS = {"hip": ("hip", "knee"), "shoulder": ("shoulder", "elbow")}
HINGES = tuple(_HINGES)
PAIRED_JOINTS = ("knee", "hip", "elbow", "shoulder")
ANGLE_NAMES = (*(f"{side}_{joint}" for joint in PAIRED_JOINTS for side in skeleton.SIDES), "trunk")
VISIBILITY_WINDOW = 21  # frames; a joint that is visible in none of this many has no angle in the middle one
_MIRRORED_DIRECTIONS = [1, 0, 3, 2, 5, 4, 7, 6, 8]
# The rows of `Motion.directions` that the movement of each joint changes.
DIRECTION_INDICES = {"elbow": [0, 1, 2, 3], "shoulder": [0, 1, 2, 3], "knee": [4, 5, 6, 7], "hip": [4, 5, 6, 7, 8]}
DIRECTION_INDICES["trunk"] = DIRECTION_INDICES["hip"]


def compute_joint_angles(poses: np.ndarray) -> dict[str, np.ndarray]:
    """Return each of ANGLE_NAMES in degrees [...] for `poses` [..., 19, 3].

    A knee or an elbow is 0 when straight. A hip or a shoulder is 0 when the limb is in line with the trunk, towards
    the feet, whichever way it then moves. The trunk is 0 when upright in the picture.
    """
    down = geometry.torso_frame(poses)[..., 1, :]
    angles = {"trunk": np.degrees(np.arccos(down[..., 1].clip(-1, 1)))}
    for side in skeleton.SIDES:
        for joint, chain in _HINGES.items():
            angles[f"{side}_{joint}"] = geometry.bend(poses, *joints(*(f"{side}_{name}" for name in chain)))
        for joint, bone in _BALL_JOINTS.items():
            start, end = (poses[..., index, :] for index in joints(*(f"{side}_{name}" for name in bone)))
            angles[f"{side}_{joint}"] = np.degrees(np.arccos((geometry.unit(end - start) * down).sum(-1).clip(-1, 1)))
    return {name: angles[name] for name in ANGLE_NAMES}


def mirror_directions(directions: np.ndarray) -> np.ndarray:
    """Return `Motion.directions` [..., 9, 3] as they are for the mirror image."""
    return directions[..., _MIRRORED_DIRECTIONS, :] * (-1, 1, 1)


def interpolate_frames(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return `values` [T, ...] at the fractional frame indices `positions` [P...], as [P..., ...]."""
    positions = np.clip(positions, 0, len(values) - 1)
    lower = positions.astype(int)
    fractions = (positions - lower).reshape(positions.shape + (1,) * (values.ndim - 1))
    return values[lower] * (1 - fractions) + values[(lower + 1).clip(max=len(values) - 1)] * fractions


@dataclass(frozen=True)
class Motion:
    """One person's movement at `times` [T], in seconds.

    angles: [T] in degrees for each of ANGLE_NAMES; NaN where the joint is out of view.
    directions: [T, 9, 3], unit vectors in the torso's frame: the 8 `skeleton.LIMBS`, then gravity. That of a limb that
        is out of view most of the time is 0.
    """

    times: np.ndarray
    angles: dict[str, np.ndarray]
    directions: np.ndarray

    @classmethod
    def from_poses(cls, times: np.ndarray, poses: np.ndarray, visible: np.ndarray) -> "Motion":
        """Measure `poses` [T, 19, 3]. `visible` [T, 19] marks the keypoints that each frame shows."""
        from scipy.ndimage import maximum_filter1d

        in_view = maximum_filter1d(visible, VISIBILITY_WINDOW, axis=0)
        angles = compute_joint_angles(poses)
        for side in skeleton.SIDES:
            for joint, chain in (_HINGES | _BALL_JOINTS).items():
                is_shown = in_view[:, joints(*(f"{side}_{name}" for name in chain))].all(1)
                angles[f"{side}_{joint}"] = np.where(is_shown, angles[f"{side}_{joint}"], np.nan)
        frame = geometry.torso_frame(poses)
        is_limb_shown = in_view[:, np.array(skeleton.LIMBS)].all(2).mean(0) > 0.5
        limbs = geometry.unit(geometry.bones(poses)[:, :8]) @ frame.mT * is_limb_shown[:, None]
        return cls(times, angles, np.hstack([limbs, frame[:, None, :, 1]]))

    def get_times(self, positions: np.ndarray) -> np.ndarray:
        """Return the seconds at the fractional frame indices `positions`."""
        return interpolate_frames(self.times, positions)
