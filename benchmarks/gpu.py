"""A GPU's speed, and its agreement with the CPU. It needs no data: python benchmarks/gpu.py"""

import io
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
from PIL import Image

import posehub
from agreement import compare_first_matches
from harness import measure_milliseconds
from posehub.devices import choose_device, cores
from posehub.synthetic import builtin_gallery

SIZE = 640, 800  # pixels


def write_photos(directory: Path, count: int, size: tuple[int, int]) -> list[Path]:
    """Write `count` JPEG files of the built-in figures to `directory`, each with different bytes."""
    names = list(builtin_gallery.get_checksums())
    names = [names[position] for position in np.random.default_rng(0).permutation(len(names))]
    directory.mkdir()

    def write_photo(index: int) -> Path:
        image = Image.open(io.BytesIO(builtin_gallery.read_image(names[index % len(names)]))).resize(size)
        image.save(file := directory / f"{index:05}.jpg", quality=90, comment=str(index))
        return file

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(write_photo, range(count)))


def index_directory(directory: Path, detector: posehub.Detector) -> tuple[posehub.Gallery, float, float]:
    """Return the gallery of `directory`, and the photos per second until it is stored and until it can be searched."""
    cache, start = Path(tempfile.mkdtemp(dir=directory.parent)), time.perf_counter()
    gallery = posehub.open_gallery(directory, detector=detector, device=detector.device, cache=cache)
    stored_seconds = time.perf_counter() - start
    gallery.prepare()
    return gallery, gallery.report.photos / stored_seconds, gallery.report.photos / (time.perf_counter() - start)


@click.command()
@click.option("--device", default="auto", help="On a CPU, floating point stands in for the GPU.")
@click.option("--photos", default=8000, help="How many to index.")
@click.option("--compared", default=400, help="How many of them the CPU reads too.")
def main(device: str, photos: int, compared: int) -> None:
    detector, cpu_detector = posehub.detector(None, choose_device(device), int8=False), posehub.detector(None, "cpu")
    with tempfile.TemporaryDirectory() as temporary:
        temporary_directory = Path(temporary)
        queries = write_photos(temporary_directory / "few", compared, SIZE)
        small_gallery, *_ = index_directory(temporary_directory / "few", detector)  # warms up the device
        write_photos(temporary_directory / "many", photos, SIZE)
        large_gallery, stored_rate, rate = index_directory(temporary_directory / "many", detector)
        print(f"Indexing {photos:,} JPEG files on {detector.device}: {rate:.0f} photos a second", flush=True)
        print(f"Without lifting and embedding: {stored_rate:.0f} photos a second", flush=True)
        durations = measure_milliseconds(large_gallery.search, queries[:100] * 2)[min(100, compared) :]
        print(f"A warm query among them: {np.median(durations):.1f} ms; 95% within {np.quantile(durations, 0.95):.1f}")
        print(f"With the CPU's int8 queries: {compare_first_matches(small_gallery, queries, cpu_detector)}")


if __name__ == "__main__":
    main()
