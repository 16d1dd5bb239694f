"""`posehub index`."""

from typing import Any

import click

from posehub.cli.options import MethodSelection, json_option, keypoint_options, method_options
from posehub.cli.output import print_json


@click.command()
@click.argument("source")
@click.option("--output", "-o", metavar="FILE.posehub", help="A portable gallery to build or add to.")
@click.option(
    "--ray", is_flag=False, flag_value="local", metavar="[ADDRESS]", help="Run the detector on a Ray cluster."
)
@click.option("--prune", is_flag=True, help="Remove all the photos that SOURCE no longer has, however many.")
@keypoint_options
@json_option
@method_options("detector", "lifter", "matcher")
def index(
    selection: MethodSelection,
    source: str,
    output: str | None,
    ray: str | None,
    prune: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Build or update a gallery.

    SOURCE is a directory, a zip, a CSV or JSON Lines list of URLs, keypoint JSON, hf://datasets/ORG/REPO, figures or
    unsplash.
    """
    gallery = selection.open_gallery(source, output, ray=ray, prune=prune, **options)
    gallery.prepare(selection.create_method("lifter"), selection.create_method("matcher"))
    report = gallery.report
    if as_json:
        skipped = [{"photo": photo, "reason": reason} for photo, reason in report.skipped.items()]
        counts = {name: getattr(report, name) for name in ("photos", "people", "read", "removed")}
        print_json(counts | {"skipped": skipped})
    else:
        changed = f"{report.read} read now, {len(report.skipped)} skipped, {report.removed} removed"
        click.echo(f"{report.photos} photos, {report.people} people; {changed}")
