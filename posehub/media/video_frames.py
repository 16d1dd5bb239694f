"""Conversion of a decoded video frame to an upright 8-bit sRGB image."""

import math
import threading
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

if TYPE_CHECKING:
    import av

# Code points of ITU-T H.273.
PQ, HLG = 16, 18  # transfer characteristics
YCGCO, BT2020_NCL, ICTCP = 8, 9, 14  # matrix coefficients
_SWSCALE_COLORSPACES = frozenset({0, 1, 2, 4, 5, 6, 7, BT2020_NCL})
_FULL_RANGE = 2  # FFmpeg's AVCOL_RANGE_JPEG

_BT2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], "f4")
_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], "f4")
# The integer matrices of ITU-R BT.2100, table 7, over 4096.
_BT2020_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]], "f4") / 4096
_LMS_TO_ICTCP = {
    PQ: np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]], "f4") / 4096,
    HLG: np.array([[2048, 2048, 0], [3625, -7465, 3840], [9500, -9212, -288]], "f4") / 4096,
}


@cache
def _build_eotf_table(transfer: int) -> np.ndarray:
    """Return the linear light [1024] of each 10-bit code, where 1 is reference white (BT.2100 and BT.2408)."""
    code = np.linspace(0, 1, 1024, dtype=np.float32)
    if transfer == HLG:
        return np.where(code < 0.5, code**2 / 3, (np.exp((code - 0.55991) / 0.17883) + 0.28467) / 12) / 0.265
    power = code ** (1 / 78.84375)
    return ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593018) * 10_000 / 203


def _tone_map(codes: np.ndarray, transfer: int, to_srgb: np.ndarray) -> np.ndarray:
    """Convert 10-bit HDR `codes` [H, W, 3] to uint8 sRGB, with the matrix `to_srgb` [3, 3] in linear light."""
    light = (_build_eotf_table(transfer).astype(np.float32)[codes] @ to_srgb.T).clip(0)
    return ((light / (1 + light**4) ** 0.25) ** (1 / 2.2) * 255).round().astype(np.uint8)


def _read_planes(frame: "av.VideoFrame", options: dict[str, Any]) -> np.ndarray:
    """Return [H, W, 3]: luma in 0..1 and two chroma planes in -0.5..0.5, with no colour matrix applied."""
    planes = frame.reformat(**options, format="yuv444p", dst_colorspace="BT2020").to_ndarray()
    offset, span = ((0, 128, 128), 255) if frame.color_range == _FULL_RANGE else ((16, 128, 128), (219, 224, 224))
    return (np.moveaxis(planes, 0, -1) - np.array(offset, "f4")) / np.array(span, "f4")


class _Reformatters(threading.local):
    """The swscale contexts of one thread. They are reused, since setting one up takes about a millisecond."""

    def __init__(self) -> None:
        from av.video.reformatter import VideoReformatter

        self.scaler, self.converter = VideoReformatter(), VideoReformatter()


_get_reformatters = cache(_Reformatters)


def convert_to_srgb(frame: "av.VideoFrame", width: int, height: int) -> Image.Image:
    """Scale `frame` to `width` x `height` and convert it to 8-bit sRGB. HDR highlights are rolled off.

    swscale rejects several H.273 matrices. YCgCo and ICtCp are converted here. The others, such as BT.2020 with
    constant luminance, are approximated by BT.2020 with non-constant luminance.
    """
    options: dict[str, Any] = {"width": width, "height": height, "interpolation": "AREA", "threads": 1}
    colorspace, transfer = frame.colorspace, frame.color_trc
    if colorspace not in _SWSCALE_COLORSPACES:
        options["src_colorspace"] = "BT2020"
    if colorspace == YCGCO:
        rgb = (_read_planes(frame, options) @ _YCGCO_TO_RGB.T).clip(0, 1)
        if transfer not in (PQ, HLG):
            return Image.fromarray((rgb * 255).round().astype(np.uint8))
        return Image.fromarray(_tone_map((rgb * 1023).round().astype(int), transfer, _BT2020_TO_SRGB))
    if transfer not in (PQ, HLG):
        reformatters = _get_reformatters()
        if frame.format.name == "yuv420p" and colorspace in _SWSCALE_COLORSPACES:
            frame = reformatters.scaler.reformat(frame, **options)  # two steps are faster than one
        return Image.fromarray(reformatters.converter.reformat(frame, **options, format="rgb24").to_ndarray())
    if colorspace == ICTCP:
        lms = (_read_planes(frame, options) @ np.linalg.inv(_LMS_TO_ICTCP[transfer]).T).clip(0, 1)
        lms_to_srgb = _BT2020_TO_SRGB @ np.linalg.inv(_BT2020_TO_LMS)
        return Image.fromarray(_tone_map((lms * 1023).round().astype(int), transfer, lms_to_srgb))
    codes = frame.reformat(**options, format="rgb48le").to_ndarray().astype(np.uint16, copy=False) >> 6
    return Image.fromarray(_tone_map(codes, transfer, _BT2020_TO_SRGB))


def get_display_matrix(frame: "av.VideoFrame") -> np.ndarray | None:
    """Return the linear part [2, 2] of the frame's display matrix, which maps stored row vectors to displayed ones."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    return None if side_data is None else np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2] / 65536


def apply_display_matrix(image: Image.Image, matrix: np.ndarray | None) -> Image.Image:
    """Flip and rotate `image` as FFmpeg does for `matrix` [2, 2]. The matrix's scale is ignored."""
    if matrix is None:
        return image
    if np.linalg.det(matrix) < 0:  # a reflection is a vertical flip and then a rotation, with the same first row
        image = image.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return image.rotate(-round(math.degrees(math.atan2(matrix[0, 1], matrix[0, 0]))), expand=True)
