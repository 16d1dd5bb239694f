"""`posehub analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from posehub.cli.options import MethodSelection, json_option, method_options
from posehub.cli.output import check_image_path, print_json
from posehub.errors import InputError, PhotoError
from posehub.files import atomic_write

if TYPE_CHECKING:
    from posehub.temporal import VideoAnalysis

_OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)


def _print_analysis(analysis: "VideoAnalysis") -> None:
    """Print the repetitions of `analysis` as a table, and then its gaps."""
    count = len(analysis.repetitions)
    click.echo(f"{count or 'No'} repetition{'' if count == 1 else 's'} in {len(analysis.times)} frames")
    if count:
        click.echo("      start  to peak     back  joint           degrees")
    for number, r in enumerate(analysis.repetitions, 1):
        seconds = "".join(f"{value:7.1f} s" for value in (r.peak - r.start, r.end - r.peak))
        click.echo(
            f"{number:3}{r.start:6.1f} s{seconds}  {r.joint.replace('_', ' '):16}{r.min_angle:.0f} to {r.max_angle:.0f}"
        )
    for gap in analysis.gaps:
        click.echo(f"The person was lost from {gap.start:.1f} to {gap.end:.1f} s")


@click.command()
@click.argument("video")
@click.option("--csv", "csv_path", type=_OUTPUT_FILE, help="Write each frame's joint angles to this file.")
@click.option("--plot", "plot_path", type=_OUTPUT_FILE, help="Draw the joint angles in this picture file.")
@click.option("--person", type=click.IntRange(0), default=0, help="Who in VIDEO; 0 is the main person.")
@json_option
@method_options("detector", "lifter")
def analyze(
    selection: MethodSelection, video: str, csv_path: Path | None, plot_path: Path | None, person: int, as_json: bool
) -> None:
    """Measure the joint angles in VIDEO, and count its repetitions."""
    from posehub import temporal
    from posehub.formats.drawing import save_image
    from posehub.gallery.progress import TqdmProgress
    from posehub.inference.inputs import check_output_is_not_input

    check_output_is_not_input(csv_path, video)
    check_image_path(plot_path, video)
    if csv_path and plot_path and csv_path.expanduser().resolve() == plot_path.expanduser().resolve():
        raise InputError(f"--csv and --plot both name {csv_path}; choose two files")
    methods = {kind: selection.create_method(kind) for kind in selection.specs}
    try:
        analysis = temporal.analyze(video, person=person, **methods, device=selection.device, progress=TqdmProgress())
    except PhotoError as error:
        if as_json:
            print_json({"photo": error.photo, "error": error.reason})
        raise
    # The result is printed first, so that a file that cannot be written does not lose it.
    if as_json:
        print_json(analysis.as_dict())
    else:
        _print_analysis(analysis)
    if csv_path:
        with atomic_write(csv_path) as temporary:
            temporary.write_text(analysis.to_csv(), "utf-8")
    if plot_path:
        save_image(analysis.plot(), plot_path)
