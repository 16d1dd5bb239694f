"""Comparing one part of the body."""

import numpy as np

from posehub import geometry, skeleton
from posehub.methods import Matcher, validation
from posehub.retrieval.gravity import level_steep_poses
from posehub.skeleton import Joint
from posehub.structures import Keypoints, Poses

# The rest pose, in metres: the length of a leg's and an arm's bones, and the head joints' heights above the shoulders.
_LEG_BONE_LENGTH, _ARM_BONE_LENGTH = 0.42, 0.27
_HEAD_JOINT_HEIGHTS = dict.fromkeys(skeleton.FACE, 0.2) | {int(Joint.NECK): 0.12, int(Joint.HEAD_TOP): 0.3}


def _reset_other_joints(pose: np.ndarray, down: np.ndarray, kept_joints: list[int]) -> np.ndarray:
    """Return `pose` [..., 19, 3] with all but `kept_joints` in the rest pose, along the torso's `down` [..., 3]."""
    pose = pose.copy()
    for start, end in skeleton.LIMBS:
        if end not in kept_joints:
            length = _LEG_BONE_LENGTH if end in skeleton.LEGS else _ARM_BONE_LENGTH
            pose[..., end, :] = pose[..., start, :] + down * length
    for joint, height in _HEAD_JOINT_HEIGHTS.items():
        if joint not in kept_joints:
            pose[..., joint, :] = pose[..., skeleton.SHOULDERS, :].mean(-2) - down * height
    return pose


def mask_to_part(part: str, people: Keypoints, poses: Poses) -> tuple[Keypoints, Poses]:
    """Hide the joints outside `part` in `people`, and reset them in `poses` for matchers that ignore `seen`."""
    kept_joints, down = skeleton.PARTS[part], geometry.torso_frame(poses.best)[:, 1]
    best = _reset_other_joints(poses.best, down, kept_joints)
    hypotheses = _reset_other_joints(poses.hypotheses, down[:, None], kept_joints)
    return people.mask_joints(kept_joints), Poses(best, hypotheses, poses.xy)


class PartMetric:
    """How `matcher` compares the body `part`: by joint `weights` [19] if it accepts them, else by `mask_to_part`."""

    def __init__(self, matcher: Matcher, part: str) -> None:
        self.matcher, self.part = matcher, part
        uses_weights = part != "whole" and validation.accepts_joint_weights(matcher)
        self.weights = np.isin(np.arange(skeleton.COUNT), skeleton.PARTS[part]).astype("f4") if uses_weights else None
        # A gallery's stored embeddings are of whole bodies.
        self.uses_stored_embeddings = part == "whole" or uses_weights

    def embed(self, people: Keypoints, poses: Poses) -> np.ndarray:
        """Return the embeddings [N, ...] of `people` and their `poses`. Queries and galleries both use this."""
        poses = level_steep_poses(poses)
        if not self.uses_stored_embeddings:
            people, poses = mask_to_part(self.part, people, poses)
        return validation.embed(self.matcher, people, poses)

    def compute_distances(self, queries: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
        """Return the distances [Q, G] between the embeddings `queries` [Q, ...] and `embeddings` [G, ...]."""
        return validation.compute_distances(self.matcher, queries, embeddings, self.weights)
