"""Line drawings and stick figures of rendered people. Image coordinates run from -1 to 1."""

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub import skeleton
from posehub.skeleton import Joint
from posehub.training.random_ops import sample_bernoulli, sample_uniform
from posehub.training.rendering.renderer import IMAGE_SIZE

STROKE_COUNT = 14


def sample_ink(count: int) -> Tensor:
    """Return mostly dark RGB colors [count, 3, 1, 1]."""
    return (
        torch.rand(count, 3, 1, 1) * 0.7 * sample_bernoulli(0.25, count, 1, 1, 1)
        + torch.rand(count, 1, 1, 1) ** 2 * 0.3
    )


def draw_strokes(starts: Tensor, ends: Tensor, center: Tensor, radius: Tensor) -> Tensor:
    """Return premultiplied RGBA [B, 4, S, S] in 0..1 of a circle and segments from `starts` to `ends` [B, K, 2]."""
    count = len(starts)
    axis = (torch.arange(IMAGE_SIZE) + 0.5) * 2 / IMAGE_SIZE - 1
    wobble = F.interpolate(
        torch.randn(count, 2, 7, 7) * sample_uniform(0, 0.016, count, 1, 1, 1), IMAGE_SIZE, mode="bicubic"
    )
    x, y = axis + wobble[:, 0], axis[:, None] + wobble[:, 1]
    distance = torch.hypot(x - center[:, :1, None], y - center[:, 1:, None]) - radius[:, None, None]
    distance = torch.where(sample_bernoulli(0.2, count, 1, 1), distance.clamp(min=0), distance.abs())
    for start, step in zip(starts.unbind(1), (ends - starts).unbind(1)):
        dx, dy, sx, sy = x - start[:, :1, None], y - start[:, 1:, None], step[:, :1, None], step[:, 1:, None]
        along = ((dx * sx + dy * sy) / (sx * sx + sy * sy + 1e-8)).clamp(0, 1)
        distance = torch.minimum(distance, torch.hypot(dx - along * sx, dy - along * sy))
    half_width = 0.003 * 13 ** torch.rand(count, 1, 1) ** 1.5
    alpha = ((half_width - distance) * IMAGE_SIZE / 2 + 0.5).clamp(0, 1)[:, None]
    return torch.cat([sample_ink(count) * alpha, alpha], 1)


def draw_stick_figures(xy: Tensor) -> tuple[Tensor, Tensor]:
    """Return RGBA for the keypoints `xy` [B, 19, 2], and the keypoints as drawn: most have no shoulder or hip width."""
    count, xy = len(xy), xy.clone()
    for pair in (skeleton.SHOULDERS, skeleton.HIPS):
        width = sample_bernoulli(0.3, count, 1, 1) * sample_uniform(0.5, 1, count, 1, 1)
        middle = xy[:, pair].mean(1, keepdim=True)
        xy[:, pair] = middle + (xy[:, pair] - middle) * width
    thorax, pelvis = xy[:, skeleton.SHOULDERS].mean(1), xy[:, skeleton.HIPS].mean(1)
    head = (xy[:, Joint.NECK] + xy[:, Joint.HEAD_TOP]) / 2
    radius = ((head - thorax).norm(dim=1) * sample_uniform(0.5, 1, count)).clamp(0.07, 0.25)
    head = head.clamp(radius[:, None] - 0.98, 0.98 - radius[:, None])
    chin = head + F.normalize(thorax - head, dim=1) * radius[:, None]
    first, second = (list(side) for side in zip(*skeleton.LIMBS, skeleton.SHOULDERS, skeleton.HIPS))
    ankles = xy[:, skeleton.joints("ankle")]
    toes = ankles + torch.randn(count, 2, 2) * torch.tensor([0.08, 0.02]) * sample_bernoulli(0.3, count, 1, 1)
    starts = torch.cat([xy[:, first], torch.stack([thorax, thorax], 1), ankles], 1)
    ends = torch.cat([xy[:, second], torch.stack([pelvis, chin], 1), toes], 1)
    return draw_strokes(starts, ends, head, radius), xy


def draw_scribbles(count: int) -> Tensor:
    """Return RGBA [count, 4, S, S] of random strokes, as negatives for the person classifier."""
    points = (torch.randn(count, STROKE_COUNT + 1, 2) * sample_uniform(0.1, 0.5, count, 1, 1)).cumsum(1)
    points = points - points.mean(1, keepdim=True)
    points = points / points.abs().amax((1, 2), keepdim=True) * 0.9
    starts, ends = points[:, :-1], points[:, 1:]
    is_square = sample_bernoulli(0.4, count, 1, 1) & (
        torch.rand(count, STROKE_COUNT, 1) * 2 - torch.arange(2) - 0.5
    ).abs().lt(0.5)
    ends = torch.where(is_square | sample_bernoulli(0.25, count, STROKE_COUNT, 1), starts, ends)
    return draw_strokes(starts, ends, sample_uniform(-0.5, 0.5, count, 2), sample_uniform(-0.3, 0.5, count))


def draw_outlines(rgba: Tensor) -> Tensor:
    """Return the edges of the rendered people `rgba` [B, 4, S, S] in ink, over no fill or a flat one."""
    count, alpha = len(rgba), rgba[:, 3:]
    smooth = F.avg_pool2d(rgba, 3, 1, 1)
    contrast = (F.max_pool2d(smooth, 3, 1, 1) + F.max_pool2d(-smooth, 3, 1, 1)).amax(1, keepdim=True)
    edges = ((contrast - sample_uniform(0.08, 0.3, count, 1, 1, 1)) * 5).clamp(0, 1)
    opacity = sample_bernoulli(0.45, count, 1, 1, 1) * sample_uniform(0.3, 1, count, 1, 1, 1)
    fill = torch.cat([torch.minimum((smooth[:, :3] * 4).round() / 3, alpha), alpha], 1) * opacity
    return torch.lerp(fill, F.pad(sample_ink(count), (0, 0, 0, 0, 0, 1), value=1), edges)


def convert_to_drawings(pixels: Tensor, xy: Tensor, poses: Tensor) -> Tensor:
    """Redraw a sixteenth of the uint8 `pixels` [B, 4, S, S] and their keypoints `xy`, in place. Return the mask [B]."""
    count = max(1, len(xy) // 32)
    # A stick figure does not show its sides, so only `poses` that face the camera are drawn.
    left, right = skeleton.joints("shoulder", "elbow", "knee")[::2], skeleton.joints("shoulder", "elbow", "knee")[1::2]
    is_frontal = (poses[:, left, 0] > poses[:, right, 0]).all(1)
    flatness = 1 - poses[..., 2].std(1) / poses[..., :2].flatten(1).std(1)
    rows = (is_frontal * (flatness.clamp(min=0) + torch.rand(len(xy)))).topk(count).indices
    is_drawing = torch.zeros(len(xy), dtype=torch.bool).index_fill(0, rows, True)
    rgba, xy[rows] = draw_stick_figures(xy[rows])
    pixels[rows] = (rgba * 255).byte()
    rows = (torch.rand(len(xy)) - is_drawing.float()).topk(count).indices
    pixels[rows] = (draw_outlines(pixels[rows] / 255) * 255).byte()
    return is_drawing.index_fill(0, rows, True)
