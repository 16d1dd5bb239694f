"""The skeleton that all methods share: 19 keypoints, in 2D and in 3D. Left means the person's own left.

- `NAMES`, `COUNT`: the keypoints' names in index order, and their number.
- `MIRROR`: the permutation that swaps left and right.
- `FACE`, `HEAD`, `SHOULDERS`, `HIPS`, `ARMS`, `LEGS`, `LIMB_JOINTS`: lists of keypoint indices, left before right.
- `PARTS`: the keypoint indices of each body part that a search can be limited to.
- `LIMBS`, `LINKS`: (start, end) index pairs of the 8 limb segments, and of all the lines in a drawing.
- `BODY`, `BONES`: the matrices that map keypoints to the 16 `BODY_NAMES` and the 15 `BONE_NAMES`.
- `ADULT_BONES`: the total bone length, in metres, to which poses are scaled.
- `SEEN`: the `Keypoints.seen` value above which a keypoint is visible.
"""

from enum import IntEnum

import numpy as np

__all__ = [
    "ADULT_BONES",
    "ARMS",
    "BODY",
    "BODY_NAMES",
    "BONES",
    "BONE_NAMES",
    "COUNT",
    "FACE",
    "HEAD",
    "HIPS",
    "LEGS",
    "LIMBS",
    "LIMB_JOINTS",
    "LINKS",
    "MIRROR",
    "NAMES",
    "PARTS",
    "SEEN",
    "SHOULDERS",
    "SIDES",
    "Joint",
    "joints",
]


class Joint(IntEnum):
    """The index of each keypoint in every array. The first 17 are in COCO order."""

    NOSE = 0
    LEFT_EYE = 1
    RIGHT_EYE = 2
    LEFT_EAR = 3
    RIGHT_EAR = 4
    LEFT_SHOULDER = 5
    RIGHT_SHOULDER = 6
    LEFT_ELBOW = 7
    RIGHT_ELBOW = 8
    LEFT_WRIST = 9
    RIGHT_WRIST = 10
    LEFT_HIP = 11
    RIGHT_HIP = 12
    LEFT_KNEE = 13
    RIGHT_KNEE = 14
    LEFT_ANKLE = 15
    RIGHT_ANKLE = 16
    NECK = 17
    HEAD_TOP = 18


NAMES = [joint.name.lower() for joint in Joint]
COUNT = len(NAMES)
SIDES = ("left", "right")


def joints(*names: str) -> list[int]:
    """Return the indices of the joints `names`. A name without a side, such as "knee", gives left, then right."""
    groups = [[name] if name in NAMES else [f"{side}_{name}" for side in SIDES] for name in names]
    return [NAMES.index(name) for group in groups for name in group]


def _get_mirrored_name(name: str) -> str:
    return name.replace("left", "right") if name.startswith("left") else name.replace("right", "left")


MIRROR = joints(*map(_get_mirrored_name, NAMES))
FACE = joints("nose", "eye", "ear")
HEAD = FACE + joints("head_top")
SHOULDERS, HIPS = joints("shoulder"), joints("hip")
ARMS, LEGS = joints("shoulder", "elbow", "wrist"), joints("hip", "knee", "ankle")
LIMB_JOINTS = ARMS + LEGS
PARTS = {
    "whole": list(range(COUNT)),
    "upper": sorted(HEAD + joints("neck") + ARMS + HIPS),
    "arms": ARMS,
    "legs": LEGS,
}

# Upper arms, forearms, thighs and shins as (start, end), each left then right.
LIMBS = [
    pair
    for start, end in (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
    for pair in zip(joints(start), joints(end))
]
# The pairs of joints that drawings connect.
LINKS = [
    *LIMBS,
    *zip(SHOULDERS, HIPS),
    (SHOULDERS[0], SHOULDERS[1]),
    (HIPS[0], HIPS[1]),
    (int(Joint.NECK), int(Joint.HEAD_TOP)),
]

# The 16 body joints that 3D pose papers use. BODY is the [16, 19] matrix that computes them from keypoints.
BODY_NAMES = [NAMES[j] for j in LIMB_JOINTS] + ["neck", "head_top", "pelvis", "thorax"]
_IDENTITY = np.eye(COUNT, dtype=np.float32)
BODY = np.vstack(
    [_IDENTITY[LIMB_JOINTS + joints("neck", "head_top")], _IDENTITY[HIPS].mean(0), _IDENTITY[SHOULDERS].mean(0)]
)
_BONE_JOINTS = [(NAMES[a], NAMES[b]) for a, b in LIMBS] + [
    ("pelvis", "thorax"),
    ("thorax", "neck"),
    ("neck", "head_top"),
]
_BONE_JOINTS += [(root, f"{side}_{end}") for root, end in (("pelvis", "hip"), ("thorax", "shoulder")) for side in SIDES]
# The 15 bones between the body joints, as a [15, 19] matrix; the first 8 are LIMBS.
BONES = np.stack([BODY[BODY_NAMES.index(end)] - BODY[BODY_NAMES.index(start)] for start, end in _BONE_JOINTS])
BONE_NAMES = [end for _, end in _BONE_JOINTS]

ADULT_BONES = 4.1  # metres: the total length of an average adult's 15 bones
SEEN = 0.5  # a keypoint is visible if its `seen` value is above this
