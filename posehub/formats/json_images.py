"""The images in keypoint JSON other than COCO's: one image, a list of frames, or a collection by title."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from posehub.formats.detections import Detection, ImageRecord, Size
from posehub.formats.json_people import POINT_KEYS, build_detection, get_first, is_point_list, parse_person
from posehub.formats.layouts import LAYOUTS
from posehub.media.photos import SUFFIXES

_PEOPLE_KEYS = ("people", "bodies", "instances", "persons")
_FRAME_KEYS = ("frame", "frame_id", "frame_index", "frame_idx", "frame_number", "timestamp", "time")
_SIZE_KEYS = [(f"{prefix}width", f"{prefix}height") for prefix in ("canvas_", "image_", "img_", "frame_", "")]
_EDITOR_POINT_COUNT = len(LAYOUTS["openpose18"].joints)


def parse_size(record: dict[str, Any]) -> Size | None:
    """Return the image's width and height in `record`, if it has them."""
    for keys in _SIZE_KEYS:
        if keys[0] not in record:
            continue
        with suppress(KeyError, ValueError, TypeError, OverflowError):
            width, height = (round(float(record[key])) for key in keys)
            if min(width, height) > 0:
                return width, height
    return None


def _parse_people(value: Any, names: tuple[str, ...], record: dict[str, Any]) -> list[Detection]:
    """Parse `value`, which is found in `record`: a person's points, a person, or a list of either."""
    if isinstance(value, dict) and any(key in value for key in POINT_KEYS):
        return _parse_people(next(filter(None, map(value.get, POINT_KEYS)), []), names, value)
    if is_point_list(value):
        person = parse_person(value, record, names)
        if "width" in record and not person.names and len(person.points) % _EDITOR_POINT_COUNT == 0:
            # The ControlNet editors' presets list all their people's points in one run.
            runs = person.points.reshape(-1, _EDITOR_POINT_COUNT, 3)
            return [replace(person, points=points) for points in runs]
        return [person]
    if isinstance(value, list):
        return [person for item in value if item for person in _parse_people(item, names, {})]
    if isinstance(value, dict) and any(key.endswith(("_keypoints_2d", "_keypoints")) for key in value):
        return []  # only a face or a hand
    raise ValueError(f"{str(value)[:40]!r} stands where a person's keypoints are expected")


def _parse_candidates(record: dict[str, Any]) -> list[Detection]:
    """Parse the output of ControlNet's annotator, in which each row of `subset` has indices into `candidate`."""
    candidates = np.array([[*point[:2], 1] for point in record["candidate"]] + [[0, 0, 0]], float)
    return [build_detection(candidates[np.array(row[:_EDITOR_POINT_COUNT], int)], {}) for row in record["subset"]]


def _is_person(value: Any) -> bool:
    """Whether `value` is one of several people in a image, rather than a image in a list of frames."""
    if not isinstance(value, dict) or parse_size(value) or any(key in value for key in _FRAME_KEYS):
        return False
    return any(key in value for key in POINT_KEYS[:3])


def parse_images(value: Any, names: tuple[str, ...] = ()) -> list[ImageRecord]:
    """Return the images in the JSON `value`, at any depth; none if it has no keypoints. `names` name the points."""
    if is_point_list(value) and (isinstance(value, dict) or isinstance(value[0], list | dict | None)):
        return [ImageRecord(_parse_people(value, names, {}))]
    if isinstance(value, list):
        if value and all(map(_is_person, value)):
            return [ImageRecord(_parse_people(value, names, {}))]
        return _parse_children({str(index): item for index, item in enumerate(value)}, names, None)
    if not isinstance(value, dict):
        return []
    size = parse_size(value)
    if "instance_info" in value:  # mmpose's demos
        own_names = (value.get("meta_info") or {}).get("keypoint_id2name", {})
        return parse_images(value["instance_info"], tuple(own_names[key] for key in sorted(own_names, key=int)))
    if "candidate" in value and "subset" in value:
        return [ImageRecord(_parse_candidates(value), size)]
    if isinstance(people := get_first(value, _PEOPLE_KEYS), list):
        return [ImageRecord(_parse_people(people, names, {}), size)]
    if any(key in value for key in POINT_KEYS):
        return [ImageRecord(_parse_people(value, names, value), size)]
    return _parse_children(value, names, size)


def _parse_children(children: dict[str, Any], names: tuple[str, ...], size: Size | None) -> list[ImageRecord]:
    """Parse each of `children`. Its key names its images, unless it is the only child that has any."""
    parsed = {}
    for key, child in children.items():
        try:
            if records := parse_images(child, names):
                parsed[key] = records
        except ValueError as error:
            error.add_note(f"entry {key}")
            raise
    for key, records in parsed.items():
        for record in records:
            record.size = record.size or size
            if len(records) == 1 and os.path.splitext(key)[1].lower() in SUFFIXES:  # as AlphaPose keys its photos
                record.name = key
            elif len(parsed) > 1 or (key.isdigit() and len(children) > 1):
                record.key = f"{key}#{record.key}" if record.key else key
    return [record for records in parsed.values() for record in records]
