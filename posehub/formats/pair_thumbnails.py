"""One thumbnail for several people of a photo, assembled from the thumbnails that a gallery keeps of each."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from posehub.formats.thumbnails import (
    BACKGROUND_COLOR,
    THUMBNAIL_SIZE,
    draw_stick_figure,
    encode_thumbnail,
    is_stick_figure,
    read_transform,
)
from posehub.media.photos import read_photo
from posehub.structures import Keypoints

MERGED_SIDE = 2 * THUMBNAIL_SIZE  # the most pixels on the longer side


def merge_thumbnails(thumbnails: Sequence[bytes], people: Keypoints) -> bytes:
    """Return a JPEG with the `thumbnails` of `people` at their positions in the photo. The remainder is blank."""
    if is_stick_figure(thumbnails[0]):
        return draw_stick_figure(people)
    images = [read_photo(jpeg, "a thumbnail").image for jpeg in thumbnails]
    scales, shifts = map(np.array, zip(*map(read_transform, thumbnails)))
    starts = -shifts / scales[:, None]
    ends = starts + np.array([image.size for image in images]) / scales[:, None]
    origin, extent = starts.min(0), ends.max(0) - starts.min(0)
    scale = min(scales.max(), MERGED_SIDE / extent.max())
    merged = Image.new("RGB", np.ceil(extent * scale).astype(int).tolist(), BACKGROUND_COLOR)
    for index in np.argsort(scales):  # the sharpest goes on top
        (left, top), (right, bottom) = (
            np.rint((corner[index] - origin) * scale).astype(int) for corner in (starts, ends)
        )
        merged.paste(images[index].resize((max(1, right - left), max(1, bottom - top))), (left, top))
    return encode_thumbnail(merged, scale, -origin * scale)
