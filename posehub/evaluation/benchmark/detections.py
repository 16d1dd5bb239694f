"""Running a detector on a data set's images, optionally occluded or cropped, with a cache on disk."""

import hashlib
import itertools
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from posehub import skeleton
from posehub.devices import cache_folder
from posehub.errors import GalleryError
from posehub.evaluation.benchmark.dataset import Dataset
from posehub.files import atomic_write
from posehub.gallery import Progress
from posehub.inference.people import detect_photos
from posehub.media import Photo
from posehub.methods import Detector
from posehub.storage import records
from posehub.structures import Keypoints

# It changes an image, given the true keypoints [19, 2] in its pixels and the sample's index, and keeps its origin.
Corruption = Callable[[Image.Image, np.ndarray, int], Image.Image]
CACHE_VERSION = 1  # increase it when a corruption or the choice of person changes
OCCLUDER_SIZE = 0.3  # a fraction of the longer side of the box around the person's keypoints
OCCLUDED_JOINTS = skeleton.joints("elbow", "wrist", "knee", "ankle")
CROPPED_FRACTIONS = (0.2, 0.27, 0.33, 0.4, 0.47)  # of the height of that box
MAX_BATCH_SIZE = 64


def occlude_joint(image: Image.Image, xy: np.ndarray, index: int) -> Image.Image:
    """Return `image` with a grey square over one limb joint of `xy`, which `index` selects."""
    centre = xy[OCCLUDED_JOINTS[index % len(OCCLUDED_JOINTS)]]
    radius = OCCLUDER_SIZE / 2 * (np.nanmax(xy, 0) - np.nanmin(xy, 0)).max()
    image = image.copy()
    ImageDraw.Draw(image).rectangle([*(centre - radius), *(centre + radius)], "grey")
    return image


def crop_bottom(image: Image.Image, xy: np.ndarray, index: int) -> Image.Image:
    """Return `image` without the lowest part of the person at `xy`. `index` selects how much is removed."""
    top, bottom = np.nanmin(xy[:, 1]), np.nanmax(xy[:, 1])
    height = bottom - (bottom - top) * CROPPED_FRACTIONS[index % len(CROPPED_FRACTIONS)]
    return image.crop((0, 0, image.width, int(np.clip(height, 1, image.height))))


def _encode_nearest_person(people: Keypoints, xy: np.ndarray) -> bytes:
    """Return the gallery record of the person who is nearest the true keypoints `xy`; empty if `people` is."""
    if not len(people):
        return b""
    errors = np.linalg.norm(people.xy - xy, axis=-1)
    errors = np.where(people.visible, errors, np.nanmax(np.linalg.norm(xy - np.nanmean(xy, 0), axis=-1)))
    return records.pack(people[int(errors[:, skeleton.LIMB_JOINTS].mean(1).argmin())])


def _decode_people(encoded: list[bytes], detector: Detector) -> list[Keypoints]:
    return [
        records.unpack([record] if record else []).assign_feature_space(detector.feature_space) for record in encoded
    ]


def detect_samples(
    dataset: Dataset, detector: Detector, indices: np.ndarray, corruption: Corruption | None, progress: Progress
) -> list[Keypoints]:
    """Return, for each sample in `indices`, its person as a gallery would store them, or an empty batch.

    A data set without images gives its true keypoints instead.
    """
    if not dataset.has_images:
        return list(Keypoints(dataset.xy[indices], np.isfinite(dataset.xy[indices]).all(-1)))
    variant = corruption.__name__ if corruption else ""
    inputs = [dataset.digest, indices.tolist(), dataset.get_image_stamps(indices), variant]
    key = json.dumps([CACHE_VERSION, detector.cache_key, detector.device, *inputs])
    cache_file = cache_folder("benchmark") / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.zip"
    with suppress(OSError, zipfile.BadZipFile, KeyError, GalleryError), zipfile.ZipFile(cache_file) as archive:
        return _decode_people([archive.read(str(index)) for index in indices], detector)

    def corrupt(index: int, photo: Photo) -> Photo:
        if corruption is None:
            return photo
        return replace(photo, image=corruption(photo.image, dataset.xy[index] / photo.scale, index))

    encoded: list[bytes] = []
    photos = map(corrupt, indices.tolist(), dataset.read_photos(indices))
    for batch in itertools.batched(photos, min(detector.batch_size, MAX_BATCH_SIZE)):
        for people in detect_photos(batch, detector):
            encoded.append(_encode_nearest_person(people, dataset.xy[indices[len(encoded)]]))
        progress(f"Detecting with {detector.name}", len(encoded), len(indices))
    with suppress(OSError), atomic_write(cache_file) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for index, record in zip(indices, encoded):
            archive.writestr(str(index), record)
    return _decode_people(encoded, detector)
