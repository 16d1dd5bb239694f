"""What a plugin needs to train a small network with no data directory. `posehub.training` exports these names."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from posehub import geometry, skeleton
from posehub.devices import choose_device
from posehub.synthetic import LABELS, get_pose
from posehub.training.loop import TrainingConfig, run_training
from posehub.training.mocap import MocapPoseSampler

ARM_SWAP_PROBABILITY, JOINT_NOISE_METRES = 0.5, 0.015


class PoseSampler:
    """Random 3D poses for training. None of them is among the poses of `posehub benchmark`."""

    def __init__(self, data_directory: str | Path | None = None) -> None:
        """Sample from the motion capture in `data_directory`, or without it from PoseHub's 2,000 built-in poses."""
        self._mocap = None if data_directory is None else MocapPoseSampler(Path(data_directory))
        if self._mocap is None:
            poses = np.array([get_pose(index).pose for index in range(len(LABELS))], np.float32)
            self._frames = torch.from_numpy(geometry.torso_frame(poses))
            self._canonical = torch.from_numpy(geometry.canonical(poses))

    def sample(self, count: int) -> Tensor:
        """Return poses [count, 19, 3] in metres, y down, pelvis at the origin. It uses torch's random generator."""
        if self._mocap is not None:
            return self._mocap.sample(count)
        indices, other_indices = torch.randint(len(self._frames), (2, count))
        poses, others = self._canonical[indices], self._canonical[other_indices]
        # Taking each arm from another pose, in the torso's frame, multiplies the number of distinct poses.
        for shoulder, *arm in (skeleton.ARMS[0::2], skeleton.ARMS[1::2]):
            other_arm = others[:, arm] - others[:, [shoulder]] + poses[:, [shoulder]]
            poses[:, arm] = torch.where(torch.rand(count, 1, 1) < ARM_SWAP_PROBABILITY, other_arm, poses[:, arm])
            others = others.roll(1, 0)
        poses = (poses + JOINT_NOISE_METRES * torch.randn_like(poses)) @ self._frames[indices]
        return poses - poses[:, skeleton.HIPS].mean(1, keepdim=True)


def train_network(
    network: nn.Module,
    compute_losses: Callable[[], dict[str, Tensor]],
    steps: int,
    learning_rate: float = 2e-3,
    seed: int = 0,
    device: str | None = None,
    checkpoint_directory: str | Path | None = None,
) -> None:
    """Train `network` in place with AdamW, minimizing the sum of `compute_losses()` for `steps` steps.

    `learning_rate` is the peak of a warm-up and a linear decay. torch's generator is reseeded from `seed` at each step.
    The network is moved to `device`, by default the best one. With `checkpoint_directory`, an interrupted run resumes.
    """
    with tempfile.TemporaryDirectory(prefix="posehub-") as temporary:
        directory = Path(checkpoint_directory or temporary)
        config = TrainingConfig(directory, directory, steps, seed, choose_device(device), None)
        run_training(config, network, compute_losses, lambda: [torch.optim.AdamW(network.parameters(), learning_rate)])
