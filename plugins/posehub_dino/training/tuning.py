"""The detector's heads, exposed so that a lifter's loss can fine-tune them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from posehub import weights
from posehub.nets import Batch
from posehub.training.loop import has_native_bfloat16
from posehub.training.photos import PersonView
from posehub.training.tuning import Tunable
from posehub_dino.training.losses import compute_keypoint_loss
from posehub_dino.weight_deltas import load_network
from posehub_dino.windows import GRID, Window, get_position_indices


class TunableHeads(Tunable):
    """The heatmap head of the weights `initial`, over precomputed tokens of the whole square."""

    def __init__(self, initial: weights.Weights) -> None:
        super().__init__()
        network = load_network(initial)
        self.initial, self.encode, self.heads = initial, network.encode, network.heads
        for name, parameter in self.heads.named_parameters():
            parameter.requires_grad = not name.startswith(("compact", "check", "pose"))
        self.positions = torch.from_numpy(get_position_indices(GRID, GRID))

    @torch.no_grad()
    def prepare(self, view: PersonView) -> tuple[Tensor, Tensor]:
        window = replace(Window.from_person_box(view.box), rows=GRID, columns=GRID)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_native_bfloat16("cpu")):
            tokens = self.encode(torch.from_numpy(window.extract_patches(view.image))[None], self.positions)[0]
        return tokens.bfloat16(), torch.tensor([*window.corner, window.side], dtype=torch.float32)

    def forward(self, prepared: Sequence[Any], truth: Tensor) -> tuple[Batch, Tensor]:
        tokens, squares = (torch.stack(column).to(truth.device) for column in zip(*prepared))
        corner, side = squares[:, None, :2], squares[:, None, 2:]
        outputs = self.heads(tokens.float(), self.positions)
        xy = (truth[..., :2] - corner) / side
        is_visible = (truth[..., 2] > 0) & ((xy > 0) & (xy < 1)).all(-1)
        loss = compute_keypoint_loss(outputs["logits"], xy, is_visible, truth[..., 2] >= 0)
        batch = {name: outputs[name] for name in ("seen", "sharpness", "features")}
        return batch | {"xy": outputs["xy"] * side + corner, "depth": outputs["depth"] * side[..., 0]}, loss

    def save(self, directory: Path) -> None:
        weights.save(directory, self.initial.tensors() | self.heads.state_dict(prefix="heads."), self.initial.config)
