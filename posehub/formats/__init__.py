"""Reads and writes other tools' pose files, and draws results."""

from posehub.formats.coco import write_coco
from posehub.formats.drawing import SIDE_COLORS, get_link_side
from posehub.formats.keypoints import read_coco, read_keypoints
from posehub.formats.tables import format_csv
from posehub.formats.thumbnails import draw_stick_figure, map_to_thumbnail

__all__ = [
    "SIDE_COLORS",
    "draw_stick_figure",
    "format_csv",
    "get_link_side",
    "map_to_thumbnail",
    "read_coco",
    "read_keypoints",
    "write_coco",
]
