"""The detector's loss terms. 2D lengths are in sides of the square, and 3D lengths in metres."""

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub.skeleton import ADULT_BONES, BONES, LIMB_JOINTS, LINKS, SHOULDERS, joints
from posehub_dino.heads import center_and_weight, estimate_image_scale
from posehub_dino.heatmaps import HEATMAP_SIZE
from posehub_dino.network import CENTER_MAP_SIZE
from posehub_dino.training.augmentation import compute_area
from posehub_dino.windows import GRID

LIMB_LENGTHS = [0.29, 0.29, 0.245, 0.245, 0.41, 0.41, 0.425, 0.425]  # metres, in the order of skeleton.LIMBS
LENGTH_TOLERANCE, DEPTH_TOLERANCE = 0.06, 0.07  # metres
KNEE_TOLERANCE = 0.08  # radians


def compute_keypoint_loss(logits: Tensor, xy: Tensor, seen: Tensor, is_labelled: Tensor, rows: int = GRID) -> Tensor:
    """Return the cross-entropy of `logits` [B, 19, 16 R C + 1] with a Gaussian at `xy` or "not visible".

    `seen` and `is_labelled` are [B, 19] booleans, and `rows` is R.
    """

    def build_gaussian(centers: Tensor, cells: int) -> Tensor:
        offsets = torch.arange(cells, device=xy.device) + 0.5 - centers[..., None] * HEATMAP_SIZE
        return (-offsets.square() / (2 * 0.8**2)).softmax(-1)

    along_x, along_y = build_gaussian(xy[..., 0], logits.shape[-1] // (4 * rows)), build_gaussian(xy[..., 1], 4 * rows)
    target = (along_y[..., :, None] * along_x[..., None, :]).flatten(2)
    log_p = logits.log_softmax(-1)
    return (
        torch.where(seen, -(target * log_p[..., :-1]).sum(-1), -log_p[..., -1]) * is_labelled
    ).sum() / is_labelled.sum()


def compute_box_loss(center_logits: Tensor, predicted: Tensor, boxes: Tensor, mask: Tensor) -> Tensor:
    """Return the focal loss of `center_logits` [B, H, W] plus the GIoU loss of the cells' `predicted` boxes.

    `boxes` [B, M, 4] are the targets, of which `mask` [B, M] marks the real ones.
    """
    center, size = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]).clamp(min=1e-3)
    sigma = (size * 0.12).clamp(min=0.5 / CENTER_MAP_SIZE)
    dx, dy = (
        (((torch.arange(cells) + 0.5) / CENTER_MAP_SIZE - center[..., axis, None]) / sigma[..., axis, None]) ** 2
        for axis, cells in enumerate(center_logits.shape[:0:-1])
    )
    dx, dy = dx - dx.amin(-1, keepdim=True), dy - dy.amin(-1, keepdim=True)
    gaussians = (-(dy[..., :, None] + dx[..., None, :]) / 2).exp().flatten(2) * mask[..., None]
    (target, owner), logits = gaussians.max(1), center_logits.flatten(1)
    weight = 1 / gaussians.sum(2).clamp(min=1).gather(1, owner)
    focal = F.binary_cross_entropy_with_logits(logits, target, reduction="none") * (logits.sigmoid() - target) ** 2
    focal = focal * torch.where(target > 0.02, weight.sqrt(), 0.3)
    a, b = predicted.flatten(1, 2), boxes.gather(1, owner[..., None].expand(-1, -1, 4))
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    intersection = compute_area(torch.cat([high[..., :2], low[..., 2:]], -1))
    hull = compute_area(torch.cat([low[..., :2], high[..., 2:]], -1)) + 1e-6
    union = compute_area(a) + compute_area(b) - intersection + 1e-6
    giou_loss = 1 - intersection / union + (hull - union) / hull
    return (focal.sum() + 3 * (giou_loss * target * (target > 0.05) * weight).sum()) / mask.sum().clamp(min=1)


def compute_pose_losses(pose: Tensor, target: Tensor, visible: Tensor, sample_weights: Tensor) -> dict[str, Tensor]:
    """Return the errors of `pose` [B, 19, 3] in joint positions, pairwise distances and bone directions."""
    bones = pose.new_tensor(BONES)
    target = target * ADULT_BONES / (bones @ target).norm(dim=-1).sum(1).clamp(min=0.1)[:, None, None]
    joint_weights = torch.where(visible, 1, 0.25)
    weights = joint_weights * sample_weights[:, None]
    a, b = (
        ((p[:, LIMB_JOINTS, None] - p[:, None, LIMB_JOINTS]).square().sum(-1) + 1e-6).sqrt() for p in (pose, target)
    )
    pair_weights = torch.minimum(weights[:, LIMB_JOINTS, None], weights[:, None, LIMB_JOINTS])
    bone_weights = torch.where(bones != 0, weights[:, None], 9).amin(2)
    directions = F.normalize(bones @ pose, dim=-1) - F.normalize(bones @ target, dim=-1)
    return {
        "joints": 12 * ((pose - target).norm(dim=-1) * weights).mean(),
        "pairs": 16 * ((a - b).abs() * pair_weights).mean(),
        "bones": 4 * (directions.norm(dim=-1) * bone_weights).mean(),
    }


def compute_pruning_targets(xy: Tensor, seen: Tensor, rows: int, columns: int) -> Tensor:
    """Return [B, 1 + R * C] in 0..1: each patch's proximity to a visible joint or limb; 1 for the class token."""
    starts, ends = (list(side) for side in zip(*LINKS))
    points = torch.cat([xy, (xy[:, starts] + xy[:, ends]) / 2], 1) * GRID
    counts = torch.cat([seen.float(), 0.7 * (seen[:, starts] & seen[:, ends])], 1)
    along_x, along_y = (
        (-(torch.arange(size, device=xy.device) + 0.5 - points[..., axis, None]).square() / 1.5).exp()
        for axis, size in enumerate((columns, rows))
    )
    proximity = (along_y[..., :, None] * along_x[..., None, :]).flatten(2) * counts[..., None]
    return F.pad(proximity.amax(1), (1, 0), value=1)


def _compute_bones(pose: Tensor) -> Tensor:
    return pose.new_tensor(BONES) @ pose


def _measure_straight_knees(pose: Tensor, xy: Tensor, seen: Tensor) -> Tensor:
    """Return [B, 2], about radians: the flexion in `pose` of each knee that is straight in `xy`, else 0."""
    hips, knees, ankles = joints("hip"), joints("knee"), joints("ankle")

    def compute_flexion(points: Tensor) -> Tensor:
        thighs, shins = points[:, knees] - points[:, hips], points[:, ankles] - points[:, knees]
        return (F.normalize(thighs, dim=-1) - F.normalize(shins, dim=-1)).norm(dim=-1)

    legs = (xy[:, ankles] - xy[:, hips]).norm(dim=-1)
    torso = (xy[:, SHOULDERS] - xy[:, hips]).mean(1, keepdim=True).norm(dim=-1)
    labelled = (seen[:, SHOULDERS + hips + knees + ankles] > 0).all(1)
    full_length = (legs > 1.3 * torso) & (legs > 0.96 * legs.amax(1, keepdim=True))
    return compute_flexion(pose) * (labelled & full_length & (compute_flexion(xy) < 0.17))


def compute_weak_pose_losses(pose: Tensor, truth: Tensor) -> dict[str, Tensor]:
    """Return the losses of `pose` against a photo's labels `truth` [B, 19, 4]: projection, proportions and depth."""
    xy, seen, depth = truth[..., :2], (truth[..., 2:3] > 0).float(), truth[..., 3:]
    scale = estimate_image_scale(pose.detach(), xy, seen)
    # Model-labelled depths tilt the whole body and bend its knees, so a tilt and small errors are not penalized.
    has_depth = seen * depth.isfinite()
    error = center_and_weight(pose[..., 2:] - depth.nan_to_num() / scale, has_depth)
    height = center_and_weight(pose[..., 1:2].detach(), has_depth)
    error = error - height * (error * height).sum(1, keepdim=True) / (height.square().sum(1, keepdim=True) + 0.05)
    length_error = _compute_bones(pose).norm(dim=-1)[:, : len(LIMB_LENGTHS)] - pose.new_tensor(LIMB_LENGTHS)
    return {
        "projection": 8 * center_and_weight(pose[..., :2] - xy / scale, seen).norm(dim=-1).mean(),
        "depth": 3 * (error.abs() - DEPTH_TOLERANCE).relu().mean(),
        "knees": 2 * (_measure_straight_knees(pose, xy, seen) - KNEE_TOLERANCE).relu().mean(),
        "size": 0.3 * (_compute_bones(pose).norm(dim=-1).sum(1) - ADULT_BONES).abs().mean(),
        "lengths": 4 * (length_error.abs() - LENGTH_TOLERANCE).relu().mean(),
    }
