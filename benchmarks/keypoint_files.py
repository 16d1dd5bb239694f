"""Indexing one large COCO keypoint file, and opening it again: python benchmarks/keypoint_files.py"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np

import posehub
from posehub import synthetic
from posehub.formats.coco import COCO_NAMES

POSE_COUNT = 400


def write_keypoint_file(path: Path, person_count: int) -> None:
    """Write `person_count` noisy copies of the built-in poses to `path` as COCO JSON, each in its own image."""
    rng = np.random.default_rng(0)
    poses = posehub.Keypoints.join([synthetic.get_pose(number).to_keypoints() for number in range(POSE_COUNT)])
    xy = 2 * poses.xy[rng.integers(POSE_COUNT, size=person_count), :17] + rng.normal(0, 3, (person_count, 17, 2))
    points = np.dstack([xy, np.full((person_count, 17), 2)]) * (rng.random((person_count, 17, 1)) > 0.1)
    boxes = np.hstack([xy.min(1), np.ptp(xy, axis=1)]).round(2).tolist()
    images = [{"id": key, "file_name": f"{key:06}.jpg", "width": 512, "height": 512} for key in range(person_count)]
    annotations = [
        {"id": key, "image_id": key, "category_id": 1, "iscrowd": 0, "bbox": box, "keypoints": keypoints}
        for key, (box, keypoints) in enumerate(zip(boxes, points.reshape(person_count, -1).round(2).tolist()))
    ]
    categories = [{"id": 1, "name": "person", "keypoints": COCO_NAMES}]
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


def measure_step[Result](name: str, function: Callable[[], Result]) -> Result:
    """Call `function`, and print its wall-clock and CPU seconds after `name`."""
    start, start_cpu = time.perf_counter(), sum(os.times()[:4])
    result = function()
    print(f"{name}: {time.perf_counter() - start:.2f} s ({sum(os.times()[:4]) - start_cpu:.2f} CPU s)", flush=True)
    return result


@click.command()
@click.option("--people", "person_count", default=100_000)
def main(person_count: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        directory, query = Path(temporary), synthetic.get_pose(601).to_keypoints()
        write_keypoint_file(path := directory / "people.json", person_count)
        with measure_step("Indexing", lambda: posehub.open_gallery(path, cache=directory)) as gallery:
            assert len(gallery) == person_count
            measure_step("Lifting and embedding", gallery.prepare)
        with measure_step("Opening it again", lambda: posehub.open_gallery(path, cache=directory)) as gallery:
            measure_step("The first search", lambda: gallery.search(query))


if __name__ == "__main__":
    main()
