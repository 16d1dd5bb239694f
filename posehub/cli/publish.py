"""`posehub publish`."""

from pathlib import Path

import click

from posehub.cli.options import MethodSelection, json_option, method_options
from posehub.cli.output import escape_control_characters, print_json
from posehub.errors import GalleryError


@click.command()
@click.argument("source", metavar="GALLERY")
@click.option(
    "--output", "-o", required=True, type=click.Path(path_type=Path), metavar="FILE.posehub", help="The new file."
)
@json_option
@method_options("detector")
def publish(selection: MethodSelection, source: str, output: Path, as_json: bool) -> None:
    """Write a copy of a gallery to share.

    The copy has the thumbnails, poses, file names, labels and credits, but no directory paths and no URL secrets.
    GALLERY is a .posehub file, or any source that `posehub index` takes.
    """
    if (output := output.expanduser()).exists():  # checked before a source is indexed, which may take hours
        raise GalleryError(f"{output} already exists; it was left as it is")
    with selection.open_gallery(source) as gallery:
        gallery.publish(output)
        photo_count, person_count = gallery.report.photos, gallery.report.people
    if as_json:
        print_json({"file": str(output), "photos": photo_count, "people": person_count})
    else:
        click.echo(escape_control_characters(f"Wrote {output}: {photo_count} photos, {person_count} people"))
