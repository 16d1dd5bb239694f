"""`posehub compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from posehub.cli.options import (
    MethodSelection,
    json_option,
    keypoint_options,
    method_options,
    mirror_option,
    part_option,
)
from posehub.cli.output import check_image_path, escape_control_characters, print_json
from posehub.errors import InputError, PhotoError
from posehub.files import atomic_write

if TYPE_CHECKING:
    from posehub.comparison import Comparison, VideoComparison

PRINTED_MOMENT_STRIDE = 5  # two moments a second


def _print_comparison(result: "Comparison | VideoComparison") -> None:
    """Print the score and the advice of `result`, and for a video its repetitions, or else its moments."""
    from posehub.comparison import VideoComparison

    click.echo(f"Score {result.score:.2f}" + (", as a mirror image" if result.mirrored else ""))
    if result.reason and result.reason not in result.advice:
        click.echo(f"  Not reliable: {escape_control_characters(result.reason)}")
    for tip in result.advice or ["no difference is large and certain enough for advice"] * result.reliable:
        click.echo(f"  {tip}")
    if not isinstance(result, VideoComparison) or (result.alignment and result.alignment.verdict != "same"):
        return
    if result.coverage is not None:
        click.echo(f"Coverage {result.coverage:.0%}")
    if result.repetitions:
        click.echo("      start  score")
        for number, repetition in enumerate(result.repetitions, 1):
            text = "\n".join(dict.fromkeys([repetition.summary, *repetition.advice])).replace("\n", "\n" + " " * 20)
            click.echo(f"{number:3}{repetition.start:6.1f} s{repetition.score:7.2f}  {text}")
        return
    click.echo("   mine  reference  score")
    for moment in result.moments[::PRINTED_MOMENT_STRIDE]:
        times = ("photo" if time is None else f"{time:.1f} s" for time in (moment.time, moment.reference_time))
        click.echo(f"{next(times):>7}{next(times):>11}{moment.score:7.2f}  {'; '.join(moment.advice)}")


@click.command()
@click.argument("mine")
@click.argument("reference")
@click.option("--overlay", type=click.Path(dir_okay=False, path_type=Path), help="Draw the pose on MINE, in this file.")
@click.option(
    "--skeletons", type=click.Path(dir_okay=False, path_type=Path), help="Draw what was detected in both, in this file."
)
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Chart two videos' joint angles in this file."
)
@click.option("--person", type=click.IntRange(0), default=0, help="Who in MINE; 0 is the main person.")
@click.option("--reference-person", type=click.IntRange(0), default=0, help="Who in REFERENCE.")
@mirror_option
@part_option
@keypoint_options
@json_option
@method_options("detector", "lifter", "matcher")
def compare(
    selection: MethodSelection,
    mine: str,
    reference: str,
    overlay: Path | None,
    skeletons: Path | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Say how near the pose in MINE is to that in REFERENCE, and how to get there. Either may be a video."""
    from posehub import comparison
    from posehub.formats.drawing import concatenate_images, save_image
    from posehub.gallery.progress import TqdmProgress
    from posehub.inference.inputs import check_output_is_not_input
    from posehub.media import is_video

    as_video = overlay is not None and overlay.suffix.lower() in (".mp4", ".webm")
    (check_output_is_not_input if as_video else check_image_path)(overlay, mine, reference)
    for picture in (skeletons, plot):
        check_image_path(picture, mine, reference)
    if plot and not (is_video(mine) and is_video(reference)):
        raise InputError("--plot needs two videos")
    methods = {kind: selection.create_method(kind) for kind in selection.specs}
    try:
        result = comparison.compare(
            mine, reference, **methods, device=selection.device, progress=TqdmProgress(), **options
        )
    except PhotoError as error:
        if as_json:
            print_json({"photo": error.photo, "error": error.reason})
        raise
    if overlay and as_video:
        if not isinstance(result, comparison.VideoComparison):
            raise InputError("the overlay of two photos is a picture; give it a name such as overlay.jpg")
        with atomic_write(overlay) as temporary:
            temporary.write_bytes(result.overlay_video(webm=overlay.suffix.lower() == ".webm"))
    elif overlay:
        save_image(result.overlay(), overlay)
    if skeletons:
        save_image(concatenate_images(*result.draw_detections()), skeletons)
    if plot and isinstance(result, comparison.VideoComparison):
        save_image(result.plot(), plot)
    if as_json:
        print_json(result.as_dict())
    else:
        _print_comparison(result)
