"""Draws skeletons and pose corrections over photos."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from posehub import geometry, skeleton
from posehub.files import atomic_write
from posehub.media.photos import Photo
from posehub.structures import Keypoints

SIDE_COLORS = {"left": "#ff7a45", "right": "#22b8f0", "middle": "#ffe066"}
TARGET_COLOR, CORRECTION_COLOR, ARROW_COLOR = "#38d9f5", "#ff8a2b", "#ffffff"
MIN_IMAGE_SIDE = 640  # pixels; a smaller photo is enlarged before drawing


def get_link_side(link: Sequence[int]) -> str:
    """Return the side of the body that `link`, a pair of joint indices, is on: "left", "right" or "middle"."""
    sides = {skeleton.NAMES[joint].partition("_")[0] for joint in link}
    return sides.pop() if len(sides) == 1 else "middle"


_LINK_COLORS = [ImageColor.getrgb(SIDE_COLORS[get_link_side(link)]) for link in skeleton.LINKS]


def draw_people(photo: Photo, people: Keypoints) -> Image.Image:
    """Return a copy of the image of `photo` with the skeletons of `people` drawn on it."""
    image = photo.image.copy()
    draw, width = ImageDraw.Draw(image), max(2, max(image.size) // 150)
    for xy, visible in zip((people.xy / photo.scale).tolist(), people.visible.tolist()):
        for (start, end), color in zip(skeleton.LINKS, _LINK_COLORS):
            if visible[start] and visible[end]:
                draw.line(xy[start] + xy[end], color, width)
    return image


def draw_target(photo: Photo, person: Keypoints, target: Keypoints, joints_to_move: Collection[int]) -> Image.Image:
    """Draw the `target` pose for `person` over `photo`, with arrows on `joints_to_move`.

    `person` and `target` each hold one person.
    """
    scale = max(1, MIN_IMAGE_SIDE / max(photo.image.size))
    image = photo.image.resize((round(photo.image.width * scale), round(photo.image.height * scale)))
    current_xy, target_xy = (keypoints.xy[0] * scale / photo.scale for keypoints in (person, target))
    draw, width = ImageDraw.Draw(image, "RGBA"), max(2, round(np.ptp(current_xy[person.visible[0]], axis=0).max() / 70))

    def draw_line(points: np.ndarray, color: str, thickness: int) -> None:
        for fill, extra in (("#00000090", 2), (color, 0)):  # a dark outline keeps the line visible
            draw.line(points.ravel().tolist(), fill, thickness + extra, "curve")

    for link in (list(link) for link in skeleton.LINKS if target.visible[0, list(link)].all()):
        draw_line(target_xy[link], CORRECTION_COLOR if set(link) & set(joints_to_move) else TARGET_COLOR, width)
    for joint in (joint for joint in joints_to_move if target.visible[0, joint]):
        displacement = target_xy[joint] - current_xy[joint]
        if np.linalg.norm(displacement) > 4 * width:
            back = -geometry.unit(displacement) * 2.5 * width
            across = back[::-1] * (0.6, -0.6)
            draw_line(np.array([current_xy[joint], target_xy[joint]]), ARROW_COLOR, max(1, width // 2))
            draw_line(
                target_xy[joint] + np.array([back + across, 0 * back, back - across]), ARROW_COLOR, max(1, width // 2)
            )
    return image


def concatenate_images(*images: Image.Image) -> Image.Image:
    """Scale `images` to one height and join them from left to right."""
    scaled = [image.resize((round(image.width * MIN_IMAGE_SIDE / image.height), MIN_IMAGE_SIDE)) for image in images]
    return Image.fromarray(np.hstack([np.asarray(image) for image in scaled]))


def save_image(image: Image.Image, path: Path) -> None:
    """Write `image` to `path` atomically, in the format that its suffix names."""
    with atomic_write(path) as temporary:
        image.save(temporary)
