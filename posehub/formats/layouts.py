"""Keypoint layouts: the order in which other tools list a person's points, and how they spell the points' names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from posehub.skeleton import LIMB_JOINTS, NAMES, SIDES

UNUSED = ""  # a point that is neither read nor scored, such as a finger
LIMB_NAMES = frozenset(NAMES[joint] for joint in LIMB_JOINTS)


@dataclass(frozen=True)
class Layout:
    """An order of points. `joints` names each: one of `skeleton.NAMES`, thorax, spine, pelvis, a foot, or UNUSED.

    is_common: whether a widely used tool writes it by default, which counts in its favour when a layout is inferred.
    """

    name: str
    joints: tuple[str, ...]
    is_common: bool = False


def _define_layout(name: str, point_count: int, order: str, is_common: bool = False) -> Layout:
    """Expand `order`, in which "l." and "r." stand for a side, "lr." and "rl." for both, and "-" for UNUSED."""
    joints: list[str] = []
    for word in order.split():
        sides, _, parts = word.rpartition(".")
        prefixes = [{"l": "left_", "r": "right_"}[side] for side in sides] or [""]
        joints += [UNUSED if part == "-" else prefix + part for prefix in prefixes for part in parts.split("+")]
    return Layout(name, (*joints, *[UNUSED] * (point_count - len(joints))), is_common)


_ARM, _LEG, _FOOT = "shoulder+elbow+wrist", "hip+knee+ankle", "foot+foot+foot"
_LIMBS = "lr.shoulder lr.elbow lr.wrist lr.hip lr.knee lr.ankle"
_COCO = f"nose lr.eye lr.ear {_LIMBS}"
# OpenPose's "Neck" is the midpoint of the shoulders, which is the thorax here.
_OPENPOSE_18 = f"nose thorax rl.{_ARM} rl.{_LEG} rl.eye rl.ear"
_BODY_19 = f"nose thorax rl.{_ARM} pelvis rl.{_LEG} rl.eye rl.ear"
_BODY_25B = f"{_COCO} neck head_top lr.{_FOOT}"
_HALPE = f"{_COCO} head_top neck pelvis lr.foot lr.foot lr.foot"
_MPII_LEGS, _MPII_ARMS = f"r.ankle+knee+hip l.{_LEG}", f"r.wrist+elbow+shoulder l.{_ARM}"
_MEDIAPIPE_HEAD = "nose lr.-+eye+- lr.ear - -"
_MEDIAPIPE = f"{_MEDIAPIPE_HEAD} lr.shoulder lr.elbow lr.wrist - - - - - - lr.hip lr.knee lr.ankle lr.foot lr.foot"

LAYOUTS = {
    layout.name: layout
    for layout in (
        _define_layout("crowdpose", 14, f"{_LIMBS} head_top neck"),
        _define_layout("aic", 14, f"rl.{_ARM} rl.{_LEG} head_top neck"),
        _define_layout("lsp", 14, f"{_MPII_LEGS} {_MPII_ARMS} neck head_top"),
        _define_layout("openpose15", 15, f"head_top neck rl.{_ARM} rl.{_LEG} spine"),
        _define_layout("mpii", 16, f"{_MPII_LEGS} pelvis thorax neck head_top {_MPII_ARMS}"),
        _define_layout("coco", 17, _COCO, is_common=True),
        _define_layout("h36m", 17, f"pelvis rl.{_LEG} spine thorax nose head_top lr.{_ARM}"),
        _define_layout("posetrack", 17, f"nose neck head_top lr.ear {_LIMBS}"),
        _define_layout("mpi_inf_3dhp", 17, f"head_top neck rl.{_ARM} rl.{_LEG} pelvis spine nose"),
        _define_layout("openpose18", 18, _OPENPOSE_18, is_common=True),
        _define_layout("coco_neck", 18, f"{_COCO} thorax"),
        _define_layout("posehub", 19, f"{_COCO} neck head_top", is_common=True),
        _define_layout("coco_aic", 19, f"{_COCO} head_top neck"),
        _define_layout("body19", 19, _BODY_19),
        _define_layout("coco_feet", 23, f"{_COCO} lr.{_FOOT}", is_common=True),
        _define_layout("body25", 25, f"{_BODY_19} lr.{_FOOT}", is_common=True),
        _define_layout("body25b", 25, _BODY_25B),
        _define_layout("halpe26", 26, _HALPE, is_common=True),
        _define_layout("mediapipe", 33, _MEDIAPIPE, is_common=True),
        _define_layout("wholebody", 133, f"{_COCO} lr.{_FOOT}", is_common=True),
        _define_layout("dwpose", 134, f"{_OPENPOSE_18} lr.{_FOOT}", is_common=True),
        _define_layout("body135", 135, _BODY_25B, is_common=True),
        _define_layout("halpe136", 136, _HALPE, is_common=True),
    )
}
POINT_COUNTS = frozenset(len(layout.joints) for layout in LAYOUTS.values())

# Keyed by the name in lower case, without separators and without its side.
_PARTS = {part: part for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")}
_PARTS |= {"sho": "shoulder", "elb": "elbow", "wri": "wrist", "kne": "knee", "ank": "ankle"}
_CENTRAL = {"nose": "nose", "neck": "neck", "upperneck": "neck", "headbottom": "neck"}
_CENTRAL |= dict.fromkeys(["headtop", "tophead", "topofhead", "topofthehead"], "head_top")
# These stand for a joint only in a list that lacks its own name: Human3.6M's "left_foot" is the ankle.
_FALLBACK_PARTS = {"foot": "ankle", "hand": "wrist"}


def _look_up_name(name: str, parts: dict[str, str]) -> str:
    key = re.sub(r"[\W_]", "", name.lower())
    for side in SIDES:
        for spelling in (side, side[0]):
            for part in (key.removeprefix(spelling), key.removesuffix(spelling)):
                if part != key and part in parts:
                    return f"{side}_{parts[part]}"
    return _CENTRAL.get(key, UNUSED)


def normalize_joint_names(names: Sequence[str]) -> tuple[str, ...]:
    """Map each of `names`, such as "Right-ankle", "LWrist" or "hip_l", to one of `skeleton.NAMES`, or to UNUSED."""
    exact = [_look_up_name(name, _PARTS) for name in names]
    fallbacks = [_look_up_name(name, _FALLBACK_PARTS) for name in names]
    joints = [joint or (UNUSED if fallback in exact else fallback) for joint, fallback in zip(exact, fallbacks)]
    if "nose" in joints and "head_top" not in joints:  # as in OpenPose, such a neck is the midpoint of the shoulders
        joints = [UNUSED if joint == "neck" else joint for joint in joints]
    return tuple(joints)
