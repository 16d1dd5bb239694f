"""The main process's time for each photo in indexing on a GPU, without one: python benchmarks/indexing.py DATA

The photos of DATA are saved as JPEG files of 800 pixels on the longer side, and a sample is detected once on the CPU.
Copies with distinct bytes are then indexed by `open_gallery` as on a GPU, with the device's work replaced: the network
returns its recorded outputs, and the JPEG decoder returns 16 x 16 blank pixels, resampled to one for each patch.
Everything else runs, including those torch calls, the worker processes and SQLite. The network's own Python, which
launches its kernels, is not counted; its number of calls is printed.

How time is counted: a profiling timer interrupts whichever thread of the main process is using a CPU, and a signal
handler notes whether that thread holds the interpreter lock. That fraction of the samples, times the process's CPU
time, is the time for which any thread held the lock. It needs Linux and a C compiler.
"""

import ctypes
import io
import signal
import subprocess
import tempfile
import time
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
import torch
from PIL import Image

import posehub
from posehub.gallery import photo_indexing
from posehub.media import Jpeg
from posehub_dino import Dino, device_pixels
from posehub_dino.onnx_engine import Job, Outputs
from posehub_dino.torch_engine import TorchEngine

LONGER_SIDE = 800  # pixels
SAMPLER_SOURCE = """
#include <signal.h>
int PyGILState_Check(void);
_Atomic long counts[2];
static void count_sample(int number) { counts[PyGILState_Check() != 0]++; }
void install_handler(void) { signal(SIGPROF, count_sample); }
"""
type Recording = dict[tuple[str, int, int, int], dict[str, torch.Tensor]]  # by `build_job_key`


def measure_lock_seconds(function: Callable[[], object], directory: Path) -> tuple[float, float]:
    """Call `function`, and return the CPU seconds of all this process's threads: with the lock held, and in all."""
    library_path = directory / "sampler.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library_path], input=SAMPLER_SOURCE.encode(), check=True
    )
    library = ctypes.CDLL(str(library_path))
    library.install_handler()
    counts = (ctypes.c_long * 2).in_dll(library, "counts")
    counts[:], start = (0, 0), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
    try:
        function()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    seconds = time.process_time() - start
    return seconds * counts[1] / sum(counts), seconds


def list_photo_sets(data: Path) -> dict[str, list[Callable[[], bytes]]]:
    """Return a function that reads each photo of each set in the directory `data`."""
    archive = zipfile.Path(data / "keypoints" / "test.zip")
    files: dict[str, Any] = {name: (data / "photos" / name).glob("*/*") for name in ("everyday", "yoga82")}
    files["coco"] = (archive / "coco").iterdir()
    return {name: [file.read_bytes for file in sorted(paths, key=str)] for name, paths in files.items()}


def encode_jpeg(data: bytes) -> bytes:
    """Return the photo `data` as a JPEG file with LONGER_SIDE pixels on its longer side."""
    image = posehub.read_photo(data).image
    size = [round(length * LONGER_SIDE / max(image.size)) for length in image.size]
    image.resize((size[0], size[1])).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def build_job_key(method: str, job: Job) -> tuple[str, int, int, int]:
    """Return the key of the network call `method` on the window of `job`, among those of its photo."""
    return method, int(job[1].x * 16), int(job[1].y * 16), int(job[1].side * 16)


def record_outputs(jpegs: Sequence[bytes]) -> list[Recording]:
    """Detect the people in `jpegs` on the CPU, and return the network's outputs for each."""
    detector, recordings = Dino(device="cpu"), defaultdict[int, Recording](dict)
    images, engine = [posehub.read_photo(data).image for data in jpegs], detector.engine

    def run_and_record(method: str, jobs: Sequence[Job]) -> list[Outputs]:
        outputs = engine(method, jobs)
        for job, output in zip(jobs, outputs):
            recordings[id(job[0])][build_job_key(method, job)] = {
                name: torch.tensor(array) for name, array in output.items()
            }
        return outputs

    detector.engine = run_and_record
    detector.detect_many(images)
    return [recordings[id(image)] for image in images]


class ReplayEngine(TorchEngine):
    """The GPU's engine, with the network's outputs taken from each image's recording. It counts calls and windows."""

    def __init__(self) -> None:
        self.batch_size, self.device, self.counts = 128, "cpu", Counter[str]()

    def _extract_patches(self, jobs: Sequence[Job]) -> torch.Tensor:
        self._jobs = jobs
        return super()._extract_patches(jobs)

    def forward(self, method: str, patches: torch.Tensor) -> dict[str, torch.Tensor]:
        self.counts.update(calls=1, windows=len(patches))
        rows = [vars(job[0])["recording"][build_job_key(method, job)] for job in self._jobs]
        return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}


class ReplayDetector(Dino):
    """The detector as it is on a large GPU, for copies of `jpegs`, whose network outputs are `recordings`."""

    decodes_jpeg, batch_size = True, 1024

    def __init__(self, jpegs: Sequence[bytes], recordings: Sequence[Recording]) -> None:
        super().__init__(device="cpu")
        self.engine = ReplayEngine()
        sizes = [Image.open(io.BytesIO(data)).size for data in jpegs]
        self._photos = list(zip(sizes, recordings))

    def decode(self, jpegs: Sequence[Jpeg]) -> list[Image.Image]:
        photos = [self._photos[int(jpeg.data[6:14])] for jpeg in jpegs]  # see `write_copies`
        # The pixels are few, so that the CPU resamples them quickly. That takes the same torch calls.
        pixels = [torch.empty(3, 16, 16, dtype=torch.uint8) for _ in jpegs]
        with patch("torchcodec.decoders._image_decoders._decode_jpegs_cuda_with_mode", return_value=pixels):
            images = [device_pixels.DeviceImage(tensor) for tensor in device_pixels.decode_jpegs(jpegs, "cuda")]
        for image, (size, recording) in zip(images, photos):
            vars(image).update(_size=size, recording=recording)
        return list(images)


def write_copies(directory: Path, jpegs: Sequence[bytes], count: int) -> None:
    """Write `count` copies of `jpegs` to `directory`. Each starts with a comment: its original's index, and its own."""
    directory.mkdir()
    for index in range(count):
        data, comment = jpegs[index % len(jpegs)], b"%08d%08d" % (index % len(jpegs), index)
        (directory / f"{index:06}.jpg").write_bytes(data[:2] + b"\xff\xfe\x00\x12" + comment + data[2:])


def measure_indexing(name: str, jpegs: Sequence[bytes], recordings: Sequence[Recording], photo_count: int) -> None:
    """Index `photo_count` copies of `jpegs`, and print the times for the set `name`."""
    # With one pixel for each patch, the same torch calls leave the CPU almost none of the device's work.
    small_windows = patch.multiple(device_pixels, PATCH=1, split_into_patches=torch.Tensor.contiguous)
    with tempfile.TemporaryDirectory() as temporary, small_windows:
        directory, detector = Path(temporary), ReplayDetector(jpegs, recordings)
        write_copies(directory / "warm-up", jpegs, 8)
        with patch.object(photo_indexing, "MIN_WORKER_ITEM_COUNT", 1):  # imports what the workers need
            posehub.open_gallery(directory / "warm-up", detector=detector, cache=directory).close()
        write_copies(directory / "photos", jpegs, photo_count)
        engine, galleries = ReplayEngine(), []
        detector.engine = engine
        lock_seconds, cpu_seconds = measure_lock_seconds(
            lambda: galleries.append(posehub.open_gallery(directory / "photos", detector=detector, cache=directory)),
            directory,
        )
        with galleries[0] as gallery:
            assert gallery.report.photos == photo_count, gallery.report.skipped
    print(
        f"{name}: {lock_seconds / photo_count * 1000:.2f} ms a photo with the interpreter lock held;"
        f" {cpu_seconds / photo_count * 1000:.2f} ms of CPU time."
        f" For each photo: {len(gallery) / photo_count:.2f} people, {engine.counts['windows'] / photo_count:.1f}"
        f" windows, {engine.counts['calls'] / photo_count:.2f} network calls",
        flush=True,
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--photos", "photo_count", default=3072, help="How many files to index for each set.")
@click.option("--distinct", "distinct_count", default=80, help="How many different photos they show.")
def main(data: Path, photo_count: int, distinct_count: int) -> None:
    torch.set_num_threads(1)
    for name, readers in list_photo_sets(data).items():
        jpegs = [
            encode_jpeg(readers[index]())
            for index in np.random.default_rng(0).permutation(len(readers))[:distinct_count]
        ]
        measure_indexing(name, jpegs, record_outputs(jpegs), photo_count)


if __name__ == "__main__":
    main()
