"""Trains the `diffpose` lifter."""

import click
import torch

import posehub
from posehub.training.batches import compute_joint_loss, concatenate_targets
from posehub.training.loop import Losses, TrainingConfig, create_optimizers, run_training, training_command
from posehub.training.mixing import MixedBatchSampler
from posehub.training.validation import ValidationSet
from posehub_diffpose import DEFAULT_HYPOTHESIS_COUNT, DiffPose
from posehub_diffpose.network import POSE_SIZE, SCHEDULE_STEPS, Network, get_schedule_angle

NETWORK_ARGUMENTS = {"width": 384, "blocks": 5, "token": 64, "layers": 2}
NOISE_DRAWS = 2  # per person and step


@training_command(steps=4500)
@click.option("--rate", default=1.2e-3, help="The peak learning rate.")
def main(config: TrainingConfig, rate: float) -> None:
    """Train the DiffPose lifter."""
    sampler = MixedBatchSampler(config.data_directory, posehub.detector(device=config.device))
    network = Network(**NETWORK_ARGUMENTS)

    def compute_step_losses() -> Losses:
        batches = [batch.to(config.device) for batch in sampler.sample(excluded_fields=("features",))]
        target, _, is_labelled, has_depth = concatenate_targets(batches)
        with config.autocast():
            inputs = [torch.cat(column) for column in zip(*(network.build_inputs(batch.inputs) for batch in batches))]
            condition, estimate, sigma = network(*inputs)
        mask = is_labelled[..., None] * has_depth[..., None]
        error = (target - estimate.detach()) * mask
        clean = (error / sigma.detach()).clamp(-8, 8).view(-1, 1, POSE_SIZE)
        steps = torch.randint(1, SCHEDULE_STEPS + 1, (len(clean), NOISE_DRAWS), device=config.device)
        noise = torch.randn(len(clean), NOISE_DRAWS, POSE_SIZE, device=config.device)
        angle = torch.as_tensor(get_schedule_angle(steps))[..., None]
        with config.autocast():
            velocity = network.predict_velocity(angle.cos() * clean + angle.sin() * noise, steps, condition)
        velocity_error = (velocity - (angle.cos() * noise - angle.sin() * clean)).square().mean(1).view_as(error)
        return {
            "estimate": compute_joint_loss(estimate, batches),
            # This is minimal at sigma = 1.25 mean absolute errors, the standard deviation of a normal distribution.
            "sigma": ((1.25 * error.abs() / sigma + sigma.log()) * mask).mean(),
            "diffusion": 4 * (velocity_error * mask).mean(),
        }

    def predict(batch: dict[str, torch.Tensor]) -> tuple[torch.Tensor, torch.Tensor]:
        return network.sample(batch, DEFAULT_HYPOTHESIS_COUNT, DiffPose.steps.default)

    validation_set = ValidationSet(config.data_directory, config.device, 400)
    run_training(
        config,
        network,
        compute_step_losses,
        lambda: create_optimizers(network, rate),
        lambda: validation_set.compute_errors(lambda inputs: predict(inputs)[0]),
    )
    ValidationSet(config.data_directory, config.device).calibrate_and_save(config, network, NETWORK_ARGUMENTS, DiffPose)
