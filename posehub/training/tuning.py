"""Fine-tunes a detector's heads through a lifter's loss, without either depending on the other's internals."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from posehub.nets import Batch
from posehub.training.batches import TrainingBatch, build_labelled_batch
from posehub.training.photos import PersonView, iter_augmented_views


class Tunable(nn.Module, ABC):
    """The result of `Detector.tunable`: a module whose trainable parameters are the layers to fine-tune."""

    @abstractmethod
    def prepare(self, view: PersonView) -> object:
        """Run the frozen layers on `view`. The result is cached and passed to `forward`."""

    @abstractmethod
    def forward(self, prepared: Sequence[object], truth: Tensor) -> tuple[Batch, Tensor]:
        """Run the trainable layers on a batch of results of `prepare`.

        Returns the fields of `Keypoints` in pixels, with gradients, and the detector's loss on `truth` [B, 19, 4].
        """

    @abstractmethod
    def save(self, directory: Path) -> None:
        """Write the complete detector's weights, including the tuned layers, to `directory`."""


class TunableHeadSampler:
    """Samples training batches whose inputs `heads` computes, from every `stride`th view with model-labelled depths."""

    def __init__(self, data_directory: Path, heads: Tunable, stride: int) -> None:
        selected = itertools.islice(
            (view for view in iter_augmented_views(data_directory) if np.isfinite(view.truth).all()), 0, None, stride
        )
        pairs = [
            (heads.prepare(view), view.truth) for view in tqdm(selected, "Running the frozen layers", unit=" views")
        ]
        self.heads, self.prepared = heads, [prepared for prepared, _ in pairs]
        self.truth = torch.tensor(np.array([truth for _, truth in pairs]), dtype=torch.float32)

    def sample(self, count: int, device: str) -> tuple[TrainingBatch, Tensor]:
        """Return a batch of `count` people on `device`, and the detector's loss on it."""
        rows = torch.randint(len(self.truth), (count,))
        truth = self.truth[rows].to(device)
        batch, detector_loss = self.heads([self.prepared[row] for row in rows], truth)
        # The normalization frame depends on the keypoints, so detach them to keep gradients out of the targets.
        examples = build_labelled_batch({name: value.detach() for name, value in batch.items()}, truth)
        return TrainingBatch(
            batch, examples.target, examples.metres_per_unit, examples.is_labelled, examples.has_depth
        ), detector_loss
