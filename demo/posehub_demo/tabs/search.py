"""The Search tab: ranked matches for a query."""

import hashlib
import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

import posehub
from posehub.formats import format_csv
from posehub.inference import get_visible_part, lift_people
from posehub.sources import is_http_url, redact_url, redact_urls_in_text
from posehub_demo.context import ActionContext
from posehub_demo.serialization import encode_data_url, get_display_name, serialize_matches
from posehub_demo.tabs.arguments import Arguments, Camera, Figure, GalleryChoice, Index, MethodChoice, Name, Source
from posehub_demo.tabs.figure_names import name_figure
from posehub_demo.tabs.queries import describe_stage, load_query_image

MAX_MATCHES = 96


class SearchOptions(Arguments):
    """Where to search, with which methods, and the options of `Gallery.search`."""

    gallery: GalleryChoice
    lifter: MethodChoice
    matcher: MethodChoice
    top: Annotated[int, Field(ge=1, le=MAX_MATCHES)] = 12
    mirror: bool = True
    part: Name = "whole"
    angle: Name = "any"
    view: Name | None = None
    keep_copies: bool = False

    def get_keywords(self) -> dict[str, Any]:
        """Return the keyword arguments of `Gallery.search`."""
        return self.model_dump(include={"top", "mirror", "part", "angle", "view", "keep_copies"})


class SearchArguments(SearchOptions):
    """A search for the posed `figure` or, without one, for person number `person` of `source`.

    text: words that change or narrow that pose, or that are the whole query. pair: match two people together.
    """

    source: Source | None = None
    person: Index = 0
    figure: Figure | None = None
    camera: Camera = Camera()
    detector: MethodChoice
    text: Name = ""
    pair: bool = False

    @property
    def has_pose(self) -> bool:
        """Whether the query is more than words."""
        return bool(self.figure or self.source)


@dataclass(frozen=True)
class SearchResult:
    """The `matches` in `gallery`, the time and device of each of the `stages`, and `notes` for the user."""

    gallery: posehub.Gallery
    matches: list[posehub.Match]
    stages: dict[str, dict[str, Any] | None]
    notes: list[str]


def get_match_id(gallery_name: str, match: posehub.Match, secret: str) -> str:
    """Return an id for the person `match` in the gallery `gallery_name`. With `secret`, it reveals no path."""
    identity = os.fsencode(repr((secret, gallery_name, match.photo, match.person, match.time)))
    return f"match-{hashlib.sha256(identity).hexdigest()[:24]}"


def serialize_cards(
    context: ActionContext, gallery_name: str, matches: Sequence[posehub.Match]
) -> list[dict[str, Any]]:
    """Return what the tile of each of `matches` shows. A photo's label describes only its main person."""
    cards = []
    for match in matches:
        name, label = get_display_name(match.photo), match.label.replace("_", " ") if match.person == 0 else ""
        if gallery_name == "figures":
            name = name_figure(match)
        cards.append(
            {
                "id": get_match_id(gallery_name, match, context.app.secret),
                "thumbnail": encode_data_url(match.jpeg),
                "name": name,
                "title": name if gallery_name == "figures" else label or name,
                "label": label,
                "person": match.person,
                "credit": "" if gallery_name == "figures" else redact_urls_in_text(match.credit),
                "link": redact_url(match.link) if is_http_url(match.link) else "",
                "score": match.score,
                "mirrored": match.mirrored,
                "time": match.time,
                "copies": list(map(get_display_name, match.copies)),
            }
        )
    return cards


def _load_pose_query(
    context: ActionContext, arguments: SearchArguments
) -> tuple[posehub.Keypoints | None, posehub.Poses | None, dict[str, Any] | None]:
    """Return the query's person, or both of a pair; a posed figure's 3D pose; and the detection's time and device."""
    if arguments.figure:
        return *arguments.figure.to_query(), None
    if arguments.source is None:
        if not arguments.text:
            raise posehub.InputError("Choose a photo or an example, describe a pose, or pose the figure.")
        return None, None, None
    query = load_query_image(context, arguments.source, arguments.detector.create(context.app, "detector"))
    people = query.get_person(arguments.person)
    if arguments.pair and len(query.people) > 1:
        people = query.people[[arguments.person, 0 if arguments.person else 1]]
    return people, None, query.detection


def compute_search(context: ActionContext, arguments: SearchArguments) -> SearchResult:
    """Run the search that `arguments` describe, timing each stage."""
    app, notes, keywords = context.app, [], arguments.get_keywords()
    lifter, matcher = arguments.lifter.create(app, "lifter"), arguments.matcher.create(app, "matcher")
    people, poses, detection = _load_pose_query(context, arguments)
    stages = {"detector": detection}
    keywords |= {"text": arguments.text or None, "pair": arguments.pair}
    if arguments.angle != "any":
        keywords["view"] = arguments.camera.to_matrix()
    # These two may take long on first use, so they run outside the queue.
    gallery = context.get_gallery(arguments.gallery.name)
    gallery.prepare(lifter, matcher)
    if arguments.text:
        posehub.parse_text(arguments.text)
    with app.queues.interactive.acquire():
        # For any other lifter, the search must lift the mirror image too, so its time stays part of the matcher's.
        if people and poses is None and lifter.gives_3d and "mirror" in lifter.invariances:
            start_time = time.perf_counter()
            poses = lift_people(people, lifter)
            stages["lifter"] = describe_stage(lifter, start_time)
        start_time = time.perf_counter()
        matches = gallery.search(people, lifter, matcher, poses=poses, **keywords)
        stages["matcher"] = describe_stage(matcher, start_time)
    if people and (part := get_visible_part(people[0], arguments.part)) != arguments.part:
        notes.append(f"The photo shows only the {'upper body' if part == 'upper' else part}, so that is compared.")
    return SearchResult(gallery, matches, stages, notes)


def get_search_result(context: ActionContext, arguments: SearchArguments) -> SearchResult:
    """Return the result for `arguments`, from the session's cache if it has it for the gallery's current version."""
    key = arguments, context.get_gallery(arguments.gallery.name)
    return context.session.get_cached("searches", key, lambda: compute_search(context, arguments))


def show_matches(context: ActionContext, arguments: SearchArguments) -> dict[str, Any]:
    """Return the tiles of the matches, the stages' times, any notes, and which phrases of the text count."""
    result = get_search_result(context, arguments)
    text = posehub.parse_text(arguments.text) if arguments.text else None
    return {
        "matches": serialize_cards(context, arguments.gallery.name, result.matches),
        "stages": result.stages,
        "notes": result.notes,
        "phrases": None if text is None else {"understood": text.understood, "ignored": text.ignored},
    }


class DownloadArguments(Arguments):
    """The matches of `search`, as a file with the extension `suffix`: "csv" or "json"."""

    search: SearchArguments
    suffix: Name


def create_table_file(rows: Sequence[dict[str, Any]], stem: str, suffix: str) -> dict[str, str]:
    """Return `rows` as the file `stem`.`suffix` to download. `suffix` is "csv", or else it is JSON."""
    text = format_csv(rows) if suffix == "csv" else json.dumps(rows, indent=2)
    return {"name": f"{stem}.{suffix}", "url": encode_data_url(text.encode(errors="replace"), "text/plain")}


def download_matches(context: ActionContext, arguments: DownloadArguments) -> dict[str, str]:
    """Return the matches as `posehub search` writes them."""
    rows = serialize_matches(get_search_result(context, arguments.search).matches, context.shows_paths)
    if arguments.suffix == "csv":
        rows = [{"rank": rank} | row for rank, row in enumerate(rows, 1)]
    return create_table_file(rows, "matches", arguments.suffix)
