"""A batched z-buffer rasterizer in plain torch, with shadow maps and ambient occlusion. It needs no OpenGL."""

import torch
import torch.nn.functional as F
from torch import Tensor

SHADOW_SIZE = 128  # pixels across a shadow map
DEPTH_STEP = 1e-4  # metres; the resolution of the z-buffer
EMPTY = torch.iinfo(torch.int64).max


def compute_barycentric(corners: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """Return the weights [M, 3] of the points (x, y) [M] in the triangles `corners` [M, 3, 2 or more]."""
    dx, dy = corners[..., 0] - x[:, None], corners[..., 1] - y[:, None]
    areas = dx.roll(-1, 1) * dy.roll(1, 1) - dx.roll(1, 1) * dy.roll(-1, 1)
    return areas / areas.sum(1, keepdim=True)


def rasterize(points: Tensor, faces: Tensor, size: int) -> Tensor:
    """Return the z-buffer [B, size, size] of `points` [B, V, 3] (pixels, positive depth): depth << 32 | face."""
    corners = points[:, faces].flatten(0, 1)
    low = (corners[..., :2].amin(1) - 0.5).ceil().clamp(min=0)
    extent = ((corners[..., :2].amax(1) - 0.5).floor().clamp(max=size - 1) - low + 1).clamp(min=0).long()
    counts = extent.prod(1)
    triangle = torch.repeat_interleave(counts)
    offset = torch.arange(len(triangle)) - (counts.cumsum(0) - counts)[triangle]
    width, origin, corners = extent[triangle, 0], low[triangle].long(), corners[triangle]
    x, y = origin[:, 0] + offset % width, origin[:, 1] + offset // width
    weights = compute_barycentric(corners, x + 0.5, y + 0.5)
    depth = ((weights * corners[..., 2]).sum(1) / DEPTH_STEP).nan_to_num(0).clamp(0, 1e6).long()
    keys = torch.where((weights >= -1e-5).all(1), depth << 32 | triangle % len(faces), EMPTY)
    buffer = torch.full((len(points) * size * size,), EMPTY)
    buffer.scatter_reduce_(0, (triangle // len(faces) * size + y) * size + x, keys, "amin")
    return buffer.view(-1, size, size)


def compute_shadow(vertices: Tensor, faces: Tensor, to_light: Tensor, image: Tensor, surface: Tensor) -> Tensor:
    """Return [M] in 0..1: the light from `to_light` [B, 3] at the points `surface` [M, 3] of each `image` [M]."""
    across = F.normalize(torch.linalg.cross(to_light, torch.tensor([[0.3, 0.1, 0.9]]).expand_as(to_light)), dim=-1)
    pixels_per_metre = SHADOW_SIZE / 2.6
    axes = torch.stack(
        [across * pixels_per_metre, torch.linalg.cross(to_light, across) * pixels_per_metre, -to_light], 2
    )
    center = (vertices.amin(1) + vertices.amax(1)) / 2
    origin = torch.tensor([SHADOW_SIZE / 2, SHADOW_SIZE / 2, 2])
    depths = (rasterize((vertices - center[:, None]) @ axes + origin, faces, SHADOW_SIZE) >> 32) * DEPTH_STEP
    projected = ((surface - center[image])[:, :, None] * axes[image]).sum(1) + origin
    lit = torch.zeros(len(image))
    for dx, dy in ((-0.6, -0.2), (0.2, -0.6), (0.6, 0.2), (-0.2, 0.6)):
        x, y = ((projected[:, axis] + step).long().clamp(0, SHADOW_SIZE - 1) for axis, step in enumerate((dx, dy)))
        lit += (depths[image, y, x] > projected[:, 2] - 0.03) / 4
    return lit


def compute_occlusion(buffer: Tensor) -> Tensor:
    """Return screen-space ambient occlusion [B, H, W] in 0..1: 1 where nearer surfaces surround a pixel."""
    mask = (buffer != EMPTY).float()[:, None]
    depth = (buffer >> 32)[:, None] * DEPTH_STEP * mask
    mean_depth, mean_mask = (
        F.interpolate(F.avg_pool2d(F.avg_pool2d(x, 4), 3, 1, 1), scale_factor=4, mode="bilinear") for x in (depth, mask)
    )
    return ((depth - mean_depth / mean_mask.clamp(min=1e-3)) * 12).clamp(0, 1)[:, 0]
