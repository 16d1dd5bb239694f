"""Searching with stick figures: python benchmarks/sketches.py DATA

Each figure is traced over a photo's main person, with a drawing routine that training does not use. A search is correct
if the first match, other than that photo, has the photo's class.
"""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import posehub
from posehub import skeleton
from posehub.skeleton import Joint, joints

CANVAS_SIZE = 600  # pixels


def draw_sketch(xy: np.ndarray, rng: np.random.Generator) -> Image.Image:
    """Draw the keypoints `xy` [19, 2] as with a pen: a circle, one line for the torso, and unsteady strokes."""
    xy = (xy - (xy.min(0) + xy.max(0)) / 2) / np.ptp(xy, axis=0).max() * CANVAS_SIZE * rng.uniform(0.5, 0.75)
    xy = xy + CANVAS_SIZE * rng.uniform(0.45, 0.55, 2)
    thorax, pelvis = xy[skeleton.SHOULDERS].mean(0), xy[skeleton.HIPS].mean(0)
    head, radius = xy[[Joint.NECK, Joint.HEAD_TOP]].mean(0), np.linalg.norm(thorax - pelvis).clip(80) * 0.22
    angles = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi + rng.uniform(-0.2, 0.4), 16)
    chin = head + (thorax - head) * min(1, radius / np.linalg.norm(thorax - head))
    strokes = [
        head + radius * rng.uniform(0.85, 1.1, 2) * np.c_[np.cos(angles), np.sin(angles)],
        [chin, thorax, pelvis],
    ]
    for side in (0, 1):
        strokes += [[thorax, *xy[joints("elbow", "wrist")[side::2]]], [pelvis, *xy[joints("knee", "ankle")[side::2]]]]
    paper = rng.choice([255, 235, 205]) - rng.integers(0, 12, 3)
    image = Image.new("RGB", (2 * CANVAS_SIZE,) * 2, tuple(paper.tolist()))
    color, width = str(rng.choice(["black", "#333", "#666", "navy"])), int(rng.integers(3, 14))
    for stroke in strokes:
        points = np.vstack([np.linspace(a, b, 3) for a, b in pairwise(stroke)])
        points = points + rng.normal(0, 1.5, 2) + rng.normal(0, 1, points.shape)
        ImageDraw.Draw(image).line((2 * points).ravel().tolist(), color, width, "curve")
    return image.reduce(2).filter(ImageFilter.GaussianBlur(rng.uniform(0, 1)))


def measure_sketches(gallery: posehub.Gallery, count: int) -> dict[str, float]:
    """Return the accuracy for sketches of `count` wholly visible people, and for the keypoints that were traced."""
    arrays, rng = gallery.arrays(), np.random.default_rng(0)
    rows = np.flatnonzero((arrays.person == 0) & arrays.keypoints.visible[:, skeleton.LIMB_JOINTS].all(1))

    def is_correct(query: posehub.Keypoints, row: int) -> bool:
        with suppress(posehub.NobodyError):
            matches = (match for match in gallery.search(query, top=2) if match.photo != arrays.photos[row])
            return next(matches).label == arrays.labels[row]
        return False

    outcomes = []
    for row in rng.permutation(rows)[:count]:
        traced = arrays.keypoints[row].drop_optional_fields()
        detected = posehub.detect(draw_sketch(traced.xy[0], rng), gallery.detector, most=1)
        outcomes.append((len(detected), *(is_correct(q, row) for q in (detected, traced))))
    return dict(zip(("figure detected", "correct", "correct from the traced keypoints"), np.mean(outcomes, 0)))


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--detector", "spec", help="NAME@WEIGHTS")
@click.option("--count", default=200, help="Sketches for each set of photos.")
def main(data: Path, spec: str | None, count: int) -> None:
    for name in ("everyday", "yoga82"):
        results = measure_sketches(posehub.open_gallery(data / "photos" / name, detector=spec), count)
        print(f"{name}:", ", ".join(f"{key} {value:.1%}" for key, value in results.items()), flush=True)


if __name__ == "__main__":
    main()
