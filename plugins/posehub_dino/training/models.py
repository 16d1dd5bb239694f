"""The two networks to train, and their optimizers: a low-rank DINOv2-base teacher, and the fully tuned student."""

from collections import defaultdict
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from posehub.weights import Weights
from posehub_dino.network import BOX_BLOCK_COUNT, Network
from posehub_dino.weight_deltas import BLOCK_COUNT, load_backbone_state, load_network

TEACHER_BACKBONE = {
    "repository": "facebook/dinov2-base",
    "sha256": "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
}
TEACHER_ARCHITECTURE = "vit_base_patch14_dinov2"
LORA_RANK = 64
LAYER_DECAY = 0.88  # the student's learning rate falls by this factor per block from the last


class LoraLinear(nn.Module):
    """A frozen linear `layer` plus the low-rank update `up @ down`."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.up = nn.Parameter(torch.zeros(layer.out_features, LORA_RANK))
        self.down = nn.Parameter(torch.randn(LORA_RANK, layer.in_features) * layer.in_features**-0.5)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight + self.up @ self.down, self.bias)


def build_teacher(initial: Weights) -> tuple[Network, dict[str, Any]]:
    """Return the teacher and its weights' config. Head tensors of the same shape are copied from `initial`."""
    arguments = {name: initial.config["network"][name] for name in ("features", "pose_layers")}
    arguments["backbone"] = TEACHER_ARCHITECTURE
    network = Network(**arguments)
    shapes = {name: tensor.shape for name, tensor in network.state_dict().items() if not name.startswith("backbone")}
    heads = {name: tensor for name, tensor in initial.tensors().items() if shapes.get(name) == tensor.shape}
    network.load_state_dict(heads, strict=False)
    network.backbone.load_state_dict(load_backbone_state(TEACHER_BACKBONE))
    nn.init.normal_(network.heads.compact, std=0.01)
    for parameter in network.backbone.parameters():
        parameter.requires_grad = parameter.ndim == 1 or len(parameter) == 1
    for block in network.backbone.blocks:
        for name in ("attn.qkv", "attn.proj", "mlp.fc1", "mlp.fc2"):
            block.set_submodule(name, LoraLinear(block.get_submodule(name)))  # type: ignore[arg-type]
    return network, {"backbone": TEACHER_BACKBONE, "network": arguments}


def _get_block_index(name: str) -> int | None:
    return int(name.split(".")[2]) if name.startswith("backbone.blocks") else None


def build_student(initial: Weights, freeze_early_blocks: bool) -> Network:
    """Return the network of `initial`. With `freeze_early_blocks`, the blocks that the box head reads are frozen."""
    network = load_network(initial).requires_grad_(True)
    if freeze_early_blocks:
        for name, parameter in network.named_parameters():
            is_late_block = (_get_block_index(name) or 0) >= BOX_BLOCK_COUNT
            parameter.requires_grad = is_late_block or name.startswith("backbone.norm") or "backbone" not in name
    return network


def _get_learning_rate(name: str, is_teacher: bool) -> float:
    if not name.startswith("backbone"):
        return 1e-3 if is_teacher else 6e-4
    if is_teacher:
        return 9e-4 if name.endswith((".up", ".down")) else 1.5e-4
    index = _get_block_index(name)
    if index is None:
        index = BLOCK_COUNT - 1 if name.startswith("backbone.norm") else -4  # the embeddings change least
    return 2.2e-4 * LAYER_DECAY ** (BLOCK_COUNT - 1 - index)


def create_optimizer(network: Network, is_teacher: bool, rate_scale: float) -> torch.optim.Optimizer:
    """Return AdamW for the trainable parameters of `network`, with every learning rate times `rate_scale`."""
    groups = defaultdict(list)
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            groups[_get_learning_rate(name, is_teacher), 0.03 if parameter.ndim == 2 else 0].append(parameter)
    settings = [
        {"params": parameters, "lr": rate * rate_scale, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]
    return torch.optim.AdamW(settings, betas=(0.9, 0.98), fused=True)
