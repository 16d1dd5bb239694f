"""Exports a pose as a rigged mesh in binary glTF 2.0, for Blender and game engines."""

import json
import struct
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from posehub import geometry, skeleton
from posehub.skeleton import joints

FLOAT, UNSIGNED_SHORT, ARRAY_BUFFER, ELEMENT_ARRAY_BUFFER = 5126, 5123, 34962, 34963  # glTF's enum values
CAPSULE_SEGMENTS, CAPSULE_RINGS = 16, 12
UP, DOWN, LEFT = np.array([0.0, 1, 0]), np.array([0.0, -1, 0]), np.array([1.0, 0, 0])


class Bone(NamedTuple):
    """A bone from `head` to `tail` [3] in the pose, with its capsule's `radius` and its `rotation` from the T-pose."""

    name: str
    parent: str | None
    head: np.ndarray
    tail: np.ndarray
    radius: float
    rotation: Rotation


def _build_orientation(up: np.ndarray, left: np.ndarray) -> Rotation:
    return Rotation.align_vectors([geometry.unit(up), geometry.unit(left)], [UP, LEFT], [np.inf, 1])[0]


def _build_bones(pose: np.ndarray) -> list[Bone]:
    """Build the bones of `pose` [19, 3], parents first. `pose` is in glTF's frame: y up, z towards the camera."""

    def get_lateral_axis(name: str) -> np.ndarray:
        return np.subtract(*pose[joints(name)])

    pelvis, thorax = pose[skeleton.HIPS].mean(0), pose[skeleton.SHOULDERS].mean(0)
    (neck, top), waist, spine = pose[joints("neck", "head_top")], (pelvis + thorax) / 2, thorax - pelvis
    hips = _build_orientation(spine, get_lateral_axis("hip"))
    chest = _build_orientation(spine, get_lateral_axis("shoulder"))
    head = _build_orientation(top - neck, get_lateral_axis("ear"))
    bones = [
        Bone("Hips", None, pelvis, waist, 0.115, hips),
        Bone("Chest", "Hips", waist, thorax - 0.12 * spine, 0.125, chest),
        Bone("Neck", "Chest", thorax, neck, 0.045, chest),
        Bone("Head", "Neck", neck + 0.45 * (top - neck), neck + 0.62 * (top - neck), 0.09, head),
    ]
    for side, outward in zip(skeleton.SIDES, (LEFT, -LEFT)):
        for parent, rotation, rest, chain, parts in (
            (
                "Chest",
                chest,
                outward,
                ("shoulder", "elbow", "wrist"),
                {"UpperArm": 0.05, "LowerArm": 0.04, "Hand": 0.036},
            ),
            ("Hips", hips, DOWN, ("hip", "knee", "ankle"), {"UpperLeg": 0.075, "LowerLeg": 0.055, "Foot": 0.042}),
        ):
            points = pose[joints(*(f"{side}_{name}" for name in chain))]
            for index, (part, radius) in enumerate(parts.items()):
                if index < 2:
                    tail = points[index + 1]
                    rotation = (
                        Rotation.align_vectors(geometry.unit(tail - points[index]), rotation.apply(rest))[0] * rotation
                    )
                else:  # hands and feet have no keypoints, so they keep their rest orientation
                    tail = points[2] + rotation.apply(outward * 0.1 if part == "Hand" else (0, -0.03, 0.14))
                bones.append(Bone(side.title() + part, parent, points[index], tail, radius, rotation))
                parent = bones[-1].name
    return bones


def _build_capsule(
    start: np.ndarray, direction: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Build a capsule from `start` along `direction`: positions [V, 3], normals [V, 3] and triangles [F, 3]."""
    latitude, longitude = np.meshgrid(
        np.linspace(-1, 1, CAPSULE_RINGS) * np.pi / 2,
        np.arange(CAPSULE_SEGMENTS) * 2 * np.pi / CAPSULE_SEGMENTS,
        indexing="ij",
    )
    sphere = np.dstack([np.cos(latitude) * np.sin(longitude), np.sin(latitude), np.cos(latitude) * np.cos(longitude)])
    normals = Rotation.align_vectors(geometry.unit(direction + 1e-6 * UP), UP)[0].apply(sphere.reshape(-1, 3))
    vertex = np.arange((CAPSULE_RINGS - 1) * CAPSULE_SEGMENTS).reshape(-1, CAPSULE_SEGMENTS)
    neighbor = np.roll(vertex, -1, 1)
    triangles = np.dstack(
        [vertex, neighbor, neighbor + CAPSULE_SEGMENTS, vertex, neighbor + CAPSULE_SEGMENTS, vertex + CAPSULE_SEGMENTS]
    ).reshape(-1, 3)
    return start + normals * radius + (latitude.reshape(-1, 1) > 0) * direction, normals, triangles


class _Buffer:
    """The file's binary chunk, with the buffer views and accessors that describe its arrays."""

    def __init__(self) -> None:
        self.data = b""
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, array: np.ndarray, target: int | None = None) -> int:
        """Append `array`, with the buffer view `target` if given, and return the index of its accessor."""
        array = array.astype("<f4" if array.dtype.kind == "f" else "<u2").reshape(len(array), -1)
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": array.nbytes}
        self.views.append(view | ({"target": target} if target else {}))
        self.data += array.tobytes() + bytes(-array.nbytes % 4)
        self.accessors.append(
            {
                "bufferView": len(self.views) - 1,
                "componentType": FLOAT if array.dtype.kind == "f" else UNSIGNED_SHORT,
                "count": len(array),
                "type": {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}[array.shape[1]],
                "min": array.min(0).tolist(),
                "max": array.max(0).tolist(),
            }
        )
        return len(self.accessors) - 1


def _build_nodes(bones: list[Bone]) -> tuple[list[dict[str, Any]], list[np.ndarray]]:
    """Return the posed glTF node of each of `bones`, and the position [3] of its head in the T-pose."""
    indices = {bone.name: index for index, bone in enumerate(bones)}
    nodes: list[dict[str, Any]] = []
    rest_positions: list[np.ndarray] = []
    for index, bone in enumerate(bones):
        offset, rotation, origin = bone.head, bone.rotation, np.zeros(3)
        if bone.parent:
            parent, origin = bones[indices[bone.parent]], rest_positions[indices[bone.parent]]
            offset = parent.rotation.inv().apply(bone.head - parent.head)
            rotation = parent.rotation.inv() * bone.rotation
            nodes[indices[bone.parent]].setdefault("children", []).append(index)
        nodes.append({"name": bone.name, "translation": offset.tolist(), "rotation": rotation.as_quat().tolist()})
        rest_positions.append(origin + offset)
    return nodes, rest_positions


def write_glb(pose: np.ndarray) -> bytes:
    """Return a GLB file of a mesh in `pose` [19, 3], which is in metres in the camera's frame.

    The mesh stands on y = 0, and its rest pose is a T-pose.
    """
    pose = pose.astype(float) * (1, -1, -1)
    bones = _build_bones(pose - UP * (pose[:, 1].min() - 0.07))
    (nodes, rest_positions), buffer = _build_nodes(bones), _Buffer()
    capsules = (
        _build_capsule(start, bone.rotation.inv().apply(bone.tail - bone.head), bone.radius)
        for bone, start in zip(bones, rest_positions)
    )
    positions, normals, triangles = map(np.array, zip(*capsules))
    vertex_bones = np.arange(len(bones)).repeat(positions.shape[1])
    attributes = {
        "POSITION": positions.reshape(-1, 3),
        "NORMAL": normals.reshape(-1, 3),
        "JOINTS_0": np.outer(vertex_bones, [1, 0, 0, 0]),
        "WEIGHTS_0": np.tile([1.0, 0, 0, 0], (len(vertex_bones), 1)),
    }
    triangles += np.arange(len(bones))[:, None, None] * positions.shape[1]
    inverse_bind_matrices = np.tile(np.eye(4), (len(bones), 1, 1))
    inverse_bind_matrices[:, 3, :3] = np.negative(rest_positions)  # glTF matrices are column-major
    mesh = {
        "attributes": {name: buffer.add(array, ARRAY_BUFFER) for name, array in attributes.items()},
        "indices": buffer.add(triangles.ravel(), ELEMENT_ARRAY_BUFFER),
        "material": 0,
    }
    document = {
        "asset": {"version": "2.0", "generator": "PoseHub"},
        "scene": 0,
        "scenes": [{"nodes": [0, len(bones)]}],
        "nodes": [*nodes, {"name": "Figure", "mesh": 0, "skin": 0}],
        "skins": [
            {"joints": list(range(len(bones))), "skeleton": 0, "inverseBindMatrices": buffer.add(inverse_bind_matrices)}
        ],
        "meshes": [{"primitives": [mesh]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [0.75, 0.6, 0.45, 1], "metallicFactor": 0}}],
        "buffers": [{"byteLength": len(buffer.data)}],
        "bufferViews": buffer.views,
        "accessors": buffer.accessors,
    }
    text = json.dumps(document).encode()
    text += b" " * (-len(text) % 4)
    chunks = b"".join(struct.pack("<I4s", len(x), kind) + x for kind, x in ((b"JSON", text), (b"BIN\0", buffer.data)))
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
