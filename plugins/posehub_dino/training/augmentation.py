"""Image operations on batches, on the default device. Window coordinates run from -1 to 1 across the square."""

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub.training.random_ops import sample_bernoulli, sample_uniform
from posehub_dino.windows import GRID, PADDING_VALUE, PATCH

Shape = tuple[int, int]  # rows and columns of patches
PADDING = PADDING_VALUE / 255


def build_grid(shape: Shape) -> Tensor:
    """Return the pixel centers [H, W, 2] of a window of this `shape`."""
    y, x = ((torch.arange(count * PATCH) + 0.5 - count * PATCH / 2) * 2 / (GRID * PATCH) for count in shape)
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1)


def build_rotation(angle: Tensor, flip: Tensor) -> Tensor:
    """Return matrices [B, 2, 2] for row vectors: a horizontal `flip` [B], then a rotation by `angle` [B] in radians."""
    cos, sin, sign = angle.cos(), angle.sin(), 1 - 2 * flip.float()
    return torch.stack([cos * sign, sin * sign, -sin, cos], 1).view(-1, 2, 2)


def warp_images(pixels: Tensor, grid: Tensor, linear: Tensor, shift: Tensor, fill: float = 0) -> Tensor:
    """Sample uint8 `pixels` at grid @ linear + shift, as 0..1 with `fill` outside."""
    source = grid[..., :1] * linear[:, None, None, 0] + grid[..., 1:] * linear[:, None, None, 1] + shift[:, None, None]
    return F.grid_sample(pixels / 255 - fill, source, align_corners=False) + fill


def composite_images(background: Tensor, foreground: Tensor) -> Tensor:
    """Return the premultiplied RGBA `foreground` over the RGB `background`."""
    return foreground[:, :3] + background * (1 - foreground[:, 3:])


def augment_colors(images: Tensor) -> Tensor:
    """Return `images` [B, 3, H, W] with random color, exposure, sharpness and noise."""
    each, gray = (len(images), 1, 1, 1), images.mean(1, keepdim=True)
    x = torch.lerp(gray, images, sample_uniform(0.5, 1.4, *each) * sample_bernoulli(0.9, *each))
    x = torch.where(sample_bernoulli(0.05, *each), x.roll(1, 1), x)
    dim = sample_bernoulli(0.15, *each)
    gain = torch.where(dim, sample_uniform(0.25, 0.8, *each), sample_uniform(0.8, 1.25, *each)) * (
        1 + 0.05 * torch.randn(len(x), 3, 1, 1)
    )
    x = x.clamp(min=1e-4) ** sample_uniform(-0.35, 0.45, *each).exp() * gain + torch.rand(each) ** 3 * 0.2 * ~dim
    small = torch.randperm(len(x))[: len(x) // 14]  # distant people
    x[small] = F.interpolate(F.interpolate(x[small], scale_factor=0.3, mode="area"), x.shape[2:], mode="bilinear")
    coarse = F.interpolate(F.avg_pool2d(x, 2), scale_factor=2, mode="bilinear")
    x = torch.lerp(x, coarse, sample_uniform(-0.7, 1.2, *each) * sample_bernoulli(0.7, *each))
    return (x + torch.randn_like(x) * torch.rand(each) ** 3 * 0.04).clamp(0, 1)


def add_occluders(images: Tensor, grid: Tensor) -> Tensor:
    """Paste ellipses and rectangles from the batch's other `images` over some of them."""
    count = len(images)
    for step in (1, 2):
        center, radius = (
            sample_uniform(-0.7, 0.7, count, 2, 1) * torch.tensor([[0.6], [1]]),
            sample_uniform(0.05, 0.3, count, 2, 1),
        )
        power = torch.where(sample_bernoulli(0.5, count, 1), 2.0, 8.0)
        dx, dy = (
            ((axis - center[:, i]) / radius[:, i]).abs() ** power
            for i, axis in enumerate((grid[0, :, 0], grid[:, 0, 1]))
        )
        inside = (dx[:, None] + dy[:, :, None] < 1) & sample_bernoulli(0.2, count, 1, 1)
        images = torch.where(inside[:, None], images.roll(step, 0).flip(2), images)
    return images


def pad_outside(images: Tensor, grid: Tensor, frame: Tensor) -> Tensor:
    """Return `images` with the padding value outside each `frame` [B, 4], as past a photo's edge."""
    x, y = grid[0, :, 0], grid[:, 0, 1]
    inside = ((x > frame[:, :1]) & (x < frame[:, 2:3]))[:, None] & ((y > frame[:, 1:2]) & (y < frame[:, 3:]))[
        :, :, None
    ]
    return torch.where(inside[:, None], images, PADDING)


def compute_area(boxes: Tensor) -> Tensor:
    """Return the areas [...] of `boxes` [..., 4]; 0 for an inverted box."""
    return (boxes[..., 2:] - boxes[..., :2]).clamp(min=0).prod(-1)
