"""The person heads' output. What the detection logic checks is computed for a whole batch at once, as arrays."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from posehub import Keypoints, skeleton
from posehub_dino.boxes import Box
from posehub_dino.onnx_engine import Outputs
from posehub_dino.windows import Window

_JOINT_BITS = 1 << np.arange(skeleton.COUNT)
_LIMB_JOINTS = np.array(skeleton.LIMB_JOINTS)


def build_joint_mask(joints: Iterable[int]) -> int:
    """Return the bit mask of the indices `joints`, to test against `PersonPrediction.visible_mask`."""
    return sum(1 << joint for joint in set(joints))


class PersonPrediction(NamedTuple):
    """The prediction for `box`, from the network's `outputs` for `window`. Lengths are in the photo's pixels.

    xy: the keypoints [19, 2].
    logit: that the box contains a person.
    visible_mask: bit j is set if joint j is visible.
    keypoint_box: the box around the visible joints; inverted and infinite if there is none.
    confidence_sum: of `Keypoints.confidence` over the joints.
    certainty: the limb joints' mean probability of being either at their peak or not visible.
    """

    box: Box
    window: Window
    outputs: Outputs
    xy: np.ndarray
    logit: float
    visible_mask: int
    keypoint_box: Box
    confidence_sum: float
    certainty: float

    def list_visible_points(self) -> list[list[float]]:
        """Return the x and y of each visible joint."""
        return [point for joint, point in enumerate(self.xy.tolist()) if self.visible_mask >> joint & 1]


def _stack_outputs(outputs: Sequence[Outputs], names: Iterable[str]) -> Outputs:
    """Return the arrays `names` of `outputs`, each with a leading batch axis."""
    arrays = {name: np.array([output[name] for output in outputs]) for name in names}
    return arrays | {"seen": np.minimum(np.maximum(arrays["seen"], 0), 1)}


def _stack_transforms(windows: Iterable[Window]) -> tuple[np.ndarray, np.ndarray]:
    """Return the scales [B, 1, 1] and offsets [B, 1, 2] from the coordinates of `windows` to the photos' pixels."""
    transforms = np.array([(window.side, *window.corner) for window in windows], np.float32)[:, None]
    return transforms[..., :1], transforms[..., 1:]


def build_predictions(
    boxes: Sequence[Box], windows: Sequence[Window], outputs: Sequence[Outputs]
) -> list[PersonPrediction]:
    """Return a prediction for each of `boxes`, from the `outputs` of `Network.predict_keypoints` for its window."""
    arrays = _stack_outputs(outputs, ("xy", "seen", "sharpness", "person"))
    scales, offsets = _stack_transforms(windows)
    xy, seen = arrays["xy"] * scales + offsets, arrays["seen"]
    visible = seen > skeleton.SEEN
    confidence = visible * seen * arrays["sharpness"]
    points = np.where(visible[..., None], xy, np.nan)
    corners = np.fmin.reduce(points, 1, initial=np.inf), np.fmax.reduce(points, 1, initial=-np.inf)
    columns = (
        arrays["person"],
        visible @ _JOINT_BITS,
        np.concatenate(corners, 1),
        confidence.sum(1),
        np.maximum(confidence, 1 - seen)[:, _LIMB_JOINTS].sum(1) / len(_LIMB_JOINTS),
    )
    return list(map(PersonPrediction, boxes, windows, outputs, xy, *(column.tolist() for column in columns)))


def build_keypoints(photos: Sequence[Sequence[PersonPrediction]]) -> list[Keypoints]:
    """Return the `Keypoints` of each of `photos`, which are lists of predictions."""
    predictions = list(itertools.chain.from_iterable(photos))
    if not predictions:
        return [Keypoints.nobody()] * len(photos)
    names = predictions[0].outputs.keys() - {"person"}
    fields = _stack_outputs([prediction.outputs for prediction in predictions], names)
    scales, offsets = _stack_transforms(prediction.window for prediction in predictions)
    fields["xy"] = fields["xy"] * scales + offsets
    fields["depth"] *= scales[:, 0]
    for axis in (0, 1):
        fields["samples"][..., axis] = fields["samples"][..., axis] * scales + offsets[..., axis, None]
    people = Keypoints(box=np.array([prediction.box for prediction in predictions]), **fields)  # type: ignore[arg-type]
    ranges = itertools.pairwise(itertools.accumulate(map(len, photos), initial=0))
    return [people[start:end] if end > start else Keypoints.nobody() for start, end in ranges]
