"""What a search needs from each person's thumbnail, computed in one decoding: its blur, and its signature."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from posehub.errors import GalleryError
from posehub.formats.thumbnails import THUMBNAIL_SIZE, is_stick_figure, read_transform
from posehub.retrieval.clarity import measure_blurs
from posehub.retrieval.copies import SIGNATURE_DTYPE, compute_signatures
from posehub.structures import Keypoints

ANALYSIS_VERSION = "3"  # change it when a person's clarity or signature changes
BATCH_SIZE = 32  # thumbnails that are decoded at once
MAX_TRANSFORM_VALUE = 1e9  # of a scale or shift; a gallery file may be untrusted


def _decode_thumbnail(jpeg: bytes) -> tuple[Image.Image, float, tuple[float, float]] | None:
    """Return `jpeg` in greyscale, with the scale and shift of `read_transform`; None unless it shows a photo."""
    try:
        image: Image.Image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if max(image.size) > THUMBNAIL_SIZE:
            return None
        image.draft("L", None)
        image = image.convert("L")
        # `is_stick_figure` decodes in colour, so it is asked only about a thumbnail with a uniform top edge.
        if (
            image.size == (THUMBNAIL_SIZE, THUMBNAIL_SIZE)
            and np.ptp(np.asarray(image)[0]) < 8
            and is_stick_figure(jpeg)
        ):
            return None
        scale, shift = read_transform(jpeg)
    except (OSError, GalleryError, Image.DecompressionBombError):  # a search does not otherwise need the thumbnail
        return None
    return (image, scale, shift) if all(abs(value) < MAX_TRANSFORM_VALUE for value in (scale, *shift)) else None


def analyze_thumbnails(thumbnails: Sequence[bytes], people: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """Return the `measure_blurs` [N] and the `compute_signatures` [N] of `people` in their JPEG `thumbnails`.

    `people` are in their photos' pixels. Both results are zero for a thumbnail that is corrupt or shows no photo.
    """
    blurs, signatures = np.zeros(len(people)), np.zeros(len(people), SIGNATURE_DTYPE)
    bounds, present = people.bounds, np.flatnonzero([len(jpeg) for jpeg in thumbnails]).tolist()
    for start in range(0, len(present), BATCH_SIZE):
        decoded = {
            row: result for row in present[start : start + BATCH_SIZE] if (result := _decode_thumbnail(thumbnails[row]))
        }
        if decoded:
            rows, (images, scales, shifts) = list(decoded), zip(*decoded.values())
            scale, shift = np.reshape(scales, (-1, 1, 1)), np.reshape(shifts, (-1, 1, 2))
            boxes = bounds[rows].reshape(-1, 2, 2) * scale + shift
            mapped = Keypoints(people.xy[rows] * scale + shift, people.seen[rows], boxes.reshape(-1, 4))
            blurs[rows], signatures[rows] = measure_blurs(images, mapped), compute_signatures(images, mapped)
    return blurs, signatures
