"""`posehub describe`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from posehub.cli.options import MethodSelection, json_option, keypoint_options, method_options, time_option
from posehub.cli.output import escape_control_characters, print_json, process_queries

if TYPE_CHECKING:
    from posehub.inference import QueryInput


@click.command()
@click.argument("photos", nargs=-1, required=True)
@click.option("--gallery", "-g", "source", help="A gallery with labels, by which to name each pose.")
@click.option("--person", type=click.IntRange(0), default=0, help="Who in the photo; 0 is the main person.")
@time_option
@keypoint_options
@json_option
@method_options("detector", "lifter", "matcher")
def describe(
    selection: MethodSelection,
    photos: tuple[str, ...],
    source: str | None,
    person: int,
    time: float | None,
    layout: tuple[str, ...],
    size: tuple[int, int] | None,
    as_json: bool,
) -> None:
    """Describe each photo's pose in a sentence, and name it by a gallery's labels."""
    from posehub.formats.keypoints import KeypointOptions
    from posehub.gallery import describe as describe_query
    from posehub.inference import Pipeline

    pipeline = Pipeline(*map(selection.create_method, ("detector", "lifter", "matcher")))
    gallery = None if source is None else selection.open_gallery(source, layout=layout, size=size)

    def print_description(query_source: str, query: "QueryInput") -> None:
        result = describe_query(
            query, gallery, pipeline.lifter, pipeline.matcher, person=person, detector=pipeline.detector
        )
        if as_json:
            return print_json({"photo": query.name} | asdict(result))
        click.echo(escape_control_characters(f"{query.name}: {result.description}"))
        if result.label is not None:
            click.echo(escape_control_characters(f"  {result.label} (confidence {result.confidence:.2f})"))
        elif gallery is not None:
            click.echo("  the gallery has no labels" if result.confidence is None else "  none of the gallery's labels")

    if process_queries(photos, print_description, as_json, time, KeypointOptions(layout, size)):
        raise SystemExit(1)
