"""Simulates cameras and keypoint errors: noise, left/right swaps, cropping and occlusion."""

import math

import torch
from torch import Tensor

from posehub import skeleton
from posehub.nets import Batch
from posehub.skeleton import COUNT, FACE, HIPS, Joint, joints
from posehub.training.random_ops import build_axis_rotation, normalize_vectors, sample_bernoulli, sample_uniform

HEATMAP_SAMPLE_COUNT = 32  # points per heatmap
# (joints outside the image, probability)
_CROPS = [
    ([], 0.69),
    (joints("ankle"), 0.08),
    (joints("knee", "ankle"), 0.10),
    (skeleton.LEGS, 0.09),
    (skeleton.LEGS + joints("wrist"), 0.01),
    (skeleton.LEGS + joints("wrist", "elbow"), 0.01),
    ([j for j in range(COUNT) if j not in skeleton.LEGS], 0.01),
    ([j for j in range(COUNT) if j not in skeleton.ARMS], 0.01),
]
# Relative annotation noise per joint: lowest on the face and highest on the hips, as in COCO's OKS constants.
_ANNOTATION_NOISE = [
    0.5 if j in FACE else 1.45 if j in HIPS else 0.8 if j in joints("neck", "head_top") else 1 for j in range(COUNT)
]
# Relative detector noise per joint: highest on the wrists and ankles.
_DETECTOR_NOISE = [1.3 if j in joints("wrist", "ankle") else 0.7 if j in FACE else 1.0 for j in range(COUNT)]


def project_with_random_camera(poses: Tensor, steep_fraction: float = 0.12) -> tuple[Tensor, Tensor]:
    """View each of `poses` [B, 19, 3] with a perspective camera at a random yaw and distance.

    Returns the poses in the camera's frame, and their projections [B, 19, 2] in metres at the depth of the pelvis. Most
    cameras are nearly level. For `steep_fraction` of them, pitch and roll are 2.2 times as large.
    """
    count = len(poses)
    tilt_scale = torch.where(sample_bernoulli(steep_fraction, count), 2.2, 1.0)
    yaw = build_axis_rotation("y", sample_uniform(-math.pi, math.pi, count))
    poses = poses @ (
        yaw
        @ build_axis_rotation("x", torch.randn(count) * 0.17 * tilt_scale)
        @ build_axis_rotation("z", torch.randn(count) * 0.1 * tilt_scale)
    )
    distance = sample_uniform(math.log(2.5), math.log(11), count, 1, 1).exp()
    return poses, poses[..., :2] / (1 + poses[..., 2:] / distance)


def sample_visibility(count: int) -> Tensor:
    """Sample a boolean mask [count, 19] of the joints that are neither cropped nor occluded."""
    in_crop = torch.tensor([[j not in hidden for j in range(COUNT)] for hidden, _ in _CROPS])
    crop_indices = torch.multinomial(torch.tensor([probability for _, probability in _CROPS]), count, True)
    occluded = sample_bernoulli(torch.where(crop_indices > 0, 0.5, 0.15), count)[:, None] & sample_bernoulli(
        sample_uniform(0.03, 0.25, count, 1), count, COUNT
    )
    return in_crop[crop_indices] & ~occluded


def sample_visibility_for_poses(points: Tensor) -> Tensor:
    """Like `sample_visibility`, for the people at `points` [B, 19, 2 or 3], but rarely crops the knees of bent legs.

    Photographers usually crop the legs only when the person is standing straight.
    """
    shoulders, hips, knees, ankles = (points[:, joints(name)] for name in ("shoulder", "hip", "knee", "ankle"))
    torso = (hips - shoulders).mean(1, keepdim=True).norm(dim=2)
    straight = (normalize_vectors(knees - hips) * normalize_vectors(ankles - knees)).sum(2) > math.cos(math.radians(16))
    is_standing = (straight & ((ankles - hips)[..., 1] > 1.3 * torso)).all(1)
    seen = sample_visibility(len(points))
    implausible_crop = ~seen[:, joints("knee")].any(1) & ~is_standing & sample_bernoulli(0.95, len(points))
    return seen | implausible_crop[:, None]


def _simulate_depth_hints(poses: Tensor, blur: Tensor) -> Tensor:
    """Simulate a detector's depths [B, 19] for `poses`, with errors that grow with the heatmaps' `blur` [B, 19].

    The errors are a global pitch, yaw and flattening, plus noise that accumulates along each limb.
    """
    count = len(poses)
    pitch_error, yaw_error = torch.randn(2, count, 1) * torch.tensor([0.08, 0.15])[:, None, None]
    errors = torch.randn(count, COUNT) * (sample_uniform(0.015, 0.055, count, 1) + 0.15 * blur)
    errors[:, HIPS + skeleton.SHOULDERS] *= 0.4
    errors[:, FACE] = errors[:, FACE] * 0.3 + errors[:, [Joint.HEAD_TOP]]
    for start, end in skeleton.LIMBS:
        errors[:, end] += errors[:, start]
    return (
        poses[..., 2] * sample_uniform(0.75, 1.05, count, 1)
        + poses[..., 1] * pitch_error
        + poses[..., 0] * yaw_error
        + errors
    )


def _sample_face_visibility(poses: Tensor, use_orientation: Tensor) -> Tensor:
    """Sample a boolean mask [B, 5] of the visible face points.

    Where `use_orientation` is true, points that face away are dropped, as a detector does. Elsewhere they are dropped
    at random, as in annotations.
    """
    count, face = len(poses), poses[:, FACE]
    outward = normalize_vectors(face - poses[:, joints("ear")].mean(1, keepdim=True))
    faces_camera = outward[..., 2] < 0.4 + 0.2 * torch.randn(count, len(FACE))
    at_random = sample_bernoulli(sample_uniform(0.5, 1.0, count, 1), count, len(FACE))
    at_random[:, FACE.index(Joint.NOSE)] = True
    return torch.where(use_orientation, faces_camera, at_random & sample_bernoulli(0.95, count, 1))


def simulate_annotated_keypoints(poses: Tensor, xy: Tensor) -> Batch:
    """Simulate annotations (`xy` and `seen` only) from the `poses` and `xy` of `project_with_random_camera`."""
    count = len(poses)
    seen = sample_visibility_for_poses(poses)
    seen[:, FACE] &= _sample_face_visibility(poses, sample_bernoulli(0.25, count, 1))
    seen[:, joints("neck", "head_top")] &= sample_bernoulli(0.92, count, 1)  # COCO has neither
    noise = (
        sample_uniform(0.004, 0.026, count, 1)
        * torch.tensor(_ANNOTATION_NOISE)
        * torch.where(sample_bernoulli(0.005, count, COUNT), 3.0, 1.0)
    )
    return {"xy": xy + torch.randn_like(xy) * noise[..., None], "seen": seen.float()}


def simulate_detected_keypoints(poses: Tensor, xy: Tensor) -> Batch:
    """Simulate a detector's output from the `poses` and `xy` of `project_with_random_camera`.

    It has heatmap samples, sharpness, depth hints and occasional left/right swaps.
    """
    count = len(poses)
    seen = sample_visibility_for_poses(poses)
    seen[:, FACE] &= _sample_face_visibility(poses, torch.tensor(True))
    difficulty = sample_uniform(0, 1, count, 1) ** 2
    blur = (torch.rand(count, COUNT) ** 4 * (0.1 + 0.7 * difficulty) + 0.01) * torch.tensor(_DETECTOR_NOISE)
    blur[:, FACE] *= 0.3
    noise = (0.008 + 0.01 * difficulty + 0.13 * blur)[..., None]
    noise[:, HIPS] += 0.008
    other_side = xy[:, skeleton.MIRROR]
    swapped = sample_bernoulli(blur * 0.15, count, COUNT)[..., None]
    peak = torch.where(swapped, other_side, xy) + torch.randn_like(xy) * noise
    # A blurred heatmap is wide, and has a second mode at the joint's left/right counterpart.
    from_second_mode = torch.rand(count, COUNT, HEATMAP_SAMPLE_COUNT, 1) < blur[..., None, None] * 0.5
    modes = torch.where(from_second_mode, torch.where(swapped, xy, other_side)[:, :, None], peak[:, :, None])
    offsets = torch.randn(count, 1, HEATMAP_SAMPLE_COUNT, 2)
    values = (-offsets.square().sum(-1, keepdim=True) / 2).exp() * torch.where(from_second_mode, 0.5, 1.0)
    samples = torch.cat([modes + offsets * (0.025 + noise[..., None] * 0.7), values], -1)
    samples[:, :, 0] = torch.cat([peak, torch.ones(count, COUNT, 1)], -1)
    return {
        "xy": peak,
        "seen": seen.float(),
        "sharpness": (1 - blur).clamp(0.05, 1),
        "depth": _simulate_depth_hints(poses, blur),
        "samples": samples,
    }
