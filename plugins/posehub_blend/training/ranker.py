"""Fitting the ranker and its calibration together, with a listwise loss and binary cross-entropy."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import posehub
from posehub_blend import Blend
from posehub_blend.ranker import INPUT_NAMES, Ranker, standardize_inputs
from posehub_blend.training.pairs import UPPER_BODY, People, Task, TaskBuilder

MEMBER_COUNT, MEMBER_WIDTH = 3, 10  # the ensemble's mean is stored as one network
STEP_COUNT, BATCH_SIZE, LEARNING_RATE, WEIGHT_DECAY = 900, 384, 0.03, 0.1
LABEL_NOISE = 0.03  # added to the matches' probability mass, so that a mislabelled query has a bounded loss


@dataclass(frozen=True)
class WeightedTask:
    """A `task` with the weights of its ranking loss and its calibration loss.

    has_near_negatives: its non-matches may have almost the query's pose, so they are left out of the calibration.
    """

    task: Task
    ranking_weight: float
    calibration_weight: float
    has_near_negatives: bool = False


def build_tasks(
    everyday: People, yoga: People, cameras: People, figures: People, lifter: posehub.Lifter, matcher: Blend
) -> dict[str, WeightedTask]:
    """Return the tasks by name: photo, bare-keypoint and body-part queries, and queries for poses that are absent."""
    builder = TaskBuilder(lifter, matcher)
    classes, takes = builder.build_class_task, builder.build_camera_task
    # A rendered picture's first directory names its pose template.
    figures = replace(figures, labels=np.array([path.parts[-3] for path in figures.paths]))
    rendered = classes(figures, figures, max_queries=300)
    return {
        "everyday": WeightedTask(classes(everyday, everyday), 1.5, 1),
        "yoga82": WeightedTask(classes(yoga, yoga), 3, 1),
        "cameras": WeightedTask(takes(cameras), 0.9, 0.1, has_near_negatives=True),
        "everyday, bare": WeightedTask(classes(everyday, everyday, bare=True), 0.2, 0.4),
        "yoga82, bare": WeightedTask(classes(yoga, yoga, bare=True, max_queries=400), 0.2, 0.4),
        "cameras, bare": WeightedTask(takes(cameras, bare=True), 0.1, 0.05, has_near_negatives=True),
        "everyday, upper": WeightedTask(classes(everyday, everyday, part_weights=UPPER_BODY), 0.2, 0.2),
        "absent": WeightedTask(classes(yoga, everyday, max_queries=400), 0, 0.3),
        "absent, bare": WeightedTask(classes(yoga, everyday, bare=True, max_queries=400), 0, 0.2),
        "figures": WeightedTask(replace(rendered, folds=np.full_like(rendered.folds, -1)), 0.2, 0.3),
    }


def fit_ranker(tasks: dict[str, WeightedTask], held_out_fold: int | None = None) -> Ranker:
    """Fit a ranker to the queries of `tasks`, except those in `held_out_fold`."""
    columns = []
    for weighted in tasks.values():
        task, rows = weighted.task, weighted.task.folds != held_out_fold
        is_calibrated = task.is_match if weighted.has_near_negatives else task.is_valid
        count = max(1, rows.sum())
        columns.append(
            (
                task.inputs[:, rows].transpose(1, 2, 0),
                task.is_match[rows],
                task.is_valid[rows],
                np.full(rows.sum(), weighted.ranking_weight / count),
                is_calibrated[rows] * weighted.calibration_weight / max(1, is_calibrated[rows].sum()),
            )
        )
    inputs, *arrays = map(np.concatenate, zip(*columns))
    flat = inputs.reshape(-1, len(INPUT_NAMES)).T
    mean, std = np.nanmean(flat, 1), np.nanstd(flat, 1) + 1e-3
    scores, extrapolation = (torch.tensor(x).float() for x in standardize_inputs(flat, mean, std))
    scores, extrapolation = scores.T.reshape(*inputs.shape[:2], -1), extrapolation.view(*inputs.shape[:2], 1)
    is_match, is_valid, ranking_weights, calibration_weights = map(torch.tensor, arrays)
    # Queries are sampled by their total weight, so each loss is weighted by its share of that.
    total_weights = ranking_weights + calibration_weights.sum(1) + 1e-12
    ranking_weights = (ranking_weights / total_weights).float()
    calibration_weights = (calibration_weights / total_weights[:, None]).float()

    generator = torch.Generator().manual_seed(0)

    def create_parameter(scale: float, *shape: int) -> Tensor:
        return (torch.randn(shape, generator=generator) * scale).requires_grad_()

    width = MEMBER_COUNT * MEMBER_WIDTH
    hidden_weight, hidden_bias = create_parameter(0.3, width, scores.shape[-1]), create_parameter(0.5, width)
    output_weight, output_bias = create_parameter(0.3, MEMBER_COUNT, MEMBER_WIDTH), create_parameter(0, MEMBER_COUNT)
    log_sharpness = create_parameter(0, 1)  # the listwise softmax has its own temperature
    parameters = [hidden_weight, hidden_bias, output_weight, output_bias, log_sharpness]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    for step in range(STEP_COUNT):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / STEP_COUNT))
        batch = torch.multinomial(total_weights, BATCH_SIZE, replacement=True, generator=generator)
        hidden = F.silu(F.linear(scores[batch], hidden_weight, hidden_bias)).unflatten(-1, output_weight.shape)
        logits = (hidden * output_weight).sum(-1) + output_bias + extrapolation[batch]
        targets = is_match[batch, :, None].float().expand_as(logits)
        softmax = (logits * log_sharpness.exp()).masked_fill(~is_valid[batch, :, None], -1e4).softmax(1)
        ranking_loss = -((softmax * targets).sum(1) + LABEL_NOISE).log() * ranking_weights[batch, None]
        calibration_loss = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        optimizer.zero_grad()
        (ranking_loss + (calibration_loss * calibration_weights[batch, :, None]).sum(1)).mean().backward()
        optimizer.step()
    layers = hidden_weight, hidden_bias, output_weight.flatten() / MEMBER_COUNT, output_bias.mean()
    return Ranker(mean, std, *(layer.detach().numpy() for layer in layers))
