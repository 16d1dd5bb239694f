"""A torch network as an ONNX graph, which runs on the CPU without torch. `nets.export_onnx` creates one."""

import hashlib
import json
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock

from posehub.devices import cache_folder
from posehub.weights import Weights

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


MAX_UNUSED_SECONDS = 30 * 24 * 3600


def _compute_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


class Graph:
    """The network that the Python files `sources` define, with `weights`, cached as an ONNX file under `name`.

    export: `export(template_path, output_path)` writes that file. Tracing is slow, so a package may ship the graph
    without weights at `template_path`: in `graphs/` beside the first source, named by a hash of the sources and config.
    """

    def __init__(
        self, name: str, weights: Weights, sources: Sequence[Path], export: Callable[[Path, Path], None]
    ) -> None:
        with weights.fitting():
            definition = _compute_digest(weights.config["network"], [source.read_text("utf-8") for source in sources])
        self.template_path = sources[0].parent / "graphs" / f"{name}-{definition}.onnx"
        # New weights or code at the same path share this prefix, and so evict the earlier graph.
        self._name_prefix = f"{name}-{_compute_digest(str(weights.model_file.absolute()))}"
        self._file_name, self._export = (
            f"{self._name_prefix}-{_compute_digest(definition, weights.digest)}.onnx",
            export,
        )
        self._sessions: dict[int, InferenceSession] = {}
        self._session_lock = threading.Lock()

    def prepare(self) -> Path:
        """Return the path of the graph's file, which is exported if it is missing."""
        file = cache_folder("networks") / self._file_name
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                self._export(self.template_path, partial_file := file.with_suffix(".partial"))
                partial_file.replace(file)
                self._evict_old_graphs(file)
            file.touch()
        return file

    def _evict_old_graphs(self, current: Path) -> None:
        """Delete the earlier versions of `current`, and any graph unused for MAX_UNUSED_SECONDS."""
        for other in current.parent.iterdir():
            with suppress(OSError):  # another process may be using it, or deleting it too
                is_earlier = other.name.startswith(self._name_prefix) and other.stem != current.stem
                if is_earlier or time.time() - other.stat().st_mtime > MAX_UNUSED_SECONDS:
                    other.unlink()

    def _get_session(self, threads: int) -> "InferenceSession":
        import onnxruntime

        with self._session_lock:
            if threads not in self._sessions:
                onnxruntime.disable_telemetry_events()
                options = onnxruntime.SessionOptions()
                options.intra_op_num_threads = threads
                options.add_session_config_entry("session.force_spinning_stop", "1")
                self._sessions[threads] = onnxruntime.InferenceSession(
                    self.prepare(),
                    options,
                    ["CPUExecutionProvider"],
                    disabled_optimizers=["SkipLayerNormFusion"],  # slower than its parts
                )
            return self._sessions[threads]

    def __call__(self, inputs: Mapping[str, np.ndarray], outputs: Sequence[str], threads: int = 1) -> list[np.ndarray]:
        """Run the graph on `inputs` with `threads` threads, and return the arrays named `outputs`."""
        return self._get_session(threads).run(outputs, inputs)
