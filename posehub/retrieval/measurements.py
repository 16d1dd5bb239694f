"""Angles, distances and heights of a batch of people, computed on demand.

Lengths are metres for an average adult, and angles are degrees. Every result has the shape [N].
"""

from functools import cached_property

import numpy as np

from posehub import geometry, skeleton
from posehub.retrieval.gravity import estimate_pitch, remove_pitch
from posehub.skeleton import joints

# Points that are not a single keypoint on the left side, as the keypoints whose mean they are.
_MIDPOINTS = {"pelvis": "hip", "thorax": "shoulder", "head": "ear"}
_LIMB_JOINT_NAMES = ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("cn,cn->n", first, second)


def _normalize(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(_dot(vectors, vectors)) + geometry.TINY)


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[[1, 2, 0]] * second[[2, 0, 1]] - first[[2, 0, 1]] * second[[1, 2, 0]]


def _to_degrees(sine: np.ndarray) -> np.ndarray:
    return np.degrees(np.arcsin(sine.clip(-1, 1)))


class BodyMeasurements:
    """Measurements of N people in a level frame, in which up is -y.

    A point name without a side, such as "wrist", is the left joint, so a rule is written once and applied to
    `mirrored` for the right side. "pelvis", "thorax" and "head" are midpoints.

    points: [19, 3, N], the level poses. The batch is the last axis, so that each coordinate is contiguous.
    visible: [19, N] booleans.
    pitch: [N], the camera pitch in degrees.
    """

    def __init__(self, points: np.ndarray, visible: np.ndarray, pitch: np.ndarray) -> None:
        self.points, self.visible, self.pitch = points, visible, pitch

    @classmethod
    def from_poses(cls, pose: np.ndarray, visible: np.ndarray, pitch: np.ndarray | None = None) -> "BodyMeasurements":
        """Build from `pose` [N, 19, 3] in the camera frame and `visible` [N, 19]. `pitch` is estimated by default."""
        pose = pose.astype(np.float32, copy=False)
        pitch = estimate_pitch(pose) if pitch is None else pitch
        return cls(np.ascontiguousarray(remove_pitch(pose, pitch).transpose(1, 2, 0)), visible.T, pitch)

    def __len__(self) -> int:
        return len(self.pitch)

    def __getitem__(self, indices: np.ndarray | slice) -> "BodyMeasurements":
        return BodyMeasurements(self.points[..., indices], self.visible[:, indices], self.pitch[indices])

    @cached_property
    def mirrored(self) -> "BodyMeasurements":
        """The mirror images, in which left and right are exchanged."""
        points = self.points[skeleton.MIRROR]
        points[:, 0] *= -1
        return BodyMeasurements(points, self.visible[skeleton.MIRROR], self.pitch)

    def mirror_where(self, mask: np.ndarray) -> "BodyMeasurements":
        """Return the people, with those for whom `mask` [N] is true mirrored."""
        points, visible = np.where(mask, self.mirrored.points, self.points), self.mirrored.visible
        return BodyMeasurements(points, np.where(mask, visible, self.visible), self.pitch)

    def get_point(self, name: str) -> np.ndarray:
        """Return the position [3, N] of the point `name`."""
        if name in _MIDPOINTS:
            left, right = joints(_MIDPOINTS[name])
            return (self.points[left] + self.points[right]) / 2
        return self.points[joints(name)[0]]

    def _get_vector(self, start: str, end: str) -> np.ndarray:
        return self.get_point(end) - self.get_point(start)

    @cached_property
    def _torso_axes(self) -> dict[str, np.ndarray]:
        """Unit vectors [3, N] of the torso frame, and the horizontal direction in which the hips face."""
        up = _normalize(self._get_vector("pelvis", "thorax"))
        across = self._get_vector("right_shoulder", "shoulder") + self._get_vector("right_hip", "hip")
        forward = _normalize(_cross(across, up))
        left = _cross(up, forward)
        heading = _normalize(np.stack([left[2], np.zeros_like(left[1]), -left[0]]))
        return {"out": left, "up": up, "forward": forward, "heading": heading}

    @cached_property
    def _floor_y(self) -> np.ndarray:
        return self.points[:, 1].max(0)

    @cached_property
    def _gaze(self) -> np.ndarray:
        return _normalize(self._get_vector("head", "nose"))

    def get_offset(self, name: str, axis: str, origin: str = "pelvis") -> np.ndarray:
        """Return the offset of `name` from `origin` along the torso's `axis`: "out", "up", "forward" or "heading"."""
        return _dot(self._get_vector(origin, name), self._torso_axes[axis])

    def get_direction(self, start: str, end: str) -> np.ndarray:
        """Return the unit vector [3, N] from `start` to `end`, in the torso frame."""
        return _normalize(np.stack([self.get_offset(end, axis, start) for axis in ("out", "up", "forward")]))

    def get_height(self, name: str, origin: str | None = None) -> np.ndarray:
        """Return the height of `name` above `origin`, by default above the lowest joint."""
        return (self._floor_y if origin is None else self.get_point(origin)[1]) - self.get_point(name)[1]

    def get_distance(self, first: str, second: str) -> np.ndarray:
        """Return the distance between two points."""
        vector = self._get_vector(first, second)
        return np.sqrt(_dot(vector, vector))

    def get_horizontal_distance(self, first: str, second: str) -> np.ndarray:
        """Return the distance between two points along the floor."""
        return np.hypot(*self._get_vector(first, second)[::2])

    def get_slope(self, start: str, end: str) -> np.ndarray:
        """Return the angle of the segment from `start` to `end` above the horizontal, from -90 to 90."""
        return _to_degrees(-_normalize(self._get_vector(start, end))[1])

    def get_axis_slope(self, axis: str) -> np.ndarray:
        """Return the angle of the torso's `axis` above the horizontal, from -90 to 90."""
        return _to_degrees(-self._torso_axes[axis][1])

    def get_flexion(self, joint: str) -> np.ndarray:
        """Return the flexion of the left "elbow", "hip" or "knee", which is 0 when straight."""
        index = _LIMB_JOINT_NAMES.index(joint)
        proximal = "shoulder" if joint == "hip" else _LIMB_JOINT_NAMES[index - 1]
        upper, lower = self._get_vector(proximal, joint), self._get_vector(joint, _LIMB_JOINT_NAMES[index + 1])
        return 90 - _to_degrees(_dot(_normalize(upper), _normalize(lower)))

    def get_spine_twist(self) -> np.ndarray:
        """Return the angle by which the shoulders are rotated to the left of the hips."""
        shoulders, hips = self._get_vector("right_shoulder", "shoulder"), self._get_vector("right_hip", "hip")
        return _to_degrees(_dot(_normalize(hips) - _normalize(shoulders), self._torso_axes["forward"]))

    def get_head_yaw(self) -> np.ndarray:
        """Return the angle by which the head is turned to the left of the torso."""
        axes = self._torso_axes
        return np.degrees(np.arctan2(_dot(self._gaze, axes["out"]), _dot(self._gaze, axes["forward"])))

    def get_camera_yaw(self) -> np.ndarray:
        """Return the horizontal angle of the camera from the person's front: 0 in front, 90 beside, 180 behind."""
        axes = self._torso_axes
        # The chest of a person who bends or lies faces the floor or the ceiling, so the heading decides there.
        towards_camera = -(axes["forward"] + 0.5 * axes["heading"])[2]
        yaw = _to_degrees(np.abs(axes["out"][2]))
        return np.where(towards_camera >= 0, yaw, 180 - yaw)

    def is_visible(self, name: str) -> np.ndarray:
        """Return whether the photo shows the keypoint `name`."""
        return self.visible[joints(name)[0]]
