"""The images of the built-in gallery `figures`: rendered people, with each pose seen from several cameras.

`people.zip` holds `TAKE/CAMERA/INSTANT.webp`, the bundled detector's output for those images, and `examples/N.webp`.
`python -m posehub.training.rendering.figures` writes it.
"""

import io
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

from posehub.structures import Keypoints

ARCHIVE_PATH = Path(__file__).with_name("people.zip")
KEYPOINTS_MEMBER, EXAMPLES_PREFIX = "readings.npz", "examples/"


@cache
def _open_archive() -> zipfile.ZipFile:
    return zipfile.ZipFile(io.BytesIO(ARCHIVE_PATH.read_bytes()))


def read_image(name: str) -> bytes:
    """Return the bytes of the WebP file `name`."""
    return _open_archive().read(name)


def read_example_images() -> list[bytes]:
    """Return the example query images, as WebP files. They are not in the gallery."""
    return [read_image(name) for name in _open_archive().namelist() if name.startswith(EXAMPLES_PREFIX)]


@cache
def get_checksums() -> dict[str, int]:
    """Return the CRC-32 of each gallery image, by name."""
    members = (member for member in _open_archive().infolist() if member.filename.count("/") == 2)
    return {member.filename: member.CRC for member in members}


def get_keypoints_checksum() -> int:
    """Return the CRC-32 of the stored detections, which changes whenever they are computed again."""
    return _open_archive().getinfo(KEYPOINTS_MEMBER).CRC


def get_detector_digest() -> str:
    """Return the `Detector.weights.digest` of the detector that produced `load_keypoints()`."""
    return _open_archive().comment.decode()


@cache
def load_keypoints() -> dict[str, Keypoints]:
    """Return the detected person in each gallery image, by name."""
    with np.load(io.BytesIO(_open_archive().read(KEYPOINTS_MEMBER))) as stored:
        arrays = dict(stored)
    arrays["features"] = arrays["features"] * arrays.pop("features_step")
    return dict(zip(get_checksums(), Keypoints(**arrays)))
