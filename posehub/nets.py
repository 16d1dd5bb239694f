"""Torch building blocks for networks that take keypoints: normalization, input features, an encoder, ONNX export."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from posehub import skeleton
from posehub.methods import Lifter, lifting
from posehub.skeleton import COUNT, joints
from posehub.structures import Keypoints, Poses

if TYPE_CHECKING:
    import onnx

__all__ = [
    "INPUT_FEATURE_COUNT",
    "MAX_SINGLE_THREAD_BATCH",
    "Batch",
    "Encoder",
    "NormalizationFrame",
    "ResidualBlock",
    "build_input_features",
    "export_onnx",
    "lift_in_batches",
    "limit_torch_threads",
    "make_noise_tensor",
    "run_in_batches",
    "to_tensors",
    "zero_initialize",
]

# The fields of Keypoints as tensors, keyed by field name.
Batch = dict[str, Tensor]

MAX_SINGLE_THREAD_BATCH = 4  # people; enough for a query and its mirror images
_LINKS = [*skeleton.LINKS, joints("nose", "neck"), joints("ear"), *zip(joints("wrist"), skeleton.SHOULDERS)]
_LINK_STARTS, _LINK_ENDS = ([int(link[i]) for link in _LINKS] for i in (0, 1))
# Face points get a low weight: they are often invisible, which would make the frame unstable.
_FRAME_WEIGHTS = [0.05 if joint in skeleton.FACE else 1.0 for joint in range(COUNT)]
INPUT_FEATURE_COUNT = 6 * COUNT + 5 * len(_LINKS)


def to_tensors(people: Keypoints, device: str) -> Batch:
    """Convert the fields of `people` to tensors on `device`, keyed by field name."""
    return {name: torch.tensor(array, device=device) for name, array in people.arrays().items()}


@contextmanager
def limit_torch_threads(enabled: bool = True) -> Iterator[None]:
    """Limit torch to one thread inside the block, if `enabled`.

    A second thread does not speed up a single query, and it busy-waits afterwards while the detector runs.
    """
    previous_count = torch.get_num_threads()
    torch.set_num_threads(1 if enabled else previous_count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


def run_in_batches(
    predict: Callable[[Batch], tuple[Tensor, ...]], people: Keypoints, device: str, batch_size: int
) -> list[np.ndarray]:
    """Call `predict` on `people` in batches of `batch_size` on `device`, and concatenate each output as float32.

    `people` must not be empty.
    """
    with torch.inference_mode(), limit_torch_threads(len(people) <= MAX_SINGLE_THREAD_BATCH):
        parts = [predict(to_tensors(people[i : i + batch_size], device)) for i in range(0, len(people), batch_size)]
    return [torch.cat(column).float().cpu().numpy() for column in zip(*parts)]


def lift_in_batches(
    lifter: Lifter, predict: Callable[[Batch, int], tuple[Tensor, Tensor]], people: Keypoints, hypothesis_count: int
) -> Poses:
    """Lift `people` with a torch function, as `posehub.methods.lift_with_mirror` does with a numpy one.

    `predict(batch, count)` returns point estimates [B, 19, 3] and hypotheses [B, count, 19, 3].
    """

    def predict_arrays(subset: Keypoints, draw_count: int) -> tuple[np.ndarray, np.ndarray]:
        estimates, hypotheses = run_in_batches(
            lambda batch: predict(batch, draw_count), subset, lifter.device, len(subset)
        )
        return estimates, hypotheses

    return lifting.lift_with_mirror(lifter, predict_arrays, people, hypothesis_count)


@dataclass(frozen=True)
class NormalizationFrame:
    """Per-person coordinates in which the visible joints have mean 0 and a root mean square radius of 1."""

    mask: Tensor  # [B, 19, 1], 1 where seen
    center: Tensor  # [B, 1, 2]
    scale: Tensor  # [B, 1, 1]

    @classmethod
    def from_batch(cls, batch: Batch) -> "NormalizationFrame":
        """Compute the frame of each person from the `xy` and `seen` of `batch`."""
        mask = (batch["seen"] > skeleton.SEEN).float()[..., None]
        weights = mask * mask.new_tensor(_FRAME_WEIGHTS)[:, None]
        weights = weights / weights.sum(1, keepdim=True).clamp(min=1e-6)
        center = (batch["xy"] * weights).sum(1, keepdim=True)
        radius = ((batch["xy"] - center) * weights.sqrt()).square().sum((1, 2), keepdim=True).sqrt()
        return cls(mask, center, radius.clamp(min=1e-3))

    def normalize_points(self, xy: Tensor) -> Tensor:
        """Transform the points `xy` [B, N, 2] from image coordinates to this frame."""
        return (xy - self.center) / self.scale

    def normalize_keypoints(self, batch: Batch) -> Tensor:
        """Return the keypoints of `batch` [B, 19, 2] in this frame, with invisible joints set to 0."""
        return (self.normalize_points(batch["xy"]) * self.mask).clamp(-8, 8)


def build_input_features(batch: Batch, frame: NormalizationFrame) -> Tensor:
    """Build the encoder's input [B, INPUT_FEATURE_COUNT] from `batch`, normalized by `frame`.

    It holds joint positions, visibility, link vectors and, if the batch has them, heatmap sharpness and depth hints.
    """
    xy, mask = frame.normalize_keypoints(batch), frame.mask
    links = (xy[:, _LINK_ENDS] - xy[:, _LINK_STARTS]) * mask[:, _LINK_ENDS] * mask[:, _LINK_STARTS]
    lengths = (links.square().sum(-1, keepdim=True) + 1e-8).sqrt()
    blur = depth = has_hint = torch.zeros_like(mask)
    if "sharpness" in batch:
        blur = (1 - batch["sharpness"][..., None]) * mask * 2
    if "depth" in batch:
        depth, has_hint = batch["depth"][..., None] * mask, mask * 0.3
        if "has_depth" in batch:
            has_hint = has_hint * batch["has_depth"][..., None]
        depth = depth - depth.sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
        depth = (depth / frame.scale * mask).clamp(-8, 8)
    parts = [xy, 1 - mask, blur, depth, has_hint, links * 2, lengths * 3 - 1.5, links / (lengths + 0.1)]
    return torch.cat([part.flatten(1) for part in parts], 1)


class ResidualBlock(nn.Module):
    """A pre-norm residual block, x + MLP(norm(x)), with `width` channels and `hidden` units."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(width), nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.down(F.silu(self.up(self.norm(x))))


class Encoder(nn.Module):
    """A residual MLP of `blocks` blocks that maps input features to an embedding of size `width`."""

    def __init__(self, width: int, blocks: int) -> None:
        super().__init__()
        self.entry = nn.Linear(INPUT_FEATURE_COUNT, width)
        self.blocks = nn.Sequential(*(ResidualBlock(width, 2 * width) for _ in range(blocks)))
        self.norm = nn.LayerNorm(width)

    def forward(self, input_features: Tensor, extra: Tensor | None = None) -> Tensor:
        """Encode `input_features` [B, INPUT_FEATURE_COUNT]. `extra` [B, width] is added after the first layer."""
        x = self.entry(input_features)
        return self.norm(self.blocks(x if extra is None else x + extra))


def zero_initialize(layer: nn.Linear) -> nn.Linear:
    """Set the weight and bias of `layer` to zero, and return it."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def make_noise_tensor(count: int, *shape: int) -> Tensor:
    """Return deterministic standard normal noise [count, *shape]: `lifting.make_fixed_noise` as a tensor."""
    return torch.from_numpy(lifting.make_fixed_noise(count, *shape))


class _MethodModule(nn.Module):
    """Wraps the method `name` of `network` as a module, because the exporter only traces `forward`."""

    def __init__(self, network: nn.Module, name: str) -> None:
        super().__init__()
        self.network, self.name = network, name

    def forward(self, inputs: Batch) -> Batch:
        return getattr(self.network, self.name)(**inputs)


def _trace_without_weights(
    method: _MethodModule, example: Batch, dynamic_axes: Mapping[str, Any], output_names: list[str]
) -> "onnx.ModelProto":
    """Trace `method` to an ONNX graph that takes its weights as additional inputs instead of embedding them."""

    class WithoutWeights(nn.Module):
        def forward(self, inputs: Batch, state: Batch) -> list[Tensor]:
            results = torch.func.functional_call(method, state, (inputs,))
            return [results[name] for name in output_names]

    state, previous_level = dict(method.state_dict()), logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                WithoutWeights().eval(),
                kwargs={"inputs": example, "state": state},
                input_names=[*example, *state],
                output_names=output_names,
                dynamic_shapes={"inputs": dict(dynamic_axes), "state": dict.fromkeys(state)},
                opset_version=20,
                verbose=False,
            )
    finally:
        logging.disable(previous_level)
    assert program is not None
    model = program.model_proto
    # The metadata contains paths from the machine that traced the graph.
    del model.graph.value_info[:]
    for part in (model.graph, *model.graph.node, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]
    return model


def export_onnx(
    network: nn.Module,
    method: str,
    example: Batch,
    dynamic_axes: Mapping[str, Any],
    output_names: list[str],
    template_path: Path,
    output_path: Path,
) -> None:
    """Export `network.method(**example)`, which returns a dict of tensors, to the ONNX file `output_path`.

    dynamic_axes: for each input, its variable-size axes, in the format of `torch.export`.
    output_names: the keys of the result that become graph outputs.
    template_path: the same graph without weights. If that file is missing, the network is traced, which is slower.
    """
    import onnx

    print(f"Preparing {template_path.name.rpartition('-')[0]} for this CPU; this happens once.", file=sys.stderr)
    wrapped = _MethodModule(network, method)
    model = (
        onnx.load(template_path)
        if template_path.exists()
        else _trace_without_weights(wrapped, example, dynamic_axes, output_names)
    )
    used_names = {name for node in model.graph.node for name in node.input}
    for name, tensor in wrapped.state_dict().items():
        if name in used_names:
            model.graph.initializer.append(onnx.numpy_helper.from_array(tensor.cpu().numpy(), name))
    del model.graph.input[len(example) :]
    output_path.write_bytes(model.SerializeToString())
