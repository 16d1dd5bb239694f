"""The conditional diffusion model.

It regresses a pose and its standard deviation, and diffuses the normalized error.
"""

import math
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from posehub.nets import (
    Batch,
    Encoder,
    NormalizationFrame,
    ResidualBlock,
    build_input_features,
    make_noise_tensor,
    zero_initialize,
)
from posehub.skeleton import COUNT

SCHEDULE_STEPS = 25
BIN_COUNT, BIN_RANGE = 64, 3.0  # bins per axis, covering -BIN_RANGE to BIN_RANGE in the normalization frame
POSE_SIZE = COUNT * 3


class HeatmapEmbedding(nn.Module):
    """Embeds each joint's heatmap samples as a token of `width`, and reduces the tokens to one vector [B, out]."""

    def __init__(self, width: int, layers: int, out: int) -> None:
        super().__init__()
        self.points = nn.Linear(2 * BIN_COUNT, width)
        self.joint = nn.Parameter(torch.randn(COUNT, width) * 0.2)
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(width, 4, 2 * width, 0, batch_first=True, norm_first=True)
                for _ in range(layers)
            )
        )
        self.out = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 24), nn.Flatten(), zero_initialize(nn.Linear(COUNT * 24, out))
        )

    @staticmethod
    def compute_histograms(samples: Tensor, frame: NormalizationFrame) -> Tensor:
        """Bin the x and y of `samples` [B, 19, S, 3] in `frame`, with linear interpolation, into [B, 19, 128].

        Each sample is weighted by its heatmap value.
        """
        points = frame.normalize_points(samples[..., :2].flatten(1, 2)).unflatten(1, (COUNT, -1)).transpose(2, 3)
        positions = ((points / BIN_RANGE + 1) / 2 * (BIN_COUNT - 1)).clamp(0, BIN_COUNT - 1.001)
        weights = (samples[..., 2] / samples[..., 2].sum(-1, keepdim=True).clamp(min=1e-6) * frame.mask)[:, :, None]
        lower_bin, fraction = positions.long(), positions.frac()
        bins = positions.new_zeros(*positions.shape[:3], BIN_COUNT).scatter_add_(3, lower_bin, weights * (1 - fraction))
        return bins.scatter_add_(3, lower_bin + 1, weights * fraction).flatten(2) * 8

    def forward(self, histograms: Tensor) -> Tensor:
        tokens = F.dropout1d(self.points(histograms), 0.1, self.training)
        return self.out(self.layers(tokens + self.joint))


class Network(nn.Module):
    """A denoiser with a cosine schedule: at step t, x = cos(a) error + sin(a) noise, where a = (pi / 2) t / 25.

    width, blocks: the size of the encoder.
    token, layers: the width and depth of the heatmap transformer.

    The argument and submodule names are keys in stored weights. `guess` regresses the pose and `spread` its sigma.
    """

    def __init__(self, width: int, blocks: int, token: int, layers: int) -> None:
        super().__init__()
        self.heatmaps = HeatmapEmbedding(token, layers, width)
        self.encoder = Encoder(width, blocks)
        self.guess, self.spread = (
            zero_initialize(nn.Linear(width, POSE_SIZE)),
            zero_initialize(nn.Linear(width, POSE_SIZE)),
        )
        self.condition, self.noisy = nn.Linear(width, width), nn.Linear(POSE_SIZE, width)
        self.step = nn.Parameter(torch.zeros(SCHEDULE_STEPS + 1, width))
        self.denoiser = nn.Sequential(
            ResidualBlock(width, width), ResidualBlock(width, width), zero_initialize(nn.Linear(width, POSE_SIZE))
        )

    def build_inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Build the arguments of `forward` from `batch`. The heatmap embedding is zero if it has no `samples`."""
        frame = NormalizationFrame.from_batch(batch)
        heatmap_embedding = frame.mask.new_zeros(len(frame.mask), self.noisy.out_features)
        if "samples" in batch:
            histograms = HeatmapEmbedding.compute_histograms(batch["samples"], frame)
            heatmap_embedding = self.heatmaps(histograms).float()
        return build_input_features(batch, frame), heatmap_embedding, frame.normalize_keypoints(batch)

    def forward(self, input_features: Tensor, heatmap_embedding: Tensor, xy: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the conditioning vector [B, width], the pose estimate [B, 19, 3] and its sigma [B, 19, 3]."""
        embedding = self.encoder(input_features, heatmap_embedding)
        estimate = self.guess(embedding).float().view(-1, COUNT, 3) * 0.25 + F.pad(xy, (0, 1))
        sigma = (self.spread(embedding).float().view(-1, COUNT, 3) - 2.5).clamp(-5, 1).exp()
        return self.condition(embedding), estimate, sigma

    def predict_velocity(self, noisy: Tensor, step: Tensor | int, condition: Tensor) -> Tensor:
        """Predict dx/da for `noisy` [B, H, 57] at `step`. The implied noise is sin(a) x + cos(a) dx/da."""
        return self.denoiser(self.noisy(noisy) + self.step[step] + condition[:, None]).float()

    def sample(self, batch: Batch, count: int, steps: int) -> tuple[Tensor, Tensor]:
        """Denoise fixed noise in `steps` steps. Return the mean [B, 19, 3] and the hypotheses [B, count, 19, 3]."""
        condition, estimate, sigma = self(*self.build_inputs(batch))
        x = make_noise_tensor(count, POSE_SIZE).to(estimate.device).expand(len(estimate), -1, -1)
        timesteps = [round(SCHEDULE_STEPS * (1 - i / steps)) for i in range(steps + 1)]
        for current, following in pairwise(timesteps):
            x = x - self.predict_velocity(x, current, condition) * get_schedule_angle(current - following)
        hypotheses = estimate[:, None] + x.unflatten(2, (COUNT, 3)) * sigma[:, None]
        return hypotheses.mean(1), hypotheses


def get_schedule_angle(step: Tensor | int) -> Tensor | float:
    """Return the angle in radians of the noise schedule at `step`."""
    return step * (math.pi / 2 / SCHEDULE_STEPS)
