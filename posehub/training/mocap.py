"""Samples 3D training poses from motion capture, augmented with other proportions, swapped limbs and extreme bends."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from posehub import geometry, skeleton
from posehub.errors import InputError
from posehub.skeleton import COUNT, HEAD, HIPS, SHOULDERS, Joint, joints
from posehub.training.random_ops import (
    build_axis_rotation,
    build_rotation,
    normalize_vectors,
    sample_bernoulli,
    sample_uniform,
)

# A pose is stored as 20 offsets: each keypoint from its parent, then the thorax from the pelvis.
_SPINE = COUNT
_PARENT = {end: start for start, end in skeleton.LIMBS} | dict.fromkeys(HEAD, int(Joint.NECK))
_PARENT |= dict.fromkeys([*SHOULDERS, int(Joint.NECK)], _SPINE)
_ARMS, _LEGS = joints("elbow", "wrist"), joints("knee", "ankle")
_UPPER_BODY = [*HEAD, *joints("neck"), *SHOULDERS, *_ARMS, _SPINE]
# (joints, mean, log_std): their offsets are scaled by mean * exp(log_std * normal), equally on both sides.
_PROPORTIONS = [
    (HIPS, 1.19, 0.14),
    (SHOULDERS, 0.98, 0.11),
    (joints("elbow"), 0.98, 0.06),
    (joints("wrist"), 0.89, 0.07),
    (joints("knee"), 1.0, 0.06),
    (joints("ankle"), 1.0, 0.065),
    (joints("neck"), 1.0, 0.15),
    (HEAD, 1.0, 0.08),
    ([_SPINE], 1.0, 0.06),
]
VALIDATION_CLIP_STRIDE = 32  # every 32nd clip is held out


def _build_chain_matrix() -> np.ndarray:
    """Build the [20, 20] matrix that converts parent-relative offsets to positions."""
    chain = np.eye(COUNT + 1, dtype=np.float32)
    for joint in range(COUNT):
        ancestor = joint
        while ancestor in _PARENT:
            ancestor = _PARENT[ancestor]
            chain[joint, ancestor] = 1
    return chain


_CHAIN_MATRIX = _build_chain_matrix()


def _compute_neighbor_distances(poses: np.ndarray) -> Tensor:
    """Return the mean distance [N] of each of `poses` [N, 19, 3] to its six nearest neighbours, clamped."""
    points = torch.from_numpy(geometry.body(poses)).flatten(1)
    references = points[:: max(1, len(points) // 3000)]
    distances = torch.cat(
        [torch.cdist(chunk, references).topk(6, largest=False)[0].mean(1) for chunk in points.split(8192)]
    )
    return distances.clamp(0.02, distances.quantile(0.9).item())


class MocapPoseSampler:
    """Samples poses from `data_directory`/mocap/cmu_train.npz: its training clips, or the others if `held_out`.

    Most clips show standing and walking. To balance that, a pose's sampling weight is its distance to its nearest
    neighbours raised to `rarity_exponent`.
    """

    def __init__(self, data_directory: Path, held_out: bool = False, rarity_exponent: float = 2) -> None:
        if not (path := data_directory / "mocap" / "cmu_train.npz").is_file():
            raise InputError(f"{path} is missing; docs/training.md describes the data directory")
        capture = np.load(path)
        in_split = (capture["clip"] % VALIDATION_CLIP_STRIDE == 0) == held_out
        poses = (capture["joints"][in_split] * (0.001, -0.001, -0.001)).astype(np.float32)  # mm, y up to metres, y down
        frames = geometry.torso_frame(poses)
        self.local_poses = poses @ frames.transpose(0, 2, 1)  # in the torso's frame, so limbs can be swapped
        points = np.concatenate([self.local_poses, self.local_poses[:, SHOULDERS].mean(1, keepdims=True)], 1)
        self.offsets, self.frames = torch.tensor(np.linalg.inv(_CHAIN_MATRIX) @ points), torch.tensor(frames)
        self.cumulative_weights = (_compute_neighbor_distances(self.local_poses) ** rarity_exponent).double().cumsum(0)

    def _sample_indices(self, count: int) -> Tensor:
        return torch.searchsorted(
            self.cumulative_weights, torch.rand(count, dtype=torch.double) * self.cumulative_weights[-1]
        )

    def sample(self, count: int, contorted_fraction: float = 0.1, straightened_fraction: float = 0) -> Tensor:
        """Sample `count` poses [count, 19, 3] in metres, with y down and the pelvis at the origin.

        contorted_fraction: the fraction of poses that get extreme joint angles, and often a random orientation.
        straightened_fraction: the fraction of poses whose slightly bent knees are straightened.
        """
        indices = self._sample_indices(count)
        offsets, frames = self.offsets[indices], self.frames[indices]
        for group, probability in (
            (_ARMS, 0.3),
            (_ARMS[::2], 0.08),
            (_ARMS[1::2], 0.08),
            (_LEGS[::2], 0.03),
            (HEAD, 0.2),
        ):
            rows = sample_bernoulli(probability, count).nonzero()
            offsets[rows, group] = self.offsets[self._sample_indices(len(rows))[:, None], group]
        rows = sample_bernoulli(contorted_fraction, count).nonzero()[:, 0]
        offsets[rows] = _contort_poses(offsets[rows])
        rows = rows[sample_bernoulli(0.6, len(rows))]
        frames[rows] = frames[rows] @ build_rotation(
            normalize_vectors(torch.randn(len(rows), 3)) * sample_uniform(0, math.pi, len(rows), 1)
        )

        # Jitter the limb directions, so that the network cannot memorize the captured poses.
        limbs = offsets[:, _ARMS + _LEGS]
        lengths = limbs.square().sum(-1, keepdim=True).sqrt()
        jittered = limbs + torch.randn_like(limbs) * lengths * sample_uniform(0, 0.06, count, 1, 1)
        offsets[:, _ARMS + _LEGS] = normalize_vectors(jittered) * lengths
        if straightened_fraction:
            rows = sample_bernoulli(straightened_fraction, count)
            offsets[rows] = _straighten_knees(offsets[rows])
        stretch = torch.ones(count, COUNT + 1)
        for group, mean, log_std in _PROPORTIONS:
            stretch[:, group] = mean * (torch.randn(count, 1) * log_std).exp()
        offsets = offsets * stretch[..., None]
        poses = torch.einsum("jk,bkc->bjc", torch.from_numpy(_CHAIN_MATRIX[:COUNT]), offsets) @ frames
        return torch.where(sample_bernoulli(0.5, count, 1, 1), mirror_points(poses), poses)


def mirror_points(points: Tensor) -> Tensor:
    """Negate x and swap the left and right joints of `points` [B, 19, ..., D]."""
    mirrored = points[:, skeleton.MIRROR]
    mirrored[..., 0] *= -1
    return mirrored


def _straighten_knees(offsets: Tensor) -> Tensor:
    """Straighten the knees in `offsets` [B, 20, 3] that are bent by less than 32 degrees.

    The motion capture skeleton stands with its knees bent by about 20 degrees, unlike people in photos.
    """
    thighs, shins = offsets[:, _LEGS[:2]], offsets[:, _LEGS[2:]]
    slightly_bent = (normalize_vectors(thighs) * normalize_vectors(shins)).sum(-1, keepdim=True) > math.cos(
        math.radians(32)
    )
    remaining_bend = torch.where(slightly_bent, sample_uniform(0, 0.3, len(offsets), 2, 1), 1.0)
    for bones, columns in ((thighs, _LEGS[:2]), (shins, _LEGS[2:])):
        direction = torch.lerp(normalize_vectors(thighs + shins), normalize_vectors(bones), remaining_bend)
        offsets[:, columns] = normalize_vectors(direction) * bones.norm(dim=-1, keepdim=True)
    return offsets


def _contort_poses(offsets: Tensor) -> Tensor:
    """Randomly rotate each limb of `offsets` [B, 20, 3], flex it about its own hinge, and bend the spine."""
    count = len(offsets)
    for upper, lower in [*zip(_ARMS[:2], _ARMS[2:]), *zip(_LEGS[:2], _LEGS[2:])]:
        upper_direction, lower_bone = normalize_vectors(offsets[:, upper]), offsets[:, lower]
        inward = normalize_vectors(lower_bone - upper_direction * (lower_bone * upper_direction).sum(1, keepdim=True))
        flexion = sample_uniform(0, 2.7, count, 1) * sample_bernoulli(0.6, count, 1)
        flexed = (upper_direction * flexion.cos() + inward * flexion.sin()) * lower_bone.norm(dim=1, keepdim=True)
        offsets[:, lower] = torch.where(sample_bernoulli(0.6, count, 1), flexed, lower_bone)
        swing = build_rotation(torch.randn(count, 3) * torch.tensor([0.9, 0.4, 0.6]) * sample_bernoulli(0.6, count, 1))
        offsets[:, [upper, lower]] = offsets[:, [upper, lower]] @ swing
    bend = build_axis_rotation("x", torch.randn(count) * 0.7 * sample_bernoulli(0.5, count)) @ build_rotation(
        torch.randn(count, 3) * 0.15
    )
    offsets[:, _UPPER_BODY] = offsets[:, _UPPER_BODY] @ bend
    return offsets
