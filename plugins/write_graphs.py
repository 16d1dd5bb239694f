"""Trace the bundled networks, and write their graphs without weights into their packages: make graphs"""

import os
import tempfile

import onnx

from posehub_dino import Dino
from posehub_dino.onnx_engine import OnnxEngine
from posehub_mdn import Mdn


def main() -> None:
    """Each file is named for the sources that it came from, so those that remain are current."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ["POSEHUB_CACHE"] = cache
        graphs = [*OnnxEngine(Dino().weights).graphs.values(), Mdn(device="cpu").graph]
        for graph in graphs:
            model = onnx.load(graph.prepare())
            constants = [tensor for tensor in model.graph.initializer if not tensor.name.startswith("network.")]
            del model.graph.initializer[:]
            model.graph.initializer.extend(constants)
            graph.template_path.parent.mkdir(exist_ok=True)
            onnx.save(model, graph.template_path)
    current = {graph.template_path for graph in graphs}
    for directory in {file.parent for file in current}:
        for stale in set(directory.iterdir()) - current:
            stale.unlink()


if __name__ == "__main__":
    main()
