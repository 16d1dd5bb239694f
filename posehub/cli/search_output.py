"""How `posehub search` prints its matches and draws them on a contact sheet."""

import click
import numpy as np
from PIL import Image, ImageDraw

from posehub.cli.output import escape_control_characters
from posehub.formats.charts import CELL_SIZE
from posehub.formats.thumbnails import draw_stick_figure, map_to_thumbnail
from posehub.gallery import Match
from posehub.inference import QueryInput
from posehub.media import read_photo
from posehub.sources import get_safe_file_name
from posehub.structures import Keypoints

MARK_COLOURS = ("#ffd400", "#00d5ff")  # of the matched person, and of their partner


def _mark_people(image: Image.Image, people: Keypoints) -> Image.Image:
    """Return `image` at the size of a sheet's cell, with a box around each of `people`, who are in its pixels."""
    scale = CELL_SIZE / max(image.size)
    marked = image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))))
    pen, limits = ImageDraw.Draw(marked), [marked.width - 3, marked.height - 3] * 2
    for box, colour in zip(people.bounds * scale, MARK_COLOURS):
        pen.rectangle((box.clip(2, limits) + np.array([-1, -1, 1, 1])).tolist(), outline="black", width=4)
        pen.rectangle(box.clip(2, limits).tolist(), outline=colour, width=2)
    return marked


def draw_query_cell(query: QueryInput, people: Keypoints) -> tuple[Image.Image, str]:
    """Return the picture and the caption of `query`, in which `people` were searched with."""
    if query.photo is None:
        return read_photo(draw_stick_figure(people)).image, "The query"
    return _mark_people(query.photo.image, people.scale_and_translate(1 / query.photo.scale)), "The query"


def draw_match_cell(match: Match) -> tuple[Image.Image, str]:
    """Return the thumbnail of `match` with the matched people marked, and its caption."""
    people = [person for person in (match.keypoints, match.partner_keypoints) if person is not None]
    notes = "(mirrored) " * match.mirrored + (f"(+{len(match.copies)}) " if match.copies else "")
    picture = _mark_people(match.thumbnail, map_to_thumbnail(match.jpeg, Keypoints.join(people)))
    return picture, f"{match.score:.2f} {notes}{match.label or get_safe_file_name(match.photo)}"


def print_match(rank: int, match: Match) -> None:
    """Print the lines of `match`, which is number `rank`: its score and photo, its advice, and its copies."""
    who = f"person {match.person}" if match.person else ""
    if match.partner is not None:
        who = f"people {match.person} and {match.partner}"
    time = "" if match.time is None else f"at {match.time:.1f} s"
    notes = ", ".join(note for note in (match.label, who, "mirrored" * match.mirrored, time, match.credit) if note)
    click.echo(
        escape_control_characters(f"{rank:4}  {match.score:.2f}  {match.photo}" + (f"  ({notes})" if notes else ""))
    )
    if match.advice:
        click.echo(" " * 12 + "; ".join(match.advice))
    for photo in match.copies:
        click.echo(escape_control_characters(" " * 12 + f"copy: {photo}"))
