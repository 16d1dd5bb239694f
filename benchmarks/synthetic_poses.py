"""The poses of the synthetic benchmark: 24 activities, given as joint angles and varied at random.

They share no source with the training poses, which are motion capture, photos and the built-in gallery's templates.
The body's frame has x to its left, y down and z to its back. Angles are in degrees.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from posehub import skeleton
from posehub.skeleton import Joint

# Elevation from hanging down; direction of the elevation (0 forward, 90 outward, 180 backward); outward twist; and
# flexion of the elbow or knee.
LimbAngles = tuple[float, float, float, float]
ARM_SPREAD, LEG_SPREAD, TORSO_SPREAD = 16, 10, 6  # standard deviations of the angles within an activity
HEAD_OFFSETS = {  # metres from the neck
    Joint.NOSE: (0, -0.05, -0.11),
    Joint.LEFT_EYE: (0.03, -0.085, -0.09),
    Joint.RIGHT_EYE: (-0.03, -0.085, -0.09),
    Joint.LEFT_EAR: (0.075, -0.06, 0),
    Joint.RIGHT_EAR: (-0.075, -0.06, 0),
    Joint.HEAD_TOP: (0, -0.19, 0),
}


class Activity(NamedTuple):
    """Mean angles. `pitch` (forward) and `roll` rotate the whole body; `flexion` and `twist` rotate the chest."""

    left_arm: LimbAngles
    right_arm: LimbAngles
    left_leg: LimbAngles
    right_leg: LimbAngles
    pitch: float = 0
    roll: float = 0
    flexion: float = 0
    twist: float = 0


RELAXED, STANDING, ASTRIDE = (14, 80, -15, 20), (7, 70, 5, 8), (16, 85, 10, 10)
ACTIVITIES = {
    "archery": Activity((90, 80, 0, 8), (90, 85, -85, 140), ASTRIDE, ASTRIDE),
    "bowling": Activity((65, 85, 0, 15), (70, 175, 0, 10), (85, 0, 0, 75), (15, 200, 0, 35), pitch=30, flexion=15),
    "carrying": Activity((25, 20, -5, 75), (25, 20, -5, 75), (20, 0, 0, 15), (14, 170, 0, 20), flexion=-6),
    "climbing": Activity((150, 25, 0, 20), (70, 65, 50, 95), (25, 40, 10, 30), (85, 45, 15, 100)),
    "crawling": Activity((100, 5, 0, 10), (70, 5, 0, 10), (70, 5, 0, 75), (105, 5, 0, 110), pitch=80),
    "cycling": Activity((70, 10, -25, 25), (70, 10, -25, 25), (105, 5, 0, 110), (60, 5, 0, 35), pitch=28, flexion=15),
    "drinking": Activity(RELAXED, (60, 25, -30, 130), STANDING, STANDING),
    "fencing": Activity((80, 110, 80, 85), (90, 70, 0, 10), (48, 100, 10, 8), (70, 65, 60, 80), twist=10),
    "golf": Activity((35, -15, -20, 10), (35, -15, -20, 10), (38, 20, 5, 25), (38, 20, 5, 25), pitch=24, flexion=14),
    "hurdling": Activity((45, 150, 0, 80), (105, 0, 0, 20), (100, 0, 0, 15), (75, 105, -70, 115), pitch=18, flexion=15),
    "javelin": Activity((75, 40, -30, 35), (95, 125, 60, 20), (35, 10, 0, 10), (22, 150, 10, 40), pitch=-10, twist=30),
    "phone_call": Activity((30, 30, -15, 145), (18, 20, -70, 90), STANDING, (14, 10, 10, 22)),
    "pitching": Activity((60, 50, -45, 90), (95, 95, 85, 95), (55, 10, 0, 55), (32, 160, 0, 25), twist=20),
    "pushing": Activity((105, 15, 0, 40), (105, 15, 0, 40), (65, 0, 0, 60), (8, 170, 0, 12), pitch=32),
    "rowing": Activity((40, 140, -10, 105), (40, 140, -10, 105), (70, 5, 0, 25), (70, 5, 0, 25), pitch=-25),
    "saluting": Activity(RELAXED, (95, 65, 30, 135), STANDING, STANDING),
    "shooting_hoops": Activity((115, 20, -20, 75), (125, 10, 0, 80), (30, 15, 5, 45), (30, 15, 5, 45), pitch=6),
    "side_plank": Activity((85, 90, 0, 8), (95, 90, 0, 8), (4, 0, 0, 6), (4, 0, 0, 6), roll=68),
    "sit_up": Activity((55, 0, -10, 15), (55, 0, -10, 15), (68, 5, 0, 100), (68, 5, 0, 100), pitch=-68, flexion=25),
    "skating": Activity((30, 165, -70, 60), (75, 35, -20, 35), (115, 0, 0, 80), (60, 65, 20, 15), pitch=55, flexion=15),
    "skiing": Activity((55, 5, -10, 90), (55, 5, -10, 90), (125, 8, 0, 95), (125, 8, 0, 95), pitch=55, flexion=20),
    "sweeping": Activity((40, -20, -35, 30), (35, 125, -50, 95), (35, 10, 0, 22), STANDING, pitch=12, flexion=18),
    "tying_a_shoe": Activity((70, 0, -15, 20), (70, -15, -15, 20), (130, 8, 0, 120), (45, 5, 0, 110), 35, flexion=30),
    "violin": Activity((55, 45, 10, 85), (60, 55, -50, 100), ASTRIDE, STANDING),
}


def sample_limb(angles: LimbAngles, is_arm: bool, rng: np.random.Generator) -> np.ndarray:
    """Return the offsets [2, 3] in metres of a left limb's middle and end joints from its root, near `angles`."""
    spread = np.radians(ARM_SPREAD if is_arm else LEG_SPREAD)
    elevation, direction, twist, flexion = np.radians(angles)
    swing = np.array([-np.cos(direction), 0, -np.sin(direction)]) * elevation + rng.normal(0, spread, 3) * (1, 0, 0.7)
    rotation = Rotation.from_rotvec(swing) * Rotation.from_euler("y", -rng.normal(twist, spread))
    flexion = min(abs(rng.normal(flexion, spread)), np.radians(150))
    lower = 0, np.cos(flexion), np.sin(flexion) * (-1 if is_arm else 1)
    lengths = np.array([0.28, 0.25] if is_arm else [0.43, 0.41])
    return rotation.apply(np.array([(0, 1, 0), lower]) * lengths[:, None]).cumsum(0)


def sample_limb_pair(left: LimbAngles, right: LimbAngles, is_arm: bool, rng: np.random.Generator) -> np.ndarray:
    """Return both arms [6, 3] or both legs in the order of `skeleton.ARMS` or `skeleton.LEGS`, from the pelvis."""
    root = np.array([0.18, -0.49, 0] if is_arm else [0.1, 0, 0])
    sides = [root + np.vstack([np.zeros(3), sample_limb(angles, is_arm, rng)]) for angles in (left, right)]
    return np.stack([sides[0], sides[1] * (-1, 1, 1)], 1).reshape(6, 3)


def sample_pose_block(activity: Activity, rng: np.random.Generator) -> np.ndarray:
    """Return poses [2, 2, 19, 3] with one torso: two variations of the arms (axis 0) by two of the legs (axis 1)."""
    poses = np.zeros((2, 2, len(Joint), 3))
    for variation in range(2):
        poses[variation][:, skeleton.ARMS] = sample_limb_pair(activity.left_arm, activity.right_arm, True, rng)
        poses[:, variation][:, skeleton.LEGS] = sample_limb_pair(activity.left_leg, activity.right_leg, False, rng)
    neck, head = np.array([0, -0.59, 0]), Rotation.from_euler("xy", rng.normal(0, (8, 15)), degrees=True)
    poses[:, :, Joint.NECK] = neck
    poses[:, :, list(HEAD_OFFSETS)] = neck + head.apply(list(HEAD_OFFSETS.values()))
    chest = Rotation.from_euler("yxz", rng.normal((activity.twist, activity.flexion, 0), TORSO_SPREAD), degrees=True)
    body = Rotation.from_euler("xz", rng.normal((activity.pitch, activity.roll), TORSO_SPREAD / 2), degrees=True)
    upper_body = [joint for joint in Joint if joint not in skeleton.LEGS]
    poses[:, :, upper_body] = poses[:, :, upper_body] @ chest.as_matrix().T
    return poses @ body.as_matrix().T
