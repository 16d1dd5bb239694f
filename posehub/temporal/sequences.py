"""One person's poses through a video, or in one photo."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posehub.errors import NobodyError, PhotoError
from posehub.inference import get_visible_part
from posehub.media.photos import Photo
from posehub.media.videos import TIME_TOLERANCE, Video
from posehub.methods import Detector, Lifter
from posehub.structures import Keypoints, Poses
from posehub.temporal.angles import Motion, interpolate_frames
from posehub.temporal.person_tracker import MAX_OCCLUSION_SECONDS, follow_hidden_person
from posehub.temporal.repetitions import RepetitionSet, find_repetition_sets
from posehub.temporal.smoothing import smooth_poses
from posehub.temporal.tracking import track_people

FRAME_RATE = 10  # frames a second that are analysed
MAX_SECONDS = 600
MIN_PERSON_FRACTION = 0.2  # of the main person's frames; a shorter track is not offered as another person

# Called with the task, the amount done and the total. An exception that it raises cancels the work.
Progress = Callable[[str, int, int], None]
# For each frame index of a track, the person's rank among the frame's people, and their keypoints.
_Track = dict[int, tuple[int, Keypoints]]


def ignore_progress(task: str, done: int, total: int) -> None:
    """Report no progress."""


@dataclass(frozen=True)
class Gap:
    """An interval, in seconds, in which the person was not found."""

    start: float
    end: float


@dataclass(frozen=True, eq=False)
class PoseSequence:
    """One person's keypoints and poses at `times` [T] in seconds, or in one photo if `times` is None.

    source: the video's path, the photo, or None for bare keypoints.
    gaps: where a video's person was not found. `times` has no entries there.
    person_count: how many people can be chosen. candidates: a photo's people, in the order in which they are numbered.
    problem: why the keypoints are unreliable, or None.
    """

    name: str
    source: str | Photo | None
    times: np.ndarray | None
    people: Keypoints
    poses: Poses
    gaps: tuple[Gap, ...] = ()
    person_count: int = 1
    candidates: Keypoints | None = None
    problem: str | None = None

    @cached_property
    def motion(self) -> Motion:
        """The joint angles and limb directions."""
        return Motion.from_poses(
            np.zeros(1) if self.times is None else self.times, self.poses.best, self.people.visible
        )

    @cached_property
    def repetition_sets(self) -> list[RepetitionSet]:
        """The sets of repetitions, the main one first."""
        return find_repetition_sets(self.motion)

    def get_time(self, position: float) -> float | None:
        """Return the seconds at the fractional frame index `position`, or None for a photo."""
        return None if self.times is None else round(float(interpolate_frames(self.times, np.array(position))), 3)

    def read_photos(self, frame_indices: Sequence[int]) -> Generator[Photo | None]:
        """Yield the picture of each of `frame_indices`, in any order. It is None where there are only keypoints."""
        if self.times is None or not isinstance(self.source, str):
            yield from [self.source if isinstance(self.source, Photo) else None] * len(frame_indices)
        else:
            yield from _read_frames(self.source, self.name, self.times[list(frame_indices)].tolist())


def _read_frames(path: str, name: str, times: Sequence[float]) -> Iterator[Photo]:
    """Yield the frame at each of `times` in the video at `path`. It seeks only to go back, or far ahead."""
    with closing(Video(path, name)) as video:
        frame = None
        for time in times:
            if frame is None or not -TIME_TOLERANCE <= time - frame.time < MAX_OCCLUSION_SECONDS:
                frames = video.iter_frames(FRAME_RATE, time)
                frame = next(frames, None)
            while frame is not None and frame.time < time - TIME_TOLERANCE:
                frame = next(frames, None)
            if frame is None:
                raise PhotoError(name, f"it no longer has a frame at {time:.1f} s")
            yield frame.to_photo()


def _collect_tracks(path: str, name: str, detector: Detector, progress: Progress) -> tuple[list[float], list[_Track]]:
    """Track everybody in the video at `path`. Return the times of all the sampled frames, and the tracks."""
    times: list[float] = []
    tracks: dict[int, _Track] = defaultdict(dict)
    with closing(Video(path, name)) as video, closing(track_people(video.iter_frames(FRAME_RATE), detector)) as frames:
        check_duration(name, video.duration or 0)
        task, total = f"Tracking {name}", int((video.duration or 0) * FRAME_RATE) + 2
        progress(task, 0, total)
        for index, frame in enumerate(frames):
            check_duration(name, frame.time)
            times.append(frame.time)
            for rank, (track, person) in enumerate(zip(frame.tracks, frame.people)):
                if get_visible_part(person, "whole"):
                    tracks[track][index] = rank, person
            progress(task, min(int(frame.time * FRAME_RATE), total - 1), total)
        progress(task, total, total)
    return times, list(tracks.values())


def check_duration(name: str, seconds: float) -> None:
    """Raise PhotoError if the video called `name` lasts more `seconds` than MAX_SECONDS."""
    if seconds > MAX_SECONDS:
        raise PhotoError(name, f"a video to analyse or compare may be at most {MAX_SECONDS // 60} minutes long")


def _merge_tracks(tracks: list[_Track]) -> list[dict[int, Keypoints]]:
    """Return each person's keypoints by frame index, the most prominent person first.

    A track joins the first person with whom it shares no frame, so a person who leaves and returns stays one.
    """
    people: list[dict[int, Keypoints]] = []
    for track in sorted(tracks, key=lambda track: -sum(1 / (1 + rank) for rank, _ in track.values())):
        person = next((person for person in people if person.keys().isdisjoint(track)), None)
        if person is None:
            people.append(person := {})
        person |= {index: keypoints for index, (_, keypoints) in track.items()}
    return people


def _list_missing_runs(frame_count: int, person: dict[int, Keypoints]) -> list[list[int]]:
    """Return the runs of consecutive frame indices below `frame_count` that `person` lacks."""
    return [list(run) for is_found, run in itertools.groupby(range(frame_count), person.__contains__) if not is_found]


def _fill_occlusions(
    path: str, name: str, times: list[float], person: dict[int, Keypoints], detector: Detector, progress: Progress
) -> None:
    """Add to `person` the frames in which they are partly hidden, by following them into each gap from both ends."""
    runs, limit = _list_missing_runs(len(times), person), int(MAX_OCCLUSION_SECONDS * FRAME_RATE)
    for done, run in enumerate(runs):
        for step, indices in ((1, run[:limit]), (-1, run[-limit:])):
            indices = [index for index in indices if index not in person]
            if not indices or indices[::step][0] - step not in person:
                continue
            photos = list(_read_frames(path, name, [times[index] for index in indices]))
            for index, photo in list(zip(indices, photos))[::step]:
                progress("Following a hidden person", done, len(runs))
                found = follow_hidden_person(photo, person[index - step], detector)
                if found is None or not get_visible_part(found, "whole"):
                    break
                person[index] = found
    if runs:
        progress("Following a hidden person", len(runs), len(runs))


def load_pose_sequence(
    path: str, person: int, name: str, detector: Detector, lifter: Lifter, progress: Progress | None = None
) -> PoseSequence:
    """Track, lift and smooth the person numbered `person`, from 0, in the video at `path`, which messages call `name`.

    progress: called for each frame. To cancel, raise an exception from it.
    """
    progress = progress or ignore_progress
    times, tracks = _collect_tracks(path, name, detector, progress)
    people = _merge_tracks(tracks)
    people = [frames for frames in people if len(frames) >= MIN_PERSON_FRACTION * len(people[0])]
    if not 0 <= person < len(people):
        reason = f"there is no person {person}: {len(people)} found, counted from 0"
        raise NobodyError(name, reason if people else "nobody was found in it")
    frames = people[person]
    _fill_occlusions(path, name, times, frames, detector, progress)
    edges = np.round([*times, times[-1] + 1 / FRAME_RATE], 3).tolist()
    gaps = tuple(Gap(edges[run[0]], edges[run[-1] + 1]) for run in _list_missing_runs(len(times), frames))
    found_times = np.array(times)[sorted(frames)]
    keypoints, poses = smooth_poses(found_times, Keypoints.join([frames[index] for index in sorted(frames)]), lifter)
    problem = None
    if len(frames) < len(times) / 2:
        problem = f"the person was found in only {len(frames) / len(times):.0%} of its frames"
    return PoseSequence(name, path, found_times, keypoints, poses, gaps, len(people), problem=problem)
