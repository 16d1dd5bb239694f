"""The engine interface, and the CPU's engine: int8 graphs in ONNX Runtime."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from posehub.devices import cores
from posehub.methods import Graph
from posehub.weights import Weights
from posehub_dino.windows import Window, get_position_indices

Job = tuple[Image.Image, Window]
Outputs = dict[str, np.ndarray]
Engine = Callable[[str, Sequence[Job]], list[Outputs]]  # takes the name of a `Network` method
MAX_THREADS_PER_WINDOW = 4
_GRAPH_MODULES = ("network", "heads", "heatmaps", "export", "onnx_engine")


def list_output_names(has_pose: bool) -> dict[str, list[str]]:
    """Return the outputs that an engine returns for each `Network` method. `has_pose`: the network has a pose head."""
    person = ["xy", "seen", "sharpness", "samples", "depth", "features", "person", *["pose"] * has_pose]
    return {
        "detect_boxes": ["scores", "peaks", "boxes"],
        "predict_keypoints": person,
        "predict_keypoints_unpruned": person,
    }


class OnnxEngine:
    """Runs each window alone: with dynamic quantization, a result would otherwise depend on the rest of its batch."""

    def __init__(self, weights: Weights) -> None:
        self.weights, self.pool = weights, ThreadPoolExecutor(cores())
        self.output_names = list_output_names(bool(weights.config.get("network", {}).get("pose_layers")))
        sources = [Path(__file__).with_name(f"{name}.py") for name in _GRAPH_MODULES]
        self.graphs = {
            method: Graph(f"dino-{method}", weights, sources, partial(self._export, method))
            for method in self.output_names
        }
        for graph in self.graphs.values():
            graph.prepare()  # all at once, so that torch is imported at most once

    def _export(self, method: str, template_path: Path, output_path: Path) -> None:
        from posehub_dino.export import export_method

        export_method(self.weights, method, self.output_names[method], template_path, output_path)

    def _run_job(self, method: str, job: Job, thread_count: int = 1) -> Outputs:
        (image, window), names = job, self.output_names[method]
        inputs = {
            "patches": window.extract_patches(image)[None],
            "positions": get_position_indices(window.rows, window.columns),
        }
        return {name: value[0] for name, value in zip(names, self.graphs[method](inputs, names, thread_count))}

    def __call__(self, method: str, jobs: Sequence[Job]) -> list[Outputs]:
        if len(jobs) == 1:
            return [self._run_job(method, jobs[0], min(cores(), MAX_THREADS_PER_WINDOW))]
        # One window per thread is faster than several threads per window.
        return list(self.pool.map(partial(self._run_job, method), jobs))

    def run_single_threaded(self, method: str, jobs: Sequence[Job]) -> list[Outputs]:
        """Run `jobs` in the calling thread, for a caller that uses the other cores itself."""
        return [self._run_job(method, job) for job in jobs]
