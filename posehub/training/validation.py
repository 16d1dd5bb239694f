"""Validates a lifter's network on held-out motion capture, and calibrates the spread of its hypotheses."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from posehub import geometry, skeleton
from posehub.methods import Lifter
from posehub.methods.lifting import CALIBRATED_COUNTS
from posehub.nets import Batch
from posehub.structures import Keypoints
from posehub.training.batches import simulate_batch
from posehub.training.loop import TrainingConfig
from posehub.training.mocap import MocapPoseSampler


class ValidationSet:
    """A fixed batch of `count` simulated people on `device`, from the clips that are excluded from training."""

    def __init__(self, data_directory: Path, device: str, count: int = 1500) -> None:
        pose_sampler = MocapPoseSampler(data_directory, held_out=True)
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            examples = simulate_batch(pose_sampler.sample(count, contorted_fraction=0))
        self.batch = examples.to(device).inputs
        self.truth = geometry.at_pelvis((examples.target * examples.metres_per_unit[..., None]).numpy())
        self.fully_visible = (examples.inputs["seen"][:, skeleton.LIMB_JOINTS] > 0).all(1).numpy()

    def compute_errors(self, predict: Callable[[Batch], Tensor]) -> dict[str, float]:
        """Return the errors in mm of `predict`, which maps a batch to poses [B, 19, 3].

        `mpjpe` and `pa` (PA-MPJPE) cover people whose limb joints are all visible; `hidden` is the others' MPJPE.
        """
        poses = predict(self.batch).float().cpu().numpy()
        unaligned, aligned = geometry.mpjpe(poses, self.truth) * 1000, geometry.pa_mpjpe(poses, self.truth) * 1000
        return {
            "mpjpe": unaligned[self.fully_visible].mean(),
            "pa": aligned[self.fully_visible].mean(),
            "hidden": unaligned[~self.fully_visible].mean(),
        }

    def calibrate_and_save(
        self, config: TrainingConfig, network: nn.Module, network_arguments: dict[str, Any], lifter_class: type[Lifter]
    ) -> None:
        """Save `network` with the `widening` factors that calibrate the hypotheses of `lifter_class`.

        With them, the ball that contains 90% of a joint's hypotheses contains the true joint 90% of the time.
        """
        config.save_weights(network, network_arguments, widening=1)
        lifter, factors = lifter_class(config.output_directory, config.device), []
        people = Keypoints(**{name: t.cpu().numpy() for name, t in self.batch.items()})
        for count in CALIBRATED_COUNTS:
            poses = lifter.lift(people, count)
            ratios = geometry.miss_ratios(poses.best, poses.hypotheses, self.truth)
            factors.append(round(float(np.quantile(ratios, 0.9)), 3))
        config.save_weights(network, network_arguments, widening=factors)
