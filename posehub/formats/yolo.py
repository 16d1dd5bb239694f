"""YOLO's pose labels: on each line a class, a box as centre and size, and the points, all as fractions."""

import re
from dataclasses import replace

import numpy as np

from posehub.formats.detections import Detection, ImageRecord
from posehub.formats.json_people import build_detection
from posehub.formats.layouts import POINT_COUNTS

_LABEL_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-+.,\deE]+){4,}\s*")
_PREFIX_LENGTH = 5


def is_yolo_text(text: str) -> bool:
    """Whether the first line of `text` that is not blank is a YOLO label."""
    return bool(_LABEL_LINE.fullmatch(text.lstrip().partition("\n")[0]))


def _parse_line(line: str) -> Detection:
    values = np.array(line.split(), float)
    point_values = values[_PREFIX_LENGTH:]
    if not len(point_values):
        raise ValueError("it has a box but no keypoints")
    # A prediction may end in its confidence, its track's id, or both.
    for columns, suffix_length in ((3, 0), (3, 1), (3, 2), (2, 0), (2, 1), (2, 2)):
        length = len(point_values) - suffix_length
        if length / columns in POINT_COUNTS:
            center, extent = values[1:3], values[3:5]
            detection = build_detection(point_values[:length].reshape(-1, columns), {})
            return replace(detection, box=np.r_[center - extent / 2, center + extent / 2])
    raise ValueError(f"the {len(point_values)} numbers after its box are not the keypoints of a known layout")


def parse_yolo(text: str) -> ImageRecord:
    """Parse the labels of one image from `text`. An empty file means an image without people."""
    record = ImageRecord()
    for line_number, line in enumerate(text.splitlines(), 1):
        try:
            record.detections += [_parse_line(line)] if line.strip() else []
        except ValueError as error:
            error.add_note(f"line {line_number}")
            raise
    return record
