"""`posehub space`."""

from pathlib import Path

import click

from posehub.cli.app import load_app_function
from posehub.cli.options import MethodSelection, method_options


@click.group()
def space() -> None:
    """Make and publish a Hugging Face Space."""


@space.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--gallery", "-g", "galleries", multiple=True, help="A gallery to include. Its thumbnails become public.")
@method_options()
def build(selection: MethodSelection, directory: Path, galleries: tuple[str, ...]) -> None:
    """Write a complete Space into DIRECTORY, which must be new or empty."""
    load_app_function("build_space")(
        directory, {source: selection.open_gallery(source) for source in galleries if source != "figures"}
    )
    click.echo(f"Wrote {directory}. Next:\n  posehub space push {directory} ORG/NAME")


@space.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.argument("repository")
@click.option("--public", is_flag=True, help="Make a new Space public; by default it is private.")
@click.option("--hardware", default="zero-a10g", help="For a new Space. A free account has only this one, ZeroGPU.")
def push(directory: Path, repository: str, public: bool, hardware: str) -> None:
    """Upload a DIRECTORY that `space build` wrote to the Space REPOSITORY (org/name).

    It replaces the files and the history of a Space that PoseHub made, and refuses any other.
    """
    click.echo(load_app_function("push_space")(directory, repository, private=not public, hardware=hardware))
