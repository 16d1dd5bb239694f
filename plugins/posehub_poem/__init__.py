"""The `poem` matcher: a probabilistic view-invariant embedding, after Sun et al. (Pr-VIPE)."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import posehub
from posehub import geometry
from posehub.weights import bundled

if TYPE_CHECKING:
    from posehub_poem.network import Network

EMBEDDING_SIZE, SAMPLE_COUNT = 16, 20


class Poem(posehub.Matcher):
    """A view-invariant, 16-dimensional embedding of 2D keypoints."""

    name = "poem"
    needs_3d = False
    default_weights = bundled("poem")
    invariances = ("shift", "scale")
    metric = posehub.Setting("cosine", "How embeddings are compared.", choices=("cosine", "l2", "probability"))

    @cached_property
    def network(self) -> "Network":
        """The trained torch network, on `self.device`."""
        from posehub_poem.network import Network

        return self.weights.load(Network, self.device)

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return each person's Gaussian embedding [N, 2, 16]: its mean and its standard deviation."""
        from posehub.nets import run_in_batches

        if not len(people):
            return np.zeros((0, 2, EMBEDDING_SIZE), np.float32)
        refined = posehub.Keypoints(poses.xy, people.seen)
        return np.stack(
            run_in_batches(lambda batch: self.network(self.network.build_inputs(batch)), refined, self.device, 2048), 1
        )

    def vectors(self, codes: np.ndarray) -> np.ndarray:
        return geometry.unit(codes[:, 0]) if self.metric == "cosine" else codes[:, 0]

    def distances(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        if self.metric == "cosine":
            return super().distances(queries[:, 0], codes[:, 0])
        if self.metric == "l2":
            return np.sqrt(geometry.squared_distances(queries[:, 0], codes[:, 0]))
        return -np.log(self._compute_match_probabilities(queries, codes) + 1e-30)

    def _compute_match_probabilities(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Estimate the match probability [Q, N] of each of `queries` with each of `codes` by sampling both."""
        import torch

        from posehub.nets import make_noise_tensor

        noise = make_noise_tensor(SAMPLE_COUNT, EMBEDDING_SIZE).to(self.device)
        query_gaussians, gallery_gaussians = (torch.tensor(c, device=self.device)[:, :, None] for c in (queries, codes))
        gallery_samples = gallery_gaussians[:, 0] + gallery_gaussians[:, 1] * noise
        rows = [
            self.network.compute_match_probability(mean + sigma * noise, gallery_samples).cpu().numpy()
            for mean, sigma in query_gaussians
        ]
        return np.array(rows, np.float32).reshape(len(queries), len(codes))


@posehub.hookimpl
def register_matchers(register: Callable[[type[posehub.Matcher]], None]) -> None:
    register(Poem)
