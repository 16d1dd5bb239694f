"""The detector on ZeroGPU, where a forked worker has the GPU for one call, on the user's quota."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from PIL.Image import Image

import posehub
from posehub.methods import Method
from posehub_demo.sessions.jobs import current_job

BATCH_SIZE = 48  # photos, which are pickled for the worker
STARTUP_SECONDS, PHOTOS_PER_SECOND = 3, 16  # a call is refused if it requests more than is left of the quota
Settings = dict[str, Any]


def _estimate_seconds(settings: Settings, images: Sequence[Image], max_people: int | None) -> int:
    return STARTUP_SECONDS + math.ceil(len(images) / PHOTOS_PER_SECOND)


def _run_detector(
    detector: posehub.Detector, images: Sequence[Image], max_people: int | None
) -> list[posehub.Keypoints]:
    return [detector.detect(images[0], max_people)] if len(images) == 1 else detector.detect_many(images)


class ZeroGpuDetector(posehub.Detector):
    """Runs `inner`, whose network is on the GPU, under the decorator `gpu`, which is `spaces.GPU`.

    If ZeroGPU refuses a call, the user is told, and the call runs on the CPU.
    """

    def __init__(self, inner: posehub.Detector, gpu: Callable[..., Any]) -> None:
        super().__init__()
        self.inner = inner
        for name in ("name", "default_weights", "weights", "revision", "package", "get_settings", "get_summary"):
            setattr(self, name, getattr(inner, name))
        self.device = "cpu"  # this process never touches the GPU

        # A plain function, so that only the settings, the photos and the results are pickled.
        def run_on_gpu(settings: Settings, images: Sequence[Image], max_people: int | None) -> list[posehub.Keypoints]:
            detector = copy.copy(inner)  # shares the network
            detector.setting_values = settings
            return _run_detector(detector, images, max_people)

        self._run_on_gpu = gpu(duration=_estimate_seconds)(run_on_gpu)

    def __getattr__(self, name: str) -> Any:
        if name == "inner" or name not in self.inner.get_settings():
            raise AttributeError(name)
        return self.setting_values.get(name, self.inner.get_settings()[name].default)

    def with_settings(self, **settings: Any) -> "ZeroGpuDetector":
        """Return a detector with `settings` that shares this one's network and decorated function."""
        detector = copy.copy(self)
        detector.setting_values = posehub.detector(self.name, "cpu", **settings).setting_values
        vars(detector).pop("variant", None)
        return detector

    @property
    def batch_size(self) -> int:
        return BATCH_SIZE

    def _detect_batch(self, images: Sequence[Image], max_people: int | None) -> list[posehub.Keypoints]:
        from spaces.zero import ZeroGPUException  # only a Space has the package

        try:
            return self._run_on_gpu(self.setting_values, images, max_people)
        except ZeroGPUException as refusal:
            message = f"{refusal}. PoseHub continues on the CPU."
            if job := current_job.get():
                job.notices[:] = [message]
                job.used_cpu_fallback = True
            else:
                gr.Warning(message, title=refusal.detail["title"])
            return _run_detector(posehub.detector(self.name, "cpu", **self.setting_values), images, max_people)

    def detect(self, image: Image, most: int | None = None) -> posehub.Keypoints:
        return self._detect_batch([image], most)[0]

    def detect_many(self, images: Sequence[Image]) -> list[posehub.Keypoints]:
        return self._detect_batch(images, None)


def get_device_name(method: Method) -> str:
    """Return the device on which `method` has run in the current job, for display."""
    job = current_job.get()
    if isinstance(method, ZeroGpuDetector) and not (job and job.used_cpu_fallback):
        return "ZeroGPU"
    return method.device.upper()
