"""The detector's one training command, for a CPU or a GPU."""

from dataclasses import dataclass, replace

import click
import torch
from torch import nn

from posehub import InputError, weights
from posehub.training.loop import Losses, TrainingConfig, run_training, training_command
from posehub_dino import Dino
from posehub_dino.network import Network, TokenPruning
from posehub_dino.training.datasets import load_photos
from posehub_dino.training.models import build_student, build_teacher, create_optimizer
from posehub_dino.training.objective import BATCH_UNIT, RENDERED_PER_UNIT, Objective
from posehub_dino.training.pseudo_labels import label_photos, sample_photo_poses
from posehub_dino.training.render_pool import RenderPool
from posehub_dino.weight_deltas import compute_delta, load_network

RENDER_REUSE = 5  # windows drawn per rendered person
RELABEL_PROGRESS = (0.4, 0.7)  # fractions of its run at which the teacher labels the photos again
SELF_LABEL_WEIGHT, RELABEL_WEIGHT_STEP, TEACHER_LABEL_WEIGHT = 0.1, 0.12, 0.8
TOKEN_RATIO_RANGE = (0.7, 1.1)  # of the configured counts, so that those can be changed after training


@dataclass(frozen=True)
class DeviceDefaults:
    """The settings that depend on the device. `chunk_size` and `chunk_count` are those of `RenderPool`."""

    batch_size: int
    outfit_count: int
    chunk_size: int
    chunk_count: int
    rate_scale: float


CPU_DEFAULTS, GPU_DEFAULTS = DeviceDefaults(32, 400, 8, 80, 0.4), DeviceDefaults(768, 2400, 512, 48, 1)


def train_network(
    network: Network, objective: Objective, pool: RenderPool, rate_scale: float, label_weight: float, is_teacher: bool
) -> None:
    """Train `network` under `objective.config`, renewing `pool` as it goes. A teacher also relabels the photos."""
    config, counter = objective.config, nn.Module()
    counter.step = nn.Buffer(torch.zeros((), dtype=torch.int64))  # saved with the checkpoint
    pruning_layers = [layer for layer in network.modules() if isinstance(layer, TokenPruning)]
    token_counts = [(layer.percent, layer.extra_count) for layer in pruning_layers]
    chunks_per_step = objective.batch_size * RENDERED_PER_UNIT / BATCH_UNIT / RENDER_REUSE / pool.chunk_size
    relabel_count = 0
    if config.device.startswith("cuda"):
        torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for each new sequence length
        for block in network.backbone.blocks:
            block.compile(dynamic=True)

    def compute_losses() -> Losses:
        nonlocal relabel_count
        step = int(counter.get_buffer("step").add_(1)) - 1
        if is_teacher and (due := sum(step > x * config.steps for x in RELABEL_PROGRESS)) > relabel_count:
            label_photos(config, network, objective.real)
            pool.pose_sampler.photo_poses, relabel_count = sample_photo_poses(objective.real), due
        for _ in range(int((step + 1) * chunks_per_step) - int(step * chunks_per_step)):
            pool.render_chunk()
        ratio = float(torch.empty(()).uniform_(*TOKEN_RATIO_RANGE))
        for layer, (percent, extra_count) in zip(pruning_layers, token_counts):
            layer.percent, layer.extra_count = round(percent * ratio), round(extra_count * ratio)
        terms = objective.compute_person_losses(network, label_weight + RELABEL_WEIGHT_STEP * relabel_count)
        return terms | objective.compute_box_losses(network)

    run_training(
        config,
        network,
        compute_losses,
        lambda: [create_optimizer(network, is_teacher, rate_scale)],
        auxiliary_module=counter,
    )


@training_command(steps=6000)
@click.option("--teacher-steps", type=click.IntRange(0), default=0, help="First train a teacher, into OUT/teacher.")
@click.option("--batch", type=click.IntRange(BATCH_UNIT), help="Windows per step: 768 on a GPU, and 32 on a CPU.")
@click.option("--outfits", type=click.IntRange(1), help="Dressed meshes to render: 2400 on a GPU, and 400 on a CPU.")
def main(config: TrainingConfig, teacher_steps: int, batch: int | None, outfits: int | None) -> None:
    """Fine-tune the detector on rendered people and photos, keeping its feature space."""
    detector = Dino(config.start_from)
    initial, config, is_cpu = detector.weights, replace(config, start_from=None), config.device == "cpu"
    if not initial.config["network"].get("pose_layers"):
        raise InputError(f"--start-from {initial.source} has no 3D pose head; start from the bundled weights")
    defaults = CPU_DEFAULTS if is_cpu else GPU_DEFAULTS
    batch_size, outfit_count = batch or defaults.batch_size, outfits or defaults.outfit_count
    feature_space = {"features_of": initial.config.get("features_of", initial.digest)}
    reference, label_weight = load_network(initial).to(config.device), SELF_LABEL_WEIGHT
    real, scenes = load_photos(config.data_directory, config.device)
    chunk_count = min(defaults.chunk_count, outfit_count)
    pool = RenderPool(config.data_directory, scenes, outfit_count, defaults.chunk_size, chunk_count)

    def relabel_and_render(network: Network) -> None:
        label_photos(config, network, real)
        pool.pose_sampler.photo_poses = sample_photo_poses(real)
        for _ in range(pool.chunk_count):
            pool.render_chunk()

    relabel_and_render(reference)
    objective = Objective(config, reference, real, pool.people, scenes, batch_size)
    if teacher_steps:
        teacher, teacher_config = build_teacher(initial)
        run = replace(config, output_directory=config.output_directory / "teacher", steps=teacher_steps)
        teacher_objective = replace(objective, config=run, batch_size=max(BATCH_UNIT, batch_size // 2))
        train_network(teacher, teacher_objective, pool, defaults.rate_scale, label_weight, is_teacher=True)
        delta = {name: parameter for name, parameter in teacher.named_parameters() if parameter.requires_grad}
        weights.save(run.output_directory, delta, teacher_config | feature_space)
        relabel_and_render(teacher)
        label_weight = TEACHER_LABEL_WEIGHT
    student = build_student(initial, freeze_early_blocks=is_cpu)
    train_network(student, objective, pool, defaults.rate_scale, label_weight, is_teacher=False)
    weights.save(
        config.output_directory, compute_delta(initial, student.cpu().state_dict()), initial.config | feature_space
    )
