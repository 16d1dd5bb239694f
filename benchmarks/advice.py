"""Whether advice is silent when it should be, and right when it is given: python benchmarks/advice.py DATA"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

import posehub
from posehub import geometry, skeleton
from posehub.comparison import Reference, load_subject
from posehub.retrieval import Options
from posehub.skeleton import joints
from posehub.synthetic.pose_templates import PoseTemplate
from posehub.synthetic.sampling import build_axis_rotation, sample_pose

COPIES = {
    "dimmed": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(max(image.size) / 250)),
    "greyscale": ImageOps.grayscale,
    "mirrored": ImageOps.mirror,
}
START = PoseTemplate("hanging out low_out forward cheering waving guard hip out+hanging forward+hip", "straight apart")
CHAINS = {"arm": ("shoulder", "elbow", "wrist"), "leg": ("hip", "knee", "ankle")}
# The direction in which each word moves a left limb of a person who faces the camera.
DIRECTIONS = {
    "raise": (0, -1, 0),
    "lower": (0, 1, 0),
    "out to the side": (1, 0, 0),
    "inward": (-1, 0, 0),
    "forward": (0, 0, -1),
    "back": (0, 0, 1),
}


def check_copies(photos: list[Path]) -> list[bool]:
    """Return whether each of the COPIES of each of `photos` gets advice against it. Undetected people are left out."""
    detector, lifter, has_advice = posehub.detector(), posehub.lifter(), []
    for image in (posehub.read_photo(photo).image for photo in photos):
        with suppress(posehub.NobodyError):
            reference = Reference(load_subject(image, 0, "", detector, lifter), lifter, posehub.matcher(), Options())
            for make_copy in COPIES.values():
                with suppress(posehub.NobodyError):
                    copy = load_subject(make_copy(image), 0, "", detector, lifter)
                    has_advice.append(bool(reference.compare(copy).advice))
    return has_advice


@dataclass(frozen=True)
class Change:
    """From `query` to `reference`, both [19, 3], the `limb` on `side` swings whole, or else bends."""

    query: np.ndarray
    reference: np.ndarray
    side: str
    limb: str
    swings: bool

    def judge_tip(self, tip: str) -> str:
        """Return "right" if `tip` names this limb and only directions that it takes, "opposite" if it is right for
        the reverse change, "silent" if it is empty, and otherwise "other".
        """
        reverse = Change(self.reference, self.query, self.side, self.limb, self.swings)
        if not tip:
            return "silent"
        return "right" if self._is_described_by(tip) else "opposite" if reverse._is_described_by(tip) else "other"

    def _is_described_by(self, tip: str) -> bool:
        root, middle, end = joints(*(f"{self.side}_{name}" for name in CHAINS[self.limb]))
        if not self.swings:
            bends = geometry.bend(self.reference, root, middle, end) > geometry.bend(self.query, root, middle, end)
            return tip.startswith(f"{'bend' if bends else 'straighten'} your {self.side} {CHAINS[self.limb][1]}")
        move = geometry.unit(self.reference[middle] - self.query[middle]) * (1 if self.side == "left" else -1, 1, 1)
        cosines = [move @ direction for word, direction in DIRECTIONS.items() if word in tip]
        return f"your {self.side} {self.limb}" in tip and bool(cosines) and min(cosines) > 0 and max(cosines) > 0.4


def sample_change(rng: np.random.Generator, max_degrees: float) -> Change:
    """Return a change of 30 to `max_degrees` degrees, within a joint's limits."""
    start = geometry.canonical(sample_pose(START, rng).pose)
    side, limb, swings = rng.choice(skeleton.SIDES), rng.choice(["arm", "arm", "leg"]), rng.random() < 0.6
    root, middle, end = joints(*(f"{side}_{name}" for name in CHAINS[limb]))
    upper, lower = geometry.unit(start[middle] - start[root]), geometry.unit(start[end] - start[middle])
    outward, degrees = 1 if side == "left" else -1, rng.uniform(30, max_degrees)
    if swings:
        options = [np.array(d) * (outward, 1, 1) for word, d in DIRECTIONS.items() if word not in ("inward", "back")]
        axis = np.cross(upper, rng.choice([direction for direction in options if abs(direction @ upper) < 0.6]))
        pivot, moved = root, [middle, end]
    else:
        axis, pivot, moved = np.cross(upper, lower), middle, [end]
        if (bend := geometry.bend(start, root, middle, end)) + degrees > 140:
            degrees = -min(degrees, bend)
    changed, turn = start.copy(), geometry.build_rotation(geometry.unit(axis) * np.radians(degrees))
    changed[moved] = start[pivot] + (start[moved] - start[pivot]) @ turn
    return Change(*((start, changed) if rng.random() < 0.5 else (changed, start)), side, limb, swings)


def render_pairs(renderer, count: int, max_degrees: float) -> Iterator[tuple[Change, Image.Image, Image.Image]]:
    """Yield `count` pairs of different people. The cameras are 30 to 90 degrees apart, within 75 of their front."""
    rng = np.random.default_rng(7)
    for _ in range(count):
        change, separation = sample_change(rng, max_degrees), rng.uniform(30, 90)
        yaws = rng.permutation(rng.uniform(-75, 75 - separation) + np.array([0, separation]))
        cameras = np.array(
            [build_axis_rotation("y", yaw) @ build_axis_rotation("x", rng.uniform(0, 12)) for yaw in yaws]
        )
        poses = [change.query, change.reference] @ cameras
        yield change, *(renderer.render_scene(pose[None], rng)[0][0] for pose in poses)


def get_first_tip(query: Image.Image, reference: Image.Image) -> str:
    with suppress(posehub.NobodyError):
        return next(iter(posehub.compare(query, reference, mirror=False).advice), "")
    return ""


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--pairs", default=300, help="How many rendered pairs for each size of change.")
@click.option("--photos", default=100, help="How many photos of each set to copy.")
def main(data: Path, pairs: int, photos: int) -> None:
    from posehub.training.rendering.views import SceneRenderer

    for name in ("everyday", "yoga82") if photos else ():
        files = sorted(data.glob(f"photos/{name}/*/*"))
        has_advice = check_copies(files[:: max(1, len(files) // photos)][:photos])
        print(f"Advice against its own copy, {name}: {np.mean(has_advice):.1%} of {len(has_advice)}", flush=True)
    for max_degrees in (90, 30) if pairs else ():
        rendered = render_pairs(SceneRenderer(data), pairs, max_degrees)
        verdicts = Counter(change.judge_tip(get_first_tip(*images)) for change, *images in rendered)
        fractions = ", ".join(f"{key} {verdicts[key] / pairs:.1%}" for key in ("right", "opposite", "other", "silent"))
        print(f"The first tip for one change of 30 to {max_degrees} degrees: {fractions}", flush=True)


if __name__ == "__main__":
    main()
