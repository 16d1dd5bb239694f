"""Recall in crowds, and false positives: python benchmarks/people.py DATA"""

from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from scipy.optimize import linear_sum_assignment

import posehub
from posehub import skeleton
from posehub.training.photos import iter_labelled_photos, load_empty_photos

MAX_JOINT_ERROR = 0.15  # of a person's size, the square root of their box's area
MIN_LABELLED_JOINTS = 4  # labelled limb joints, for a person to count
MIN_OVERLAP = 0.15  # of the smaller box


def compute_size(box: np.ndarray) -> float:
    return float(np.sqrt((box[2:] - box[:2]).clip(0).prod()))


@dataclass(frozen=True)
class Scene:
    """A photo's labelled `boxes` [N, 4], the largest first, and each one's index in `detected`, or -1."""

    name: str
    boxes: np.ndarray
    matches: np.ndarray
    detected: posehub.Keypoints

    def has_overlap(self) -> bool:
        """Return whether the two largest people overlap, and the second is at least a third of the first's size."""
        if len(self.boxes) < 2:
            return False
        a, b = self.boxes[:2]
        shared = compute_size(np.r_[np.maximum(a[:2], b[:2]), np.minimum(a[2:], b[2:])])
        return shared**2 > MIN_OVERLAP * compute_size(b) ** 2 and compute_size(b) > compute_size(a) / 3


def match_people(row: dict, detected: posehub.Keypoints) -> Scene:
    """Assign detections to the labelled people in `row`; a match has most limb joints within `MAX_JOINT_ERROR`."""
    people = [(np.array(p["box"]), np.array(p["keypoints"])[skeleton.LIMB_JOINTS]) for p in row["people"]]
    people = sorted(
        (p for p in people if (p[1][:, 2] > 0).sum() >= MIN_LABELLED_JOINTS), key=lambda p: -compute_size(p[0])
    )
    fractions = np.zeros((len(people), len(detected)))
    for index, (box, labels) in enumerate(people):
        errors = np.linalg.norm(detected.xy[:, skeleton.LIMB_JOINTS] - labels[:, :2], axis=-1)[:, labels[:, 2] > 0]
        fractions[index] = (errors < MAX_JOINT_ERROR * compute_size(box)).mean(1)
    matches = np.full(len(people), -1)
    for person, match in zip(*linear_sum_assignment(fractions * (fractions > 0.5), maximize=True)):
        matches[person] = match if fractions[person, match] > 0.5 else -1
    return Scene(row["file"], np.array([box for box, _ in people]), matches, detected)


def detect_scenes(data: Path, detector: posehub.Detector) -> list[Scene]:
    """Return the COCO test photos that have a person with at least `MIN_LABELLED_JOINTS`."""
    pairs = [
        pair for pair in iter_labelled_photos(data / "keypoints" / "test.zip") if pair[1]["file"].startswith("coco")
    ]
    scenes = map(match_people, (row for _, row in pairs), detector.detect_many([image for image, _ in pairs]))
    return [scene for scene in scenes if len(scene.boxes)]


def measure_crowds(scenes: list[Scene]) -> dict[str, list[bool]]:
    """Return each measure's outcome for each of its cases."""
    return {
        "The largest person comes first": [scene.matches[0] == 0 for scene in scenes],
        "Both of two overlapping people": [(scene.matches[:2] >= 0).all() for scene in scenes if scene.has_overlap()],
        "A third to two thirds of the largest": [
            match >= 0
            for scene in scenes
            for box, match in zip(scene.boxes, scene.matches)
            if 1 / 3 <= compute_size(box) / compute_size(scene.boxes[0]) <= 2 / 3
        ],
    }


def measure_false_positives(data: Path, detector: posehub.Detector) -> dict[str, list[bool]]:
    """Return whether a person is detected in each photo that has none."""
    sets = {
        "False positives, in `nobody`": [
            posehub.read_photo(file).image for file in sorted((data / "nobody").iterdir())
        ],
        "False positives, in held-out training photos": load_empty_photos(data, held_out=True),
    }
    return {name: [len(people) > 0 for people in detector.detect_many(images)] for name, images in sets.items()}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--detector", "spec", help="NAME@WEIGHTS")
def main(data: Path, spec: str | None) -> None:
    detector = posehub.detector(spec)
    for name, cases in (
        measure_crowds(detect_scenes(data, detector)) | measure_false_positives(data, detector)
    ).items():
        print(f"{name:40}{np.mean(cases):6.1%}  {sum(cases)} of {len(cases)}")


if __name__ == "__main__":
    main()
