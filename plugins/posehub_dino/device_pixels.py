"""JPEG decoding and window resampling on a GPU. The results equal Pillow's up to rounding."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from posehub.media import Jpeg
from posehub_dino.windows import PADDING_VALUE, PATCH, Window, compute_overlaps, split_into_patches


def decode_jpegs(jpegs: Sequence[Jpeg], device: str) -> list[Tensor]:
    """Decode `jpegs` to upright uint8 [3, H, W], each downscaled by its `factor`. CUDA uses nvJPEG."""
    from torchcodec.decoders import decode_jpeg

    def downscale(pixels: Tensor, factor: int) -> Tensor:
        return pixels if factor == 1 else F.avg_pool2d(pixels.float(), factor, ceil_mode=True).round().byte()

    decoded = decode_jpeg([jpeg.data for jpeg in jpegs], device=device)
    return [downscale(pixels, jpeg.factor) for pixels, jpeg in zip(decoded, jpegs)]


class DeviceImage(Image.Image):
    """A Pillow image whose `pixels` [3, H, W] are on a device. They are copied to the host on first use."""

    def __init__(self, pixels: Tensor) -> None:
        super().__init__()
        _, height, width = pixels.shape
        self.pixels, self._mode, self._size = pixels, "RGB", (width, height)

    def load(self) -> Any:
        if self._im is None:
            self.im = Image.fromarray(self.pixels.permute(1, 2, 0).cpu().numpy()).im
        return super().load()


def _build_resize_matrices(spans: Tensor, outputs: int, inputs: int) -> Tensor:
    """Return matrices [B, outputs, inputs] that resize one axis with Pillow's antialiased bilinear filter.

    spans: [B, 5], the output's start and end pixel, their input coordinates, and the input's unpadded length.
    """
    first, end, low, high, length = spans[:, :, None, None].unbind(1)
    targets = torch.arange(outputs, device=spans.device)[:, None] + 0.5
    sources = torch.arange(inputs, device=spans.device) + 0.5
    step = (high - low) / (end - first).clamp(min=1)
    weights = (1 - (sources - low - (targets - first) * step).abs() / step.clamp(min=1)).clamp(min=0)
    weights = weights * (sources < length) * ((targets > first) & (targets < end))
    return weights / weights.sum(2, keepdim=True).clamp(min=1e-6)


def extract_patches(photos: Sequence[Tensor], windows: Sequence[Window]) -> Tensor:
    """Return `Window.extract_patches` as uint8 [B, R, C, 588], for `windows` of one shape in `photos` [3, H, W]."""
    sizes = [(width, height) for _, height, width in (photo.shape for photo in photos)]
    in_window, in_photo = compute_overlaps(windows, sizes)
    # Only the pixels within the filter's radius of the window are copied into the batch.
    radius = 1 + (in_photo[:, 1] - in_photo[:, 0]) / (in_window[:, 1] - in_window[:, 0]).clip(1)
    starts = (in_photo[:, 0] - radius).clip(0).astype(int)
    ends = np.minimum(np.ceil(in_photo[:, 1] + radius), sizes).astype(int)
    width, height = (ends - starts).max(0).tolist()
    crops = photos[0].new_zeros(len(photos), 3, height, width)
    for crop, photo, (left, top), (right, bottom) in zip(crops, photos, starts.tolist(), ends.tolist()):
        crop[:, : bottom - top, : right - left] = photo[:, top:bottom, left:right]

    spans = np.hstack([in_window, in_photo - starts[:, None], (ends - starts)[:, None]], dtype=np.float32)
    horizontal, vertical = torch.from_numpy(spans).to(crops.device).unbind(2)
    horizontal = _build_resize_matrices(horizontal, windows[0].columns * PATCH, width)
    vertical = _build_resize_matrices(vertical, windows[0].rows * PATCH, height)
    # With PADDING_VALUE subtracted, outputs whose weights are all zero become padding.
    columns = (crops.flatten(1, 2).float().sub_(PADDING_VALUE) @ horizontal.mT).unflatten(1, (3, height))
    return split_into_patches((torch.einsum("byh,bchx->byxc", vertical, columns) + PADDING_VALUE).round().byte())
