"""The default's out-of-fold accuracy across cameras and on classes: python benchmarks/cameras.py DATA"""

import json
import subprocess
import tempfile
from pathlib import Path

import click
import numpy as np

import posehub
from posehub import geometry, skeleton
from posehub.skeleton import joints
from posehub_blend.training import command as blend_training
from posehub_blend.training.pairs import FOLD_COUNT, assign_folds

LEGS = [joints("hip", "knee", "ankle")[side::2] for side in (0, 1)]
STANDING_CLASSES = ("arms_at_sides", "crossed_arms", "hands_clasped", "hands_in_pockets", "one_hand_on_hip")


def measure_knee_flexion(data: Path, detector: posehub.Detector, lifter: posehub.Lifter) -> dict[str, float]:
    """Return the median degrees for standing people: in legs that look straight, and with the legs cropped away."""
    paths = sorted(path for name in STANDING_CLASSES for path in (data / "photos" / "everyday" / name).glob("*"))
    images = [posehub.read_photo(path).image for path in paths]
    detections = zip(images, (people[:1] for people in detector.detect_many(images)))
    with_legs = [(image, person) for image, person in detections if person.visible[:, skeleton.LEGS].sum() == 6]
    people = posehub.Keypoints.join([person for _, person in with_legs])
    is_straight = np.array([geometry.bend(people.xy, *leg) < 10 for leg in LEGS])

    def compute_flexion(batch: posehub.Keypoints) -> np.ndarray:
        return np.array([geometry.bend(lifter.lift(batch).best, *leg) for leg in LEGS])

    bottoms = 0.7 * people.xy[:, joints("hip"), 1].mean(1) + 0.3 * people.xy[:, joints("knee"), 1].mean(1)
    crops = [image.crop((0, 0, image.width, round(bottom))) for (image, _), bottom in zip(with_legs, bottoms)]
    cropped = posehub.Keypoints.join([detected[:1] for detected in detector.detect_many(crops)])
    return {
        "standing": float(np.median(compute_flexion(people)[is_straight])),
        "cropped": float(np.median(compute_flexion(cropped))),
    }


def evaluate_out_of_fold(gallery: posehub.Gallery, weights_directory: Path, across_cameras: bool) -> str:
    """Score each query with the ranker in `weights_directory` that was fitted without its class or take."""
    pairs = [("mdn", f"blend@{weights_directory / f'fold_{fold}'}") for fold in range(FOLD_COUNT)]
    results = list((posehub.evaluate_cameras if across_cameras else posehub.evaluate)(gallery, pairs))
    first = results[0]
    folds = assign_folds(first.groups if across_cameras else np.array(first.classes)[first.truth])
    is_correct = np.choose(folds, [result.is_correct for result in results])
    text = f"{is_correct.mean():.1%} out of fold; the bundled ranker, in sample, {first.baseline.is_correct.mean():.1%}"
    if across_cameras:
        return f"{text}; gap {first.gap_mm} mm"
    is_confident = np.choose(folds, [result.scores for result in results]) > 0.8
    return (
        f"{text}; {is_confident.mean():.1%} score over 0.8, of which {is_correct[is_confident].mean():.1%} are correct"
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--detector", "spec", help="NAME@WEIGHTS")
@click.option("--weights", type=click.Path(exists=True, path_type=Path), help="Output of posehub_blend.train to reuse.")
@click.option(
    "--peer", type=click.Path(exists=True, path_type=Path), help="A baseline that prints its metrics as JSON."
)
def main(data: Path, spec: str | None, weights: Path | None, peer: Path | None) -> None:
    detector = posehub.detector(spec)
    with tempfile.TemporaryDirectory() as temporary_directory:
        if weights is None:
            weights = Path(temporary_directory)
            arguments = [data, "--out", weights, "--keep-projections", "--detector", detector.spec]
            blend_training.main(list(map(str, arguments)), standalone_mode=False)
        for name in blend_training.RANKER_SETS:
            gallery = posehub.open_gallery(data / name, detector=detector)
            print(f"{name}: {evaluate_out_of_fold(gallery, weights, name == 'cameras')}", flush=True)
            if peer:
                command = [peer.absolute(), *["--cameras"] * (name == "cameras"), data / name]
                print("  The baseline:", json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL)))
    for name, degrees in measure_knee_flexion(data, detector, posehub.lifter()).items():
        print(f"Knee flexion, {name}: {degrees:.1f} degrees")


if __name__ == "__main__":
    main()
