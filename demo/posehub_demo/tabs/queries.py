"""Queries: from an example, an upload or a match to a preview image with its people, and their 3D poses."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np

import posehub
from posehub import geometry, synthetic
from posehub.formats import map_to_thumbnail
from posehub.inference import QueryInput, lift_people, load_queries, serialize_pose
from posehub_demo.context import ActionContext, AppContext
from posehub_demo.hosting.zerogpu import get_device_name
from posehub_demo.serialization import (
    encode_data_url,
    encode_jpeg,
    get_display_name,
    serialize_array,
    serialize_photo,
)
from posehub_demo.sessions.uploads import MissingUploadError
from posehub_demo.tabs.arguments import Arguments, Camera, Figure, Index, MethodChoice, Name, Source
from posehub_demo.tabs.originals import DisplayImage, load_display_image

PREVIEW_MAX_SIDE = 900  # pixels
NEUTRAL_TEMPLATE_INDEX = 8  # plain standing; see `synthetic.get_example_pose`
MAX_HYPOTHESES = 10
GALLERY_SAMPLE_ID = "gallery-sample"


@dataclass(frozen=True)
class QueryImage:
    """The `people` of a query, in the pixels of its preview `jpeg`. A keypoint file has no preview.

    detection: the stage's milliseconds and device, if a detector ran. video: the frame's time and the video's duration.
    """

    name: str
    jpeg: bytes | None
    people: posehub.Keypoints
    detection: dict[str, Any] | None = None
    video: dict[str, float] | None = None

    def get_person(self, index: int) -> posehub.Keypoints:
        """Return person number `index`, from 0, as a batch of one."""
        if not len(self.people):
            advice = "Try one in which a person is larger, or use “Pose a figure”."
            raise posehub.InputError(f"Nobody was found in {self.name}. {advice}")
        if index >= len(self.people):
            raise posehub.InputError(f"There is no person {index + 1} in {self.name}. Click one of those it shows.")
        return self.people[index]


def describe_stage(method: Any, start_time: float) -> dict[str, Any]:
    """Return the name and device of `method`, and the milliseconds since the `time.perf_counter` value `start_time`."""
    milliseconds = round(1000 * (time.perf_counter() - start_time), 1)
    return {"method": method.name, "milliseconds": milliseconds, "device": get_device_name(method)}


def create_neutral_pose() -> np.ndarray:
    """Return a standing pose [19, 3] that faces the camera."""
    return geometry.canonical(synthetic.get_example_pose(NEUTRAL_TEMPLATE_INDEX).pose)


def create_preview(photo: posehub.Photo | None, people: posehub.Keypoints) -> tuple[bytes | None, posehub.Keypoints]:
    """Return `photo` as a JPEG of at most PREVIEW_MAX_SIDE, and `people` moved from the full photo's pixels into it."""
    if photo is None:
        return None, people
    preview = photo.image.copy()
    preview.thumbnail((PREVIEW_MAX_SIDE, PREVIEW_MAX_SIDE))
    return encode_jpeg(preview), people.scale_and_translate(preview.width / photo.image.width / photo.scale)


def _detect_people(query: QueryInput, detector: posehub.Detector) -> QueryImage:
    start_time = time.perf_counter()
    people = posehub.detect(query, detector)
    detection = describe_stage(detector, start_time) if query.people is None else None
    video = {"time": query.video.time, "duration": query.video.duration} if query.video else None
    return QueryImage(query.name, *create_preview(query.photo, people), detection, video)


@lru_cache(maxsize=24)
def load_example(index: int, detector: posehub.Detector) -> QueryImage:
    """Return the built-in example number `index`, which goes through `detector` like any photo."""
    if index >= len(examples := synthetic.read_example_images()):
        raise posehub.InputError(f"There is no example {index + 1}.")
    name = f"example {index + 1}"
    return _detect_people(QueryInput(name, posehub.read_photo(examples[index])), detector)


def create_query_from_match(name: str, display: DisplayImage) -> QueryImage:
    """Return a query called `name` of the matched person in `display`, with the keypoints that the gallery stores."""
    cropped = display.crop_to_person()
    return QueryImage(name, *create_preview(posehub.Photo(cropped.image), cropped.person))


def find_sample_match(app: AppContext) -> posehub.Match | None:
    """Return the main person of the first gallery who is nearest to any example, as a likely clear photo to open on."""
    if GALLERY_SAMPLE_ID not in app.shared_results:
        gallery, matches = app.get_gallery(app.gallery_names[0]), []
        for index in range(len(synthetic.read_example_images())):
            with suppress(posehub.NobodyError):
                matches += gallery.search(load_example(index, app.live_detector).people, app.lifter, app.matcher)
        best = max(matches, key=lambda match: (match.person == 0, match.score), default=None)
        app.shared_results[GALLERY_SAMPLE_ID] = best
    return app.shared_results[GALLERY_SAMPLE_ID]


def _load_gallery_sample(context: ActionContext) -> QueryImage:
    app, gallery_name = context.app, context.app.gallery_names[0]
    if (match := find_sample_match(app)) is None:
        return load_example(0, app.live_detector)
    display = load_display_image(app.get_gallery(gallery_name), match, context.may_show_originals(gallery_name))
    return create_query_from_match(get_display_name(match.photo), display)


def _load_gallery_person(gallery: posehub.Gallery, person_id: int) -> QueryImage:
    if not (jpeg := gallery.get_thumbnails([person_id]).get(person_id)):
        raise posehub.InputError(f"Person {person_id} is not in the gallery any more. Choose another.")
    person = map_to_thumbnail(jpeg, gallery.load_people([person_id])[0])
    return QueryImage("a person of the gallery", jpeg, person)


def _load_upload(context: ActionContext, source: Source, detector: posehub.Detector) -> QueryImage:
    [path] = context.session.uploads.get_paths([source.id])
    entries = load_queries(path, path.name, time=source.time)
    queries = [entry for entry in entries if isinstance(entry, QueryInput)]
    if not queries:
        raise entries[0]  # type: ignore[misc]
    query = next((query for query in queries if query.people), queries[0])
    if len(entries) > 1:
        context.job.notices.append(f"{path.name} lists {len(entries)} photos. Only {query.name} is used.")
    return _detect_people(query, detector)


def is_upload(source: Source) -> bool:
    """Whether `source` is a file of the user's, whose id is hexadecimal, and not an example or a match."""
    return "-" not in source.id


def _raise_missing(source: Source) -> QueryImage:
    raise MissingUploadError([source.id])


def load_query_image(context: ActionContext, source: Source, detector: posehub.Detector) -> QueryImage:
    """Return the query for `source`. Each file is detected once in a session, for each `detector`.

    Its id is "example-N", "person-N", GALLERY_SAMPLE_ID, or that of an upload or of a match shown in the viewer.
    """
    session = context.session
    with suppress(MissingUploadError):
        return session.get_cached("matches", source.id, partial(_raise_missing, source))

    def load() -> QueryImage:
        with context.app.queues.interactive.acquire():
            if example := re.fullmatch(r"example-(\d)", source.id):
                return load_example(int(example[1]), detector)
            if source.id == GALLERY_SAMPLE_ID:
                return _load_gallery_sample(context)
            if source.gallery and (person := re.fullmatch(r"person-(\d{1,15})", source.id)):
                return _load_gallery_person(context.get_gallery(source.gallery.name), int(person[1]))
            return _load_upload(context, source, detector)

    return session.get_cached("queries", (source, detector.cache_key, context.is_local), load)


class QueryArguments(Arguments):
    """Person number `person` of `source`."""

    source: Source
    person: Index = 0
    detector: MethodChoice
    lifter: MethodChoice


def show_query(context: ActionContext, arguments: QueryArguments) -> dict[str, Any]:
    """Return the query's preview, its people, and the chosen person's 3D pose with some other hypotheses."""
    query = load_query_image(context, arguments.source, arguments.detector.create(context.app, "detector"))
    result = serialize_photo(query.jpeg, query.people) | {"name": query.name, "video": query.video, "figure": None}
    with suppress(posehub.PoseHubError), context.app.queues.interactive.acquire():  # the search reports the cause
        person = query.get_person(arguments.person)
        poses = lift_people(person, arguments.lifter.create(context.app, "lifter"))
        hypotheses = poses.hypotheses[0] if poses.hypotheses.shape[1] > 1 else poses.hypotheses[0, :0]
        result["description"] = posehub.describe(
            person, detector=context.app.detector, lifter=context.app.lifter
        ).description
        result["figure"] = {
            "pose": serialize_array(poses.best[0]),
            "visible": person.visible[0].tolist(),
            "hypotheses": serialize_array(hypotheses[:: max(1, len(hypotheses) // MAX_HYPOTHESES)]),
        }
    return result


class ExportArguments(Arguments):
    """The `figure` as seen by `camera`, in the format of the file extension `suffix`."""

    figure: Figure
    camera: Camera
    suffix: Name


def export_figure(context: ActionContext, arguments: ExportArguments) -> dict[str, str]:
    """Return the figure as a file to download."""
    person, poses = arguments.figure.to_query()
    pose = poses.best[0] @ arguments.camera.to_matrix()
    content = serialize_pose(f".{arguments.suffix}", posehub.Keypoints(pose[None, :, :2], person.seen), None, pose)
    return {"name": f"pose.{arguments.suffix}", "url": encode_data_url(content, "application/octet-stream")}
