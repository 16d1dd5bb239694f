"""`posehub search`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from posehub.cli.options import (
    MethodSelection,
    angle_option,
    json_option,
    keypoint_options,
    method_options,
    mirror_option,
    part_option,
    time_option,
)
from posehub.cli.output import check_image_path, escape_control_characters, print_json, print_message, process_queries
from posehub.errors import InputError, PhotoError

if TYPE_CHECKING:
    from posehub.gallery import Match
    from posehub.inference import QueryInput

MAX_SHEET_MATCHES = 2000
VIEW_CHOICES = ("front", "three-quarter", "side", "back", "above", "below")


def _report_text(text: str, has_photos: bool, as_json: bool) -> dict[str, list[str]]:
    """Say which phrases of `text` are understood and which ignored, and return them as fields of the JSON."""
    from posehub.retrieval.text import parse_text

    parsed = parse_text(text)
    fields = {"understood": list(parsed.understood), "ignored": list(parsed.ignored)}
    for name, phrases in fields.items():
        if phrases and not as_json:
            print_message(f"{name.capitalize()}: {'; '.join(phrases)}")
    if not parsed.understood:
        consequence = (
            "searching by the photo alone" if has_photos else 'try a text such as "kneeling, both arms raised"'
        )
        print_message(f"No phrase of the text describes a pose; {consequence}")
    return fields


@click.command()
@click.argument("photos", nargs=-1)
@click.option("--text", metavar="WORDS", help="Describe the pose. With a photo, the words change or narrow its pose.")
@click.option("--gallery", "-g", "source", default="figures", help="Anything that `index` takes, or a .posehub file.")
@click.option("--top", type=click.IntRange(1, 10_000), default=12, help="How many matches.")
@click.option("--person", type=click.IntRange(0), default=0, help="Who in the photo; 0 is the main person.")
@click.option("--pair", is_flag=True, help="Match two people together: --person and the most prominent other.")
@click.option("--view", type=click.Choice(VIEW_CHOICES), help="Keep only people who are seen from there.")
@click.option("--keep-copies", is_flag=True, help="List each copy of a picture as a match of its own.")
@time_option
@click.option("--sheet", type=click.Path(dir_okay=False, path_type=Path), help="Draw the matches in this picture.")
@click.option("--copy-to", type=click.Path(file_okay=False, path_type=Path), help="Copy the originals to this folder.")
@mirror_option
@part_option
@angle_option
@keypoint_options
@json_option
@method_options("detector", "lifter", "matcher")
def search(
    selection: MethodSelection,
    photos: tuple[str, ...],
    source: str,
    time: float | None,
    sheet: Path | None,
    copy_to: Path | None,
    as_json: bool,
    layout: tuple[str, ...],
    size: tuple[int, int] | None,
    **options: Any,
) -> None:
    """Find the people in a gallery whose pose is nearest to each photo's, or to the one that --text describes."""
    from posehub.cli.search_output import draw_match_cell, draw_query_cell, print_match
    from posehub.formats.charts import draw_sheet
    from posehub.formats.drawing import save_image
    from posehub.formats.keypoints import KeypointOptions
    from posehub.gallery.search_request import check_search_arguments, list_query_people
    from posehub.inference import Pipeline
    from posehub.retrieval import MIN_MATCH_SCORE, Options
    from posehub.sources import copy_into_directory

    text, pose_options = options["text"], Options(options["mirror"], options["part"], options["angle"])
    if not photos and text is None:
        raise click.UsageError("give a PHOTO, --text, or both")
    check_search_arguments(bool(photos), text, options["view"], options["pair"], pose_options)
    pipeline = Pipeline(*map(selection.create_method, ("detector", "lifter", "matcher")))
    pose_options.check_lifter(pipeline.lifter)
    file_options = KeypointOptions(layout, size)
    check_image_path(sheet, *photos)

    def check_sheet_size(query_count: int) -> None:
        if sheet and query_count * options["top"] > MAX_SHEET_MATCHES:
            raise InputError(f"a sheet holds at most {MAX_SHEET_MATCHES} matches; lower --top")

    check_sheet_size(max(1, len(photos)))
    text_fields = {} if text is None else _report_text(text, bool(photos), as_json)
    gallery, uncopied_photos = selection.open_gallery(source, layout=layout, size=size), []
    sheet_rows: list[Any] = []

    def copy_original(directory: Path, photo: str) -> None:
        try:
            copy_into_directory(directory, photo, gallery.open_original(photo))
        except PhotoError as error:
            uncopied_photos.append(photo)
            print_message(f"Not copied: {photo}: {error.reason}")

    def report_matches(photo: str | None, matches: list["Match"], first_cells: list[Any]) -> None:
        if not matches or matches[0].score < MIN_MATCH_SCORE:
            print_message(f"{photo or text}: nothing close here")
        if sheet and (first_cells or matches):
            check_sheet_size(len(sheet_rows) + 1)  # a keypoint file may hold many queries
            sheet_rows.append([*first_cells, *map(draw_match_cell, matches)])
        if copy_to:
            for match in matches:
                copy_original(copy_to, match.photo)
        if as_json:
            return print_json({"photo": photo, "matches": [match.as_dict() for match in matches]} | text_fields)
        click.echo(escape_control_characters(photo or text))
        for rank, match in enumerate(matches, 1):
            print_match(rank, match)

    def search_query(query_source: str, query: "QueryInput") -> None:
        indices = list_query_people(options["person"], options["pair"])
        people = pipeline.detect(query, max(indices) + 1) if query.people is None else query.people
        matches = gallery.search(replace(query, people=people), pipeline.lifter, pipeline.matcher, **options)
        report_matches(query.name, matches, [draw_query_cell(query, people[indices])] if sheet else [])

    has_failures = process_queries(photos, search_query, as_json, time, file_options)
    if not photos:
        report_matches(None, gallery.search(None, pipeline.lifter, pipeline.matcher, **options), [])
    if sheet and sheet_rows:
        save_image(draw_sheet(sheet_rows), sheet)
    if has_failures or uncopied_photos:
        raise SystemExit(1)
