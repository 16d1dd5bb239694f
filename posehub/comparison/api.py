"""`compare`: from two inputs of any kind to their comparison."""

import os
from collections.abc import Sequence

from posehub.comparison.reference import Reference
from posehub.comparison.result import Comparison
from posehub.comparison.verification import verify_person
from posehub.comparison.video_result import VideoComparison
from posehub.errors import InputError
from posehub.formats.detections import Size
from posehub.formats.keypoints import KeypointOptions
from posehub.inference import Pipeline
from posehub.inference.inputs import QueryInput, QueryLike, load_query
from posehub.inference.people import detect, lift_people, select_person
from posehub.methods import Detector, Lifter, Matcher
from posehub.retrieval.query import Options
from posehub.temporal.sequences import PoseSequence, Progress, check_duration, load_pose_sequence


def _open_input(source: QueryLike, name: str, options: KeypointOptions | None = None) -> QueryInput:
    """Open `source`, which is called `name` unless it is a path. A video that is too long is refused."""
    query = load_query(source, None if isinstance(source, str | os.PathLike) else name, options=options)
    if query.video is not None:
        check_duration(query.name, query.video.duration)
    return query


def load_subject(
    source: QueryLike, person: int, name: str, detector: Detector, lifter: Lifter, progress: Progress | None = None
) -> PoseSequence:
    """Return the person numbered `person`, from 0, in `source`, which is anything that `load_query` takes.

    A video is tracked, and a photo's detection is verified. name: for messages, unless `source` is a path.
    progress: called for each frame of a video. To cancel, raise an exception from it.
    """
    if person < 0:
        raise InputError("people are counted from 0")
    query = _open_input(source, name)
    if query.video is not None:
        return load_pose_sequence(query.video.path, person, query.name, detector, lifter, progress)
    candidates = detect(query, detector)
    keypoints, problem = select_person(candidates, person, query.name), None
    if query.people is None and query.photo is not None:
        verified = verify_person(query.photo, keypoints, detector, lifter)
        keypoints, poses, problem = verified.person, verified.poses, verified.problem
    else:
        poses = lift_people(keypoints, lifter)
    return PoseSequence(query.name, query.photo, None, keypoints, poses, (), len(candidates), candidates, problem)


def compare(
    mine: QueryLike,
    reference: QueryLike,
    lifter: str | Lifter | None = None,
    matcher: str | Matcher | None = None,
    *,
    person: int = 0,
    reference_person: int = 0,
    mirror: bool = True,
    part: str = "whole",
    detector: str | Detector | None = None,
    device: str | None = None,
    layout: str | Sequence[str] | None = None,
    size: Size | None = None,
    progress: Progress | None = None,
) -> Comparison | VideoComparison:
    """Compare `person` in `mine` with `reference_person` in `reference`: each a photo, a video's path, or keypoints.

    The result is a `Comparison` for two photos. mirror, part: as in a search. layout, size: as in `read_keypoints`.
    progress: called with a task, the amount done and the total. To cancel, raise an exception from it.
    """
    options, keypoint_options = Options(mirror, part), KeypointOptions(layout, size)
    if min(person, reference_person) < 0:
        raise InputError("people are counted from 0")
    pipeline = Pipeline(detector, lifter, matcher, device)
    # Both are opened before either video is tracked, so that a bad file fails at once.
    inputs = (
        _open_input(mine, "your photo", keypoint_options),
        _open_input(reference, "the reference", keypoint_options),
    )
    query, target = (
        load_subject(source, index, source.name, pipeline.detector, pipeline.lifter, progress)
        for source, index in zip(inputs, (person, reference_person))
    )
    return Reference(target, pipeline.lifter, pipeline.matcher, options).compare(query, progress)
