"""Decodes any supported image file to an upright 8-bit RGB image."""

import io
import math
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from posehub.errors import InputError, PhotoError
from posehub.media.jpeg import END_MARKER, START_MARKER, add_missing_end_marker, find_header_end
from posehub.media.pillow import FORMATS, limit_pixels, open_image

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 256_000_000
WORKING_SIDE = 720  # pixels; a larger photo is downscaled by an integer factor to 1 to 2 times this
WORKING_PIXELS = 4_000_000  # any panorama is downscaled to at most 4 times this
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".avif", ".heic", ".heif", ".hif", ".tif", ".tiff"}
    | {".bmp", ".gif"}
)
FILE_TOO_LARGE_MESSAGE = f"the file is larger than the limit of {MAX_BYTES >> 20} MiB"
_XMP_ORIENTATION = b"tiff:Orientation"  # Pillow applies it, and other decoders do not
_TOO_MANY_PIXELS_MESSAGE = f"the photo is larger than the limit of {MAX_PIXELS // 10**6} megapixels"


@dataclass(frozen=True)
class Photo:
    """A decoded photo.

    image: upright, RGB and without metadata. A large photo is downscaled.
    scale: the number of full-size pixels that one pixel of `image` spans.
    name: what error messages call the photo.
    """

    image: Image.Image
    scale: float = 1
    name: str = "the photo"

    @property
    def size(self) -> tuple[int, int]:
        """The width and height of the full-size photo, in pixels."""
        return round(self.image.width * self.scale), round(self.image.height * self.scale)


type PhotoLike = str | os.PathLike[str] | bytes | np.ndarray | Image.Image | Photo


def read_photo(source: PhotoLike, name: str | None = None) -> Photo:
    """Decode `source`: a path, a file's bytes, a Pillow image, or a uint8 array [H, W] or [H, W, 3 or 4].

    The format is detected from the content. Raises PhotoError with `name`, by default the path, and the cause.
    """
    if isinstance(source, Photo):
        return source
    if isinstance(source, str | os.PathLike):
        name = name or os.fspath(source)
        source = read_bytes(source, name)
    name = name or "the photo"
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or not source.size or source.ndim < 2 or source.shape[2:] not in ((), (3,), (4,)):
            raise PhotoError(name, f"an array must be uint8 [H, W, 3], not {source.dtype} {list(source.shape)}")
        source = Image.fromarray(source)
    if not isinstance(source, bytes | Image.Image):
        raise InputError(f"a photo is a path, bytes, a Pillow image or an array, not {type(source).__name__}")
    try:
        with limit_pixels(MAX_PIXELS):
            return _build_photo(source, name) if isinstance(source, Image.Image) else _decode(source, name)
    except PhotoError:
        raise
    except UnidentifiedImageError as error:
        raise PhotoError(name, f"not an image in a known format ({', '.join(FORMATS)}), or corrupt") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(name, _TOO_MANY_PIXELS_MESSAGE) from error
    except MemoryError as error:
        raise PhotoError(name, "there is not enough memory to decode it") from error
    except Exception as error:  # each decoder raises its own exception types
        raise PhotoError(name, f"the file is truncated or corrupt ({error})") from error


@dataclass(frozen=True)
class Jpeg:
    """A complete RGB JPEG file, `data`, that any decoder can read, including a GPU's.

    `pixels` is its pixel count, and `factor` is the integer by which to downscale it.
    """

    data: bytes
    pixels: int
    factor: int

    @classmethod
    def from_bytes(cls, data: bytes) -> "Jpeg | None":
        """Wrap `data` if it is such a file. Otherwise return None: the file needs `read_photo`."""
        from simplejpeg import decode_jpeg_header  # 20 times faster than Pillow's parser, which is Python

        if not (data.startswith(START_MARKER) and data.endswith(END_MARKER)):
            return None
        if data.find(_XMP_ORIENTATION, 0, find_header_end(data)) >= 0:
            return None
        try:
            height, width, colorspace, _ = decode_jpeg_header(data)
        except (ValueError, KeyError):  # KeyError: an unusual chroma subsampling
            return None
        is_supported = colorspace in ("YCbCr", "RGB") and 0 < width * height <= MAX_PIXELS // 4
        return cls(data, width * height, _get_reduction_factor(width, height)) if is_supported else None


def read_bytes(path: str | os.PathLike[str], name: str) -> bytes:
    """Read the file at `path`. Raises PhotoError for `name` if it is unreadable or exceeds `MAX_BYTES`."""
    try:
        file = Path(os.path.expanduser(path))
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError(name, "not a file")
        if status.st_size > MAX_BYTES:
            raise PhotoError(name, FILE_TOO_LARGE_MESSAGE)
        return file.read_bytes()
    except OSError as error:
        raise PhotoError(name, f"cannot be read ({error.strerror})") from error


def read_limited(stream: IO[bytes], name: str) -> bytes:
    """Read `stream` to its end. Raises PhotoError for `name` if it exceeds `MAX_BYTES`."""
    data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise PhotoError(name, FILE_TOO_LARGE_MESSAGE)
    return data


class _PixelBudget:
    """A weighted semaphore that keeps the pixels being decoded, across all threads, within `MAX_PIXELS`."""

    def __init__(self) -> None:
        self._changed, self._in_use = threading.Condition(), 0

    @contextmanager
    def __call__(self, pixels: int) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._in_use + pixels <= MAX_PIXELS)
            self._in_use += pixels
        try:
            yield
        finally:
            with self._changed:
                self._in_use -= pixels
                self._changed.notify_all()


_reserve_pixels = _PixelBudget()


def _decode(data: bytes, name: str) -> Photo:
    if not data:
        raise PhotoError(name, "the file is empty")
    if len(data) > MAX_BYTES:
        raise PhotoError(name, FILE_TOO_LARGE_MESSAGE)
    image = open_image(file := io.BytesIO(data))
    if image.width * image.height > MAX_PIXELS:
        raise PhotoError(name, _TOO_MANY_PIXELS_MESSAGE)
    with _reserve_pixels(image.width * image.height), closing(image):
        if image.format not in ("JPEG", "MPO"):
            return _build_photo(image, name)
        if (repaired := add_missing_end_marker(data, header_size=file.tell())) is not None:
            image = Image.open(io.BytesIO(repaired), formats=["JPEG"])
        # The JPEG decoder can downscale by 2, 4 or 8 while it decodes.
        width, factor = image.width, _get_reduction_factor(*image.size)
        draft = image.draft(None, (width // factor, image.height // factor))
        drafted_width = draft[1][2] if draft else width
        return _build_photo(image, name, width / drafted_width)


def _get_reduction_factor(width: int, height: int) -> int:
    # The shorter side limits the factor, so that people in a panorama stay large enough.
    by_sides = min(max(width, height) // WORKING_SIDE, min(width, height) // (WORKING_SIDE // 2))
    return max(1, by_sides, math.isqrt(width * height // WORKING_PIXELS))


def _build_photo(image: Image.Image, name: str, scale: float = 1) -> Photo:
    image.load()
    factor = _get_reduction_factor(*image.size)
    reduced = (
        image.reduce(factor)
        if image.mode == "RGB" and not image.has_transparency_data
        else _convert_to_rgb(image, factor)
    )
    reduced.info = {}
    with suppress(Exception):  # corrupt EXIF does not make the pixels invalid
        reduced.getexif()[ExifTags.Base.Orientation] = image.getexif()[ExifTags.Base.Orientation]
        ImageOps.exif_transpose(reduced, in_place=True)
    return Photo(reduced, scale * factor, name)


def _convert_to_rgb(image: Image.Image, factor: int) -> Image.Image:
    """Convert `image` to RGB on a white background, downscaled by `factor`.

    It is processed in horizontal bands, so that a very large image is never copied at once.
    """
    height = factor * max(1, WORKING_PIXELS // image.width // factor)
    boxes = [(0, top, image.width, min(top + height, image.height)) for top in range(0, image.height, height)]
    is_high_depth = image.mode.startswith(("I", "F"))
    # Pillow clips high-depth greyscale to white. Cameras often use only 10 to 14 of 16 bits, and floats 0..1.
    brightest = max(float(np.asarray(image.crop(box)).max()) for box in boxes) if is_high_depth else 0
    white = 2.0 ** np.ceil(np.log2(max(brightest, 1)))
    result = Image.new("RGB", (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    for box in boxes:
        band = image.crop(box)
        if is_high_depth:
            band = Image.fromarray((np.asarray(band) * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))
        if band.has_transparency_data:
            band = Image.alpha_composite(Image.new("RGBA", band.size, "white"), band.convert("RGBA"))
        result.paste(band.convert("RGB").reduce(factor), (0, box[1] // factor))
    return result
