"""`posehub export`."""

from pathlib import Path
from typing import Any

import click

from posehub.cli.options import MethodSelection, keypoint_options, method_options, time_option


@click.command()
@click.argument("photo")
@click.option(
    "--output",
    "-o",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The .json, .png or .glb file.",
)
@click.option("--person", type=click.IntRange(0), help="Export only this person; 0 is the main one.")
@time_option
@keypoint_options
@method_options("detector", "lifter")
def export(selection: MethodSelection, photo: str, output: Path, **options: Any) -> None:
    """Export the pose in PHOTO: .json is OpenPose JSON, .png an OpenPose skeleton image, .glb a posed, rigged mesh."""
    from posehub import inference

    methods = {kind: selection.create_method(kind) for kind in selection.specs}
    inference.export(photo, output, device=selection.device, **methods, **options)
