"""The viewer: one match at full size, with advice, and its video."""

from contextlib import closing
from typing import Any

import numpy as np

import posehub
from posehub import geometry, skeleton
from posehub.media import Video
from posehub_demo.context import ActionContext
from posehub_demo.serialization import encode_data_url, encode_image, serialize_array, serialize_person
from posehub_demo.tabs.arguments import Arguments, Name
from posehub_demo.tabs.originals import encode_clip, load_display_image
from posehub_demo.tabs.queries import create_query_from_match
from posehub_demo.tabs.search import SearchArguments, get_match_id, get_search_result, serialize_cards


class MatchArguments(Arguments):
    """The match with the id `match_id` among the results of `search`."""

    search: SearchArguments
    match_id: Name


def _find_match(context: ActionContext, arguments: MatchArguments) -> tuple[posehub.Gallery, posehub.Match]:
    result = get_search_result(context, arguments.search)
    for match in result.matches:
        if get_match_id(arguments.search.gallery.name, match, context.app.secret) == arguments.match_id:
            return result.gallery, match
    raise posehub.InputError("This match is not among the results any more. Search again.")


def show_match(context: ActionContext, arguments: MatchArguments) -> dict[str, Any]:
    """Return the match's image as large as this user may see it, and the advice. Its id becomes a query source."""
    gallery_name, (gallery, match) = arguments.search.gallery.name, _find_match(context, arguments)
    with context.app.queues.interactive.acquire():
        display = load_display_image(gallery, match, context.may_show_originals(gallery_name))
        [card] = serialize_cards(context, gallery_name, [match])
        context.session.get_cached("matches", card["id"], lambda: create_query_from_match(card["name"], display))
        query_pose, match_pose = (poses.best[0] for poses in match.poses)
        return {
            "image": encode_image(display.image),
            "size": display.image.size,
            "is_original": display.is_original,
            "person": serialize_person(display.person),
            "partner": display.partner and serialize_person(display.partner),
            "advice": match.advice,
            "query_pose": serialize_array(query_pose) if arguments.search.has_pose else None,
            "match_pose": serialize_array(geometry.turn_towards(match_pose, query_pose, np.ones(skeleton.COUNT))),
        }


def play_match(context: ActionContext, arguments: MatchArguments) -> dict[str, str]:
    """Return the seconds of a video that follow the matched frame."""
    gallery, match = _find_match(context, arguments)
    if match.time is None or not context.may_show_originals(arguments.search.gallery.name):
        raise posehub.InputError("This gallery's videos are not shown here.")
    with (
        context.app.queues.interactive.acquire(),
        closing(Video(gallery.open_original(match.photo, fetch=False))) as video,
    ):
        return {"url": encode_data_url(encode_clip(video, match.time), "video/mp4")}
