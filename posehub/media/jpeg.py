"""The structure of JPEG files: where the header ends, and a missing end marker, as in some phones' panoramas."""

import io
import re
import zlib

from PIL import Image

START_MARKER, END_MARKER = b"\xff\xd8", b"\xff\xd9"
_SCAN_MARKER = b"\xff\xda"
_MAX_SEGMENT_COUNT = 100
_MP4_START = re.compile(rb"\0\0\0.ftyp", re.DOTALL)  # the first box of an appended video
_FILLER = bytes(range(1, 255))


def find_header_end(data: bytes) -> int:
    """Return the offset of the first scan in the JPEG file `data`, or its length if the segments lead to none."""
    offset = len(START_MARKER)
    for _ in range(_MAX_SEGMENT_COUNT):
        if data.startswith(_SCAN_MARKER, offset):
            return offset
        offset += 2 + int.from_bytes(data[offset + 2 : offset + 4])  # a marker, then a length that includes itself
    return len(data)


def _compute_pixel_checksum(data: bytes) -> int:
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        checksum = 0
        for top in range(0, image.height, 256):
            checksum = zlib.crc32(image.crop((0, top, image.width, top + 256)).tobytes(), checksum)
        return checksum


def add_missing_end_marker(data: bytes, header_size: int) -> bytes | None:
    """Return `data` with an end marker, or None if it has one. The first `header_size` bytes are not searched.

    Raises OSError if pixel data is missing too.
    """
    if data.endswith(END_MARKER):
        return None
    video = _MP4_START.search(data, header_size)
    jpeg = data[: video.start()] if video else data
    if jpeg.find(END_MARKER, header_size) >= 0:
        return None
    # Given a marker, the decoder invents any missing pixels. If none are missing, filler bytes before the marker are
    # never read, and the checksums agree.
    jpeg = jpeg.removesuffix(END_MARKER[:1])
    if _compute_pixel_checksum(jpeg + END_MARKER) != _compute_pixel_checksum(jpeg + _FILLER + END_MARKER):
        raise OSError("the last pixels are missing")
    return jpeg + END_MARKER
