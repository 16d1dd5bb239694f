"""Every speed figure, beside the peer's in the same run: python benchmarks/speed.py DATA --peer PEER"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

import posehub
import scale
from agreement import compare_first_matches
from harness import POSEHUB, measure_milliseconds, start_app
from posehub.devices import choose_device
from posehub.methods import list_combinations


def print_row(name: str, value: str) -> None:
    print(f"{name:52}{value}", flush=True)


def time_queries(gallery: posehub.Gallery, photos: list[Path], *pair: str) -> np.ndarray:
    """Return the warm milliseconds from each of `photos` to its ranked matches."""

    def search(photo: Path) -> None:
        with suppress(posehub.NobodyError):
            gallery.search(photo, *pair)

    return measure_milliseconds(search, photos[:3] + photos)[3:]


def time_command(*arguments: object, repeats: int = 7, **variables: str) -> float:
    """Return the median seconds of a command, run with the environment `variables`."""

    def run(_: int) -> None:
        subprocess.run(list(map(str, arguments)), check=True, capture_output=True, env=os.environ | variables)

    return float(np.median(measure_milliseconds(run, range(repeats)))) / 1000


def compare_with_peer(data: Path, peer: Path, temporary_directory: Path) -> None:
    yoga = data / "photos" / "yoga82"
    gallery = posehub.open_gallery(yoga)
    for directory in (data / "photos" / "everyday", yoga):
        peer_milliseconds = json.loads(subprocess.check_output([peer, directory], stderr=subprocess.DEVNULL))[
            "median_ms"
        ]
        milliseconds = time_queries(gallery, sorted(directory.glob("*/*"))[:: 1 if directory != yoga else 4])
        median = np.median(milliseconds)
        ratio = median / peer_milliseconds
        print_row(
            f"Warm query with {directory.name} photos, median",
            f"{median:.1f} ms (mean {milliseconds.mean():.1f}); peer {peer_milliseconds}; ratio {ratio:.2f}",
        )
    [durations] = measure_milliseconds(lambda _: posehub.open_gallery(yoga, cache=temporary_directory).prepare(), [0])
    rate = gallery.report.photos / durations * 1000
    print_row(
        "Indexing yoga82",
        f"{rate:.0f} photos/s; peer {1000 / peer_milliseconds:.0f}; ratio {rate * peer_milliseconds / 1000:.2f}",
    )


def measure_library(data: Path, temporary_directory: Path) -> None:
    gallery, photos = posehub.open_gallery(data / "photos" / "yoga82"), sorted(data.glob("photos/*/*/*"))[::30]
    for pair in list_combinations():
        durations = time_queries(gallery, photos, *pair)
        print_row(
            f"Warm query, {' + '.join(pair)}",
            f"{np.median(durations):.0f} ms; 95% within {np.quantile(durations, 0.95):.0f}",
        )
    # Noise makes the file as hard to decode as a camera's.
    large = np.asarray(posehub.read_photo(photos[0]).image.resize((4000, 6000)), np.int16)
    noise = np.random.default_rng(0).integers(-6, 7, (6000, 4000, 1), np.int16)
    Image.fromarray((large + noise).clip(0, 255).astype(np.uint8)).save(
        file := temporary_directory / "large.jpg", quality=90
    )
    print_row(
        f"A 24-megapixel JPEG of {file.stat().st_size / 1e6:.1f} MB",
        f"{np.median(time_queries(gallery, [file] * 7)):.0f} ms",
    )


def measure_commands(data: Path, temporary_directory: Path) -> None:
    yoga, photo = data / "photos" / "yoga82", sorted(data.glob("photos/everyday/*/*"))[0]
    print_row("posehub --help", f"{time_command(*POSEHUB, '--help'):.2f} s")
    print_row("posehub plugins", f"{time_command(*POSEHUB, 'plugins'):.2f} s")
    cold, torch = (
        time_command(*POSEHUB, "search", photo, "--gallery", yoga),
        time_command(sys.executable, "-c", "import torch"),
    )
    print_row("A cold posehub search in yoga82", f"{cold:.2f} s; importing torch {torch:.2f}; ratio {cold / torch:.2f}")
    first = time_command(*POSEHUB, "search", photo, repeats=1, POSEHUB_CACHE=str(temporary_directory / "empty"))
    print_row("The first search in figures, with an empty cache", f"{first:.1f} s")
    # Small copies of one photo: checking a directory reads none of its files.
    posehub.read_photo(photo).image.resize((8, 8)).save(photo := temporary_directory / "small.jpg")
    for index in range(50_000):
        (directory := temporary_directory / "many" / str(index // 500)).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(photo, directory / f"{index}.jpg")
    posehub.open_gallery(temporary_directory / "many", cache=temporary_directory)
    durations = measure_milliseconds(
        lambda _: posehub.open_gallery(temporary_directory / "many", cache=temporary_directory), range(3)
    )
    print_row("Checking an unchanged directory of 50,000 files", f"{np.median(durations) / 1000:.2f} s")


def measure_app(data: Path) -> None:
    with start_app(data / "photos" / "yoga82") as (url, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(
            executable_path=os.environ.get("POSEHUB_CHROMIUM") or shutil.which("chromium")
        ).new_page()
        page.goto(url)
        page.wait_for_selector("#results .tile")

        def upload(photo: Path) -> None:
            page.evaluate("window.shown = document.querySelector('#query-photo svg')?.ariaLabel")
            page.locator("#query-file").set_input_files(photo)
            page.wait_for_function(
                "document.querySelector('#query-photo svg')?.ariaLabel !== window.shown"
                " && document.querySelector('#results[aria-busy=false] img')?.complete"
            )

        durations = []
        for photo in sorted(data.glob("photos/everyday/*/street*"))[::10]:
            page.wait_for_timeout(700)
            durations += [*measure_milliseconds(upload, [photo])]
        print_row("In the app, upload to visible results", f"{np.median(durations) / 1000:.2f} s")


def compare_int8_with_float(data: Path, temporary_directory: Path) -> None:
    """Index in floating point, on a GPU if there is one, and query in int8. It uses every third photo of yoga82."""
    detector = posehub.detector(None, choose_device(), int8=False)
    for name, step in (("everyday", 1), ("yoga82", 3)):
        (directory := temporary_directory / name).mkdir()
        photos = sorted(data.glob(f"photos/{name}/*/*"))[::step]
        photos = [Path(shutil.copy(photo, directory / f"{n}{photo.suffix}")) for n, photo in enumerate(photos)]
        gallery = posehub.open_gallery(directory, detector=detector, cache=temporary_directory)
        print_row(
            f"int8 queries, {name} in floats",
            compare_first_matches(gallery, photos[::step], posehub.detector(None, "cpu")),
        )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--peer",
    type=click.Path(exists=True, path_type=Path),
    help="A program that prints `median_ms` for a directory, as JSON.",
)
@click.option("--only", multiple=True, type=click.Choice(["peer", "library", "commands", "app", "floats", "scale"]))
@click.option("--people", multiple=True, default=[10_000, 100_000, 1_000_000], help="The large galleries' sizes.")
@click.option("--keep", type=click.Path(path_type=Path), help="Where to keep them (about 15 GB) for another run.")
@click.option("--matcher", "matchers", multiple=True, help="Only these in the large galleries.")
def main(
    data: Path,
    peer: Path | None,
    only: tuple[str, ...],
    people: tuple[int, ...],
    keep: Path | None,
    matchers: tuple[str, ...],
) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        temporary_directory = Path(temporary)
        sections = {
            "peer": lambda: peer and compare_with_peer(data, peer.absolute(), temporary_directory),
            "library": lambda: measure_library(data, temporary_directory),
            "commands": lambda: measure_commands(data, temporary_directory),
            "app": lambda: measure_app(data),
            "floats": lambda: compare_int8_with_float(data, temporary_directory),
            "scale": lambda: [
                print_row(*row)
                for count in people
                for row in scale.measure_searches(data, keep or temporary_directory, count, matchers)
            ],
        }
        for name in only or sections:
            sections[name]()


if __name__ == "__main__":
    main()
