"""Labelled training photos, their augmented views, and cached detections of those views."""

import io
import itertools
import json
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps
from tqdm import tqdm

from posehub import skeleton
from posehub.devices import cache_folder, cores
from posehub.errors import InputError
from posehub.files import atomic_write
from posehub.media import read_photo
from posehub.methods import Detector
from posehub.methods.validation import detect_in_boxes
from posehub.structures import Keypoints

MIN_BOX_SIDE = 100  # pixels; smaller people are too blurred to train on
# The unlabelled archive is closest to real queries, so its people get more views.
UNLABELLED_ARCHIVE = "unlabelled_train.zip"
VIEW_COUNTS = {"coco_train.zip": 1, "lsp_train.zip": 1, UNLABELLED_ARCHIVE: 2}


def get_sample_weight(photo: str) -> int:
    """Return the sampling weight of the training photo named `photo`.

    Street and yoga photos are few but resemble real queries, so they get a higher weight.
    """
    return {"street": 8, "yoga": 2}.get(photo.partition("/")[0], 1)


def iter_labelled_files(archive: Path) -> Iterator[tuple[bytes, dict[str, Any]]]:
    """Yield each encoded photo in the zip file `archive`, with its row of `labels.jsonl`."""
    if not archive.is_file():
        raise InputError(f"{archive} is missing; docs/training.md describes the data directory")
    with zipfile.ZipFile(archive) as zip_file:
        for row in map(json.loads, zip_file.read("labels.jsonl").splitlines()):
            yield zip_file.read(row["file"]), row


def iter_labelled_photos(archive: Path) -> Iterator[tuple[Image.Image, dict[str, Any]]]:
    """Yield each decoded photo in the zip file `archive`, with its row of `labels.jsonl`."""
    return ((read_photo(encoded, row["file"]).image, row) for encoded, row in iter_labelled_files(archive))


@dataclass(frozen=True)
class PersonView:
    """One person in one, possibly augmented, image.

    box: [4], left, top, right and bottom in pixels.
    truth: [19, 4], x, y, the label's visibility code, and depth in pixels (NaN if unknown).
    person: an index that all views of one person share.
    photo: the name of the source photo.
    """

    image: Image.Image
    box: np.ndarray
    truth: np.ndarray
    person: int
    mirrored: bool
    photo: str


def augment_colors(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Return `image` with random channel order, saturation, contrast and brightness, and sometimes JPEG artifacts."""
    image = Image.merge("RGB", [image.getchannel(int(channel)) for channel in rng.permutation(3)])
    image = ImageEnhance.Color(image).enhance(0 if rng.random() < 0.35 else rng.uniform(0.5, 1.5))
    image = ImageEnhance.Contrast(image).enhance(rng.uniform(0.6, 1.3))
    image = ImageEnhance.Brightness(image).enhance(rng.uniform(0.7, 1.3))
    if rng.random() < 0.3:
        buffer = io.BytesIO()
        image.reduce(2).save(buffer, "JPEG", quality=70)
        image = Image.open(buffer).resize(image.size, Image.Resampling.BILINEAR)
    return image


def mirror_view(decode_view: PersonView) -> PersonView:
    """Flip `view` horizontally, swapping its left and right joints."""
    truth, box = decode_view.truth[skeleton.MIRROR], decode_view.box[[2, 1, 0, 3]]
    truth[:, 0], box[::2] = decode_view.image.width - truth[:, 0], decode_view.image.width - box[::2]
    return replace(
        decode_view, image=ImageOps.mirror(decode_view.image), box=box, truth=truth, mirrored=not decode_view.mirrored
    )


def rotate_view(decode_view: PersonView, angle: float) -> PersonView:
    """Rotate `view` anticlockwise by `angle` radians about the centre of its box."""
    center, truth = (decode_view.box[:2] + decode_view.box[2:]) / 2, decode_view.truth.copy()
    image = decode_view.image.rotate(
        np.degrees(angle), Image.Resampling.BILINEAR, center=tuple(center), fillcolor=(114,) * 3
    )
    truth[:, :2] = (truth[:, :2] - center) @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]] + center
    return replace(decode_view, image=image, truth=truth)


def _augment_view(decode_view: PersonView, rng: np.random.Generator) -> PersonView:
    decode_view = rotate_view(replace(decode_view, image=augment_colors(decode_view.image, rng)), rng.normal(0, 0.06))
    return replace(
        decode_view, box=decode_view.box + rng.normal(0, 0.035, 4) * (decode_view.box[2:] - decode_view.box[:2]).max()
    )


def load_empty_photos(data_directory: Path, held_out: bool) -> list[Image.Image]:
    """Load the training photos without people: every third one if `held_out` (for thresholds), else the others."""
    empty = [
        encoded
        for encoded, row in iter_labelled_files(data_directory / "keypoints" / UNLABELLED_ARCHIVE)
        if row["boxes"] == []
    ]
    return [read_photo(encoded).image for index, encoded in enumerate(empty) if (index % 3 == 2) == held_out]


@dataclass(frozen=True)
class EncodedPerson:
    """A training person whose photo is not decoded yet. `index` becomes `PersonView.person`."""

    encoded_image: bytes
    box: np.ndarray
    truth: np.ndarray
    index: int
    photo: str

    def decode_view(self) -> PersonView:
        """Decode the photo, and return the view without augmentation."""
        return PersonView(
            read_photo(self.encoded_image, self.photo).image, self.box, self.truth, self.index, False, self.photo
        )


def iter_encoded_people(data_directory: Path, archives: Iterable[str] = VIEW_COUNTS) -> Iterator[EncodedPerson]:
    """Yield each person in `archives` whose box is at least `MIN_BOX_SIDE` pixels long, indexed from 0."""
    person_indices = itertools.count()
    for encoded, row in (
        pair for name in archives for pair in iter_labelled_files(data_directory / "keypoints" / name)
    ):
        for label in row["model_people"]:
            box = np.array(label["box"], float)
            if (box[2:] - box[:2]).max() >= MIN_BOX_SIDE:
                truth = np.c_[label["keypoints"], label.get("depth", [np.nan] * skeleton.COUNT)]
                yield EncodedPerson(encoded, box, truth, next(person_indices), row["file"])


def iter_person_views(data_directory: Path, archives: Iterable[str] = VIEW_COUNTS) -> Iterator[PersonView]:
    """Yield one view, without augmentation, of each person from `iter_encoded_people`."""
    return (person.decode_view() for person in iter_encoded_people(data_directory, archives))


def iter_augmented_views(data_directory: Path) -> Iterator[PersonView]:
    """Yield `VIEW_COUNTS` views of each training person, deterministically.

    The first is the original. The others are augmented, and those with an odd index are also mirrored.
    """
    rng, person_indices = np.random.default_rng(0), itertools.count()
    for name, count in VIEW_COUNTS.items():
        for decode_view in iter_person_views(data_directory, [name]):
            yield (decode_view := replace(decode_view, person=next(person_indices)))
            for view_index in range(1, count):
                yield (
                    mirror_view(_augment_view(decode_view, rng)) if view_index % 2 else _augment_view(decode_view, rng)
                )


@dataclass(frozen=True)
class Detections:
    """A detector's output `people` for N views, with the other fields of `PersonView` stacked into arrays."""

    people: Keypoints
    truth: np.ndarray
    person: np.ndarray
    mirrored: np.ndarray
    photo: np.ndarray


def load_or_detect(
    name: str, data_directory: Path, detector: Detector, iter_views: Callable[[], Iterator[PersonView]]
) -> Detections:
    """Run `detector` on the views from `iter_views()`, or load the result that is cached under `name`."""
    data_size = sum(cache_path.stat().st_size for cache_path in (data_directory / "keypoints").glob("*_train.zip"))
    version = detector.weights.digest[:16] if detector.default_weights else detector.revision
    cache_path = cache_folder("training") / f"{name}-{detector.name}-{version}-{data_size}.npz"
    label_fields = [field.name for field in fields(Detections) if field.name != "people"]
    if not cache_path.exists():
        detected, rows = list[Keypoints](), []
        with ThreadPoolExecutor(cores()) as pool:
            for chunk in itertools.batched(tqdm(iter_views(), f"Detecting {name}", unit=" views", mininterval=2), 64):
                detected += pool.map(
                    lambda decode_view: detect_in_boxes(detector, decode_view.image, decode_view.box[None]), chunk
                )
                rows += [[getattr(decode_view, label) for label in label_fields] for decode_view in chunk]
        arrays: dict[str, Any] = Keypoints.join(detected).arrays() | dict(zip(label_fields, map(np.array, zip(*rows))))
        with atomic_write(cache_path) as temporary_path:
            np.savez(temporary_path, **arrays)
    with np.load(cache_path) as stored:
        keypoints = Keypoints(**{field: array for field, array in stored.items() if field not in label_fields})
        return Detections(keypoints, **{label: stored[label] for label in label_fields})


def detect_training_views(data_directory: Path, detector: Detector) -> Detections:
    """Run `detector` on `iter_augmented_views(data_directory)`. The result is cached."""
    return load_or_detect("views", data_directory, detector, partial(iter_augmented_views, data_directory))
