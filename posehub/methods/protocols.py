"""The optional capabilities of a detector. It has one if it defines the members, so it need not inherit anything."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

from posehub.structures import Keypoints

if TYPE_CHECKING:
    from PIL.Image import Image


@runtime_checkable
class SupportsJpegDecoding(Protocol):
    """Decodes JPEG files on its own device during indexing."""

    @property
    def decodes_jpeg(self) -> bool:
        """Whether indexing should pass ordinary JPEG files to `decode`."""

    def decode(self, jpegs: Sequence[Any]) -> list["Image"]:
        """Return each `posehub.media.Jpeg` in `jpegs` as an upright RGB image, downscaled by its `factor`.

        The images are passed to `detect_many` next. If this raises a RuntimeError, the core decodes the files.
        """


@runtime_checkable
class SupportsBoxes(Protocol):
    """Predicts keypoints in given boxes, for training and for tracking a partly hidden person."""

    def in_boxes(self, image: "Image", boxes: np.ndarray) -> Keypoints:
        """Return one person for each of `boxes` [N, 4], which are x0, y0, x1, y1 in the pixels of `image`."""


@runtime_checkable
class SupportsTuning(Protocol):
    """Lets a lifter's training loss fine-tune its last layers."""

    def tunable(self) -> Any:
        """Return those layers as a `posehub.training.tuning.Tunable`."""
