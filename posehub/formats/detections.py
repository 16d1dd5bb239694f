"""People as other tools' files list them, and their conversion to `Keypoints`."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from posehub import skeleton
from posehub.structures import Keypoints

Size = tuple[int, int]  # width and height in pixels
# Tools scale confidences and scores differently, so both are compared with their upper quartile in the file.
MIN_RELATIVE_CONFIDENCE, MIN_RELATIVE_SCORE = 0.35, 0.2
COCO_COUNT = 17
_NECK_FRACTION = 0.24  # of the way from the midpoint of the shoulders to the head top


@dataclass(slots=True)
class Detection:
    """One person, as a keypoint file lists them.

    points: [K, 3], x, y and confidence in the file's order and units; see `zero_missing_points`.
    names: the file's names for the points.
    box: [4], x0, y0, x1, y1.
    depth: [K], increasing away from the camera.
    """

    points: np.ndarray
    names: tuple[str, ...] = ()
    box: np.ndarray | None = None
    score: float | None = None
    depth: np.ndarray | None = None


@dataclass
class ImageRecord:
    """The `detections` in one image, and its `size` if the file gives it.

    name: the image's path or id, if the file has one.
    key: otherwise, what distinguishes it from the file's other images.
    """

    detections: list[Detection] = field(default_factory=list)
    size: Size | None = None
    name: str = ""
    key: str = ""


def zero_missing_points(points: np.ndarray) -> np.ndarray:
    """Return `points` [..., 3] with 0 for those that are null or at a placeholder position, (0, 0) or (-1, -1)."""
    x, y, confidence = np.moveaxis(points, -1, 0)
    is_placeholder = (x == y) & ((x == 0) | (x == -1)) & (confidence != 2)
    return np.where((is_placeholder | ~np.isfinite(points).all(-1) | (confidence <= 0))[..., None], 0, points)


def _get_upper_quartile(values: np.ndarray) -> float:
    return float(np.quantile(values[values > 0], 0.75)) if (values > 0).any() else 1


def calibrate_confidences(confidences: np.ndarray) -> np.ndarray:
    """Convert all of one file's `confidences`, or its COCO visibility flags, to values of `Keypoints.seen`."""
    are_flags = np.isin(confidences, (0, 1, 2)).all()  # 1 is occluded but labelled
    relative = confidences / (1 if are_flags else _get_upper_quartile(confidences))
    return np.interp(relative, (0, MIN_RELATIVE_CONFIDENCE, 0.8), (0, skeleton.SEEN, 1))


def reorder_points(values: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """Reorder `values` [..., K, D] of the points named `joints` [K] to [..., 19, D], with 0 for a missing joint."""
    reordered = np.zeros((*values.shape[:-2], skeleton.COUNT, values.shape[-1]))
    present = [index for index, name in enumerate(skeleton.NAMES) if name in joints]
    reordered[..., present, :] = values[..., [joints.index(skeleton.NAMES[index]) for index in present], :]
    return reordered


def _fill_neck_and_head_top(xy: np.ndarray, seen: np.ndarray) -> Keypoints:
    """Build keypoints, estimating a missing neck and head top from the face, or a missing neck from the head top."""
    neck, head_top, visible = skeleton.Joint.NECK, skeleton.Joint.HEAD_TOP, seen > skeleton.SEEN
    from_face = Keypoints.from_coco(xy[:, :COCO_COUNT], seen[:, :COCO_COUNT])
    lacks_both = ~visible[:, COCO_COUNT:].any(1, keepdims=True)
    xy, seen = np.where(lacks_both[..., None], from_face.xy, xy), np.where(lacks_both, from_face.seen, seen)
    anchors = [*skeleton.SHOULDERS, head_top]
    lacks_neck = ~visible[:, neck] & visible[:, anchors].all(1)
    thorax = xy[:, skeleton.SHOULDERS].mean(1)
    xy[lacks_neck, neck] = (thorax + _NECK_FRACTION * (xy[:, head_top] - thorax))[lacks_neck]
    seen[lacks_neck, neck] = seen[:, anchors].min(1)[lacks_neck]
    return Keypoints(xy, seen)


def build_keypoints(images: Sequence[Sequence[Detection]]) -> list[Keypoints]:
    """Convert the detections in each of one file's `images`, which already have PoseHub's 19 points in pixels.

    Each image's people are sorted by box area, largest first. People with a low score or no visible joint are dropped.
    """
    detections = [detection for image in images for detection in image]
    if not detections:
        return [Keypoints.nobody()] * len(images)
    points = np.array([detection.points for detection in detections])
    keypoints = _fill_neck_and_head_top(points[..., :2], calibrate_confidences(points[..., 2]))
    boxes = np.array(
        [bounds if detection.box is None else detection.box for detection, bounds in zip(detections, keypoints.bounds)]
    )
    depths = [detection.depth for detection in detections if detection.depth is not None]
    people = Keypoints(
        keypoints.xy, keypoints.seen, boxes, depth=np.array(depths) if len(depths) == len(detections) else None
    )
    scores = np.array([detection.score for detection in detections], float)  # None becomes NaN
    is_kept = people.visible.any(1) & ~(scores < MIN_RELATIVE_SCORE * _get_upper_quartile(scores))
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1)
    image_indices = np.repeat(np.arange(len(images)), [len(image) for image in images])
    order = np.lexsort([-areas, image_indices])
    people, nobody = people[order[is_kept[order]]], Keypoints.nobody()
    ends = np.bincount(image_indices[is_kept], minlength=len(images)).cumsum().tolist()
    return [people[start:end] if end > start else nobody for start, end in itertools.pairwise([0, *ends])]
