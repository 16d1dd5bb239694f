"""Samples 3D poses from templates, and projects them to keypoints."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from posehub import geometry, skeleton
from posehub.skeleton import COUNT, Joint, joints
from posehub.structures import Keypoints
from posehub.synthetic.pose_templates import ARMS, CLASS_TEMPLATES, LEGS, OTHER_TEMPLATES, Limb, PoseTemplate

IMAGE_SIZE = 256  # pixels
# Offsets in metres from the neck to the nose, the eyes, the ears and the top of the head.
_HEAD_OFFSETS = (
    np.array([[0, -45, -105], [32, -80, -85], [-32, -80, -85], [75, -65, 0], [-75, -65, 0], [0, -180, -10]]) / 1000
)


def build_axis_rotation(axis: str, degrees: float) -> np.ndarray:
    """Build the [3, 3] matrix, for row vectors, that rotates by `degrees` about the `axis` "x", "y" or "z".

    A positive angle about "x" tips a body forward, and one about "y" turns it to its left.
    """
    i, j = {"x": (1, 2), "y": (0, 2), "z": (0, 1)}[axis]
    cos, sin, matrix = np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), np.eye(3)
    matrix[[i, i, j, j], [i, j, i, j]] = cos, sin, -sin, cos
    return matrix


@dataclass(frozen=True)
class SyntheticPose:
    """A 3D pose and the camera that views it.

    pose: [19, 3] in metres, with y down.
    camera: [3, 3], the rotation into the camera's frame.
    height: metres above the ground.
    """

    pose: np.ndarray
    camera: np.ndarray
    height: float = 0

    def project(self) -> tuple[np.ndarray, float]:
        """Project the pose orthographically to an image of `IMAGE_SIZE` pixels.

        Returns the joints [19, 3] in pixels, with depth, and the scale in pixels per metre.
        """
        points = self.pose @ self.camera
        low, high = points.min(0), points.max(0)
        scale = IMAGE_SIZE / max(1.5, (high - low)[:2].max() + 0.42 + self.height)
        return (points - (low + high) / 2 - (0, 0.03 + self.height / 2, 0)) * scale + (
            IMAGE_SIZE / 2,
            IMAGE_SIZE / 2,
            0,
        ), scale

    def to_keypoints(self) -> Keypoints:
        """Return the keypoints that a perfect detector would find in the image of this pose."""
        points, seen = self.project()[0], np.ones(COUNT)
        outward = geometry.unit(points[skeleton.FACE] - points[joints("ear")].mean(0))
        seen[skeleton.FACE] = outward[:, 2] < 0.5
        return Keypoints(points[None, :, :2], seen[None], depth=points[None, :, 2])


def _solve_limb(
    root: np.ndarray, limb: Limb, outward: int, lengths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Solve two-bone inverse kinematics from `root` to a noisy copy of the target of `limb`.

    `outward` is 1 for the left side and -1 for the right, and `lengths` are the bones'. Returns the middle and the end
    joint, [2, 3].
    """
    target, pole = (np.array(point) * (outward, 1, 1) for point in limb[:2])
    to_target = target + rng.normal(0, limb[2], 3) - root
    span, along = np.clip(np.linalg.norm(to_target), 0.1, lengths.sum() * 0.997), geometry.unit(to_target)
    pole = pole + rng.normal(0, 0.1, 3)
    middle_offset = (span**2 + lengths[0] ** 2 - lengths[1] ** 2) / (2 * span)
    across = geometry.unit(pole - along * (pole @ along)) * np.sqrt(lengths[0] ** 2 - middle_offset**2)
    return root + np.array([along * middle_offset + across, along * span])


def sample_pose(template: PoseTemplate, rng: np.random.Generator) -> SyntheticPose:
    """Sample a variation of `template`, with a camera in its range of views."""
    pose = np.zeros((COUNT, 3))
    for names, table, choices, root, lengths in (
        (("shoulder", "elbow", "wrist"), ARMS, template.arms, (0.175, -0.5, 0), (0.285, 0.255)),
        (("hip", "knee", "ankle"), LEGS, template.legs, (0.105, 0, 0), (0.42, 0.42)),
    ):
        targets, proportions = str(rng.choice(choices.split())).split("+"), rng.normal(1, (0.06, 0.025))
        for side, outward, name in zip(skeleton.SIDES, (1, -1), (targets[0], targets[-1])):
            start, *rest = joints(*(f"{side}_{joint}" for joint in names))
            pose[start] = np.array(root) * (outward * proportions[0], 1, 1)
            pose[rest] = _solve_limb(pose[start], table[name], outward, np.array(lengths) * proportions[1], rng)
    bend, side_bend, twist, tip, look, view, height = (
        rng.uniform(*getattr(template, name))
        for name in ("bend", "side_bend", "twist", "tip", "look", "view", "height")
    )
    pose[Joint.NECK] = 0, -0.6, -0.015
    pose[skeleton.HEAD] = pose[Joint.NECK] + _HEAD_OFFSETS @ build_axis_rotation(
        "x", rng.normal(0, 7)
    ) @ build_axis_rotation("y", look)
    upper = [joint for joint in range(COUNT) if joint not in skeleton.LEGS]
    pose[upper] = (
        pose[upper]
        @ build_axis_rotation("y", twist)
        @ build_axis_rotation("z", side_bend)
        @ build_axis_rotation("x", bend)
    )
    pose = pose @ build_axis_rotation("x", tip) @ build_axis_rotation("y", -view)
    return SyntheticPose(
        geometry.mirror(pose) if rng.random() < 0.5 else pose, build_axis_rotation("x", rng.uniform(2, 14)), height
    )


@cache
def make_reference_pairs() -> tuple[Keypoints, Keypoints]:
    """Return two sets of keypoints for the same 54 poses; the second has joint noise and another camera."""
    rng, pairs = np.random.default_rng(0), []
    for template in [*CLASS_TEMPLATES.values(), *OTHER_TEMPLATES] * 2:
        first = sample_pose(template, rng)
        camera = build_axis_rotation("y", rng.normal(0, 30)) @ first.camera
        second = replace(first, pose=first.pose + rng.normal(0, 0.04, (COUNT, 3)), camera=camera)
        pairs.append((first.to_keypoints(), second.to_keypoints()))
    return Keypoints.join([first for first, _ in pairs]), Keypoints.join([second for _, second in pairs])
