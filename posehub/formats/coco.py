"""Reads and writes COCO keypoint JSON."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from posehub import skeleton
from posehub.formats.detections import COCO_COUNT, Detection, ImageRecord
from posehub.formats.json_images import parse_size
from posehub.formats.json_people import POINT_KEYS, get_first, is_point_list, parse_person
from posehub.structures import Keypoints

COCO_NAMES = skeleton.NAMES[:COCO_COUNT]
_IMAGE_KEYS = ("image_id", "image")  # of a result; the second is in MPII's annotations


def is_coco(data: Any) -> bool:
    """Whether the JSON `data` is COCO annotations, or a list of results that each name their photo."""
    if isinstance(data, list):
        first = data[0] if data and isinstance(data[0], dict) else {}
        return get_first(first, _IMAGE_KEYS) is not None and any(key in first for key in POINT_KEYS[2:4])
    return isinstance(data, dict) and "annotations" in data


def _format_id(value: Any) -> str:
    """Return an id as text, the same for 7, 7.0 and "7"."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _parse_annotation(annotation: dict[str, Any], names: tuple[str, ...]) -> Detection | None:
    points = get_first(annotation, POINT_KEYS)
    if not points or str(annotation.get("iscrowd")).strip().lower() in ("1", "1.0", "true"):
        return None
    if not (is_point_list(points) or (isinstance(points, list) and not isinstance(points[0], list | dict))):
        raise ValueError("its keypoints are not a list of numbers")
    detection = parse_person(points, annotation, names)
    if (extra := annotation.get("extra_keypoints")) and len(detection.points) == COCO_COUNT:  # see `write_coco`
        all_points = np.concatenate([detection.points, parse_person(extra, {}).points])
        return replace(detection, points=all_points, names=tuple(skeleton.NAMES))
    return detection


def parse_coco(data: Any) -> list[ImageRecord]:
    """Return the photos in `data`, for which `is_coco` holds. Without `images`, they are named by `image_id`."""
    if isinstance(data, list):
        data = {"annotations": data}
    by_name: dict[str, ImageRecord] = {}
    by_id: dict[str, ImageRecord] = {}
    for image in data.get("images") or []:
        name = str(image.get("file_name") or image["id"])
        by_id[_format_id(image["id"])] = by_name.setdefault(name, ImageRecord(size=parse_size(image), name=name))
    categories = data.get("categories") or []
    names = {
        _format_id(category.get("id")): tuple(map(str, category.get("keypoints") or ())) for category in categories
    }
    default_names = next(iter(names.values())) if len(names) == 1 else ()
    for index, annotation in enumerate(data["annotations"]):
        try:
            detection = _parse_annotation(
                annotation, names.get(_format_id(annotation.get("category_id")), default_names)
            )
            if (image_id := get_first(annotation, _IMAGE_KEYS)) is None:
                raise KeyError("image_id")
            image_id = _format_id(image_id)
            if image_id not in by_id and not data.get("images"):
                by_id[image_id] = by_name[image_id] = ImageRecord(name=image_id)
            if detection is not None:
                if image_id not in by_id:
                    raise ValueError(f"its image_id {image_id} is not among the images")
                by_id[image_id].detections.append(detection)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            error.add_note(f"annotation {index}")
            raise
    if data["annotations"] and not any(record.detections for record in by_name.values()):
        raise ValueError("none of its annotations has a person's keypoints")
    return list(by_name.values())


def write_coco(people: Mapping[str, Keypoints], sizes: Mapping[str, tuple[int, int]] | None = None) -> dict[str, Any]:
    """Return COCO keypoint JSON, as a dict, for `people`, which maps photo names to keypoints.

    `sizes` maps photo names to their width and height. The keypoints are COCO's 17, with v = 2 where visible. `neck`
    and `head_top` are stored in the same form in `extra_keypoints`.
    """
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, (name, keypoints) in enumerate(people.items(), 1):
        images.append({"id": image_id, "file_name": name})
        if sizes and name in sizes:
            images[-1]["width"], images[-1]["height"] = sizes[name]
        for xy, visible, box, confidence in zip(
            keypoints.xy, keypoints.visible, keypoints.bounds.tolist(), keypoints.confidence
        ):
            rows = [[round(x, 2), round(y, 2), 2] if v else [0, 0, 0] for (x, y), v in zip(xy.tolist(), visible)]
            width, height = box[2] - box[0], box[3] - box[1]
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": 1,
                    "iscrowd": 0,
                    "bbox": [round(value, 2) for value in (*box[:2], width, height)],
                    "area": round(width * height, 2),
                    "score": round(float(confidence.mean()), 4),
                    "num_keypoints": int(visible[:17].sum()),
                    "keypoints": [value for row in rows[:17] for value in row],
                    "extra_keypoints": [value for row in rows[17:] for value in row],
                }
            )
    links = [[a + 1, b + 1] for a, b in skeleton.LINKS if max(a, b) < 17]
    category = {"id": 1, "name": "person", "supercategory": "person", "keypoints": COCO_NAMES, "skeleton": links}
    return {"info": {"description": "PoseHub"}, "images": images, "annotations": annotations, "categories": [category]}
