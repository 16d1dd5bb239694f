"""Training batches: windows around one person, windows without one, and whole scenes for the box head."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from posehub import skeleton
from posehub.training.random_ops import sample_bernoulli, sample_uniform
from posehub.training.rendering.drawings import draw_scribbles
from posehub_dino.training.augmentation import (
    PADDING,
    Shape,
    add_occluders,
    augment_colors,
    build_grid,
    build_rotation,
    composite_images,
    compute_area,
    pad_outside,
    warp_images,
)
from posehub_dino.training.datasets import PersonDataset, SceneDataset
from posehub_dino.windows import BOX_SCALE, CONTEXT_PATCHES, GRID

OVERSAMPLING = 7  # candidates per window, among which those that suit its shape are kept


@dataclass
class PersonBatch:
    """`images` [B, 3, H, W] in 0..1, with the fields of `PersonDataset`; `labels` are in the network's coordinates."""

    images: Tensor
    labels: Tensor
    poses: Tensor
    pose_weights: Tensor


def sample_backgrounds(scenes: SceneDataset, grid: Tensor, count: int) -> Tensor:
    """Return `count` crops [B, 3, H, W] of `scenes`; a third are faded to a plain wall and floor."""
    rows, zoom = torch.randint(len(scenes.pixels), (count,)), sample_uniform(0.08, 0.6, count, 1)
    shift = sample_uniform(-1, 1, count, 2) * (scenes.half_sizes[rows] - zoom).clamp(min=0)
    linear = build_rotation(torch.zeros(count), sample_bernoulli(0.5, count)) * zoom[..., None]
    photos = warp_images(scenes.pixels[rows], grid, linear, shift, PADDING)
    wall = torch.where(
        sample_bernoulli(0.7, count, 1, 1, 1),
        1 - torch.rand(count, 1, 1, 1) ** 2 * 0.5,
        torch.rand(count, 1, 1, 1) * 0.2,
    )
    floor = (grid[..., 1] > sample_uniform(0, 1.3, count, 1, 1, 1)) * torch.randn(count, 3, 1, 1).mul(0.05).sub(0.15)
    return torch.lerp(
        photos, wall + floor, sample_uniform(0.7, 1, count, 1, 1, 1) * sample_bernoulli(0.3, count, 1, 1, 1)
    )


def sample_paper(count: int) -> Tensor:
    """Return near-white RGB colors [count, 3, 1, 1]."""
    return 1 - torch.rand(count, 1, 1, 1) ** 3 * 0.35 - torch.rand(count, 3, 1, 1) ** 4 * 0.1


def sample_rows(mask: Tensor, count: int) -> Tensor:
    """Return `count` random indices at which `mask` [N] is true."""
    return torch.multinomial(mask + 1e-9, max(count, 1), replacement=True)[:count]


def sample_neighbors(synthetic: PersonDataset, grid: Tensor, count: int) -> Tensor:
    """Return RGBA [count, 4, H, W] of `synthetic` people beside the window's center."""
    size = 0.8 * sample_uniform(-0.4, 0.25, count, 1).exp()
    side = sample_uniform(0.22, 0.75, count) * (1 - 2 * sample_bernoulli(0.5, count).float())
    position = torch.stack([side, torch.randn(count) * 0.15], 1)
    pixels = synthetic.pixels[sample_rows(~synthetic.is_drawing, count)]
    return warp_images(pixels, grid, torch.eye(2) / size[..., None], -position / size)


def sample_people(
    people: PersonDataset, synthetic: PersonDataset, scenes: SceneDataset, shape: Shape, count: int
) -> PersonBatch:
    """Return `count` augmented windows of `people`, drawn among those whose boxes suit this `shape`."""
    is_synthetic, candidates = people is synthetic, count * OVERSAMPLING
    rows = torch.multinomial(people.sample_weights, candidates, replacement=True)
    flip = sample_bernoulli(0.5, candidates)
    angle = torch.randn(candidates) * (0.12 if is_synthetic else 0.3) * sample_bernoulli(0.5, candidates)
    angle = torch.where(
        sample_bernoulli(0.04 if is_synthetic else 0.09, candidates),
        sample_uniform(-math.pi, math.pi, candidates),
        angle,
    )
    rotation = build_rotation(angle, flip)
    labels, poses = (
        torch.where(flip[:, None, None], x[rows][:, skeleton.MIRROR], x[rows]) for x in (people.labels, people.poses)
    )
    xy, labelled = labels[..., :2] @ rotation, labels[..., 2:3] > 0

    box = people.boxes[rows]
    corners, size = (
        box[:, [0, 1, 2, 1, 0, 3, 2, 3]].view(-1, 4, 2) @ rotation,
        (box[:, 2:] - box[:, :2]).amax(1, keepdim=True),
    )
    slack = size * torch.where((angle.abs() < 0.05) | (labelled.sum((1, 2)) < 6), 9, 0.12)[:, None]
    low = torch.maximum(corners.amin(1), torch.where(labelled, xy, 0).amin(1) - slack)
    high = torch.minimum(corners.amax(1), torch.where(labelled, xy, 0).amax(1) + slack)
    # The photo's frame lies near the box, and sometimes crops the legs, the upper body or one side.
    margins = torch.where(sample_bernoulli(0.4, candidates, 4), sample_uniform(-0.02, 0.15, candidates, 4) * size, 9)
    has_legs = labelled[:, skeleton.joints("ankle"), 0].any(1, keepdim=True)
    is_cut = (torch.rand(candidates, 4) < torch.tensor([0.015, 0.025, 0.015, 0.12])) & has_legs
    margins = torch.where(
        is_cut,
        -sample_uniform(0.08, 1, candidates, 4) * torch.tensor([0.3, 0.45, 0.3, 0.58]) * (high - low).repeat(1, 2),
        margins,
    )
    frame = torch.cat([low - margins[:, :2], high + margins[:, 2:]], 1)
    low = torch.where(sample_bernoulli(0.5, candidates, 1), low, torch.maximum(low, frame[:, :2]))
    high = torch.maximum(torch.minimum(high, frame[:, 2:]), low + 0.05)

    half_side = (high - low).amax(1, keepdim=True) * BOX_SCALE / 2
    surplus = torch.tensor(shape[::-1]) - ((high - low) / half_side * GRID / 2 + 2 * CONTEXT_PATCHES + 1).clamp(
        max=GRID
    )
    mismatch = torch.where(surplus > 0, surplus, -1.5 * surplus).sum(1) + torch.rand(candidates) * 2
    chosen = mismatch.topk(count, largest=False, sorted=False).indices[torch.randperm(count)]
    rows, rotation, labels, poses, xy, frame, low, high, half_side = (
        x[chosen] for x in (rows, rotation, labels, poses, xy, frame, low, high, half_side)
    )
    center = (low + high) / 2 + torch.randn(count, 2) * 0.05 * half_side
    half_side = half_side * (torch.randn(count, 1) * 0.09).exp()
    xy, frame = (xy - center[:, None]) / half_side[:, None], (frame - center.repeat(1, 2)) / half_side

    grid = build_grid(shape)
    arguments = people.pixels[rows], grid, rotation.mT * half_side[..., None], (center[:, None] @ rotation.mT)[:, 0]
    behind, in_front = (count // 7, count // 9) if is_synthetic else (0, count // 16)
    if is_synthetic:
        images = sample_backgrounds(scenes, grid, count)
        images[:behind] = composite_images(images[:behind], sample_neighbors(synthetic, grid, behind))
        images = torch.where(people.is_drawing[rows, None, None, None], sample_paper(count), images)
        images = composite_images(images, warp_images(*arguments))
    else:
        images = warp_images(*arguments, PADDING)
    images[count - in_front :] = composite_images(
        images[count - in_front :], sample_neighbors(synthetic, grid, in_front)
    )
    images = pad_outside(augment_colors(add_occluders(images, grid)), grid, frame)

    half_window = torch.tensor(shape[::-1]) / GRID
    inside = ((xy > frame[:, None, :2]) & (xy < frame[:, None, 2:]) & (xy.abs() < half_window)).all(2, keepdim=True)
    labels = torch.cat(
        [
            (xy + half_window) / 2,
            labels[..., 2:3] * (inside | (labels[..., 2:3] < 0)),
            labels[..., 3:] / half_side[:, None] / 2,
        ],
        2,
    )
    return PersonBatch(
        images, labels, torch.cat([poses[..., :2] @ rotation, poses[..., 2:]], 2), people.pose_weights[rows]
    )


def sample_negatives(scenes: SceneDataset, shape: Shape, count: int) -> tuple[Tensor, Tensor]:
    """Return random windows [B, 3, H, W], most from photos without people, and whether each has no person [B]."""
    is_empty = compute_area(scenes.boxes).sum(1) == 0
    rows = torch.multinomial(torch.where(is_empty, 12.0, 1.0), count, replacement=True)
    zoom = torch.where(is_empty[rows, None], sample_uniform(0.45, 1.3, count, 1), sample_uniform(0.2, 0.6, count, 1))
    shift = torch.randn(count, 2) * torch.where(is_empty[rows, None], 0.15, 0.35)
    linear = build_rotation(torch.randn(count) * 0.15, sample_bernoulli(0.5, count)) * zoom[..., None]
    boxes, reach = scenes.boxes[rows], zoom * torch.tensor(shape[::-1]) / GRID
    overlap = torch.cat(
        [
            torch.maximum(boxes[..., :2], (shift - reach)[:, None]),
            torch.minimum(boxes[..., 2:], (shift + reach)[:, None]),
        ],
        2,
    )
    grid, is_empty, scribbled = build_grid(shape), compute_area(overlap).sum(1) == 0, max(1, count // 12)
    images = warp_images(scenes.pixels[rows], grid, linear, shift, PADDING)
    strokes = warp_images(
        draw_scribbles(scribbled) * 255, grid, linear[:scribbled] / zoom[:scribbled, None] * 1.25, shift[:scribbled] * 0
    )
    images[:scribbled], is_empty[:scribbled] = composite_images(sample_paper(scribbled), strokes), True
    return augment_colors(images), is_empty


def sample_scenes(
    scenes: SceneDataset, synthetic: PersonDataset, shape: Shape, count: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Return photos, some with rendered people added; their boxes [B, M, 4] in sides of the square; and a mask."""
    grid, half_window = build_grid(shape), torch.tensor(shape[::-1]) / GRID
    rows = torch.randint(len(scenes.pixels), (count,))
    rotation = build_rotation(
        torch.randint(1, 4, (count,)) * sample_bernoulli(0.1, count) * math.pi / 2, sample_bernoulli(0.5, count)
    )
    half_sizes = (scenes.half_sizes[rows, None] @ rotation)[:, 0].abs()
    zoom = (half_sizes / half_window).log().mean(1, keepdim=True).exp() * (torch.randn(count, 1) * 0.22).exp()
    center = torch.randn(count, 2) * 0.1
    images = warp_images(
        scenes.pixels[rows], grid, rotation.mT * zoom[..., None], (center[:, None] @ rotation.mT)[:, 0], PADDING
    )
    corners = (scenes.boxes[rows].view(count, -1, 2) @ rotation - center[:, None]) / zoom[:, None]
    boxes = torch.cat(corners.view(count, -1, 2, 2).aminmax(dim=2), -1)

    # Synthetic people go into the last third; most of those photos are first replaced by a backdrop without people.
    start, replaced = count - count // 3, count // 4
    empty = (compute_area(scenes.boxes).sum(1) == 0).float()
    backdrops = torch.multinomial(empty, replaced, replacement=True)
    linear = torch.eye(2) * sample_uniform(0.3, 0.75, replaced, 1, 1)
    images[count - replaced :] = warp_images(scenes.pixels[backdrops], grid, linear, torch.zeros(replaced, 2), PADDING)
    boxes[count - replaced :] = 0
    added, largest = torch.zeros(count, 3, 4), sample_uniform(0.3, 1, count - start, 1) * half_window[1]
    on_paper = torch.arange(start, count) >= count - count // 12
    images[start:] = torch.where(on_paper[:, None, None, None], sample_paper(count - start), images[start:])
    is_group = sample_bernoulli(0.45, count - start, 1) & ~on_paper[:, None]
    previous: Tensor | None = None
    for index in range(3):
        drawings, others = (sample_rows(mask, count - start) for mask in (synthetic.is_drawing, ~synthetic.is_drawing))
        chosen = torch.where(on_paper, drawings, others)
        size = largest * sample_uniform((0.3, 0.5, 0.8)[index], 1, count - start, 1)
        position = sample_uniform(-1, 1, count - start, 2) * (half_window - size * torch.tensor([0.3, 0.85])).clamp(
            min=0
        )
        if previous is not None:  # overlapping people
            step = sample_uniform(0.25, 0.7, count - start) * (1 - 2 * (previous[:, 0] > 0).float())
            beside = previous + size * torch.stack([step, torch.randn(count - start) * 0.15], 1)
            position = torch.where(is_group, beside, position)
        previous = position
        is_absent = sample_bernoulli((0.5, 0.3, 0)[index], count - start, 1) | (on_paper[:, None] & (index < 2))
        position = position + 9 * is_absent
        images[start:] = composite_images(
            images[start:],
            warp_images(synthetic.pixels[chosen], grid, torch.eye(2) / size[..., None], -position / size),
        )
        added[start:, index] = synthetic.boxes[chosen] * size + position.repeat(1, 2)
    whole, limit = torch.cat([boxes, added], 1), half_window.repeat(2)
    clipped = torch.maximum(torch.minimum(whole, limit), -limit)
    mask = (compute_area(clipped) > 0.15 * compute_area(whole)) & (compute_area(clipped) > 0.002)
    return augment_colors(images), (clipped + limit) / 2, mask
