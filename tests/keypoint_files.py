"""People's points in other tools' orders. The orders are written out from each tool's documentation."""

import json

import numpy as np

from posehub import skeleton

_COCO = "nose Leye Reye Lear Rear Lshoulder Rshoulder Lelbow Relbow Lwrist Rwrist Lhip Rhip Lknee Rknee Lankle Rankle"
_ARMS, _LEGS = "Rshoulder Relbow Rwrist Lshoulder Lelbow Lwrist", "Rhip Rknee Rankle Lhip Lknee Lankle"
_FEET = "Ltoe Ltoe Lheel Rtoe Rtoe Rheel"
_MPII_LEGS, _MPII_ARMS = "Rankle Rknee Rhip Lhip Lknee Lankle", "Rwrist Relbow Rshoulder Lshoulder Lelbow Lwrist"
_OPENPOSE_18, _BODY_19 = (f"nose thorax {_ARMS} {pelvis} {_LEGS} Reye Leye Rear Lear" for pelvis in ("", "pelvis"))
_HALPE = f"{_COCO} head_top neck pelvis Ltoe Rtoe Ltoe Rtoe Lheel Rheel"
_FACE_AND_HANDS = " nose" * 68 + " Lwrist" * 21 + " Rwrist" * 21
ORDERS = {
    "crowdpose": " ".join(_COCO.split()[5:]) + " head_top neck",
    "aic": f"{_ARMS} {_LEGS} head_top neck",
    "lsp": f"{_MPII_LEGS} {_MPII_ARMS} neck head_top",
    "openpose15": f"head_top neck {_ARMS} {_LEGS} spine",
    "mpii": f"{_MPII_LEGS} pelvis thorax neck head_top {_MPII_ARMS}",
    "coco": _COCO,
    "h36m": f"pelvis {_LEGS} spine thorax nose head_top Lshoulder Lelbow Lwrist Rshoulder Relbow Rwrist",
    "posetrack": _COCO.replace("Leye Reye", "neck head_top"),
    "mpi_inf_3dhp": f"head_top neck {_ARMS} {_LEGS} pelvis spine nose",
    "openpose18": _OPENPOSE_18,
    "coco_neck": f"{_COCO} thorax",
    "posehub": f"{_COCO} neck head_top",
    "coco_aic": f"{_COCO} head_top neck",
    "body19": _BODY_19,
    "coco_feet": f"{_COCO} {_FEET}",
    "body25": f"{_BODY_19} {_FEET}",
    "body25b": f"{_COCO} neck head_top {_FEET}",
    "halpe26": _HALPE,
    "mediapipe": "nose nose Leye Lear nose Reye Rear Lear Rear nose nose Lshoulder Rshoulder Lelbow Relbow"
    + " Lwrist Rwrist" * 4
    + " Lhip Rhip Lknee Rknee Lankle Rankle Lheel Rheel Ltoe Rtoe",
    "wholebody": f"{_COCO} {_FEET}{_FACE_AND_HANDS}",
    "dwpose": f"{_OPENPOSE_18} {_FEET}{_FACE_AND_HANDS}",
    "body135": f"{_COCO} neck head_top {_FEET}{_FACE_AND_HANDS}",
    "halpe136": _HALPE + _FACE_AND_HANDS,
}


def arrange_points(people, layout):
    """Return [N, K, 3] in the order of `layout`: x, y and 1, or zeros for a point that is not visible."""
    rows = np.dstack([people.xy, people.visible]).astype(float)
    points = {name.replace("left_", "L").replace("right_", "R"): rows[:, n] for n, name in enumerate(skeleton.NAMES)}

    def blend(a, b, fraction):
        return np.c_[(1 - fraction) * points[a][:, :2] + fraction * points[b][:, :2], points[a][:, 2] * points[b][:, 2]]

    points |= {"thorax": blend("Lshoulder", "Rshoulder", 0.5), "pelvis": blend("Lhip", "Rhip", 0.5)}
    points["spine"] = blend("thorax", "pelvis", 0.5)
    for side in "LR":
        ankle, knee = points[f"{side}ankle"], points[f"{side}knee"]
        across = (ankle - knee)[:, [1, 0, 2]] * (1, -1, 0) * knee[:, 2:]
        points[f"{side}heel"] = blend(f"{side}knee", f"{side}ankle", 1.1) - 0.08 * across
        points[f"{side}toe"] = blend(f"{side}knee", f"{side}ankle", 1.15) + 0.3 * across
    arranged = np.stack([points[name] for name in ORDERS[layout].split()], 1)
    return (arranged * arranged[..., 2:]).round(2)


def write_json(file, data):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(data))
    return file


def build_openpose_frame(points):
    return {"version": 1.3, "people": [{"pose_keypoints_2d": person.ravel().tolist()} for person in points]}
