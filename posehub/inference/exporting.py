"""Exporting a photo's pose as a file for other tools."""

import io
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from posehub.errors import InputError
from posehub.files import atomic_write
from posehub.formats.detections import Size
from posehub.formats.keypoints import KeypointOptions
from posehub.formats.openpose import draw_openpose, write_openpose
from posehub.formats.thumbnails import create_blank_photo
from posehub.inference.inputs import QueryLike, check_output_is_not_input, load_query
from posehub.inference.people import detect, lift_people, select_person
from posehub.methods import Detector, Lifter
from posehub.structures import Keypoints

SUFFIXES = (".json", ".png", ".glb")
CANVAS_SIZE = 768  # pixels, for people without a photo


def serialize_pose(suffix: str, people: Keypoints, size: tuple[int, int] | None, pose: np.ndarray) -> bytes:
    """Return the content of a `suffix` file: `pose` [19, 3] for `.glb`, else `people` in an image of `size`.

    If `size` is None, the people are fitted into a square of CANVAS_SIZE.
    """
    if suffix not in SUFFIXES:
        raise InputError(f"a pose is written as one of {', '.join(SUFFIXES)}")
    if suffix == ".glb":
        from posehub.formats.gltf import write_glb

        return write_glb(pose)
    if size is None:
        blank, scale, shift = create_blank_photo(people, CANVAS_SIZE)
        people, size = people.scale_and_translate(scale, shift), blank.size
    if suffix == ".json":
        return json.dumps(write_openpose(people, size)).encode()
    draw_openpose(people, size).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def export(
    source: QueryLike,
    file: str | os.PathLike[str],
    *,
    person: int | None = None,
    detector: str | Detector | None = None,
    lifter: str | Lifter | None = None,
    device: str | None = None,
    time: float | None = None,
    layout: str | Sequence[str] | None = None,
    size: Size | None = None,
) -> None:
    """Write the poses in `source` to `file`: OpenPose's `.json`, its skeleton image as `.png`, or a rigged `.glb`.

    person: only this one, from 0. By default all, or for `.glb` the main person.
    time: the second of a video to take; by default its middle. layout, size: as in `read_keypoints`.
    """
    path = Path(file).expanduser()
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"the name of the file to write must end in one of {', '.join(SUFFIXES)}, unlike {path.name}")
    check_output_is_not_input(path, source)
    query = load_query(source, time=time, options=KeypointOptions(layout, size))
    people = detect(query, detector, device)
    selected = select_person(people, person or 0, query.name)
    pose = lift_people(selected, lifter, device).best[0]
    content = serialize_pose(path.suffix.lower(), people if person is None else selected, query.size, pose)
    with atomic_write(path) as temporary:
        temporary.write_bytes(content)
