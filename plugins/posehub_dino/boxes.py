"""Geometry of single boxes. It uses Python floats, on which one operation is ten times faster than on an array."""

import math
from collections.abc import Sequence

type Box = Sequence[float]  # x0, y0, x1, y1 in pixels


def compute_area(box: Box) -> float:
    """Return the area of `box`, or 0 if it is inverted."""
    left, top, right, bottom = box
    return (right - left) * (bottom - top) if right > left and bottom > top else 0.0


def compute_size(box: Box) -> float:
    """Return the square root of the area of `box`."""
    return math.sqrt(compute_area(box))


def get_longer_side(box: Box) -> float:
    """Return the larger of the width and the height of `box`."""
    return max(box[2] - box[0], box[3] - box[1])


def compute_intersection(a: Box, b: Box) -> float:
    """Return the area of the intersection of the boxes `a` and `b`."""
    return compute_area((max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])))


def compute_iou(a: Box, b: Box) -> float:
    """Return the intersection over union of the boxes `a` and `b`."""
    intersection = compute_intersection(a, b)
    return intersection / (compute_area(a) + compute_area(b) - intersection + 1e-9)


def compute_enclosing_box(a: Box, b: Box) -> Box:
    """Return the smallest box that contains the boxes `a` and `b`."""
    return min(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]), max(a[3], b[3])


def contains_box(outer: Box, inner: Box) -> bool:
    """Return whether the box `inner` lies within the box `outer`."""
    return outer[0] <= inner[0] and outer[1] <= inner[1] and inner[2] <= outer[2] and inner[3] <= outer[3]


def pad_box(box: Box, margin: float) -> Box:
    """Return `box` enlarged by `margin` on every side."""
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def clip_box(box: Box, photo_size: tuple[int, int]) -> Box:
    """Return `box` limited to a photo of `photo_size`, its width and height."""
    return [min(max(value, 0), limit) for value, limit in zip(box, photo_size * 2)]
