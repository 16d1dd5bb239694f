"""Random sampling and rotations for batches. Sampling uses torch's global generator, which is seeded at every step."""

import torch
from torch import Tensor

from posehub import geometry


def sample_bernoulli(probability: float | Tensor, *shape: int) -> Tensor:
    """Sample a boolean tensor of `shape` whose elements are true with `probability`."""
    return torch.rand(shape) < probability


def sample_uniform(low: float, high: float, *shape: int) -> Tensor:
    """Sample a tensor of `shape` uniformly from [`low`, `high`)."""
    return torch.empty(shape).uniform_(low, high)


def normalize_vectors(vectors: Tensor) -> Tensor:
    """Scale `vectors` to unit length along the last axis."""
    return vectors * (vectors.square().sum(-1, keepdim=True) + 1e-12).rsqrt()


def build_rotation(rotation_vectors: Tensor) -> Tensor:
    """Convert `rotation_vectors` [B, 3] (axis times angle in radians) to matrices [B, 3, 3] for row vectors."""
    return torch.from_numpy(geometry.build_rotation(rotation_vectors.numpy()))


def build_axis_rotation(axis: str, angle: Tensor) -> Tensor:
    """Build matrices [B, 3, 3] that rotate by `angle` [B], in radians, about the `axis` "x", "y" or "z"."""
    return build_rotation(angle[:, None] * torch.eye(3)["xyz".index(axis)])
