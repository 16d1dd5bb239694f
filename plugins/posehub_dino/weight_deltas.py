"""The detector's storage format: a delta to the backbone on the Hub.

A layer's matrix is the backbone's, plus a low-rank update `up @ down`, plus a quantized full-rank update, which is the
int8 `change` times each row's `step`. Any other tensor replaces the backbone's.
"""

from collections.abc import Mapping

import timm
import torch
from safetensors.torch import load_file
from torch import Tensor

from posehub.weights import Weights, download
from posehub_dino.network import Network
from posehub_dino.windows import GRID

BLOCK_COUNT = 12
MAX_QUANTIZED_CHANGE = 31  # more quantization levels do not change the results, and compress worse


def load_backbone_state(source: Mapping[str, str]) -> dict[str, Tensor]:
    """Download the DINOv2 checkpoint that `source` names, and return its tensors under timm's names."""
    hub = load_file(download(source["repository"], "model.safetensors", source["sha256"]))
    state = {"cls_token": hub["embeddings.cls_token"], "pos_embed": hub["embeddings.position_embeddings"]}
    for kind in ("weight", "bias"):
        state[f"patch_embed.proj.{kind}"] = hub[f"embeddings.patch_embeddings.projection.{kind}"]
        state[f"norm.{kind}"] = hub[f"layernorm.{kind}"]
    for block in range(BLOCK_COUNT):
        hub_prefix, timm_prefix = f"encoder.layer.{block}.", f"blocks.{block}."
        state |= {f"{timm_prefix}ls{n}.gamma": hub[f"{hub_prefix}layer_scale{n}.lambda1"] for n in (1, 2)}
        for kind in ("weight", "bias"):
            parts = [hub[f"{hub_prefix}attention.attention.{n}.{kind}"] for n in ("query", "key", "value")]
            state[f"{timm_prefix}attn.qkv.{kind}"] = torch.cat(parts)
            state[f"{timm_prefix}attn.proj.{kind}"] = hub[f"{hub_prefix}attention.output.dense.{kind}"]
            state |= {
                f"{timm_prefix}{n}.{kind}": hub[f"{hub_prefix}{n}.{kind}"]
                for n in ("norm1", "norm2", "mlp.fc1", "mlp.fc2")
            }
    state["pos_embed"] = timm.layers.resample_abs_pos_embed(state["pos_embed"], [GRID, GRID], num_prefix_tokens=1)
    return state


def apply_delta(backbone: Mapping[str, Tensor], update: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the network's float32 state: `backbone` with the delta `update` applied."""
    state = {f"backbone.{name}": value.float().clone() for name, value in backbone.items()}
    for name, value in update.items():
        layer, _, suffix = name.rpartition(".")
        if suffix == "up":
            state[f"{layer}.weight"] += value.float() @ update[f"{layer}.down"].float()
        elif suffix == "change":
            state[f"{layer}.weight"] += value.float() * update[f"{layer}.step"].float()
        elif suffix not in ("down", "step"):
            state[name] = value.float()
    return state


def compute_delta(start: Weights, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return the delta that gives `state`, reusing the tensors of `start` for layers that did not change."""
    backbone, stored = load_backbone_state(start.config["backbone"]), start.tensors()
    initial, update = apply_delta(backbone, stored), {}
    for name, value in state.items():
        layer = name.removesuffix(".weight")
        if not (name.startswith("backbone.blocks.") and value.ndim == 2):
            if name in stored or name not in initial or not value.equal(initial[name]):
                update[name] = value
        elif value.equal(initial[name]):
            update |= {key: tensor for key, tensor in stored.items() if key.startswith(f"{layer}.")}
        else:
            change = value - backbone[name.removeprefix("backbone.")]
            step = (change.abs().amax(1, keepdim=True) / MAX_QUANTIZED_CHANGE).clamp(min=1e-5).half()
            update |= {f"{layer}.change": (change / step).round().to(torch.int8), f"{layer}.step": step}
    return update


def load_network(weights: Weights) -> Network:
    """Return the Hub's backbone with `weights` applied, in float32 on the CPU."""
    with weights.fitting():
        state = apply_delta(load_backbone_state(weights.config["backbone"]), weights.tensors())
        with torch.device("meta"):
            network = Network(**weights.config["network"])
        network.load_state_dict(state, strict=True, assign=True)
    return network.eval().requires_grad_(False)
