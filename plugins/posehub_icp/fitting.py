"""Iterative closest point on batches of point cloud pairs, [P, 16, 3], in torch."""

import torch
from torch import Tensor

MAX_INITIAL_DISTANCE = 0.26  # for clouds of radius 1; pairs that start farther apart are not aligned
CPU_BLOCK_SIZE = 1024  # clouds per block, to fit in the CPU's cache


def _compute_squared_distances(a: Tensor, b: Tensor) -> Tensor:
    """Compute the squared distances [P, 16, 16] between the points of `a` and `b` with one matrix product."""
    (a_squares, b_squares), ones = (x.square() @ x.new_ones(3, 1) for x in (a, b)), torch.ones_like(a[..., :1])
    return torch.cat([a, a_squares, ones], 2) @ torch.cat([-2 * b, ones, b_squares], 2).mT


def _compute_nearest_distances(squares: Tensor, axis: int) -> Tensor:
    return squares.amin(axis).clamp(min=0).sqrt()


def solve_rotation(cross: Tensor, bound: Tensor) -> Tensor:
    """Solve for the rotations R [P, 3, 3] that bring a @ R closest to b.

    `cross` is a.mT @ b, and `bound` [P] is |a| |b|. This is Shuster's QUEST, which is much faster than an SVD for many
    small matrices. It needs rotations well below 180 degrees, which holds for nearest-point pairs.
    """
    m = cross.permute(1, 2, 0).contiguous()
    trace, antisymmetric = m[0, 0] + m[1, 1] + m[2, 2], (m - m.transpose(0, 1))[[1, 2, 0], [2, 0, 1]]
    eye, eigenvalue = torch.eye(3, device=m.device)[..., None], bound + 1e-6
    symmetric = trace * eye - m - m.transpose(0, 1)
    for _ in range(3):
        # The quaternion (w, v) solves k v = w antisymmetric, here by cofactors. It gives a better eigenvalue.
        k = eigenvalue * eye + symmetric
        up, down = k.roll(-1, 0), k.roll(1, 0)
        cofactors = up.roll(-1, 1) * down.roll(1, 1) - up.roll(1, 1) * down.roll(-1, 1)
        w, v = (k[0] * cofactors[0]).sum(0), (cofactors * antisymmetric).sum(1)
        length = (w * w + (v * v).sum(0)).sqrt()
        w, v = torch.where(length > 0, w / length, 1), v / length.clamp(min=1e-30)
        eigenvalue = w * w * trace + 2 * w * (v * antisymmetric).sum(0) - ((symmetric * v).sum(1) * v).sum(0)
    cross_matrix = torch.stack([0 * w, v[2], -v[1], -v[2], 0 * w, v[0], v[1], -v[0], 0 * w]).unflatten(0, (3, 3))
    return ((2 * w * w - 1) * eye + 2 * v[:, None] * v + 2 * w * cross_matrix).permute(2, 0, 1).contiguous()


def _align_clouds(moving: Tensor, target: Tensor, with_scale: bool) -> Tensor:
    """Align `moving` to `target`, point by point, by a proper rotation, a translation and, `with_scale`, a scale."""
    center = target.mean(1, keepdim=True)
    a, b = moving - moving.mean(1, keepdim=True), target - center
    moving_norm, target_norm = (torch.linalg.vector_norm(cloud, dim=(1, 2)) for cloud in (a, b))
    rotation = solve_rotation(a.mT @ b, moving_norm * target_norm)
    # Match the norms: a least-squares scale would shrink one cloud onto a part of the other.
    return torch.baddbmm(
        center, a, rotation * (target_norm / (moving_norm + 1e-9))[:, None, None] if with_scale else rotation
    )


def run_rigid_icp(moving: Tensor, fixed: Tensor, iterations: int = 50, tolerance: float = 1e-6) -> Tensor:
    """Run ICP as published, without initial alignment or scaling, and return the mean distance [P] to `fixed`.

    A pair stops after `iterations`, or once its distance changes by at most `tolerance`.
    """
    distances = torch.full((len(moving),), torch.inf, device=moving.device)
    active = torch.arange(len(moving), device=moving.device)
    for _ in range(iterations):
        squares, nearest = _compute_squared_distances(moving, fixed).min(2)
        distance = squares.clamp(min=0).sqrt().mean(1)
        unconverged = (distances[active] - distance).abs() > tolerance
        distances[active] = distance
        active = active[unconverged]
        moving = moving[unconverged]
        fixed = fixed[unconverged]
        nearest = nearest[unconverged]
        if not len(active):
            break
        moving = _align_clouds(moving, fixed.gather(1, nearest[..., None].expand(-1, -1, 3)), with_scale=False)
    return distances


def run_scaled_icp(moving: Tensor, fixed: Tensor, iterations: int) -> Tensor:
    """Run `iterations` of ICP with scaling, and return the chamfer distance [P] between `moving` and `fixed`.

    The distance is symmetric, so an unmatched limb in either cloud counts.
    """
    for _ in range(iterations):
        nearest = _compute_squared_distances(moving, fixed).min(2)[1]
        moving = _align_clouds(moving, fixed.gather(1, nearest[..., None].expand(-1, -1, 3)), with_scale=True)
    squares = _compute_squared_distances(moving, fixed)
    return (_compute_nearest_distances(squares, 1) + _compute_nearest_distances(squares, 2)).mean(1) / 2


def compute_chamfer_distances(cloud: Tensor, clouds: Tensor) -> Tensor:
    """Compute the chamfer distance [G] from `cloud` [16, 3] to each of `clouds` [G, 16, 3], without alignment."""
    points = clouds.transpose(0, 1).flatten(0, 1)
    squares = torch.addmm(cloud.square().sum(1, keepdim=True) + points.square().sum(1), cloud, points.T, alpha=-2)
    squares = squares.unflatten(1, (len(cloud), len(clouds)))
    return (_compute_nearest_distances(squares, 0) + _compute_nearest_distances(squares, 1)).mean(0) / 2


def compute_min_distances(hypotheses: Tensor, clouds: Tensor, iterations: int) -> Tensor:
    """Return the minimum ICP distance [G] from any of `hypotheses` [H, 16, 3] to each of `clouds` [G, 16, 3]."""
    distances, count = compute_chamfer_distances(hypotheses[0], clouds), len(hypotheses)
    for candidates in (
        (distances < MAX_INITIAL_DISTANCE)
        .nonzero()[:, 0]
        .split(len(distances) + 1 if distances.is_cuda else CPU_BLOCK_SIZE)
    ):
        fitted = run_scaled_icp(
            hypotheses.repeat_interleave(len(candidates), 0), clouds[candidates].repeat(count, 1, 1), iterations
        )
        distances[candidates] = fitted.view(count, len(candidates)).amin(0).minimum(distances[candidates])
    return distances
