"""The heads that predict one person from the backbone's tokens. Submodule names are keys in stored weights."""

import torch
import torch.nn.functional as F
from timm.models.vision_transformer import Block
from torch import Tensor, nn

from posehub.skeleton import COUNT, HIPS, LIMB_JOINTS
from posehub_dino.heatmaps import find_distinct_peaks

POSE_WIDTH, POSE_ATTENTION_HEADS = 192, 6
SQUARE_METRES = 2  # the approximate side of the square around a standing adult
_LIMB_SLICE = slice(LIMB_JOINTS[0], LIMB_JOINTS[-1] + 1)


def upsample_tokens(tokens: Tensor, positions: Tensor, projection: nn.Linear, factor: int) -> Tensor:
    """Project `tokens` [B, 1 + R * C, D] to maps [B, 64, factor * R, factor * C]; `positions` has the shape [R, C]."""
    maps = projection(tokens[:, 1:]).transpose(1, 2).unflatten(2, (positions.shape[0], positions.shape[1]))
    return F.gelu(F.pixel_shuffle(maps, factor))


def center_on_pelvis(points: Tensor) -> Tensor:
    """Return `points` [B, 19, D] with the midpoint of the hips at the origin."""
    return points - points[:, HIPS[0] : HIPS[1] + 1].mean(1, keepdim=True)


def center_and_weight(points: Tensor, weights: Tensor) -> Tensor:
    """Subtract the weighted mean from `points` [B, 19, D], and multiply by `weights` [B, 19, 1]."""
    mean = (points * weights).sum(1, keepdim=True) / (weights.sum(1, keepdim=True) + 1e-6)
    return (points - mean) * weights


def estimate_image_scale(pose: Tensor, xy: Tensor, weights: Tensor) -> Tensor:
    """Return [B, 1, 1], the length in `xy` [B, 19, 2] of one metre of `pose` [B, 19, 3], under `weights` [B, 19, 1]."""
    image_variance, pose_variance = (
        center_and_weight(points, weights).square().sum((1, 2), keepdim=True) for points in (xy, pose[..., :2])
    )
    return ((image_variance + 1e-6) / (pose_variance + 1e-5)).sqrt()


class PoseHead(nn.Module):
    """A small transformer that regresses the 3D pose from one token per joint and the class token."""

    def __init__(self, token_width: int, layer_count: int) -> None:
        super().__init__()
        self.under, self.whole = nn.Linear(token_width, POSE_WIDTH), nn.Linear(token_width, POSE_WIDTH)
        self.place = nn.Linear(4, POSE_WIDTH)
        self.joint = nn.Parameter(torch.randn(COUNT + 1, POSE_WIDTH) * 0.3)
        self.blocks = nn.Sequential(
            *(Block(POSE_WIDTH, POSE_ATTENTION_HEADS, mlp_ratio=3, qkv_bias=True) for _ in range(layer_count))
        )
        self.norm, self.out = nn.LayerNorm(POSE_WIDTH), nn.Linear(POSE_WIDTH, 3)

    def forward(self, joint_tokens: Tensor, class_token: Tensor, xy: Tensor, seen: Tensor, sharpness: Tensor) -> Tensor:
        """Return the pose [B, 19, 3] in metres, from `joint_tokens` [B, 19, D] and `class_token` [B, 1, D]."""
        xy = center_on_pelvis(xy)
        keypoints = torch.cat([xy * 10, seen[..., None], sharpness[..., None]], -1).to(joint_tokens.dtype)
        tokens = torch.cat([self.under(joint_tokens) + self.place(keypoints), self.whole(class_token)], 1) + self.joint
        offsets = self.out(self.norm(self.blocks(tokens))[:, :COUNT]).float()
        return center_on_pelvis(F.pad(xy * SQUARE_METRES, (0, 1)) + offsets * 0.2)


class PersonHeads(nn.Module):
    """Predicts keypoints, depth, image features and the person logit from tokens of `width` channels.

    With `pose_layers`, depth comes from a `PoseHead`. Weights without one regress each joint's depth separately.
    """

    def __init__(self, width: int, feature_width: int, pose_layers: int) -> None:
        super().__init__()
        self.width = width
        self.heat_up = nn.Linear(width, 64 * 16)
        self.heat_out = nn.Conv2d(64, COUNT, 3, padding=1)
        self.absent = nn.Linear(width, COUNT)
        self.pose = PoseHead(3 * width, pose_layers) if pose_layers else None
        if not pose_layers:
            self.joint = nn.Parameter(torch.zeros(COUNT, width))
            self.depth = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, 2))
        self.compact = nn.Parameter(torch.zeros(len(LIMB_JOINTS), 2 * width + 1, feature_width))
        self.check = nn.Linear(3 * width + COUNT, 1)

    def _predict_depth(
        self, joint_tokens: Tensor, class_token: Tensor, xy: Tensor, seen: Tensor, sharpness: Tensor
    ) -> dict[str, Tensor]:
        if self.pose is None:
            return {"depth": self.depth(joint_tokens[..., : self.width] + self.joint).float()[..., 0] / 4}
        pose = self.pose(joint_tokens, class_token, xy, seen, sharpness)
        scale = estimate_image_scale(pose, xy, (seen * sharpness)[..., None])
        return {"depth": pose[..., 2] * scale[:, 0], "pose": pose}

    def forward(self, tokens: Tensor, positions: Tensor) -> dict[str, Tensor]:
        """Return the predictions for the `tokens` of `Network.encode`. Fields of `Keypoints` have their shapes."""
        final_tokens = tokens[..., : self.width]
        maps = self.heat_out(upsample_tokens(final_tokens, positions, self.heat_up, 4)).float()
        # One softmax per keypoint, over the cells and a last class that means "not visible".
        logits = torch.cat([maps.flatten(2), self.absent(final_tokens[:, 0]).float()[..., None]], 2)
        heatmaps = maps.flatten(2).softmax(-1).view_as(maps)
        with torch.autocast(heatmaps.device.type, enabled=False):  # coordinates need more precision than bfloat16 has
            xy, sharpness = find_distinct_peaks(heatmaps)
        seen = 1 - logits.softmax(-1)[..., -1]
        joint_tokens = (F.avg_pool2d(heatmaps.detach(), 4).flatten(2) * 16).to(tokens.dtype) @ tokens[:, 1:]
        depth = self._predict_depth(joint_tokens, tokens[:, :1], xy.detach(), seen.detach(), sharpness.detach())
        joint_features = joint_tokens[..., self.width :]
        limb_features = F.pad(joint_features[:, _LIMB_SLICE], (0, 1), value=1).transpose(0, 1) @ self.compact
        features = F.pad(limb_features.transpose(0, 1), (0, 0, _LIMB_SLICE.start, COUNT - _LIMB_SLICE.stop))
        confidence = (seen * sharpness).detach().to(tokens.dtype)
        person_logit = self.check(torch.cat([final_tokens[:, 0], confidence, joint_features.mean(1)], 1))
        return depth | {
            "logits": logits,
            "heatmaps": heatmaps,
            "xy": xy,
            "seen": seen,
            "sharpness": sharpness,
            "features": features.float(),
            "person": person_logit[:, 0].float(),
        }
