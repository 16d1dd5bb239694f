"""Trains the `poem` matcher."""

import math

import click
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

import posehub
from posehub import geometry
from posehub.nets import to_tensors
from posehub.skeleton import ADULT_BONES
from posehub.training.batches import simulate_batch
from posehub.training.loop import Losses, TrainingConfig, create_optimizers, run_training, training_command
from posehub.training.mocap import MocapPoseSampler
from posehub.training.photos import Detections
from posehub.training.rendering.views import detect_rendered_views
from posehub_poem.network import Network

NETWORK_ARGUMENTS = {"width": 384, "blocks": 5, "size": 16}
BATCH_SIZE, SAMPLE_COUNT = 1024, 6  # poses per step, each viewed twice; samples per embedding
RENDERED_BATCH_SIZE = 64  # how many of a step's poses are detections of rendered people
SAME_POSE_THRESHOLD = 0.05  # metres of PA-MPJPE
MARGIN, TEMPERATURE = math.log(2), 0.05


def simulate_input_pairs(network: Network, poses: Tensor) -> Tensor:
    """Build the network's inputs [2, B, ...] for two independent camera views of each of `poses` [B, 19, 3]."""
    return network.build_inputs(simulate_batch(poses.repeat(2, 1, 1), steep_fraction=0.2).inputs).unflatten(0, (2, -1))


def build_rendered_pairs(network: Network, detections: Detections) -> tuple[Tensor, Tensor]:
    """Build the network's inputs [2, B, ...] from `detections`, which has two rendered people per pose.

    Also returns the true poses [B, 19, 3].
    """
    first, second = np.argsort(detections.person, kind="stable").reshape(-1, 2).T
    inputs = torch.stack(
        [
            network.build_inputs(to_tensors(detections.people.drop_optional_fields()[rows], "cpu"))
            for rows in (first, second)
        ]
    )
    poses = detections.truth[first][..., [0, 1, 3]]
    return inputs, torch.tensor(poses * ADULT_BONES / geometry.bone_total(poses), dtype=torch.float32)


def embed_pairs(config: TrainingConfig, network: Network, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Embed `pairs`, and return the means and the standard deviations, both [2, B, size]."""
    with config.autocast():
        return network(pairs.to(config.device))


def mine_semi_hard_negatives(mean: Tensor) -> Tensor:
    """For each anchor in `mean[0]`, return the index [B] of the nearest negative that is farther than its positive."""
    distances = torch.cdist(mean[0], mean[1])
    return (distances + 1e3 * (distances <= distances.diagonal()[:, None])).fill_diagonal_(math.inf).min(1)[1]


def compute_losses(config: TrainingConfig, network: Network, pairs: Tensor, poses: Tensor) -> Losses:
    """Compute the paper's three loss terms, plus an in-batch contrastive loss, which converges much faster."""
    mean, sigma = embed_pairs(config, network, pairs)
    negatives = mine_semi_hard_negatives(mean.detach())
    is_different_pose = torch.from_numpy(
        geometry.pa_mpjpe(poses[negatives.cpu()].numpy(), poses.numpy()) > SAME_POSE_THRESHOLD
    ).to(config.device)
    anchor, partner = mean[:, :, None] + sigma[:, :, None] * torch.randn(
        2, BATCH_SIZE, SAMPLE_COUNT, 16, device=config.device
    )
    positive, negative = (
        -(network.compute_match_probability(anchor, x) + 1e-4).log() for x in (partner, partner[negatives])
    )
    directions = F.normalize(mean, dim=-1)
    logits = directions[0] @ directions[1].T / TEMPERATURE
    positive_indices = torch.arange(BATCH_SIZE, device=config.device)
    return {
        "triplet ratio": ((positive - negative + MARGIN).relu() * is_different_pose).mean(),
        "positive": 0.005 * positive.mean(),
        "prior": 0.001 * ((mean.square() + sigma.square() - 1) / 2 - sigma.log()).sum(-1).mean(),
        "batch": F.cross_entropy(logits, positive_indices),
    }


@training_command(steps=4000)
@click.option("--rate", default=1.2e-3, help="The peak learning rate.")
def main(config: TrainingConfig, rate: float) -> None:
    """Train the POEM matcher."""
    pose_sampler = MocapPoseSampler(config.data_directory)
    validation_poses = MocapPoseSampler(config.data_directory, held_out=True).sample(1000, contorted_fraction=0)
    network = Network(**NETWORK_ARGUMENTS)
    rendered_inputs, rendered_poses = build_rendered_pairs(
        network, detect_rendered_views(config.data_directory, posehub.detector(device=config.device))
    )

    def validate() -> dict[str, float]:
        first, second = F.normalize(
            embed_pairs(config, network, simulate_input_pairs(network, validation_poses))[0], dim=-1
        ).cpu()
        nearest = validation_poses[(first @ second.T).argmax(1)]
        return {"hit": (geometry.pa_mpjpe(nearest.numpy(), validation_poses.numpy()) <= SAME_POSE_THRESHOLD).mean()}

    def compute_step_losses() -> Losses:
        poses = pose_sampler.sample(BATCH_SIZE - RENDERED_BATCH_SIZE, straightened_fraction=0.3)
        rows = torch.randint(len(rendered_poses), (RENDERED_BATCH_SIZE,))
        pairs = torch.cat([simulate_input_pairs(network, poses), rendered_inputs[:, rows]], 1)
        return compute_losses(config, network, pairs, torch.cat([poses, rendered_poses[rows]]))

    run_training(config, network, compute_step_losses, lambda: create_optimizers(network, rate), validate)
    config.save_weights(network, NETWORK_ARGUMENTS)
