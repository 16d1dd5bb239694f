"""An instant detector, and tiny photos and videos that it tells apart."""

import io

import numpy as np
from PIL import Image

import posehub
import video_fixtures


class ColorDetector(posehub.Detector):
    """Finds one person, whose pose is seeded by the color of the first pixel."""

    name = "color"

    def detect(self, image, most=None):
        xy = np.random.default_rng(image.getpixel((0, 0))).uniform(0, 32, (1, 19, 2))
        return posehub.Keypoints(xy, np.ones((1, 19)))


def create_photo(number):
    Image.new("RGB", (32, 32), (number % 256, number // 256, 0)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def create_video(number):
    """A one-second MP4 with two poses, which differ for each `number`."""
    images = [Image.new("RGB", (32, 32), (number * 40 % 250, number // 6 * 20 % 250, blue)) for blue in (0, 255)]
    file = io.BytesIO()
    file.name = "video.mp4"
    return video_fixtures.write_test_video(file, images, [0, 0.5]).getvalue()
