"""`posehub serve`."""

from typing import Any

import click

from posehub.cli.app import load_app_function
from posehub.cli.options import MethodSelection, keypoint_options, method_options


@click.command()
@click.argument("galleries", nargs=-1, metavar="[GALLERY]...")
@click.option("--port", type=click.IntRange(1, 65535), help="By default, the first free one from 7860.")
@click.option("--host", default="127.0.0.1", help="Anyone who can reach this address can see the galleries.")
@click.option(
    "--originals",
    type=click.Choice(["local", "everyone", "nobody"]),
    default="local",
    help="Who may view full-size photos and play videos; local is a browser on this machine.",
)
@keypoint_options
@method_options("detector", "lifter", "matcher")
def serve(
    selection: MethodSelection, galleries: tuple[str, ...], port: int | None, host: str, originals: str, **options: Any
) -> None:
    """Start the app, with these galleries in addition to the built-in ones."""
    methods = [selection.create_method(kind) for kind in ("detector", "lifter", "matcher")]
    opened = {source: selection.open_gallery(source, **options) for source in galleries}
    load_app_function("serve")(opened, *methods, host=host, port=port, originals=originals)
