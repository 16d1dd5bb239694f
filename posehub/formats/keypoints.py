"""Reading keypoint files: the JSON of COCO, OpenPose, mmpose, MediaPipe and others, and YOLO's pose labels."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from posehub import skeleton
from posehub.errors import InputError, PhotoError
from posehub.formats.coco import is_coco, parse_coco
from posehub.formats.detections import (
    Detection,
    ImageRecord,
    Size,
    build_keypoints,
    calibrate_confidences,
    reorder_points,
    zero_missing_points,
)
from posehub.formats.json_images import parse_images
from posehub.formats.layout_inference import AmbiguousLayoutError, choose_layout
from posehub.formats.layouts import LAYOUTS
from posehub.formats.text import read_text
from posehub.formats.yolo import is_yolo_text, parse_yolo
from posehub.media.image_size import find_photo_size
from posehub.structures import Keypoints

SUFFIXES = (".json", ".txt")
MAX_FRACTION = 2  # coordinates whose median is below this are fractions of the image, not pixels
BODY_POINT_COUNT = 33  # in every layout, the points after these are of the face and the hands
_NO_KEYPOINTS = "it has no keypoints in a known form (COCO, OpenPose, mmpose, AlphaPose, MediaPipe, YOLO)"


@dataclass(frozen=True)
class KeypointOptions:
    """Settings that a keypoint file may not specify itself.

    layout: a name in LAYOUTS, or several for files of different sizes. By default it is inferred.
    size: the images' width and height in pixels, for coordinates that are fractions.
    find_size: returns the size of the photo that a label file describes, which takes precedence over `size`.
    """

    layout: str | Sequence[str] | None = None
    size: Size | None = None
    find_size: Callable[[Path], Size | None] = find_photo_size

    def __post_init__(self) -> None:
        if unknown := [name for name in self.layout_names if name not in LAYOUTS]:
            raise InputError(f"there is no layout {unknown[0]!r}; choose from: {', '.join(LAYOUTS)}")
        size = np.asarray((1, 1) if self.size is None else self.size)
        if size.shape != (2,) or size.dtype.kind not in "iuf" or not ((size >= 1) & (size < np.inf)).all():
            raise InputError(f"size must be a width and a height in pixels, not {self.size!r}")

    @property
    def layout_names(self) -> tuple[str, ...]:
        """`layout` as a tuple."""
        return (self.layout,) if isinstance(self.layout, str) else tuple(self.layout or ())


@dataclass(frozen=True)
class KeypointEntry:
    """The `people` in one image, the largest first, and its `size` if that is known.

    name: the photo's path or id in the file. If the file has none, its own name, with "#KEY" if it has several.
    """

    name: str
    people: Keypoints
    size: Size | None


def has_keypoint_suffix(name: str | os.PathLike[str]) -> bool:
    """Whether a file of this `name` may be a keypoint file."""
    return os.path.splitext(name)[1].lower() in SUFFIXES


def is_keypoint_file(path: Path) -> bool:
    """Whether `path` is JSON, or a text file with YOLO's labels. Other text files are lists of URLs."""
    suffix = path.suffix.lower()
    return suffix == ".json" or (suffix == ".txt" and is_yolo_text(read_text(path)))


def _parse_file(file: Path) -> list[ImageRecord]:
    text = read_text(file)
    if file.suffix.lower() == ".txt" and not text.lstrip().startswith(("{", "[")):
        if text.strip() and not is_yolo_text(text):
            raise ValueError(_NO_KEYPOINTS)
        return [parse_yolo(text)]
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not valid JSON ({error})") from error
    if data == []:  # what mmpose and Ultralytics write for an image without people
        return [ImageRecord()]
    if is_coco(data):
        return parse_coco(data)
    if records := parse_images(data):
        return records
    raise ValueError(_NO_KEYPOINTS)


def _group_detections(records: Iterable[ImageRecord]) -> Iterable[list[Detection]]:
    """Return the detections of `records`, grouped by their number of points and the points' names."""
    groups: dict[tuple[int, tuple[str, ...]], list[Detection]] = defaultdict(list)
    for record in records:
        for detection in record.detections:
            groups[len(detection.points), detection.names].append(detection)
    return groups.values()


def _remove_missing_points(records: Sequence[ImageRecord]) -> list[ImageRecord]:
    """Zero the missing points of `records`, and drop the detections that have no other.

    Returns the records whose coordinates are small enough to be fractions.
    """
    extents: dict[int, float] = {}  # the largest coordinate of each detection that is kept, by its id
    for group in _group_detections(records):
        points = zero_missing_points(np.array([detection.points for detection in group]))
        group_extents, has_points = np.abs(points[..., :2]).max((1, 2), initial=0), points[..., 2].any(1)
        for detection, row, extent, is_kept in zip(group, points, group_extents.tolist(), has_points.tolist()):
            detection.points = row
            if is_kept:
                extents[id(detection)] = extent
    for record in records:
        record.detections = [detection for detection in record.detections if id(detection) in extents]
    return [record for record in records if all(extents[id(each)] <= 5 * MAX_FRACTION for each in record.detections)]


def _convert_to_pixels(record: ImageRecord, file: Path, options: KeypointOptions) -> None:
    """Scale the record's coordinates if they are fractions, by the size in the file, the photo or `options`."""
    points = np.vstack([np.zeros((0, 3)), *(detection.points for detection in record.detections)])
    coordinates = np.abs(points[points[:, 2] > 0, :2])
    if not coordinates.size or np.median(coordinates) >= MAX_FRACTION:
        return
    record.size = record.size or options.find_size(file.parent / (record.name or file.name)) or options.size
    if record.size is None:
        is_mediapipe = len(record.detections[0].points) == len(LAYOUTS["mediapipe"].joints)
        kind = {".txt": "YOLO pose labels"}.get(file.suffix, "MediaPipe landmarks" if is_mediapipe else "keypoints")
        raise ValueError(
            f"its {kind} are fractions of the image, whose size it does not give (as canvas_width and canvas_height);"
            " give it with --size WIDTHxHEIGHT, or put the photo beside the file under the same name"
        )
    for detection in record.detections:
        detection.points = detection.points * (*record.size, 1)
        if detection.box is not None and np.abs(detection.box).max() < MAX_FRACTION:
            detection.box = detection.box * np.tile(record.size, 2)


def _apply_layouts(records: Sequence[ImageRecord], requested: Sequence[str]) -> set[str]:
    """Reorder the points of all `records` to PoseHub's, and return the names of the layouts that they were in."""
    layout_names = set()
    for group in _group_detections(records):
        points, names = np.array([detection.points for detection in group]), group[0].names
        visible = np.zeros(points.shape[:2], bool)
        visible[:, :BODY_POINT_COUNT] = calibrate_confidences(points[:, :BODY_POINT_COUNT, 2]) > skeleton.SEEN
        layout = choose_layout(points[..., :2], visible, names, requested)
        layout_names.add(layout.name)
        for detection, reordered in zip(group, reorder_points(points, layout.joints)):
            detection.points = reordered
            detection.depth = None if detection.depth is None else _reorder_depth(detection.depth, layout.joints)
    return layout_names


def _reorder_depth(depth: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """Return `depth` [K] as [19]. A joint that the layout lacks, such as the neck, takes the shoulders' depth."""
    reordered = reorder_points(depth[:, None], joints)[:, 0]
    return np.where([name in joints for name in skeleton.NAMES], reordered, reordered[skeleton.SHOULDERS].mean())


def _read_entries(path: str | os.PathLike[str], options: KeypointOptions) -> tuple[list[KeypointEntry], set[str]]:
    """Return the entries of one file, and the names of its layouts."""
    file = Path(path).expanduser()
    try:
        records = _parse_file(file)
        listed_count = sum(len(record.detections) for record in records)
        for record in _remove_missing_points(records):
            _convert_to_pixels(record, file, options)
        if listed_count and not any(record.detections for record in records):
            raise ValueError("it lists people, but the third number of every keypoint, its confidence, is 0")
        layout_names = _apply_layouts(records, options.layout_names)
        people = build_keypoints([record.detections for record in records])
        if listed_count and not any(map(len, people)):
            raise ValueError("it lists people, but none has a body joint with a usable position and confidence")
    except PhotoError as error:
        raise PhotoError(os.fspath(path), error.reason) from error
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        location = "".join(f"in {note}, " for note in reversed(getattr(error, "__notes__", ())))
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        if not isinstance(error, ValueError):
            cause = f"its structure is not that of a known keypoint file ({cause})"
        raise PhotoError(os.fspath(path), location + cause) from error
    names = (record.name or (f"{file.name}#{record.key}" if record.key else file.name) for record in records)
    sizes = (record.size or options.size for record in records)
    return list(map(KeypointEntry, names, people, sizes)), layout_names


def read_keypoint_file(path: str | os.PathLike[str], options: KeypointOptions) -> list[KeypointEntry]:
    """Return the entries of one file. Raises PhotoError, with the cause, if it is unreadable or ambiguous."""
    return _read_entries(path, options)[0]


def read_keypoint_files(
    files: Iterable[Path], options: KeypointOptions
) -> dict[Path, list[KeypointEntry] | PhotoError]:
    """Return each file's entries, or its error. An ambiguous file takes the layout of the others in its directory."""
    results: dict[Path, list[KeypointEntry] | PhotoError] = {}
    layouts_by_directory: dict[Path, set[str]] = defaultdict(set)
    for file in files:
        try:
            results[file], layout_names = _read_entries(file, options)
            layouts_by_directory[file.parent] |= layout_names
        except PhotoError as error:
            results[file] = error
    for file, result in results.items():
        if isinstance(result, PhotoError) and isinstance(cause := result.__cause__, AmbiguousLayoutError):
            shared = layouts_by_directory[file.parent].intersection(layout.name for layout in cause.candidates)
            if len(shared) == 1:
                with suppress(PhotoError):
                    results[file] = read_keypoint_file(file, replace(options, layout=shared.pop()))
    return results


def read_keypoint_directory(directory: Path, options: KeypointOptions) -> list[KeypointEntry | PhotoError]:
    """Return the entries of the keypoint files in and below `directory`, named relative to it, and the errors."""
    paths = (path for path in sorted(directory.rglob("*")) if has_keypoint_suffix(path) and path.is_file())
    files = [path for path in paths if not any(part.startswith(".") for part in path.relative_to(directory).parts)]
    if not files:
        raise PhotoError(str(directory), "it is a directory without keypoint files")
    entries: dict[str, KeypointEntry | PhotoError] = {}
    for file, result in read_keypoint_files(files, options).items():
        relative = file.relative_to(directory)
        if isinstance(result, PhotoError):
            entries[relative.as_posix()] = result
            continue
        for entry in result:
            name = (relative.parent / entry.name).as_posix()
            name = f"{relative.as_posix()}/{entry.name}" if name in entries else name
            entries[name] = replace(entry, name=name)
    return list(entries.values())


def read_keypoints(
    path: str | os.PathLike[str], layout: str | Sequence[str] | None = None, size: Size | None = None
) -> dict[str, Keypoints]:
    """Return the people of each photo in a keypoint file, or in a directory of them, by name and the largest first.

    layout: the order of the points, such as "body25b", where it cannot be inferred.
    size: the images' width and height, where coordinates are fractions and the file gives no size.
    """
    options, expanded = KeypointOptions(layout, size), Path(path).expanduser()
    people = {}
    for entry in read_keypoint_directory(expanded, options) if expanded.is_dir() else read_keypoint_file(path, options):
        if isinstance(entry, PhotoError):
            raise entry
        people[entry.name] = entry.people
    return people


read_coco = read_keypoints
