"""Trains the `mdn` lifter."""

from collections.abc import Sequence
from dataclasses import replace

import click
import torch
from torch import Tensor

import posehub
from posehub.methods import SupportsTuning, require_capability
from posehub.skeleton import HIPS
from posehub.training.batches import JOINT_LOSS_WEIGHTS, TrainingBatch, compute_joint_loss, concatenate_targets
from posehub.training.cameras import project_with_random_camera
from posehub.training.loop import Losses, TrainingConfig, create_optimizers, run_training, training_command
from posehub.training.mixing import MixedBatchSampler
from posehub.training.tuning import Tunable, TunableHeadSampler
from posehub.training.validation import ValidationSet
from posehub.weights import Weights
from posehub_mdn import Mdn
from posehub_mdn.network import Network
from posehub_mdn.training.relations import find_related_joints

TUNING_BATCH_SIZE = 32  # people per step whose keypoints come from the detector's trainable heads
LIKELIHOOD_WEIGHT = 0.2  # relative to the joint error in cm; higher values make the estimate less accurate
# Per-coordinate error that the factors do not explain, in the normalization frame. It is larger for the face.
RESIDUAL_SIGMAS = 0.03 / JOINT_LOSS_WEIGHTS.repeat_interleave(3)
# Of the Student's t error model. With a small value, the loss is too insensitive to the scale to learn it.
DEGREES_OF_FREEDOM = 150


def _load_tunable_heads() -> Tunable:
    return require_capability(posehub.detector(), SupportsTuning, "be tuned").tunable()  # type: ignore[type-abstract]


def compute_factor_loss(factors: Tensor, errors: Tensor) -> Tensor:
    """Return the negative log-likelihood [B] of `errors` [B, 57] under a multivariate Student's t distribution.

    Its scale matrix is factors.mT @ factors + diag(RESIDUAL_SIGMAS ** 2), for `factors` [B, R, 57]. The Woodbury
    identity reduces the work to R x R matrices.
    """
    sigmas = RESIDUAL_SIGMAS.to(errors.device)
    factors, errors = factors / sigmas, errors / sigmas
    cholesky = torch.linalg.cholesky(factors @ factors.mT + torch.eye(factors.shape[1], device=errors.device))
    explained = torch.linalg.solve_triangular(cholesky, factors @ errors[..., None], upper=False)
    mahalanobis = (errors.square().sum(1) - explained.square().sum((1, 2))).clamp(min=0)
    half_log_determinant = cholesky.diagonal(0, 1, 2).log().sum(1)
    exponent = (DEGREES_OF_FREEDOM + errors.shape[1]) / 2
    return exponent * (mahalanobis / DEGREES_OF_FREEDOM).log1p() + half_log_determinant


def compute_losses(config: TrainingConfig, network: Network, batches: Sequence[TrainingBatch]) -> Losses:
    """Compute both stages' likelihood losses, and the point estimate's joint error, on `batches`."""
    batches = [batch.to(config.device) for batch in batches]
    inputs = [torch.cat(column) for column in zip(*(network.build_inputs(batch.inputs) for batch in batches))]
    target, _, is_labelled, has_depth = concatenate_targets(batches)
    with config.autocast():
        first, refined, _ = network(*inputs)
    weights = is_labelled * JOINT_LOSS_WEIGHTS.to(config.device)
    return {
        "first": 0.3 * LIKELIHOOD_WEIGHT * (first.negative_log_likelihood(target, has_depth) * weights).mean(),
        "refined": LIKELIHOOD_WEIGHT * (refined.negative_log_likelihood(target, has_depth) * weights).mean(),
        "estimate": compute_joint_loss(refined.get_estimate(), batches),
    }


@torch.no_grad()
def _collect_errors(
    config: TrainingConfig, network: Network, batches: Sequence[TrainingBatch]
) -> tuple[Tensor, Tensor]:
    """Return the embeddings [N, width] and estimate errors [N, 57] of the people in `batches` with full 3D labels."""
    batches = [batch.to(config.device) for batch in batches]
    _, refined, embedding = network(*map(torch.cat, zip(*(network.build_inputs(batch.inputs) for batch in batches))))
    target, _, is_labelled, has_depth = concatenate_targets(batches)
    errors, fully_labelled = target - refined.get_estimate(), is_labelled.amin(1) * has_depth[:, 0] > 0
    return embedding[fully_labelled], (errors - errors[:, HIPS].mean(1, keepdim=True)).flatten(1)[fully_labelled]


def train_error_factors(config: TrainingConfig, network: Network, sampler: MixedBatchSampler) -> None:
    """Train the error covariance head of the trained `network`.

    The head is small, so it trains for many steps on one precomputed set of errors from `sampler`.
    """
    assert network.factors is not None
    torch.manual_seed(config.seed)
    chunks = [
        _collect_errors(config, network, sampler.sample(("samples",))) for _ in range(1 + min(config.steps // 6, 300))
    ]
    embeddings, errors = map(torch.cat, zip(*chunks))

    def compute_step_losses() -> Losses:
        rows = torch.randint(len(embeddings), (384,))
        return {"factors": compute_factor_loss(network.compute_error_factors(embeddings[rows]), errors[rows]).mean()}

    head = network.factors
    stage_config = replace(
        config,
        output_directory=config.output_directory / "factors",
        steps=min(3 * config.steps, 6000),
        start_from=None,
    )
    run_training(stage_config, head, compute_step_losses, lambda: create_optimizers(head, 2e-3))


@training_command(steps=9000)
@click.option("--components", default=5, help="Gaussians per joint.")
@click.option("--related", default=3, help="Related joints that each joint is refined from.")
@click.option("--rank", default=16, help="Rank of the error covariance; 0 samples each joint separately.")
@click.option("--rate", default=2e-3, help="The peak learning rate.")
@click.option(
    "--photos/--no-photos",
    default=True,
    help="Also train on the detector's output for photos and rendered people.",
)
@click.option(
    "--tune-detector",
    default=0,
    metavar="N",
    help="Also fine-tune the detector's heads on every Nth view, and save them in OUT/detector.",
)
def main(
    config: TrainingConfig, components: int, related: int, rank: int, rate: float, photos: bool, tune_detector: int
) -> None:
    """Train the MDN lifter."""
    sampler = MixedBatchSampler(config.data_directory, posehub.detector(device=config.device) if photos else None)
    validation_set = ValidationSet(config.data_directory, config.device)
    network_arguments = {
        "width": 384,
        "blocks": 5,
        "components": components,
        "related": find_related_joints(
            project_with_random_camera(sampler.pose_sampler.sample(1500))[0].numpy(), related
        ),
        "features": sampler.feature_width,
        "rank": rank,
    }
    if config.start_from and related:  # the second stage only fits the joints it was trained with
        initial_related = Weights.find(config.start_from).config["network"].get("related", [[]])
        network_arguments["related"] = (
            initial_related if len(initial_related[0]) == related else network_arguments["related"]
        )
    network = Network(**network_arguments)  # type: ignore[arg-type]
    tuning_sampler = (
        TunableHeadSampler(config.data_directory, _load_tunable_heads(), tune_detector) if tune_detector else None
    )

    def compute_step_losses() -> Losses:
        batches = sampler.sample(excluded_fields=("samples",))
        if tuning_sampler:
            batch, detector_loss = tuning_sampler.sample(TUNING_BATCH_SIZE, config.device)
            return compute_losses(config, network, [*batches, batch]) | {"detector": 0.05 * detector_loss}
        return compute_losses(config, network, batches)

    def validate() -> dict[str, float]:
        return validation_set.compute_errors(lambda inputs: network(*network.build_inputs(inputs))[1].get_estimate())

    def make_optimizers() -> list[torch.optim.Optimizer]:
        heads = [torch.optim.AdamW(tuning_sampler.heads.parameters(), 5e-5)] if tuning_sampler else []
        return create_optimizers(network, rate) + heads

    run_training(
        config,
        network,
        compute_step_losses,
        make_optimizers,
        validate,
        auxiliary_module=tuning_sampler.heads if tuning_sampler else None,
    )
    if tuning_sampler:
        tuning_sampler.heads.save(config.output_directory / "detector")
    if rank:
        train_error_factors(config, network, sampler)
    validation_set.calibrate_and_save(config, network, network_arguments, Mdn)
