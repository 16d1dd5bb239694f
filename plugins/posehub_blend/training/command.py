"""The training command of `blend`: the appearance projections, then the ranker."""

import json
import shutil
from pathlib import Path

import click

import posehub
from posehub import weights
from posehub.files import atomic_write
from posehub_blend import Blend
from posehub_blend.ranker import Ranker
from posehub_blend.training.pairs import FOLD_COUNT, People
from posehub_blend.training.projections import fit_projections
from posehub_blend.training.ranker import build_tasks, fit_ranker

RANKER_SETS = ("photos/everyday", "photos/yoga82", "cameras")


def save_with_ranker(source: weights.Weights, ranker: Ranker, output_directory: Path) -> None:
    """Write the projections of `source` and `ranker` as a weights directory."""
    output_directory.mkdir(parents=True, exist_ok=True)
    with atomic_write(output_directory / weights.MODEL) as path:
        shutil.copyfile(source.model_file, path)
    with atomic_write(output_directory / weights.CONFIG) as path:
        path.write_text(json.dumps(source.config | {"ranker": ranker.to_config()}) + "\n")


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The weights directory to write.")
@click.option("--detector", help="The detector whose output to fit, as NAME[@WEIGHTS].")
@click.option("--device", default="auto")
@click.option("--keep-projections", is_flag=True, help="Fit only the ranker, on the bundled projections.")
def main(data: Path, out: Path, detector: str | None, device: str, keep_projections: bool) -> None:
    """Fit the projections, then the ranker if DATA has its labelled sets.

    OUT/fold_K holds the same weights with a ranker that was fitted without fold K, for out-of-fold evaluation.
    """
    selected_detector = posehub.detector(detector, device)
    if not keep_projections:
        weights.save(out, *fit_projections(data, selected_detector))
    if not all((data / name).is_dir() for name in RANKER_SETS):
        click.echo(f"{data} lacks one of {', '.join(RANKER_SETS)}, so the bundled ranker stays in use.", err=True)
        return
    galleries = [posehub.open_gallery(data / name, detector=selected_detector) for name in RANKER_SETS]
    everyday, yoga, cameras, figures = map(People.from_gallery, [*galleries, posehub.open_gallery("figures")])
    matcher = Blend(None if keep_projections else out)
    tasks = build_tasks(everyday, yoga, cameras, figures, posehub.lifter(device=device), matcher)
    for fold in range(FOLD_COUNT):
        save_with_ranker(matcher.weights, fit_ranker(tasks, fold), out / f"fold_{fold}")
    save_with_ranker(matcher.weights, fit_ranker(tasks), out)
