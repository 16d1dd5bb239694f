"""Decoding keypoint heatmaps. Coordinates are in sides of the network's square input."""

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub.skeleton import COUNT, MIRROR, joints
from posehub_dino.windows import GRID

HEATMAP_SIZE = 4 * GRID  # cells across the square
SAMPLE_COUNT = 32  # points per heatmap, the peak included
PEAK_RADIUS = 3  # cells
PARTNER_SUPPRESSION = 0.8  # the fraction by which a heatmap is lowered around the peak of its more confident partner
MIN_SECOND_PEAK_MASS, MIN_SECOND_PEAK_DISTANCE = 0.12, 5  # the distance is in cells
_IS_LIMB_END = [joint in joints("elbow", "wrist", "knee", "ankle") for joint in range(COUNT)]


def arange_like(tensor: Tensor, axis: int) -> Tensor:
    """Return the float32 indices along `axis` of `tensor`, on its device."""
    return torch.arange(tensor.shape[axis], device=tensor.device, dtype=torch.float32)


def find_peaks(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the peaks [B, 19, 2] of `heatmaps` [B, 19, H, W], which sum to 1, and the mass near them [B, 19]."""
    # A 3 x 3 box filter as sums, which ONNX Runtime computes far faster than pooling.
    padded = F.pad(heatmaps, (1, 1, 1, 1))
    rows = padded[:, :, :-2] + padded[:, :, 1:-1] + padded[:, :, 2:]
    smoothed = rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    xs, ys = arange_like(heatmaps, 3), arange_like(heatmaps, 2)
    x_mask = ((xs - smoothed.amax(2).argmax(-1, keepdim=True)).abs() <= PEAK_RADIUS).float()
    y_mask = ((ys - smoothed.amax(3).argmax(-1, keepdim=True)).abs() <= PEAK_RADIUS).float()
    x_marginal = (y_mask[:, :, None] @ heatmaps)[:, :, 0] * x_mask
    y_marginal = (heatmaps @ x_mask[..., None])[..., 0] * y_mask
    mass = x_marginal.sum(-1)
    centroids = torch.stack([(x_marginal * xs).sum(-1), (y_marginal * ys).sum(-1)], -1) / mass[..., None]
    return (centroids + 0.5) / HEATMAP_SIZE, mass


def find_distinct_peaks(heatmaps: Tensor) -> tuple[Tensor, Tensor]:
    """Return `find_peaks`, with a left and right joint that chose the same one of two peaks moved apart.

    When the sides are ambiguous, both heatmaps have a peak on each limb, and their maxima may lie on the same limb.
    The less confident joint then takes its second peak. Limbs that really overlap have no second peak, and stay.
    """
    peaks, mass = find_peaks(heatmaps)
    suppression = (mass < mass[:, MIRROR]) * mass.new_tensor(_IS_LIMB_END) * PARTNER_SUPPRESSION
    partner_cells = peaks[:, MIRROR] * HEATMAP_SIZE - 0.5
    x_mask = ((arange_like(heatmaps, 3) - partner_cells[..., :1]).abs() <= PEAK_RADIUS) * suppression[..., None]
    y_mask = ((arange_like(heatmaps, 2) - partner_cells[..., 1:]).abs() <= PEAK_RADIUS).float()
    second_peaks, second_mass = find_peaks(heatmaps * (1 - y_mask[..., None] * x_mask[:, :, None]))
    is_distinct = (second_peaks - peaks).abs().amax(-1) * HEATMAP_SIZE > MIN_SECOND_PEAK_DISTANCE
    use_second = is_distinct & (second_mass > MIN_SECOND_PEAK_MASS)
    return torch.where(use_second[..., None], second_peaks, peaks), torch.where(use_second, second_mass, mass)


def sample_heatmaps(heatmaps: Tensor, peaks: Tensor) -> Tensor:
    """Return `peaks` [B, 19, 2] and 31 stratified samples of `heatmaps` as [B, 19, 32, 3]: x, y and relative value."""
    steps = torch.arange(SAMPLE_COUNT - 1, device=heatmaps.device) + 0.5
    y_quantiles, x_quantiles = steps / (SAMPLE_COUNT - 1), (steps * 0.618034) % 0.98 + 0.01
    y = (heatmaps.sum(3).cumsum(2)[:, :, None] < y_quantiles[:, None]).sum(-1, keepdim=True)
    rows = (y == arange_like(heatmaps, 2)).float() @ heatmaps
    x = (rows.cumsum(3) < x_quantiles[:, None] * rows.sum(3, keepdim=True)).sum(-1, keepdim=True)
    values = rows.gather(3, x) / heatmaps.amax((2, 3), keepdim=True)
    samples = torch.cat([(x + 0.5) / HEATMAP_SIZE, (y + 0.5) / HEATMAP_SIZE, values], -1)
    return torch.cat([F.pad(peaks, (0, 1), value=1)[:, :, None], samples], 2)
