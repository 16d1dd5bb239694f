"""`posehub convert-dataset`."""

from pathlib import Path

import click

from posehub.cli.output import print_message
from posehub.errors import InputError

EXPECTED_FILES = {"h36m": "S9/MyPoseFeatures/D3_Positions_mono/*.cdf", "3dpw": "sequenceFiles/test/*.pkl"}


@click.command("convert-dataset")
@click.argument("layout", type=click.Choice(list(EXPECTED_FILES)))
@click.argument("directory", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.option("--output", "-o", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The .npz file.")
@click.option("--stride", type=click.IntRange(1), help="Keep every Nth frame; by default 64 for h36m and 10 for 3dpw.")
def convert_dataset(layout: str, directory: Path, output: Path, stride: int | None) -> None:
    """Convert the test split of Human3.6M or 3DPW in DIRECTORY, for `posehub benchmark --data`."""
    from posehub.evaluation.benchmark.converters import read_3dpw, read_h36m, write_dataset

    if output.suffix.lower() != ".npz":
        raise InputError(f"the name of a data set must end in .npz, unlike {output.name}")
    read_samples = read_h36m if layout == "h36m" else read_3dpw
    if not (samples := list(read_samples(directory, stride) if stride else read_samples(directory))):
        raise InputError(f"{directory} has no samples; expected {EXPECTED_FILES[layout]} in it")
    print_message(f"Wrote {write_dataset(samples, output.expanduser()):,} samples to {output}")
