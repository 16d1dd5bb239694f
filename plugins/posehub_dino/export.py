"""Exports the torch network as int8 ONNX graphs."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from timm.layers import Attention
from torch import Tensor, nn

from posehub import nets
from posehub.weights import Weights
from posehub_dino.network import Network
from posehub_dino.weight_deltas import load_network
from posehub_dino.windows import GRID, PATCH, get_position_indices

MAX_WEIGHT = 63  # seven-bit weights: with eight, the sums overflow on x86 CPUs that lack VNNI
MIN_QUANTIZED_WIDTH = 64  # a layer with fewer inputs or outputs stays in float32


class _Int8Linear(nn.Module):
    """A linear layer as ONNX Runtime's DynamicQuantizeMatMul, which quantizes its input at run time."""

    def __init__(self, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.scale = nn.Buffer(weight.abs().amax(1).clamp(min=1e-12) / MAX_WEIGHT)
        self.matrix = nn.Buffer((weight.T / self.scale).round().to(torch.int8).contiguous())
        self.bias = nn.Buffer(bias)

    def forward(self, x: Tensor) -> Tensor:
        inputs, shape = [x, self.matrix, self.scale, None, self.bias], [*x.shape[:-1], len(self.scale)]
        return torch.onnx.ops.symbolic(
            "com.microsoft::DynamicQuantizeMatMul", inputs, dtype=x.dtype, shape=shape, version=1
        )


class _FusedAttention(nn.Module):
    """timm's attention as ONNX Runtime's MultiHeadAttention, which avoids the transposes."""

    def __init__(self, attention: Attention) -> None:
        super().__init__()
        self.attention = attention

    def forward(self, x: Tensor, **unused: object) -> Tensor:
        attended = torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            self.attention.qkv(x).chunk(3, -1),
            {"num_heads": self.attention.num_heads},
            dtype=x.dtype,
            shape=x.shape,
            version=1,
        )
        return self.attention.proj(attended)


@lru_cache(maxsize=1)
def _load_quantized_network(weights: Weights) -> Network:
    network = load_network(weights)
    block: Any
    for block in network.backbone.blocks:
        for scale, layer in ((block.ls1, block.attn.proj), (block.ls2, block.mlp.fc2)):
            layer.weight *= scale.gamma[:, None]
            layer.bias *= scale.gamma
        block.ls1 = block.ls2 = nn.Identity()
    network.projection = _Int8Linear(*network.fold_patch_embedding())
    for name, layer in list(network.named_modules()):
        if isinstance(layer, nn.Linear) and min(layer.weight.shape) >= MIN_QUANTIZED_WIDTH:
            bias = torch.zeros(layer.out_features) if layer.bias is None else layer.bias.data
            network.set_submodule(name, _Int8Linear(layer.weight.data, bias))
    for name, layer in list(network.named_modules()):
        if isinstance(layer, Attention):
            network.set_submodule(name, _FusedAttention(layer))
    return network


def export_method(
    weights: Weights, method: str, output_names: list[str], template_path: Path, output_path: Path
) -> None:
    """Export `Network.<method>` with these `output_names` to `output_path`; see `nets.export_onnx`."""
    rows, columns = (torch.export.Dim(name, min=4, max=GRID) for name in ("rows", "columns"))
    example = {
        "patches": torch.zeros(1, 10, 12, PATCH * PATCH * 3, dtype=torch.uint8),
        "positions": torch.from_numpy(get_position_indices(10, 12)),
    }
    dynamic_axes = {"patches": {1: rows, 2: columns}, "positions": {0: rows, 1: columns}}
    nets.export_onnx(
        _load_quantized_network(weights), method, example, dynamic_axes, output_names, template_path, output_path
    )
