"""Rigged bodies from Anny, posed from 19 keypoints.

Lengths are in metres. In the rest pose, x points to the body's left, y down and z to its back.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from posehub.devices import cache_folder
from posehub.files import atomic_write
from posehub.geometry import unit
from posehub.skeleton import HIPS, Joint, joints
from posehub.weights import sha256


class RigPart(NamedTuple):
    """A rigid part that rotates about the Anny bone `pivot` and merges the bones whose names start with `bones`."""

    parent: str | None
    pivot: str
    bones: tuple[str, ...]


_TRUNK_PARTS = {
    "pelvis": RigPart(None, "root", ("root", "pelvis", "spine05")),
    "waist": RigPart("pelvis", "spine04", ("spine04", "spine03")),
    "chest": RigPart("waist", "spine02", ("spine02", "spine01")),
    "neck": RigPart("chest", "neck01", ("neck",)),
    "head": RigPart("neck", "head", ("head", "eye")),
}
_SIDE_PARTS = {
    "collar": RigPart("chest", "clavicle", ("clavicle", "shoulder")),
    "arm": RigPart("collar", "upperarm01", ("upperarm",)),
    "forearm": RigPart("arm", "lowerarm01", ("lowerarm",)),
    "hand": RigPart("forearm", "wrist", ("wrist", "metacarpal", "finger")),
    "thigh": RigPart("pelvis", "upperleg01", ("upperleg",)),
    "shin": RigPart("thigh", "lowerleg01", ("lowerleg",)),
    "foot": RigPart("shin", "foot", ("foot", "toe")),
}
SIDE_SUFFIXES = (".L", ".R")
PARTS = _TRUNK_PARTS | {
    name + side: RigPart(parent if parent in _TRUNK_PARTS else f"{parent}{side}", pivot + side, bones)
    for side in SIDE_SUFFIXES
    for name, (parent, pivot, bones) in _SIDE_PARTS.items()
}
PART_INDICES = {name: index for index, name in enumerate(PARTS)}
_LIMB_PARTS = [
    PART_INDICES[part + side] for part in ("arm", "forearm", "hand", "thigh", "shin", "foot") for side in SIDE_SUFFIXES
]
# The part that each keypoint is attached to. A limb joint is attached to its parent part.
_KEYPOINT_PARTS = [PART_INDICES["head"]] * 5
_KEYPOINT_PARTS += [PART_INDICES[str(list(PARTS.values())[part].parent)] for part in _LIMB_PARTS] + [
    PART_INDICES["neck"],
    PART_INDICES["head"],
]
# Offsets in metres (outward, down, back) from the rig's joints to where annotators place them.
_LABEL_OFFSETS = {
    "shoulder": (-0.017, -0.03, 0.007),
    "hip": (-0.009, -0.01, -0.005),
    "ankle": (0, -0.015, 0),
    "neck": (0, 0.016, -0.025),
    "head_top": (0, 0.015, 0),
}
_TRAIT_RANGES = {"age": (0.6, 1), "height": (0.2, 0.6), "weight": (0.15, 1)}  # Anny's other traits range from 0 to 1


@dataclass(frozen=True)
class BodyMeshes:
    """N bodies in the rest pose: `vertices` [N, V, 3], the parts' `pivots` [N, P, 3] and `keypoints` [N, 19, 3].

    All bodies share the triangles `faces` [F, 3] and the `skinning` weights [V, P].
    """

    vertices: np.ndarray
    pivots: np.ndarray
    keypoints: np.ndarray
    faces: np.ndarray
    skinning: np.ndarray


def _get_part_index(bone: str) -> int:
    for name, part in PARTS.items():
        if bone.startswith(part.bones) and (name in _TRUNK_PARTS or bone.endswith(name[-2:])):
            return PART_INDICES[name]
    raise KeyError(bone)


def generate_meshes(count: int, rng: np.random.Generator, full_resolution: bool = False) -> BodyMeshes:
    """Generate `count` adults of random sex and build, with a coarse mesh unless `full_resolution`.

    The first load of Anny on a machine takes over a minute.
    """
    import anny
    import torch

    def to_rig_axes(points: torch.Tensor) -> np.ndarray:
        return points.numpy()[..., [0, 2, 1]] * (1, -1, 1)

    # The face keypoints are defined on the full mesh; the coarse mesh renders ten times as fast.
    full = anny.Anny()
    coarse = full if full_resolution else anny.Anny(topology="notoes_collapse10pc")
    phenotypes = {
        trait: torch.tensor(rng.uniform(*_TRAIT_RANGES.get(trait, (0, 1)), count)) for trait in full.phenotype_labels
    }
    detailed, rest = full(phenotype_kwargs=phenotypes), coarse(phenotype_kwargs=phenotypes)
    face = to_rig_axes(anny.KeypointsRegressor.coco(full)({"vertices": detailed["rest_vertices"]})[:, :5])
    vertices, heads = to_rig_axes(rest["rest_vertices"]), to_rig_axes(rest["rest_bone_heads"])
    pivots = heads[:, [coarse.bone_labels.index(part.pivot) for part in PARTS.values()]]
    neck = heads[:, coarse.bone_labels.index("neck02")]
    crown = vertices[np.arange(count), vertices[..., 1].argmin(1)] * (0, 1, 1)
    keypoints = np.hstack([face, pivots[:, _LIMB_PARTS], neck[:, None], crown[:, None]])

    parts = np.array([_get_part_index(bone) for bone in coarse.bone_labels])[coarse.vertex_bone_indices.numpy()]
    skinning = np.zeros((len(parts), len(PARTS)))
    np.add.at(skinning, (np.arange(len(parts))[:, None], parts), coarse.vertex_bone_weights.numpy())
    return BodyMeshes(vertices, pivots, keypoints, coarse.get_triangular_faces().numpy(), skinning)


def load_meshes(count: int, full_resolution: bool = False) -> BodyMeshes:
    """Return `generate_meshes` for a fixed seed, from the cache if possible."""
    cache_path = (
        cache_folder("training") / f"meshes-{count}{'-fine' * full_resolution}-{sha256(Path(__file__))[:16]}.npz"
    )
    if not cache_path.exists():
        meshes = generate_meshes(count, np.random.default_rng(0), full_resolution)
        with atomic_write(cache_path) as temporary_path:
            np.savez(temporary_path, **vars(meshes))
    with np.load(cache_path) as stored:
        return BodyMeshes(**stored)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a * b).sum(-1, keepdims=True)


def _build_frames(first: np.ndarray, second: np.ndarray) -> Rotation:
    """Build orthonormal frames whose first axis is `first` [B, 3] and whose second axis is closest to `second`."""
    first = unit(first)
    second = unit(second - first * _dot(first, second))
    return Rotation.from_matrix(np.stack([first, second, np.cross(first, second)], -1))


def _slerp(start: Rotation, end: Rotation, fraction: float) -> Rotation:
    return start * Rotation.from_rotvec((start.inv() * end).as_rotvec() * fraction)


def _solve_limb_rotations(parent: Rotation, rest: np.ndarray, target: np.ndarray, hinge: np.ndarray) -> list[Rotation]:
    """Solve for the rotations that take a limb's two bones [B, 2, 3] from `rest` to `target`.

    `parent` is the rotation of the part that the limb is attached to, and `hinge` [B, 3] is the joint's axis at rest.
    The plane of a bent limb determines its twist; a straight limb gets the minimum twist.
    """
    rest, target = unit(rest), unit(target)
    inherited_direction = parent.apply(rest[:, 0])
    angle = np.arccos(_dot(inherited_direction, target[:, 0]).clip(-1, 1))
    swing = Rotation.from_rotvec(unit(np.cross(inherited_direction, target[:, 0])) * angle)
    bend_axis = np.cross(target[:, 0], target[:, 1])
    bend_weight = np.interp(np.arccos(_dot(target[:, 0], target[:, 1]).clip(-1, 1)), (0.2, 0.5), (0, 1))
    axis = bend_weight * unit(bend_axis) + (1 - bend_weight) * (swing * parent).apply(hinge)
    return [_build_frames(target[:, bone], axis) * _build_frames(rest[:, bone], hinge).inv() for bone in (0, 1)]


def _build_trunk_frames(pose: np.ndarray) -> dict[str, Rotation]:
    def get_lateral_axis(name: str) -> np.ndarray:
        left, right = joints(name)
        return pose[:, left] - pose[:, right]

    spine = pose[:, Joint.NECK] - pose[:, HIPS].mean(1)
    gaze = pose[:, Joint.NOSE] - pose[:, joints("ear")].mean(1)
    return {
        "pelvis": _build_frames(get_lateral_axis("hip"), spine),
        "chest": _build_frames(get_lateral_axis("shoulder"), spine),
        "head": _build_frames(get_lateral_axis("ear"), gaze),
    }


def _solve_part_rotations(
    rest: np.ndarray, poses: np.ndarray, rng: np.random.Generator, extremity_noise: float
) -> dict[str, Rotation]:
    """Solve for each part's rotation from the keypoints `rest` to `poses`, both [B, 19, 3].

    The keypoints do not constrain hands and feet, so those get random rotations scaled by `extremity_noise`.
    """
    count, rest_frames = len(poses), _build_trunk_frames(rest)
    rotations = {name: frame * rest_frames[name].inv() for name, frame in _build_trunk_frames(poses).items()}
    rotations["waist"] = _slerp(rotations["pelvis"], rotations["chest"], 0.5)
    rotations["neck"] = _slerp(rotations["chest"], rotations["head"], 0.5)
    for index, side in enumerate(SIDE_SUFFIXES):
        arm, leg = joints("shoulder", "elbow", "wrist")[index::2], joints("hip", "knee", "ankle")[index::2]
        arm_bones = np.diff(rest[:, arm], axis=1)
        elbow_hinge, knee_hinge = unit(np.cross(arm_bones[:, 0], arm_bones[:, 1])), np.tile([1.0, 0, 0], (count, 1))
        for parent, chain, hinge, (upper, lower, end), twist in (
            ("chest", arm, elbow_hinge, ("arm", "forearm", "hand"), 0.7),
            ("pelvis", leg, knee_hinge, ("thigh", "shin", "foot"), 0.2),
        ):
            bones, target_bones = np.diff(rest[:, chain], axis=1), np.diff(poses[:, chain], axis=1)
            rotations[upper + side], rotations[lower + side] = _solve_limb_rotations(
                rotations[parent], bones, target_bones, hinge
            )
            noise = unit(bones[:, 1]) * rng.normal(0, twist, (count, 1)) + rng.normal(0, 0.2, (count, 3))
            rotations[end + side] = rotations[lower + side] * Rotation.from_rotvec(noise * extremity_noise)
        rotations["collar" + side] = _slerp(rotations["chest"], rotations["arm" + side], 0.12)
    return rotations


def pose_bodies(
    meshes: BodyMeshes,
    body_indices: np.ndarray,
    poses: np.ndarray,
    rng: np.random.Generator,
    extremity_noise: float = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """Pose the bodies of `meshes` at `body_indices` [B] so that their bones point as in `poses` [B, 19, 3].

    `extremity_noise` scales the random rotation of hands and feet. Returns each part's transform [B, P, 3, 4] and the
    posed bodies' keypoints [B, 19, 3].
    """
    rest, pivots = meshes.keypoints[body_indices], meshes.pivots[body_indices]
    rotations = _solve_part_rotations(rest, poses, rng, extremity_noise)
    transforms = np.zeros((len(poses), len(PARTS), 3, 4))

    def transform_points(matrices: np.ndarray, points: np.ndarray) -> np.ndarray:
        return (matrices[..., :3] @ points[..., None])[..., 0] + matrices[..., 3]

    for index, (name, part) in enumerate(PARTS.items()):
        pivot = pivots[:, index]
        position = transform_points(transforms[:, PART_INDICES[part.parent]], pivot) if part.parent else 0
        transforms[:, index, :, :3] = rotations[name].as_matrix()
        transforms[:, index, :, 3] = position - rotations[name].apply(pivot)
    for name, offset in _LABEL_OFFSETS.items():
        for joint, outward in zip(joints(name), (1, -1)):
            rest[:, joint] += np.multiply(offset, (outward, 1, 1))
    return transforms, transform_points(transforms[:, _KEYPOINT_PARTS], rest)
