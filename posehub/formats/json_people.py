"""One person in keypoint JSON, in any of the shapes that tools give a list of points."""

import math
from contextlib import suppress
from typing import Any

import numpy as np

from posehub.formats.detections import Detection, zero_missing_points
from posehub.formats.layouts import LAYOUTS, POINT_COUNTS

# In order of preference. OpenPose 1.0 has "pose_keypoints"; "joints" is OpenPose 0.x's and MPII's.
POINT_KEYS: tuple[str, ...] = (
    "pose_keypoints_2d",
    "pose_keypoints",
    "keypoints",
    "joints",
    "pose_landmarks",
    "poseLandmarks",
)
POINT_KEYS += ("landmarks", "landmark", "pose_world_landmarks", "world_landmarks", "worldLandmarks")
_CONFIDENCE_KEYS = ("visibility", "score", "confidence", "conf", "visible")
_CONFIDENCE_LIST_KEYS = ("keypoint_scores", "joints_vis")
_MEDIAPIPE = LAYOUTS["mediapipe"].joints
_MEDIAPIPE_HIPS = [_MEDIAPIPE.index("left_hip"), _MEDIAPIPE.index("right_hip")]
# Points in metres are drawn at this scale, about this position, in pixels.
PIXELS_PER_METRE, METRIC_ORIGIN = 300, 512


def get_first(record: dict[str, Any], keys: tuple[str, ...]) -> Any:
    """Return the value of the first of `keys` that is in `record` and not null, or None."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, list | dict)


def _is_point(value: Any) -> bool:
    if isinstance(value, dict):
        position = value.get("position", value)
        return isinstance(position, dict) and "x" in position and "y" in position and _is_scalar(position["x"])
    return isinstance(value, list) and 2 <= len(value) <= 5 and all(map(_is_scalar, value))


def is_point_list(value: Any) -> bool:
    """Whether `value` is one person's points: flat numbers, points in a list or by name, or columns x and y."""
    if isinstance(value, dict) and isinstance(value.get("x"), list):
        return isinstance(value.get("y"), list)
    if not isinstance(value, list | dict):
        return False
    if isinstance(value, list) and len(value) > 5 and all(type(item) in (int, float) for item in value[:6]):
        return True
    items = [item for item in (value.values() if isinstance(value, dict) else value) if item not in (None, [])]
    if isinstance(value, list) and len(items) > 5 and _is_scalar(items[0]):
        return True
    return len(value) > 3 and bool(items) and all(map(_is_point, items))


def _parse_rows(value: Any, name_count: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """Return `value` as rows [K, D] that start with x and y, and the names that it gives them. Null becomes NaN."""
    if isinstance(value, dict) and isinstance(value.get("x"), list):
        confidences = get_first(value, _CONFIDENCE_KEYS)
        return np.array([value["x"], value["y"], *([confidences] if confidences else [])], float).T, ()
    names, items = (tuple(value), list(value.values())) if isinstance(value, dict) else ((), value)
    first = next((item for item in items if item not in (None, [])), None)
    if isinstance(first, dict):
        points = [(item or {}).get("position", {}) | (item or {}) for item in items]
        rows = np.array([[p.get("x"), p.get("y"), get_first(p, _CONFIDENCE_KEYS)] for p in points], float)
        if not names and (name_key := next((key for key in ("name", "part") if key in first), None)):
            names = tuple(str(point.get(name_key, "")) for point in points)
        # Some versions of MediaPipe leave the visibility of every landmark out, or at 0.
        has_confidences = np.nansum(rows[:, 2]) > 0 or not ("z" in first or np.isnan(rows[:, 2]).all())
        return rows if has_confidences else rows[:, :2], names
    if isinstance(first, list):
        if any(item and len(item) != len(first) for item in items):
            raise ValueError("its keypoints do not all have the same number of values")
        return np.array([item or [None] * len(first) for item in items], float), names
    counts = {name_count, *POINT_COUNTS}
    columns = next((count for count in (3, 2) if len(items) / count in counts), 3)
    if len(items) == 4 * len(_MEDIAPIPE) and not name_count:
        columns = 4
    if len(items) % columns:
        raise ValueError(f"its keypoints are {len(items)} numbers, not an x, a y and a confidence for each point")
    return np.array(items, float).reshape(-1, columns), ()


def _parse_box(record: dict[str, Any]) -> np.ndarray | None:
    """Return the box as x0, y0, x1, y1, or None if it is missing or invalid: the keypoints then give the box."""
    value = get_first(record, ("bbox", "box"))
    with suppress(ValueError, TypeError, KeyError):
        # Ultralytics and mmpose give corners, and the others x, y, width and height.
        is_corners = isinstance(value, dict) or "keypoint_scores" in record
        if isinstance(value, dict):
            value = [value[key] for key in ("x1", "y1", "x2", "y2")]
        left, top, right, bottom = np.array(value, float).ravel()[:4].tolist()
        if not is_corners:
            right, bottom = left + right, top + bottom
        if -math.inf < left < right < math.inf and -math.inf < top < bottom < math.inf:
            return np.array([left, top, right, bottom])
    return None


def _parse_score(record: dict[str, Any]) -> float | None:
    with suppress(ValueError, TypeError):
        return np.array(get_first(record, ("score", "bbox_score", "confidence")), float).item()
    return None


def _convert_mmpose_3d(rows: np.ndarray, confidences: np.ndarray, names: tuple[str, ...]) -> Detection:
    """Convert mmpose's 3D `rows` [K, 3], which are the camera's -x, its depth and the height, in metres."""
    x, depth, height = (rows - np.nanmean(rows, 0)).T
    is_on_ground = np.nanmin(rows[:, 2]) == 0  # mmpose's default
    if np.nanstd(depth) > 2 * np.nanstd(height) and not is_on_ground:
        raise ValueError("its keypoints are 3D, and their third coordinate is not the height as in mmpose's results")
    if not 0.1 < np.nanstd(np.c_[x, depth, height]) < 1:
        raise ValueError("its keypoints are 3D, but not in metres as in mmpose's results")
    points = np.c_[METRIC_ORIGIN - PIXELS_PER_METRE * np.c_[x, height], confidences]
    # The depth of the whole-body models has the opposite sign in some versions, so only the lifters' is used.
    has_depth = len(rows) == len(LAYOUTS["h36m"].joints) and np.isfinite(depth).all()
    return Detection(points, names, depth=PIXELS_PER_METRE * depth if has_depth else None)


def build_detection(rows: np.ndarray, record: dict[str, Any], names: tuple[str, ...] = ()) -> Detection:
    """Build a person from `rows` [K, 2 to 5], and from the box, score and confidences in their JSON `record`."""
    listed = get_first(record, _CONFIDENCE_LIST_KEYS)
    if listed is None and rows.shape[1] == 3 and len(rows) != len(_MEDIAPIPE) and rows[:, 2].min(initial=0) >= 0:
        return Detection(rows, names, _parse_box(record), _parse_score(record))  # x, y and confidence, as is usual
    rows = np.where(np.isinf(rows), np.nan, rows)
    confidences = np.ones(len(rows)) if listed is None else np.array(listed, float).ravel()
    if len(confidences) != len(rows):
        raise ValueError(f"it has {len(rows)} keypoints and {len(confidences)} confidences")
    is_mediapipe, third = len(rows) == len(_MEDIAPIPE), rows[:, 2:3].ravel()
    has_z = np.count_nonzero((third < 0) & (third != -1)) > len(rows) / 10  # a confidence is not negative
    if listed is not None:
        is_in_pixels = np.nanmax(np.abs(rows[:, :2]), initial=0) > 10 and not has_z and (third < 10).all()
        if len(third) and not is_in_pixels and not np.array_equal(third, confidences):
            return _convert_mmpose_3d(rows[:, :3], confidences, names)
    elif rows.shape[1] > 3 and is_mediapipe:  # x, y, z, visibility
        confidences = rows[:, 3]
    elif rows.shape[1] > 3 or (has_z and not is_mediapipe):
        raise ValueError("its keypoints are 3D, with unknown axes; save them as x, y and confidence")
    elif len(third) and not has_z:
        confidences = third
    points = np.concatenate([rows[:, :2], confidences[:, None]], 1)
    points = zero_missing_points(points) if is_mediapipe else points
    if is_mediapipe and (points[:, :2] < 0).any() and np.abs(rows[_MEDIAPIPE_HIPS, :2].mean(0)).max() < 0.02:
        points[:, :2] = METRIC_ORIGIN + PIXELS_PER_METRE * points[:, :2]  # world landmarks: metres from the hips
    return Detection(points, names, _parse_box(record), _parse_score(record))


def parse_person(value: Any, record: dict[str, Any], names: tuple[str, ...] = ()) -> Detection:
    """Parse the points `value`, for which `is_point_list` holds, of the person `record`. `names` are the file's."""
    rows, own_names = _parse_rows(value, len(names))
    return build_detection(rows, record, own_names or names)
