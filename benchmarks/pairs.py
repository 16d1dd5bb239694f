"""Search for two people together, on projected motion capture with known arrangements: python benchmarks/pairs.py DATA

A group is one scene of two people on a floor, and variants of it that each change one thing. The gallery has every
scene from one camera. Each is then queried from another camera, with other statures and the two people in the
opposite order. The right first match is the same scene, with each person assigned to their own counterpart.
"""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import click
import numpy as np

import posehub
from posehub import geometry
from posehub.formats.thumbnails import draw_stick_figure
from posehub.retrieval import MIN_MATCH_SCORE, gravity
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store
from posehub.synthetic.sampling import build_axis_rotation

GROUP_COUNT = 60
VARIANTS = ("base", "facing", "direction", "distance", "first pose", "second pose")
SEPARATION_RANGE = 0.5, 1.3  # metres between the pelvises, along the floor
CAMERA_DISTANCE_RANGE, CAMERA_PITCH_RANGE = (3, 9), (-5, 25)  # metres; degrees
YAW_DIFFERENCE_RANGES = ((0, 30), (45, 180))  # degrees between the gallery's camera and the query's
STATURE_STD, KEYPOINT_STD = 0.06, 0.015  # relative; metres


@dataclass(frozen=True)
class Scene:
    """Two level `poses` [2, 19, 3]. The second stands `separation` metres away, towards `direction` degrees."""

    poses: np.ndarray
    direction: float
    separation: float


def load_poses(data_directory: Path) -> np.ndarray:
    """Return the held-out motion capture [N, 19, 3], in metres and seen by a level camera."""
    poses = np.load(data_directory / "mocap" / "views_test.npz")["pose"][:, 0] / 1000
    return gravity.remove_pitch(poses, gravity.estimate_pitch(poses))  # the file does not record its cameras


def sample_group(poses: np.ndarray, rng: np.random.Generator) -> list[Scene]:
    """Return a scene for each of `VARIANTS`, from four of `poses` [N, 19, 3]."""
    first, second, other_first, other_second = (
        pose @ build_axis_rotation("y", rng.uniform(0, 360)) for pose in rng.choice(poses, 4, replace=False)
    )
    base = Scene(np.stack([first, second]), rng.uniform(0, 360), rng.uniform(*SEPARATION_RANGE))
    return [
        base,
        replace(base, poses=np.stack([first, second @ build_axis_rotation("y", rng.uniform(90, 270))])),
        replace(base, direction=base.direction + rng.uniform(90, 270)),
        replace(base, separation=base.separation + 1),
        replace(base, poses=np.stack([other_first, second])),
        replace(base, poses=np.stack([first, other_second])),
    ]


def project_scene(scene: Scene, yaw: float, rng: np.random.Generator) -> posehub.Keypoints:
    """Return the two people of `scene` with random statures, in a perspective camera at `yaw` degrees."""
    bodies = geometry.at_pelvis(scene.poses) * rng.normal(1, STATURE_STD, (2, 1, 1))
    bodies[..., 1] -= bodies[..., 1].max(1, keepdims=True)  # each one's lowest joint is on the floor
    offset = np.array([scene.separation / 2, 0, 0]) @ build_axis_rotation("y", scene.direction)
    points = bodies + np.stack([-offset, offset])[:, None] + (0, 0.8, 0)
    points = points @ build_axis_rotation("y", yaw) @ build_axis_rotation("x", rng.uniform(*CAMERA_PITCH_RANGE))
    points += rng.normal(0, KEYPOINT_STD, points.shape) + np.array([0, 0, rng.uniform(*CAMERA_DISTANCE_RANGE)])
    return posehub.Keypoints(1000 * points[..., :2] / points[..., 2:] + 1000, np.ones(points.shape[:2]))


def write_gallery(path: Path, pairs: list[posehub.Keypoints]) -> None:
    """Write the new gallery `path`, with a photo for each of `pairs` that is named by its index."""
    photos = [
        IndexedPhoto(
            str(index), "-", Caption(), people=[(records.pack(person), draw_stick_figure(person)) for person in pair]
        )
        for index, pair in enumerate(pairs)
    ]
    with closing(Store(path, create=True)) as store:
        store.write_photos("projected", "", photos)


def name_outcome(index: int, match: posehub.Match) -> str:
    """Return "right", or how the first `match` differs from the query of scene `index`."""
    found = int(match.photo)
    if found == index:
        return "right" if match.person == 1 else "people exchanged"
    if found // len(VARIANTS) != index // len(VARIANTS):
        return "another group"
    variant = VARIANTS[found % len(VARIANTS)]
    return VARIANTS[index % len(VARIANTS)] if variant == "base" else variant


def measure_pairs(poses: np.ndarray, seed: int = 0) -> Iterator[tuple[str, str]]:
    """Yield the first matches' outcomes and scores, for each of `YAW_DIFFERENCE_RANGES`."""
    rng = np.random.default_rng(seed)
    scenes = [scene for _ in range(GROUP_COUNT) for scene in sample_group(poses, rng)]
    yaws = rng.uniform(0, 360, len(scenes))
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "pairs.posehub")
        write_gallery(path, [project_scene(scene, yaw, rng) for scene, yaw in zip(scenes, yaws)])
        with posehub.open_gallery(path, cache=Path(directory)) as gallery:
            for low, high in YAW_DIFFERENCE_RANGES:
                outcomes, right_scores, wrong_scores = Counter[str](), [], []
                for index, (scene, yaw) in enumerate(zip(scenes, yaws)):
                    query = project_scene(scene, yaw + rng.choice([-1, 1]) * rng.uniform(low, high), rng)[::-1]
                    matches = gallery.search(query, pair=True, top=3)
                    outcomes[name_outcome(index, matches[0])] += 1
                    right_scores.append(next((match.score for match in matches if match.photo == str(index)), 0))
                    wrong_scores.append(next(match.score for match in matches if match.photo != str(index)))
                title = f"Cameras {low} to {high} degrees apart"
                yield title, ", ".join(f"{name} {count / len(scenes):.1%}" for name, count in outcomes.most_common())
                right, wrong = (np.mean(np.array(each) >= MIN_MATCH_SCORE) for each in (right_scores, wrong_scores))
                yield f"{title}, scores of {MIN_MATCH_SCORE} or more", f"same scene {right:.1%}, best other {wrong:.1%}"


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(data_directory: Path) -> None:
    """Print each figure on a line."""
    for title, result in measure_pairs(load_poses(data_directory)):
        print(f"{title}: {result}", flush=True)


if __name__ == "__main__":
    main()
