"""The `mdn` lifter: a mixture density network, after Spurlock and Souvenir."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import posehub
from posehub.devices import cores
from posehub.methods import Graph, lift_with_mirror
from posehub.skeleton import COUNT
from posehub.weights import bundled
from posehub_mdn.mixtures import Prediction

if TYPE_CHECKING:
    from posehub_mdn.network import Network

DEFAULT_HYPOTHESIS_COUNT = 20
MIN_THREADED_BATCH = 256  # people
MAX_CPU_BATCH = 4  # people; up to this many, the CPU finishes before a GPU has started


class Mdn(posehub.Lifter):
    """A mixture of five Gaussians for each joint, refined from related joints; uses image features."""

    name = "mdn"
    default_weights = bundled("mdn")
    invariances = ("shift", "scale", "mirror")
    feature_detector = "dino"

    @cached_property
    def network(self) -> "Network":
        """The trained torch network, on `self.device`."""
        from posehub_mdn.network import Network

        return self.weights.load(Network, self.device)

    @cached_property
    def graph(self) -> Graph:
        """The network as an ONNX model, which runs on the CPU without torch."""
        sources = [Path(__file__).with_name("network.py"), Path(posehub.__file__).with_name("nets.py")]
        return Graph(self.name, self.weights, sources, self._export_onnx)

    @property
    def _output_names(self) -> list[str]:
        has_factors = self.weights.config["network"].get("rank", 0) > 0
        return [field.name for field in fields(Prediction) if has_factors or field.name != "factors"]

    def _build_inputs(self, people: posehub.Keypoints) -> dict[str, np.ndarray]:
        """Build the arguments of `Network.predict`, with neutral values for the optional fields that `people` lacks."""
        with self.weights.fitting():
            width = self.weights.config["network"]["features"]
        features, zeros = self.filter_features(people).features, np.zeros_like(people.seen)
        if features is None or features.shape[2] != width:
            features = np.zeros((len(people), COUNT, width), np.float32)
        return {
            "xy": people.xy,
            "seen": people.seen,
            "sharpness": zeros + 1 if people.sharpness is None else people.sharpness,
            "depth": zeros if people.depth is None else people.depth,
            "has_depth": zeros + (people.depth is not None),
            "features": features,
        }

    def _export_onnx(self, template_path: Path, output_path: Path) -> None:
        import torch

        from posehub import nets
        from posehub_mdn.network import Network

        blank = posehub.Keypoints(np.zeros((4, COUNT, 2)), np.ones((4, COUNT)))
        example = {name: torch.tensor(array) for name, array in self._build_inputs(blank).items()}
        dynamic_axes = {name: {0: torch.export.Dim.DYNAMIC} for name in example}
        nets.export_onnx(
            self.weights.load(Network), "predict", example, dynamic_axes, self._output_names, template_path, output_path
        )

    def _predict(self, people: posehub.Keypoints, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return point estimates [B, 19, 3] and hypotheses [B, count, 19, 3] for `people`, in the network's frame."""
        inputs = self._build_inputs(people)
        if self.device == "cpu" or len(people) <= MAX_CPU_BATCH:
            thread_count = cores() if len(people) >= MIN_THREADED_BATCH else 1
            prediction = Prediction(*self.graph(inputs, self._output_names, thread_count))
        else:
            import torch

            outputs = self.network.predict(**{name: torch.tensor(x, device=self.device) for name, x in inputs.items()})
            prediction = Prediction(**{name: value.cpu().numpy() for name, value in outputs.items()})
        return prediction.estimate, prediction.sample(count)

    def lift(self, people: posehub.Keypoints, hypotheses: int | None = None) -> posehub.Poses:
        return lift_with_mirror(
            self, self._predict, people, DEFAULT_HYPOTHESIS_COUNT if hypotheses is None else hypotheses
        )


@posehub.hookimpl
def register_lifters(register: Callable[[type[posehub.Lifter]], None]) -> None:
    register(Mdn)
