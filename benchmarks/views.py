"""Lifting errors and Hit@1 across views: python benchmarks/views.py DATA"""

from pathlib import Path

import click
import numpy as np

import posehub
from posehub import geometry
from posehub.methods import list_combinations

WHOLE, OTHER, PARTLY_HIDDEN = 0, 1, 3
MAX_HIT_ERROR_MM = 50


class Views:
    """The test poses: for each of four cameras, `people` with keypoints only, and the `truth` in mm."""

    def __init__(self, data: Path) -> None:
        arrays = np.load(data / "mocap" / "views_test.npz")
        self.people = [posehub.Keypoints(arrays["xy"][:, v], arrays["seen"][:, v]) for v in range(4)]
        self.truth = [arrays["pose"][:, v].astype(np.float32) for v in range(4)]

    def compute_errors(self, poses: list[posehub.Poses]) -> dict[str, float]:
        """Return the errors in mm and the calibration in percent of `poses`, which has an entry for each view."""
        whole, truth = posehub.Poses.join(poses[:PARTLY_HIDDEN]), np.concatenate(self.truth[:PARTLY_HIDDEN])
        hidden, hidden_truth = poses[PARTLY_HIDDEN], self.truth[PARTLY_HIDDEN]
        return {
            "MPJPE": geometry.mpjpe(whole.best, truth).mean(),
            "PA-MPJPE": geometry.pa_mpjpe(whole.best, truth).mean(),
            "MPJPE, partly hidden": geometry.mpjpe(hidden.best, hidden_truth).mean(),
            "calibration": 100 * (geometry.miss_ratios(whole.best, whole.hypotheses, truth) <= 1).mean(),
            "calibration, partly hidden": 100
            * (geometry.miss_ratios(hidden.best, hidden.hypotheses, hidden_truth) <= 1).mean(),
        }

    def compute_best_of_n(self, lifter: posehub.Lifter, count: int) -> dict[str, float]:
        """Return, for `count` hypotheses of `lifter` on the first view, the best one's PA-MPJPE and the calibration."""
        poses, truth = lifter.lift(self.people[WHOLE], count), self.truth[WHOLE]
        nearest = [geometry.pa_mpjpe(hypotheses, true).min() for hypotheses, true in zip(poses.hypotheses, truth)]
        is_covered = geometry.miss_ratios(poses.best, poses.hypotheses, truth) <= 1
        return {f"PA-MPJPE, best of {count}": np.mean(nearest), f"calibration of {count}": 100 * is_covered.mean()}

    def compute_hit_rates(
        self, matcher: posehub.Matcher, poses: list[posehub.Poses], stride: int = 1
    ) -> dict[str, float]:
        """Return Hit@1 in percent of `matcher` on `poses`, with no shortlist. Every `stride`th pose is a query."""
        embeddings, rates = matcher.embed(self.people[OTHER], poses[OTHER]), {}
        for label, view in (("Hit@1", WHOLE), ("Hit@1, partly hidden", PARTLY_HIDDEN)):
            queries = matcher.embed(self.people[view], poses[view])[::stride]
            nearest = np.concatenate([matcher.distances(q, embeddings).argmin(1) for q in np.array_split(queries, 20)])
            rates[label] = (
                100
                * (geometry.pa_mpjpe(self.truth[OTHER][nearest], self.truth[view][::stride]) <= MAX_HIT_ERROR_MM).mean()
            )
        return rates


def print_metrics(name: str, metrics: dict[str, float]) -> None:
    print(f"{name:28}", "  ".join(f"{label} {value:.1f}" for label, value in metrics.items()), flush=True)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--lifter", "lifters", multiple=True, help="Only these; NAME@FOLDER takes other weights.")
@click.option("--matcher", "matchers", multiple=True, help="Only these; `skip` for none.")
def main(data: Path, lifters: tuple[str, ...], matchers: tuple[str, ...]) -> None:
    views, pairs = Views(data), list_combinations()
    for spec in lifters or dict.fromkeys(name for name, _ in pairs):
        lifter = posehub.lifter(spec)
        poses = [lifter.lift(people) for people in views.people]
        if lifter.gives_3d:
            print_metrics(spec, views.compute_errors(poses) | views.compute_best_of_n(lifter, 200))
        for name in matchers or [name for first, name in pairs if first == lifter.name]:
            if name != "skip":
                print_metrics(f"{spec} + {name}", views.compute_hit_rates(posehub.matcher(name), poses))
            if name == "icp":
                print_metrics(
                    f"{spec} + icp, rigid", views.compute_hit_rates(posehub.matcher(name, rigid=True), poses, stride=8)
                )


if __name__ == "__main__":
    main()
