"""The size of the photo that a label file describes, read from the photo's header."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image

from posehub.media.photos import FORMATS, SUFFIXES

_TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


def find_photo_size(path: Path, on_access: Callable[[str], object] = lambda path: None) -> tuple[int, int] | None:
    """Return the upright width and height of the photo with the stem of `path`, or None if there is none.

    It is looked for beside `path`, and, as in YOLO's data sets, where the last `labels` in the path is `images`.
    `on_access` is called with each directory and file on which the result depends, before that is read.
    """
    stem = os.path.splitext(os.path.abspath(path))[0]
    before, found, after = stem.rpartition(f"{os.sep}labels{os.sep}")
    stems = [stem, f"{before}{os.sep}images{os.sep}{after}"] if found else [stem]
    for directory in map(os.path.dirname, stems):
        on_access(directory)
    suffixes = [*sorted(SUFFIXES), *sorted(map(str.upper, SUFFIXES))]
    for photo in filter(os.path.isfile, (stem + suffix for stem in stems for suffix in suffixes)):
        on_access(photo)
        with suppress(Exception), Image.open(photo, formats=FORMATS) as image:  # each decoder has its own errors
            is_transposed = image.getexif().get(ExifTags.Base.Orientation) in _TRANSPOSING_ORIENTATIONS
            return (image.height, image.width) if is_transposed else image.size
    return None
