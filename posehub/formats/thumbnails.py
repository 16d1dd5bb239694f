"""The thumbnail that a gallery stores for each person."""

import io
import json
from functools import cache

import numpy as np
from PIL import Image

from posehub.errors import GalleryError
from posehub.formats.drawing import draw_people
from posehub.media.photos import Photo
from posehub.structures import Keypoints

THUMBNAIL_SIZE = 256  # pixels on the longer side
BACKGROUND_COLOR = (43, 48, 64)
_PLACEHOLDER_COMMENT = b"[1, 0, 0]"  # a valid transform that no other thumbnail has, since theirs are floats


def encode_thumbnail(image: Image.Image, scale: float, shift: np.ndarray) -> bytes:
    """Return `image` as a JPEG in which the photo pixel p lies at `p * scale + shift`."""
    # The JPEG comment stores the transform from photo to thumbnail pixels. There is no other metadata.
    image.save(buffer := io.BytesIO(), "JPEG", quality=80, comment=json.dumps([float(scale), *shift.tolist()]))
    return buffer.getvalue()


def read_transform(jpeg: bytes) -> tuple[float, tuple[float, float]]:
    """Return the scale and the shift that `encode_thumbnail` stored in `jpeg`."""
    try:
        scale, x, y = map(float, json.loads(Image.open(io.BytesIO(jpeg), formats=["JPEG"]).info["comment"]))
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise GalleryError("the gallery is damaged: a thumbnail cannot be read") from error
    return scale, (x, y)


def map_to_thumbnail(jpeg: bytes, person: Keypoints) -> Keypoints:
    """Convert the keypoints of one `person` from photo pixels to pixels of the thumbnail `jpeg`."""
    return person.scale_and_translate(*read_transform(jpeg))


def create_thumbnail(photo: Photo, person: Keypoints) -> bytes:
    """Crop `photo` around one `person`, and return it as a JPEG of at most `THUMBNAIL_SIZE` pixels."""
    corners = np.vstack([person.bounds.reshape(2, 2), person.xy[person.visible]]) / photo.scale
    low, high, size = corners.min(0), corners.max(0), np.array(photo.image.size)
    longer_side = (high - low).max()
    margin = 0.07 if person.box is not None else 0.16  # keypoints do not cover the hands and feet
    half_size = np.maximum((high - low) / 2 + margin * longer_side, 0.4 * longer_side)
    start = ((low + high) / 2 - half_size).clip(0, size - 1).astype(int)
    end = ((low + high) / 2 + half_size).clip(start + 1, size).astype(int)
    crop = photo.image.crop((*start.tolist(), *end.tolist()))
    crop.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.BILINEAR)
    scale = crop.width / (end - start)[0]
    return encode_thumbnail(crop, scale / photo.scale, -start * scale)


def create_blank_photo(people: Keypoints, side: int) -> tuple[Photo, float, np.ndarray]:
    """Create a blank square of `side` pixels for `people` whose photo is unavailable.

    Also returns the scale and the shift [2] that fit their keypoints into it.
    """
    corners = people.drop_optional_fields().bounds.reshape(-1, 2)
    low, high = corners.min(0), corners.max(0)
    scale = 0.8 * side / max((high - low).max(), 1e-6)
    return Photo(Image.new("RGB", (side, side), BACKGROUND_COLOR)), scale, side / 2 - (low + high) / 2 * scale


def draw_stick_figure(person: Keypoints) -> bytes:
    """Draw a JPEG thumbnail of the skeleton of one `person` whose photo is unavailable."""
    blank, scale, shift = create_blank_photo(person, THUMBNAIL_SIZE)
    return encode_thumbnail(draw_people(blank, person.scale_and_translate(scale, shift)), scale, shift)


@cache
def create_placeholder() -> bytes:
    """Return the blank JPEG that a gallery stores in place of a stick figure that is drawn when it is read."""
    image = Image.new("RGB", (THUMBNAIL_SIZE, THUMBNAIL_SIZE), BACKGROUND_COLOR)
    image.save(buffer := io.BytesIO(), "JPEG", quality=80, optimize=True, comment=_PLACEHOLDER_COMMENT)
    return buffer.getvalue()


def is_placeholder(jpeg: bytes) -> bool:
    """Return whether the thumbnail `jpeg` was made by `create_placeholder`."""
    return _PLACEHOLDER_COMMENT in jpeg[:64]


def is_stick_figure(jpeg: bytes) -> bool:
    """Return whether the thumbnail `jpeg` was made by `draw_stick_figure`."""
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    return image.size == (THUMBNAIL_SIZE, THUMBNAIL_SIZE) and bool(
        np.abs(np.asarray(image)[:8] - np.array(BACKGROUND_COLOR)).max() < 4
    )
