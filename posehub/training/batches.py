"""Training batches: network inputs with their targets, from simulated poses and from detections in photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from posehub import skeleton
from posehub.nets import Batch, NormalizationFrame, to_tensors
from posehub.skeleton import COUNT, HIPS
from posehub.training.cameras import (
    project_with_random_camera,
    sample_visibility_for_poses,
    simulate_annotated_keypoints,
    simulate_detected_keypoints,
)
from posehub.training.mocap import mirror_points
from posehub.training.photos import Detections
from posehub.training.random_ops import build_axis_rotation, sample_bernoulli

# The metrics ignore the face, so it gets a lower weight.
JOINT_LOSS_WEIGHTS = torch.tensor([0.3 if joint in skeleton.FACE else 1.0 for joint in range(COUNT)])


@dataclass(frozen=True)
class TrainingBatch:
    """Inputs and targets for B people.

    inputs: the fields of `Keypoints`, as tensors.
    target: [B, 19, 3] in the inputs' `NormalizationFrame`, with depth relative to the pelvis.
    metres_per_unit: [B, 1], the length of one unit of that frame.
    is_labelled: [B, 19], 1 where the target's x and y are known.
    has_depth: [B, 1], 1 where the target's depths are known.
    """

    inputs: Batch
    target: Tensor
    metres_per_unit: Tensor
    is_labelled: Tensor
    has_depth: Tensor

    def to(self, device: str) -> "TrainingBatch":
        """Return a copy of this batch on `device`."""
        inputs = {name: value.to(device) for name, value in self.inputs.items()}
        return TrainingBatch(
            inputs, *(t.to(device) for t in (self.target, self.metres_per_unit, self.is_labelled, self.has_depth))
        )


def concatenate_targets(batches: Sequence[TrainingBatch]) -> list[Tensor]:
    """Concatenate the `target`, `metres_per_unit`, `is_labelled` and `has_depth` of `batches`."""
    return [
        torch.cat(column)
        for column in zip(*((x.target, x.metres_per_unit, x.is_labelled, x.has_depth) for x in batches))
    ]


def compute_joint_loss(prediction: Tensor, batches: Sequence[TrainingBatch]) -> Tensor:
    """Return the weighted mean joint error, in cm, of `prediction` [B, 19, 3] against the targets of `batches`.

    The error is 2D for people whose depths are unknown.
    """
    target, metres_per_unit, is_labelled, has_depth = concatenate_targets(batches)
    error = (prediction - target).square()
    distance = (error[..., 0] + error[..., 1] + error[..., 2] * has_depth + 1e-6).sqrt() * metres_per_unit
    return 100 * (distance * is_labelled * JOINT_LOSS_WEIGHTS.to(is_labelled.device)).mean()


def simulate_batch(poses: Tensor, detected: bool = False, steep_fraction: float = 0.12) -> TrainingBatch:
    """Build a training batch by projecting `poses` [B, 19, 3] with random cameras.

    The inputs imitate a detector's output if `detected`, and annotations otherwise. `steep_fraction` is passed to
    `project_with_random_camera`.
    """
    poses, xy = project_with_random_camera(poses, steep_fraction)
    batch = (simulate_detected_keypoints if detected else simulate_annotated_keypoints)(poses, xy)
    # The normalization frame needs at least two visible joints.
    batch["seen"][batch["seen"][:, skeleton.LIMB_JOINTS].sum(1) < 2] = 1
    frame = NormalizationFrame.from_batch(batch)
    # The target has no perspective: it is the true pose, scaled and translated to fit its projection.
    weights, xy = frame.mask / frame.mask.sum(1, keepdim=True), frame.normalize_points(xy)
    center = (poses[..., :2] * weights).sum(1, keepdim=True)
    centered_xy = poses[..., :2] - center
    scale = (centered_xy * xy * weights).sum((1, 2), keepdim=True) / (centered_xy * centered_xy * weights).sum(
        (1, 2), keepdim=True
    )
    scale = scale.clamp(0.5, 12)
    target = torch.cat([centered_xy * scale + (xy * weights).sum(1, keepdim=True), poses[..., 2:] * scale], -1)
    return TrainingBatch(batch, target, 1 / scale[:, 0], torch.ones(len(poses), COUNT), torch.ones(len(poses), 1))


def build_labelled_batch(batch: Batch, truth: Tensor) -> TrainingBatch:
    """Pair the detections in `batch` with `truth` [B, 19, 4]: x, y, visibility and depth (NaN if unknown)."""
    frame, is_labelled = NormalizationFrame.from_batch(batch), truth[..., 2] > 0
    depth = truth[..., 3:] - truth[:, HIPS, 3:].mean(1, keepdim=True)
    has_depth = depth.isfinite().all(1)
    target = torch.cat([frame.normalize_points(truth[..., :2]), depth.nan_to_num() / frame.scale], -1)
    typical_metres_per_unit = torch.full_like(frame.scale[:, 0], 0.4)
    return TrainingBatch(
        batch,
        (target * is_labelled[..., None]).clamp(-8, 8),
        typical_metres_per_unit,
        is_labelled.float(),
        has_depth.float(),
    )


class DetectionSampler:
    """Samples training batches from `detections`, skipping people with fewer than four visible limb joints."""

    def __init__(self, detections: Detections) -> None:
        self.sampling_weights = torch.tensor(
            detections.people.visible[:, skeleton.LIMB_JOINTS].sum(1) >= 4, dtype=torch.float32
        )
        self.batch = to_tensors(detections.people, "cpu")
        self.truth = torch.tensor(detections.truth, dtype=torch.float32)
        del self.batch["box"]

    def sample(self, count: int, excluded_fields: tuple[str, ...] = ()) -> TrainingBatch:
        """Sample `count` people, augmented by mirroring, a small roll and cropping, without the `excluded_fields`."""
        rows = torch.multinomial(self.sampling_weights, count, True)
        batch = {name: value[rows] for name, value in self.batch.items() if name not in excluded_fields}
        batch["truth"] = self.truth[rows]
        roll, half = build_axis_rotation("z", torch.randn(count) * 0.08)[:, :2, :2], count // 2
        for name, value in batch.items():
            is_points = name in ("xy", "samples", "truth")
            value[:half] = mirror_points(value[:half]) if is_points else value[:half, skeleton.MIRROR]
            if is_points:
                value[..., :2] = (value[..., :2].flatten(1, -2) @ roll).view_as(value[..., :2])
        labels = batch["truth"][..., [0, 1, 3]].nan_to_num()
        cropped = batch["seen"] * (sample_visibility_for_poses(labels) | sample_bernoulli(0.3, count, 1))
        has_enough_joints = (cropped[:, skeleton.LIMB_JOINTS] > skeleton.SEEN).sum(1, keepdim=True) >= 4
        batch["seen"] = torch.where(has_enough_joints, cropped, batch["seen"])
        truth = batch.pop("truth")
        return build_labelled_batch(batch, truth)
