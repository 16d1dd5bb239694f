"""The calibration of scores, in sample: python benchmarks/scores.py DATA"""

import shutil
import tempfile
import zipfile
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from PIL import Image

import posehub
from cameras import STANDING_CLASSES
from posehub import skeleton
from posehub.methods import registry

BANDS = [0, 0.2, 0.5, 0.8, 0.9, 1.001]
MIN_HIDDEN_JOINTS = 3  # limb joints unseen
TOP = 12


def list_main_people(gallery: posehub.Gallery) -> list[tuple[str, str, posehub.Keypoints]]:
    """Return each labelled photo's name, label and main person."""
    arrays = gallery.arrays()
    rows = np.flatnonzero((arrays.person == 0) & (arrays.labels != ""))
    return [(str(arrays.photos[row]), str(arrays.labels[row]), arrays.keypoints[row]) for row in rows]


def collect_outcomes(gallery: posehub.Gallery, bare: bool, stride: int, *pair: str) -> np.ndarray:
    """Return [queries, TOP, 2]: the score of each other photo's main person, and whether the classes are equal."""
    rows = []
    for photo, label, person in list_main_people(gallery)[::stride]:
        with suppress(posehub.NobodyError):
            matches = gallery.search(person.drop_optional_fields() if bare else person, *pair, top=2 * TOP)
            rows.append([(m.score, m.label == label) for m in matches if m.photo != photo and not m.person][:TOP])
    return np.array([row for row in rows if len(row) == TOP])


def print_reliability(name: str, found: np.ndarray) -> None:
    score, is_correct = found.reshape(-1, 2).T
    bands = [is_correct[(score >= low) & (score < high)] for low, high in pairwise(BANDS)]
    cells = [f"{band.mean():8.0%}" if len(band) >= 20 else f"{'-':>8}" for band in bands]
    confident = is_correct[score > 0.8].mean() if (score > 0.8).any() else np.nan
    print(f"{name:42}", *cells, f"{confident:10.1%}{(found[:, 0, 0] > 0.8).mean():14.1%}", sep="", flush=True)


def measure_occluded_matches(gallery: posehub.Gallery, people: list[posehub.Keypoints]) -> float:
    """Return the fraction of the top five matches that have at least `MIN_HIDDEN_JOINTS` limb joints hidden."""
    matches = [match for person in people for match in gallery.search(person, top=5)]
    return float(np.mean([(~m.keypoints.visible[0, skeleton.LIMB_JOINTS]).sum() >= MIN_HIDDEN_JOINTS for m in matches]))


def crop_to_legs(photo: str, person: posehub.Keypoints) -> Image.Image:
    image, (shoulders, hips) = posehub.read_photo(photo).image, (skeleton.SHOULDERS, skeleton.HIPS)
    waist = 0.3 * person.xy[0, shoulders, 1].mean() + 0.7 * person.xy[0, hips, 1].mean()
    return image.crop((0, round(waist), *image.size))


def finds_original(gallery: posehub.Gallery, photo: str, person: posehub.Keypoints) -> bool:
    """Return whether a crop of the legs finds `photo` in the top three, with a score of at least 0.5."""
    with suppress(posehub.NobodyError):
        return any(m.photo == photo and m.score >= 0.5 for m in gallery.search(crop_to_legs(photo, person), top=3))
    return False


def measure_in_crowds(data: Path, temporary_directory: Path) -> None:
    """Print the measures for one gallery of `everyday` and the test archive's photos, many of which show crowds."""
    shutil.copytree(
        data / "photos" / "everyday", temporary_directory, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    zipfile.ZipFile(data / "keypoints" / "test.zip").extractall(temporary_directory / "crowds")
    gallery = posehub.open_gallery(temporary_directory)
    whole = [
        row for row in list_main_people(gallery) if row[1] != "crowds" and row[2].visible[0, skeleton.LIMB_JOINTS].all()
    ]
    people = [person for _, _, person in whole]
    print(f"Half-seen in the top five, photo queries     {measure_occluded_matches(gallery, people):6.1%}")
    bare_people = [p.drop_optional_fields() for p in people]
    print(f"Half-seen in the top five, keypoint queries  {measure_occluded_matches(gallery, bare_people):6.1%}")
    found = [finds_original(gallery, photo, person) for photo, label, person in whole if label in STANDING_CLASSES]
    print(f"A legs-only crop finds its photo             {np.mean(found):6.1%}  {sum(found)} of {len(found)}")


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--every-matcher", is_flag=True, help="Also the other matchers, on every fourth photo of yoga82.")
def main(data: Path, every_matcher: bool) -> None:
    bands = [f"{f'{low:g}-{high:.1g}':>8}" for low, high in pairwise(BANDS)]
    print(f"{'Right, by score':42}", *bands, f"{'above 0.8':>10}{'first > 0.8':>14}", sep="")
    for name in ("everyday", "yoga82"):
        gallery = posehub.open_gallery(data / "photos" / name)
        for kind in ("photo", "keypoint"):
            print_reliability(f"{name}, {kind} queries", collect_outcomes(gallery, kind == "keypoint", 1))
        for matcher in registry.get_registry().methods["matcher"] if every_matcher else ():
            if matcher != "blend":
                print_reliability(
                    f"{name}, {matcher}", collect_outcomes(gallery, False, 4 if name == "yoga82" else 1, "mdn", matcher)
                )
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_in_crowds(data, Path(temporary_directory))


if __name__ == "__main__":
    main()
