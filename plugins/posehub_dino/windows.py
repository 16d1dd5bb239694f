"""Windows: the regions of a photo that are resampled as the network's input."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from posehub_dino.boxes import Box

GRID, PATCH = 16, 14  # patches across the square; pixels across a patch
PADDING_VALUE = 114  # of pixels outside the photo
BOX_SCALE = 1.25  # the square's side over the longer side of a person's box
CONTEXT_PATCHES = 2  # on each side of the box's shorter side


def _round_patch_count(count: float) -> int:
    """Round `count` up to an even number in 4..GRID."""
    return min(GRID, max(4, 2 * math.ceil(count / 2 - 0.01)))


def get_position_indices(rows: int, columns: int) -> np.ndarray:
    """Return the indices [rows, columns] of the square's central patches."""
    top, left = (GRID - rows) // 2, (GRID - columns) // 2
    return np.arange(GRID * GRID).reshape(GRID, GRID)[top : top + rows, left : left + columns].copy()


def split_into_patches(pixels: Any) -> Any:
    """Reshape the array or tensor `pixels` [..., 14 R, 14 C, 3] to [..., R, C, 588]."""
    *batch, height, width, _ = pixels.shape
    rows, columns = height // PATCH, width // PATCH
    return pixels.reshape(*batch, rows, PATCH, columns, PATCH * 3).swapaxes(-3, -2).reshape(*batch, rows, columns, -1)


@dataclass(frozen=True, slots=True)
class Window:
    """The central `rows` x `columns` patches of the square with the center (`x`, `y`) and this `side`, in pixels."""

    x: float
    y: float
    side: float
    rows: int
    columns: int

    @classmethod
    def from_region(cls, box: Box, patch_count: int) -> "Window":
        """Return the window in which to detect boxes in `box`, with `patch_count` patches on its longer side."""
        left, top, right, bottom = box
        width, height = right - left, bottom - top
        patch = max(width, height) / patch_count
        x, y = (left + right) / 2, (top + bottom) / 2
        return cls(x, y, patch * GRID, _round_patch_count(height / patch), _round_patch_count(width / patch))

    @classmethod
    def from_person_box(cls, box: Box) -> "Window":
        """Return the window in which to predict the keypoints of the person in `box`."""
        left, top, right, bottom = box
        width, height = max(right - left, 2), max(bottom - top, 2)
        patch = max(width, height) * BOX_SCALE / GRID
        x, y = (left + right) / 2, (top + bottom) / 2
        rows = _round_patch_count(height / patch + 2 * CONTEXT_PATCHES)
        columns = _round_patch_count(width / patch + 2 * CONTEXT_PATCHES)
        return cls(x, y, patch * GRID, rows, columns)

    @property
    def corner(self) -> tuple[float, float]:
        """The x and y of the top left corner, in the photo's pixels."""
        half_patch = self.side / (2 * GRID)
        return self.x - self.columns * half_patch, self.y - self.rows * half_patch

    def extract_patches(self, image: Image.Image) -> np.ndarray:
        """Resample `image` to uint8 patches [R, C, 588], with `PADDING_VALUE` outside it."""
        [[(left, top), (right, bottom)]], [in_photo] = (
            corners.tolist() for corners in compute_overlaps([self], [image.size])
        )
        pixels = np.full((self.rows * PATCH, self.columns * PATCH, 3), PADDING_VALUE, np.uint8)
        if right > left and bottom > top:
            resized = image.resize(
                (right - left, bottom - top), Image.Resampling.BILINEAR, (*in_photo[0], *in_photo[1])
            )
            pixels[top:bottom, left:right] = np.asarray(resized)
        return split_into_patches(pixels)


def compute_overlaps(
    windows: Sequence[Window], photo_sizes: Sequence[tuple[int, int]]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the intersections of `windows` with their photos, whose widths and heights are `photo_sizes`.

    Both results are the top left and bottom right corners [B, 2, 2]: in the windows' pixels, and in the photos'.
    """
    values = np.array([(*w.corner, w.columns, w.rows, *size, w.side) for w, size in zip(windows, photo_sizes)])[:, None]
    corners, shapes, sizes, steps = (
        values[..., :2],
        values[..., 2:4],
        values[..., 4:6],
        values[..., 6:] / (GRID * PATCH),
    )
    starts, ends = np.ceil(-corners / steps - 1e-4), np.floor((sizes - corners) / steps + 1e-4)
    in_window = np.minimum(np.maximum(np.concatenate([starts, ends], 1), 0), shapes * PATCH)
    return in_window.astype(int), np.minimum(np.maximum(corners + in_window * steps, 0), sizes)
