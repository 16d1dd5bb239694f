"""Opening images with PoseHub's formats and pixel limit, without changing how the host program's Pillow behaves."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import IO, Any

import pillow_heif
from PIL import Image, UnidentifiedImageError

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
_max_pixels: ContextVar[int | None] = ContextVar("max_pixels", default=None)
_check_global_limit = Image._decompression_bomb_check


def _check_pixel_count(size: tuple[int, int], **options: Any) -> None:
    if (max_pixels := _max_pixels.get()) is None:
        _check_global_limit(size, **options)
    elif size[0] * size[1] > max_pixels:
        raise Image.DecompressionBombError(f"{size[0]} x {size[1]} is more than {max_pixels} pixels")


# Pillow's only public limit, MAX_IMAGE_PIXELS, applies to every thread, and is less than a phone's 200 megapixels.
Image._decompression_bomb_check = _check_pixel_count  # type: ignore[assignment]


@contextmanager
def limit_pixels(max_pixels: int) -> Iterator[None]:
    """In the calling thread only, make Pillow raise DecompressionBombError above `max_pixels`, not at its own limit."""
    token = _max_pixels.set(max_pixels)
    try:
        yield
    finally:
        _max_pixels.reset(token)


def open_image(file: IO[bytes]) -> Image.Image:
    """Read the header of a file in one of FORMATS, or raise UnidentifiedImageError. No HEIF plugin is registered."""
    try:
        return Image.open(file, formats=[name for name in FORMATS if name != "HEIF"])
    except UnidentifiedImageError:
        file.seek(0)
        if not pillow_heif.is_supported(file):
            raise
    return pillow_heif.HeifImageFile(file)
