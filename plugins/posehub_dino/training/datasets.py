"""The real training photos, as fixed-size squares whose coordinates run from -1 to 1."""

import io
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from posehub import skeleton
from posehub.devices import cores
from posehub.training.photos import VIEW_COUNTS, iter_labelled_files
from posehub_dino.windows import PADDING_VALUE

SQUARE_SIZE = 336  # pixels
CONTEXT_SCALE = 1.8  # a person's square over the longer side of their box
MAX_BOXES, MIN_PERSON_PIXELS = 12, 72
SOURCE_WEIGHTS = {"street": 4, "yoga": 2.5}  # these photos are few, and most like real queries


class JpegStack:
    """uint8 images [N, 3, S, S] that stay compressed until indexed; decoded, the photos would take 8 GB."""

    def __init__(self, files: Sequence[bytes]) -> None:
        self.files = files

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, rows: Tensor) -> Tensor:
        images = [np.asarray(Image.open(io.BytesIO(self.files[row]))) for row in rows.tolist()]
        return torch.from_numpy(np.array(images, np.uint8).reshape(-1, SQUARE_SIZE, SQUARE_SIZE, 3)).permute(0, 3, 1, 2)


@dataclass
class PersonDataset:
    """N people, each in a square.

    pixels: uint8 [N, 3, S, S], or premultiplied RGBA for rendered people.
    labels: [N, 19, 4]: x, y, the visibility code, and a model-labelled depth or NaN.
    boxes: [N, 4]. poses: [N, 19, 3] in metres. pose_weights: [N], the weight of each pose's loss.
    sample_weights: [N]. is_drawing: [N] booleans.
    """

    pixels: Tensor | JpegStack
    labels: Tensor
    boxes: Tensor
    poses: Tensor
    pose_weights: Tensor
    sample_weights: Tensor
    is_drawing: Tensor


@dataclass
class SceneDataset:
    """N whole photos: uint8 `pixels` [N, 3, S, S], person `boxes` [N, 12, 4], and the photos' `half_sizes` [N, 2]."""

    pixels: Tensor | JpegStack
    boxes: Tensor
    half_sizes: Tensor


def _crop_square(image: Image.Image, center: np.ndarray, side: float, compress: bool) -> tuple[Any, np.ndarray, float]:
    """Return the square as JPEG bytes or an array [3, S, S], with the exact center and half side that were cropped."""
    side, corner = round(side), (center - side / 2).round().astype(int)
    canvas = Image.new("RGB", (side, side), (PADDING_VALUE,) * 3)
    canvas.paste(image, tuple((-corner).tolist()))
    square, buffer = canvas.resize((SQUARE_SIZE, SQUARE_SIZE), Image.Resampling.BICUBIC), io.BytesIO()
    if compress:
        square.save(buffer, "JPEG", quality=95)
    return buffer.getvalue() or np.asarray(square).transpose(2, 0, 1), corner + side / 2, side / 2


def _crop_photo(encoded: bytes, row: dict[str, Any], compress: bool) -> tuple[list[tuple], list[tuple]]:
    """Return one photo's rows of `PersonDataset` and of `SceneDataset`."""
    image, people, scenes = Image.open(io.BytesIO(encoded)).convert("RGB"), [], []
    for person in row["model_people"]:
        box = np.reshape(person["box"], (2, 2))
        if (longer_side := np.ptp(box, axis=0).max()) >= MIN_PERSON_PIXELS:
            pixels, center, half = _crop_square(image, box.mean(0), longer_side * CONTEXT_SCALE, compress)
            points = np.c_[person["keypoints"], person.get("depth", [np.nan] * skeleton.COUNT)]
            weight = SOURCE_WEIGHTS.get(row["file"].partition("/")[0], 1) * (1 if longer_side >= 100 else 0.5)
            labels = (points - [*center, 0, 0]) / [half, half, 1, half]
            people.append((pixels, labels, ((box - center) / half).ravel(), weight))
    if row["boxes"] is not None:
        pixels, center, half = _crop_square(image, np.array(image.size) / 2, max(image.size), compress)
        boxes, labelled = np.zeros((MAX_BOXES, 4)), np.reshape(row["boxes"], (-1, 4))
        labelled = labelled[np.argsort(-(labelled[:, 2:] - labelled[:, :2]).prod(1))][:MAX_BOXES]
        boxes[: len(labelled)] = (labelled - np.tile(center, 2)) / half
        scenes.append((pixels, boxes, np.array(image.size) / 2 / half))
    return people, scenes


def _stack_rows(rows: list[tuple], device: str) -> tuple[Tensor | JpegStack, list[Tensor]]:
    images, *columns = zip(*rows)
    pixels = JpegStack(images) if isinstance(images[0], bytes) else torch.from_numpy(np.stack(images)).to(device)
    return pixels, [torch.tensor(np.array(column), dtype=torch.float32, device=device) for column in columns]


def load_photos(data_directory: Path, device: str) -> tuple[PersonDataset, SceneDataset]:
    """Load the training archives onto `device`, except the photos that `load_empty_photos` holds out."""
    files = []
    for name in VIEW_COUNTS:
        empty_indices = itertools.count()
        for encoded, row in iter_labelled_files(data_directory / "keypoints" / name):
            if row["boxes"] != [] or next(empty_indices) % 3 != 2:
                files.append((encoded, row))
    with ThreadPoolExecutor(cores()) as pool:
        cropped = list(pool.map(partial(_crop_photo, compress=device == "cpu"), *zip(*files)))
    pixels, (labels, boxes, weights) = _stack_rows([row for people, _ in cropped for row in people], device)
    poses, zeros = weights.new_zeros(len(pixels), skeleton.COUNT, 3), torch.zeros_like(weights)
    scene_pixels, scene_columns = _stack_rows([row for _, scenes in cropped for row in scenes], device)
    people = PersonDataset(pixels, labels, boxes, poses, zeros, weights, zeros.bool())
    return people, SceneDataset(scene_pixels, *scene_columns)
