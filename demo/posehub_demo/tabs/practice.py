"""The Practice tab: analysing one video, and comparing a user's photo or video with a reference."""

import io
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

import posehub
from posehub.comparison import Reference, load_subject
from posehub.inference import QueryInput
from posehub.media import Video, is_video
from posehub.retrieval import Options
from posehub.temporal import PoseSequence, VideoAnalysis, analyze_sequence
from posehub_demo.context import ActionContext
from posehub_demo.serialization import encode_data_url, encode_image, serialize_person, serialize_photo
from posehub_demo.sessions.jobs import JobQueue
from posehub_demo.tabs.arguments import Arguments, Index, Name, Source
from posehub_demo.tabs.originals import encode_clip
from posehub_demo.tabs.queries import create_preview, is_upload, load_query_image

MAX_CLIP_SECONDS = 180  # of a reference that plays beside the live camera


class Subject(Arguments):
    """Person number `person` of the photo, video or keypoint file `source`."""

    source: Source
    person: Index = 0


def _select_queue(context: ActionContext, has_video: bool) -> JobQueue:
    return context.app.queues.video if has_video else context.app.queues.interactive


def load_sequence(context: ActionContext, subject: Subject) -> PoseSequence:
    """Return the tracked or detected `subject`, which is computed once in a session."""
    app, source = context.app, subject.source
    content: Path | QueryInput
    if is_upload(source):
        [content] = context.session.uploads.get_paths([source.id])
    else:
        query = load_query_image(context, source, app.detector)
        content = QueryInput(query.name, posehub.read_photo(query.jpeg) if query.jpeg else None, query.people)

    def load() -> PoseSequence:
        with _select_queue(context, isinstance(content, Path) and is_video(content)).acquire():
            progress = context.job.report_progress
            return load_subject(content, subject.person, content.name, app.detector, app.lifter, progress)

    # A video is read again for its frames, so a sequence is valid only for the path that it was loaded from.
    key = content if isinstance(content, Path) else source.id, subject.person
    return context.session.get_cached("sequences", key, load)


def _serialize_frame(sequence: PoseSequence, index: int, people: posehub.Keypoints) -> dict[str, Any]:
    """Return the preview of frame `index`, with `people`, who are in the full frame's pixels."""
    [photo] = sequence.read_photos([index])
    return serialize_photo(*create_preview(photo, people))


def _serialize_curve(values: Any) -> list[float | None]:
    """Return `values` to one decimal, with None for NaN."""
    return [None if np.isnan(value) else round(value, 1) for value in np.asarray(values, float).tolist()]


def _serialize_analysis(analysis: VideoAnalysis) -> dict[str, Any]:
    summary = analysis.as_dict()
    return {
        "times": analysis.times.round(3).tolist(),
        "angles": {joint: _serialize_curve(angles) for joint, angles in analysis.angles.items()},
        "repetitions": summary["repetitions"],
        "gaps": summary["gaps"],
    }


def show_subject(context: ActionContext, arguments: Subject) -> dict[str, Any]:
    """Return a photo with all its people, or a video's first frame and its analysis."""
    sequence = load_sequence(context, arguments)
    people = [sequence.people[0]]
    if sequence.candidates is not None:  # the chosen person may have been detected again, so theirs are replaced
        people = [people[0] if index == arguments.person else other for index, other in enumerate(sequence.candidates)]
    return {
        "name": Path(sequence.name).name,
        "photo": _serialize_frame(sequence, 0, posehub.Keypoints.join(people)),
        "person_count": sequence.person_count,
        "problem": sequence.problem,
        "analysis": None if sequence.times is None else _serialize_analysis(analyze_sequence(sequence)),
    }


class FrameArguments(Subject):
    """Frame number `index` among those in which the subject was found."""

    index: Index


def show_frame(context: ActionContext, arguments: FrameArguments) -> dict[str, Any]:
    """Return one frame of a video, with the tracked person."""
    sequence = load_sequence(context, arguments)
    index = min(arguments.index, len(sequence.people) - 1)
    with context.app.queues.interactive.acquire():
        return _serialize_frame(sequence, index, sequence.people[index])


class AnalysisFileArguments(Subject):
    """The subject's joint angles as a table, for the `suffix` "csv", or else as a plot."""

    suffix: Name


def download_analysis(context: ActionContext, arguments: AnalysisFileArguments) -> dict[str, str]:
    """Return the file that `posehub analyze --csv` or `--plot` writes."""
    analysis = analyze_sequence(load_sequence(context, arguments))
    if arguments.suffix == "csv":
        return {"name": "angles.csv", "url": encode_data_url(analysis.to_csv().encode(), "text/csv")}
    analysis.plot().save(buffer := io.BytesIO(), "PNG")
    return {"name": "angles.png", "url": encode_data_url(buffer.getvalue(), "image/png")}


def play_subject(context: ActionContext, arguments: Subject) -> dict[str, str]:
    """Return a reference video from its start, in a format that browsers play."""
    [path] = context.session.uploads.get_paths([arguments.source.id])
    with context.app.queues.video.acquire(), closing(Video(path, path.name)) as video:
        duration = video.duration or MAX_CLIP_SECONDS
        if duration > MAX_CLIP_SECONDS:
            context.job.notices.append(f"Only the first {MAX_CLIP_SECONDS // 60} minutes of the reference are played.")
        return {"url": encode_data_url(encode_clip(video, 0, min(duration, MAX_CLIP_SECONDS)), "video/mp4")}


def create_reference(context: ActionContext, sequence: PoseSequence) -> Reference:
    """Return `sequence`, prepared for comparisons with the app's default methods."""
    return Reference(sequence, context.app.lifter, context.app.matcher, Options())


class PairArguments(Arguments):
    """The user's `attempt`, and the `reference` to compare it with."""

    attempt: Subject
    reference: Subject


def _get_comparison(
    context: ActionContext, arguments: PairArguments
) -> tuple[PoseSequence, posehub.Comparison | posehub.VideoComparison]:
    """Return the attempt, and its comparison with the reference."""
    attempt, reference = load_sequence(context, arguments.attempt), load_sequence(context, arguments.reference)

    def compare() -> posehub.Comparison | posehub.VideoComparison:
        with _select_queue(context, attempt.times is not None or reference.times is not None).acquire():
            return create_reference(context, reference).compare(attempt, progress=context.job.report_progress)

    video_paths = tuple(sequence.source for sequence in (attempt, reference) if sequence.times is not None)
    key = arguments.attempt, arguments.reference, video_paths
    return attempt, context.session.get_cached("comparisons", key, compare)


def compare_subjects(context: ActionContext, arguments: PairArguments) -> dict[str, Any]:
    """Return the result of `posehub compare --json`, with the target pose for photos, or the curves for videos."""
    attempt, comparison = _get_comparison(context, arguments)
    result = comparison.as_dict()
    if isinstance(comparison, posehub.Comparison):
        target, joints_to_move = comparison.compute_target()
        [photo] = attempt.read_photos([0])
        _, target = create_preview(photo, target)
        return result | {"target": serialize_person(target), "joints_to_move": sorted(map(int, joints_to_move))}
    if comparison.coverage is not None:
        for row, repetition in zip(result["repetitions"], comparison.repetitions):
            row |= {"peak": repetition.peak, "summary": repetition.summary}
        curves = comparison.compute_curves()
        result["curves"] = curves | {key: _serialize_curve(curves[key]) for key in ("angles", "reference_angles")}
    return result


class MomentArguments(PairArguments):
    """Moment number `index` of a comparison with a video."""

    index: Index


def show_moment(context: ActionContext, arguments: MomentArguments) -> dict[str, str]:
    """Return the attempt's frame with the target pose on it, and the reference's frame."""
    _, comparison = _get_comparison(context, arguments)
    if not isinstance(comparison, posehub.VideoComparison):
        raise posehub.InputError("Only a comparison with a video has moments.")
    with context.app.queues.interactive.acquire():
        [images] = comparison.draw_frames([comparison.moments[min(arguments.index, len(comparison.moments) - 1)]])
        return dict(zip(("attempt", "reference"), map(encode_image, images)))
