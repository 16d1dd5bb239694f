"""The mixture density network: a mixture of isotropic Gaussians for each joint, refined from related joints."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from posehub.nets import Batch, Encoder, NormalizationFrame, ResidualBlock, build_input_features, zero_initialize
from posehub.skeleton import COUNT, joints

APPEARANCE_WIDTH, CONTEXT_WIDTH, REFINER_WIDTH = 6, 16, 48  # per joint
FACTOR_SCALE = 0.02  # in units of the normalization frame


@dataclass(frozen=True)
class Mixture:
    """K Gaussians per joint, in the normalization frame: `means` [K, 3, B, 19] and the other fields [K, B, 19]."""

    means: Tensor
    log_sigmas: Tensor
    log_weights: Tensor

    @classmethod
    def from_output(cls, raw: Tensor, xy: Tensor) -> "Mixture":
        """Parse a stage's output `raw` [B, 19, 5 K], whose means are offsets from the keypoints `xy` [B, 19, 2]."""
        # Putting the small axes first makes reductions over them much faster on a CPU.
        raw = raw.unflatten(2, (-1, 5)).permute(2, 3, 0, 1).contiguous().float()
        base = F.pad(xy, (0, 1)).permute(2, 0, 1).contiguous()
        return cls(raw[:, :3] * 0.25 + base, (raw[:, 3] - 2).clamp(-5, 2), raw[:, 4].log_softmax(0))

    def get_estimate(self) -> Tensor:
        """Return the point estimate [B, 19, 3]: the mean of each joint's highest-weighted component."""
        components = self.log_weights.max(0, keepdim=True)[1][:, None].expand(-1, 3, -1, -1)
        return self.means.gather(0, components)[0].permute(1, 2, 0)

    def negative_log_likelihood(self, target: Tensor, has_depth: Tensor) -> Tensor:
        """Return the loss [B, 19] of `target` [B, 19, 3], up to a constant.

        Depth is marginalized out where `has_depth` [B, 1] is 0.
        """
        error = (self.means - target.permute(2, 0, 1).contiguous()).square()
        squares = error[:, 0] + error[:, 1] + error[:, 2] * has_depth
        log_densities = (
            self.log_weights - (2 + has_depth) * self.log_sigmas - squares * (-2 * self.log_sigmas).exp() / 2
        )
        return -log_densities.logsumexp(0)


class Network(nn.Module):
    """Predicts a mixture of `components` Gaussians per joint in two stages.

    width, blocks: the size of the encoder.
    related: for each joint, the other joints whose first-stage output its second stage uses.
    features: the width of the detector's image features.
    rank: the number of error covariance factors, or 0 for none.

    The argument and submodule names are keys in stored weights. `look` and `looks` project the image features.
    """

    def __init__(
        self, width: int, blocks: int, components: int, related: Sequence[Sequence[int]], features: int, rank: int = 0
    ) -> None:
        super().__init__()
        self.joint_output_size = 5 * components
        self.source_joints = [source for joint, others in enumerate(related) for source in (joint, *others)]
        self.look, self.looks = (
            nn.Linear(features, APPEARANCE_WIDTH, bias=False),
            zero_initialize(nn.Linear(COUNT * APPEARANCE_WIDTH, width)),
        )
        self.encoder = Encoder(width, blocks)
        self.first, self.context = (
            nn.Linear(width, COUNT * self.joint_output_size),
            nn.Linear(width, COUNT * CONTEXT_WIDTH),
        )
        build_inputs = CONTEXT_WIDTH + self.joint_output_size * len(self.source_joints) // COUNT
        self.refine_in = nn.Parameter(torch.randn(COUNT, build_inputs, REFINER_WIDTH) / build_inputs**0.5)
        self.refine_out = nn.Parameter(torch.zeros(COUNT, REFINER_WIDTH, self.joint_output_size))
        self.factors = None
        if rank:
            self.factors = nn.Sequential(ResidualBlock(width, width), nn.Linear(width, rank * COUNT * 3))

    def build_inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Build the arguments of `forward` from `batch`.

        Image features are zeroed if no knee is visible: such photos have no leg labels in training, and their features
        would make the network bend the legs.
        """
        frame = NormalizationFrame.from_batch(batch)
        appearance = frame.mask.new_zeros(frame.mask.shape[0], COUNT, APPEARANCE_WIDTH)
        if "features" in batch:
            feature_mask = frame.mask * frame.mask[:, joints("knee")].amax(1, keepdim=True)
            appearance = F.dropout(self.look(batch["features"]), 0.3, self.training) * feature_mask
        return build_input_features(batch, frame), appearance.flatten(1), frame.normalize_keypoints(batch)

    def forward(self, input_features: Tensor, appearance: Tensor, xy: Tensor) -> tuple[Mixture, Mixture, Tensor]:
        """Return the first-stage mixtures, the refined mixtures and the encoder's embedding [B, width]."""
        embedding = self.encoder(input_features, self.looks(appearance))
        first = self.first(embedding).unflatten(1, (COUNT, -1))
        evidence = first.index_select(1, torch.tensor(self.source_joints, device=first.device))
        evidence = torch.cat(
            [evidence.unflatten(1, (COUNT, -1)).flatten(2), self.context(embedding).unflatten(1, (COUNT, -1))], 2
        )
        refinement = F.silu(evidence.transpose(0, 1).contiguous() @ self.refine_in) @ self.refine_out
        return Mixture.from_output(first, xy), Mixture.from_output(first + refinement.transpose(0, 1), xy), embedding

    def compute_error_factors(self, embedding: Tensor) -> Tensor:
        """Map `embedding` to factors [B, R, 57] such that factors.mT @ factors approximates the error covariance."""
        assert self.factors is not None
        return self.factors(embedding).float().unflatten(1, (-1, COUNT * 3)) * FACTOR_SCALE

    def predict(self, **batch: Tensor) -> dict[str, Tensor]:
        """Return the fields of `mixtures.Prediction` for `batch`. This method is exported to ONNX."""
        _, mixture, embedding = self(*self.build_inputs(batch))
        outputs = {
            "estimate": mixture.get_estimate(),
            "means": mixture.means.permute(2, 3, 0, 1),
            "sigmas": mixture.log_sigmas.exp().permute(1, 2, 0),
            "weights": mixture.log_weights.exp().permute(1, 2, 0),
        }
        if self.factors is not None:
            outputs["factors"] = self.compute_error_factors(embedding).unflatten(2, (COUNT, 3))
        return outputs
