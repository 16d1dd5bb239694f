"""The probabilistic embedding network: maps 2D keypoints to a view-invariant diagonal Gaussian."""

import torch
from torch import Tensor, nn

from posehub.nets import Batch, Encoder, NormalizationFrame, build_input_features


class Network(nn.Module):
    """An encoder of `width` and `blocks` with an embedding of `size` dimensions.

    The match probability at a distance is sigmoid(b - exp(log_a) * distance). The argument, parameter and submodule
    names are keys in stored weights.
    """

    def __init__(self, width: int, blocks: int, size: int) -> None:
        super().__init__()
        self.encoder = Encoder(width, blocks)
        self.mean, self.spread = nn.Linear(width, size), nn.Linear(width, size)
        self.log_a, self.b = nn.Parameter(torch.tensor(0.5)), nn.Parameter(torch.tensor(3.0))

    def build_inputs(self, batch: Batch) -> Tensor:
        """Build the argument of `forward` from the `xy` and `seen` of `batch`."""
        keypoints_2d = {name: batch[name] for name in ("xy", "seen")}
        return build_input_features(keypoints_2d, NormalizationFrame.from_batch(keypoints_2d))

    def forward(self, input_features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the means and the standard deviations, both [B, size]."""
        embedding = self.encoder(input_features)
        return self.mean(embedding).float(), (self.spread(embedding).float() * 0.3 - 2).clamp(-5, 1).exp()

    def compute_match_probability(self, a: Tensor, b: Tensor) -> Tensor:
        """Return the match probability [...] averaged over all pairs of the samples `a` and `b` [..., S, size]."""
        distances = torch.cdist(a, b, compute_mode="use_mm_for_euclid_dist")
        return (self.b - self.log_a.exp() * distances).sigmoid().mean((-1, -2))
