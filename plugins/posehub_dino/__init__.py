"""The `dino` detector."""

import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import posehub
from posehub.devices import cores
from posehub.weights import bundled

if TYPE_CHECKING:
    from PIL.Image import Image

    from posehub.media import Jpeg
    from posehub.training.tuning import Tunable
    from posehub_dino.onnx_engine import Engine
    from posehub_dino.scheduler import InferenceTask

LARGE_GPU_BYTES = 12 * 2**30  # enough for two batches of 1,024 decoded photos, and the network


class Dino(posehub.Detector):
    """DINOv2-small, fine-tuned to detect people and predict their keypoints, 3D pose and image features."""

    name = "dino"
    version = "4"
    is_thread_safe = True
    default_weights = bundled("dino")
    threshold = posehub.Setting(0.95, "The minimum logit at which a box counts as a person.", low=-10, high=10)
    int8 = posehub.Setting(True, "On a CPU, run in 8-bit integers, which is several times faster than float32.")

    @cached_property
    def engine(self) -> "Engine":
        """The inference engine for `device`."""
        if self.device == "cpu" and self.int8:
            from posehub_dino.onnx_engine import OnnxEngine

            return OnnxEngine(self.weights)
        from posehub_dino.torch_engine import TorchEngine
        from posehub_dino.weight_deltas import load_network

        return TorchEngine(load_network(self.weights), self.device)

    @property
    def batch_size(self) -> int:
        if self.device == "cpu":
            return 16 * max(2, cores())
        import torch

        # A batch's hardest photos set its number of network calls, so a larger batch takes fewer for each photo.
        is_large = self.decodes_jpeg and torch.cuda.get_device_properties(self.device).total_memory > LARGE_GPU_BYTES
        return 1024 if is_large else 256

    @property
    def decodes_jpeg(self) -> bool:
        return self.device.startswith("cuda") and sys.platform == "linux"  # TorchCodec has nvJPEG only on Linux

    def decode(self, jpegs: Sequence["Jpeg"]) -> list["Image"]:
        from posehub_dino import device_pixels

        return [device_pixels.DeviceImage(pixels) for pixels in device_pixels.decode_jpegs(jpegs, self.device)]

    def _run_tasks[Result](self, images: Sequence["Image"], tasks: "list[InferenceTask[Result]]") -> list[Result]:
        """Run one of `tasks` on each of `images`: batched on a GPU, and one image per core on a CPU."""
        from posehub_dino.onnx_engine import OnnxEngine
        from posehub_dino.scheduler import run_batched

        engine = self.engine
        if not isinstance(engine, OnnxEngine) or len(images) == 1:
            return run_batched(engine, images, tasks)

        def run_task(image: "Image", task: "InferenceTask[Result]") -> Result:
            return run_batched(engine.run_single_threaded, [image], [task])[0]

        return list(engine.pool.map(run_task, images, tasks))

    def _detect_people(self, images: Sequence["Image"], max_people: int | None) -> list[posehub.Keypoints]:
        from posehub_dino.detection import detect_people
        from posehub_dino.predictions import build_keypoints

        tasks = [detect_people(image, max_people, self.threshold) for image in images]
        return build_keypoints(self._run_tasks(images, tasks))

    @cached_property
    def _sketch_detector(self) -> "Dino":
        return Dino(bundled("sketch"), self.device, **self.setting_values)

    def _detect_with_sketches(self, images: Sequence["Image"], max_people: int | None) -> list[posehub.Keypoints]:
        """Run `_detect_people`, and again with the weights for sketches on the line drawings where it finds nobody."""
        from posehub_dino.sketches import is_line_drawing, restore_torso_width

        results = self._detect_people(images, max_people)
        for index, image in enumerate(images):
            if not len(results[index]) and is_line_drawing(image):
                [figures] = self._sketch_detector._detect_people([image], max_people)
                results[index] = restore_torso_width(figures)
        return results

    def detect(self, image: "Image", most: int | None = None) -> posehub.Keypoints:
        return self._detect_with_sketches([image], most)[0]

    def detect_many(self, images: Sequence["Image"]) -> list[posehub.Keypoints]:
        return self._detect_with_sketches(images, None)

    def follow_many(self, images: Sequence["Image"], before: Sequence[posehub.Keypoints]) -> list[posehub.Keypoints]:
        from posehub_dino.predictions import build_keypoints
        from posehub_dino.tracking import track_people

        tasks = [track_people(*pair, self.threshold) for pair in zip(images, before)]
        return build_keypoints(self._run_tasks(images, tasks))

    def in_boxes(self, image: "Image", boxes: np.ndarray) -> posehub.Keypoints:
        from posehub_dino.predictions import build_keypoints
        from posehub_dino.scheduler import predict_in_box

        tasks = [predict_in_box(box) for box in np.asarray(boxes).tolist()]
        return build_keypoints([self._run_tasks([image] * len(tasks), tasks)])[0]

    def tunable(self) -> "Tunable":
        from posehub_dino.training.tuning import TunableHeads

        return TunableHeads(self.weights)


@posehub.hookimpl
def register_detectors(register: Callable[[type[posehub.Detector]], None]) -> None:
    register(Dino)
