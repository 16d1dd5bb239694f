"""Skeleton pictures as OpenPose renders them, from the tables in its poseParametersRender.hpp."""

import numpy as np
from PIL import Image, ImageDraw

from keypoint_files import arrange_points

_WHEEL = ["ff0000", "ff5500", "ffaa00", "ffff00", "aaff00", "55ff00", "00ff00", "00ff55", "00ffaa", "00ffff", "00aaff"]
_WHEEL += ["0055ff", "0000ff"]
_FACE = ["ff00aa", "aa00ff", "ff00ff", "5500ff"]
_ARMS = "1,2 1,5 2,3 3,4 5,6 6,7"
MODELS = {
    "openpose18": (
        f"{_ARMS} 1,8 8,9 9,10 1,11 11,12 12,13 1,0 0,14 14,16 0,15 15,17",
        ["ff0055", *_WHEEL, *_FACE],
    ),
    "body25": (
        f"1,8 {_ARMS} 8,9 9,10 10,11 8,12 12,13 13,14 1,0 0,15 15,17 0,16 16,18 14,19 19,20 14,21 11,22 22,23 11,24",
        ["ff0055", *_WHEEL[:7], "ff0000", *_WHEEL[7:], *_FACE, *["0000ff"] * 3, *["00ffff"] * 3],
    ),
}


def draw_like_openpose(people, model, size, alpha=0.6, width=7):
    """On a GPU, OpenPose blends with an `alpha` of 0.6. On a CPU it is 1."""
    pairs, colours = MODELS[model]
    image = Image.new("RGB", size)
    pen = ImageDraw.Draw(image, "RGBA")
    fills = [f"#{colour}{round(255 * alpha):02x}" for colour in colours]
    for points in arrange_points(people, model):
        for start, end in (map(int, pair.split(",")) for pair in pairs.split()):
            if points[start, 2] and points[end, 2]:
                pen.line(points[[start, end], :2].ravel().tolist(), fills[end], width)
        for index in np.flatnonzero(points[:, 2]):
            pen.circle(points[index, :2].tolist(), 0.8 * width, fills[index])
    return image
