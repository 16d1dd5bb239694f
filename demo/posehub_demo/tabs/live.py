"""The live camera. The page sends one frame at a time, and no frame is stored."""

from typing import Any

from pydantic import Base64Bytes

import posehub
from posehub.comparison import LiveSession
from posehub.temporal import PersonTracker
from posehub_demo.context import ActionContext
from posehub_demo.serialization import serialize_person
from posehub_demo.tabs.arguments import Arguments, Name
from posehub_demo.tabs.practice import Subject, create_reference, load_sequence
from posehub_demo.tabs.search import SearchOptions, serialize_cards


class FrameArguments(Arguments):
    """The JPEG `frame`, taken at `time` seconds. Each opening of the camera has its own `stream_id`."""

    frame: Base64Bytes
    time: float
    stream_id: Name

    def decode(self) -> posehub.Photo:
        """Return the frame as a photo."""
        return posehub.read_photo(self.frame, "the camera's picture")


class LiveSearchArguments(FrameArguments):
    """A frame to search with."""

    options: SearchOptions


def search_live(context: ActionContext, arguments: LiveSearchArguments) -> dict[str, Any]:
    """Return the tracked person and their matches, or a `message` that says why there are none."""
    app, options = context.app, arguments.options
    lifter, matcher = options.lifter.create(app, "lifter"), options.matcher.create(app, "matcher")
    gallery = context.get_gallery(options.gallery.name)
    key = "search", arguments.stream_id
    tracker = context.session.get_cached("live", key, lambda: PersonTracker(app.live_detector))
    with app.queues.live.acquire():
        person = tracker.update(arguments.decode(), arguments.time)
        if not len(person):
            return {"message": "Step into the picture", "matches": []}
        try:
            matches = gallery.search(person, lifter, matcher, **options.get_keywords())
        except posehub.NobodyError:
            return {"message": "Step back, so that your arms and legs can be seen", "matches": []}
    return {"person": serialize_person(person), "matches": serialize_cards(context, options.gallery.name, matches)}


class LivePracticeArguments(FrameArguments):
    """A frame to compare with `reference`. If that is a video, it is playing at `reference_time` seconds."""

    reference: Subject
    reference_time: float | None = None


def practice_live(context: ActionContext, arguments: LivePracticeArguments) -> dict[str, Any]:
    """Return the score, the message, the repetition count, and the target pose in the frame's pixels."""

    def start_session() -> LiveSession:
        reference = create_reference(context, load_sequence(context, arguments.reference))
        return LiveSession(reference, context.app.live_detector)

    live_session = context.session.get_cached("live", (arguments.reference, arguments.stream_id), start_session)
    with context.app.queues.live.acquire():
        update = live_session.update(arguments.decode(), arguments.time, arguments.reference_time)
    return {
        "score": update.score,
        "message": update.message,
        "repetition_count": update.repetition_count,
        "target": serialize_person(update.target) if update.target else None,
        "joints_to_move": list(map(int, update.joints_to_move)),
    }
