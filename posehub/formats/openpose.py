"""Writes OpenPose JSON, and draws the OpenPose skeleton image that ControlNet expects."""

import colorsys
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from posehub import skeleton
from posehub.formats.layouts import LAYOUTS
from posehub.formats.palettes import HUE_COUNT, OPENPOSE_18_LINKS
from posehub.structures import Keypoints

JOINTS = LAYOUTS["openpose18"].joints
LINK_BRIGHTNESS = 0.6
MIN_IMAGE_SIDE, DOT_RADIUS = 512, 4  # pixels: the minimum longer side, and a dot's radius at that size


def convert_to_openpose(people: Keypoints) -> np.ndarray:
    """Convert `people` to OpenPose's points [N, 18, 3]: x, y and 1, or zeros for an invisible point.

    OpenPose's neck is the midpoint of the shoulders. If only one is visible, PoseHub's neck is used, or else that one.
    """
    points = np.dstack([people.xy, people.visible]) * people.visible[..., None]
    shoulders, neck = points[:, skeleton.SHOULDERS], points[:, skeleton.Joint.NECK]
    shoulder_count = shoulders[..., 2:].sum(1)
    thorax = np.where((shoulder_count == 1) & (neck[:, 2:] > 0), neck, shoulders.sum(1) / shoulder_count.clip(1))
    return np.stack([thorax if name == "thorax" else points[:, skeleton.NAMES.index(name)] for name in JOINTS], 1)


def write_openpose(people: Keypoints, size: tuple[int, int]) -> dict[str, Any]:
    """Return OpenPose JSON, as a dict, for `people` in a photo whose width and height are `size`."""
    rows = convert_to_openpose(people).astype(float).round(2).reshape(-1, 3 * len(JOINTS)).tolist()
    canvas = {"canvas_width": size[0], "canvas_height": size[1]}
    return {"version": 1.3, **canvas, "people": [{"pose_keypoints_2d": row} for row in rows]}


def _get_color(index: int, brightness: float) -> tuple[int, ...]:
    return tuple(round(255 * channel) for channel in colorsys.hsv_to_rgb(index / HUE_COUNT, 1, brightness))


def draw_openpose(people: Keypoints, size: tuple[int, int]) -> Image.Image:
    """Draw `people` as coloured limbs on black, with the aspect ratio of the photo's `size`.

    The longer side of the image is clamped to between 512 and 2048 pixels.
    """
    scale = float(np.clip(max(size), MIN_IMAGE_SIDE, 4 * MIN_IMAGE_SIDE)) / max(size)
    image = Image.new("RGB", (round(size[0] * scale), round(size[1] * scale)))
    draw = ImageDraw.Draw(image)
    radius = DOT_RADIUS * max(image.size) / MIN_IMAGE_SIDE
    angles = np.linspace(0, 2 * np.pi, 40)
    for points in convert_to_openpose(people)[::-1]:
        xy, seen = (points[:, 0] + 1j * points[:, 1]) * scale, points[:, 2] > 0
        for index, (start, end) in enumerate(OPENPOSE_18_LINKS):
            if seen[start] and seen[end]:
                half_axis = (xy[end] - xy[start]) / 2
                ellipse = (abs(half_axis) * np.cos(angles) + 1j * radius * np.sin(angles)) * np.exp(
                    1j * np.angle(half_axis)
                )
                draw.polygon(
                    [(z.real, z.imag) for z in ellipse + xy[start] + half_axis], _get_color(index, LINK_BRIGHTNESS)
                )
        for index in np.flatnonzero(seen).tolist():
            draw.circle((xy[index].real, xy[index].imag), radius, _get_color(index, 1))
    return image
