"""Tracking of people through the frames of a video."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PIL import Image

from posehub import skeleton
from posehub.errors import PhotoError
from posehub.inference.people import detect_photos
from posehub.media.photos import Photo
from posehub.media.videos import Frame
from posehub.methods import Detector
from posehub.structures import Keypoints

MOTION_PROBE_SIZE = 48  # pixels across the greyscale thumbnail by which frames are compared
MOTION_THRESHOLD = 12  # grey levels; a frame is static if no pixel of the thumbnail has changed by more
CUT_PIXEL_FRACTION = 0.45  # at a cut, this fraction of the pixels changes by twice MOTION_THRESHOLD
MAX_DISPLACEMENT = 0.6  # of the torso between two frames, as a fraction of the person's size
TRACK_TIMEOUT_SECONDS = 1.5
BATCH_SIZE = 64  # frames
DETECTION_INTERVAL = 8  # frames from one search of the whole picture to the next
_TORSO = skeleton.SHOULDERS + skeleton.HIPS


@dataclass(frozen=True)
class TrackedFrame:
    """The `people` in a video's `photo` at `time` seconds. `tracks` has the track id of each."""

    time: float
    photo: Photo
    people: Keypoints
    tracks: list[int]


class _TrackAssigner:
    """Gives each person the id of the nearest recent track, by the Hungarian algorithm, or else a new id."""

    def __init__(self) -> None:
        self._ids = itertools.count()
        self._latest: dict[int, tuple[float, Keypoints]] = {}

    def reset(self) -> None:
        """End all the tracks."""
        self._latest.clear()

    def assign_ids(self, time: float, people: Keypoints) -> list[int]:
        """Return a track id for each of the `people` in the frame at `time` seconds."""
        from scipy.optimize import linear_sum_assignment

        active = {track: entry for track, entry in self._latest.items() if time - entry[0] < TRACK_TIMEOUT_SECONDS}
        matched = {}
        if active and len(people):
            previous = Keypoints.join([person for _, person in active.values()])
            sizes = (previous.bounds[:, 2:] - previous.bounds[:, :2]).max(1, keepdims=True).clip(1)
            offsets = previous.xy[:, None, _TORSO].mean(2) - people.xy[:, _TORSO].mean(1)
            costs = np.linalg.norm(offsets, axis=-1) / sizes
            pairs = zip(*linear_sum_assignment(costs.clip(max=MAX_DISPLACEMENT)))
            matched = {column: list(active)[row] for row, column in pairs if costs[row, column] < MAX_DISPLACEMENT}
        ids = [matched[index] if index in matched else next(self._ids) for index in range(len(people))]
        self._latest = active | {track: (time, person) for track, person in zip(ids, people)}
        return ids


@dataclass(frozen=True)
class _SampledFrame:
    time: float
    photo: Photo
    is_static: bool
    follows_cut: bool


def _sample_frames(frames: Iterable[Frame]) -> Iterator[_SampledFrame]:
    """Convert `frames` to photos, and compare each with the last one that was not static."""
    previous = None
    for frame in frames:
        photo = frame.to_photo()
        probe = np.asarray(photo.image.resize((MOTION_PROBE_SIZE,) * 2, Image.Resampling.BOX).convert("L"), np.int16)
        change = np.full(1, 255) if previous is None else np.abs(probe - previous)
        is_static = bool(change.max() <= MOTION_THRESHOLD)
        follows_cut = bool((change > 2 * MOTION_THRESHOLD).mean() > CUT_PIXEL_FRACTION)
        previous = previous if is_static else probe
        yield _SampledFrame(frame.time, photo, is_static, follows_cut)


def _batch_frames(frames: Iterator[_SampledFrame]) -> Iterator[list[_SampledFrame] | PhotoError]:
    """Yield lists of at most BATCH_SIZE `frames`, and then the decoding error, if there was one."""
    batch: list[_SampledFrame] = []
    try:
        for frame in frames:
            batch.append(frame)
            if len(batch) == BATCH_SIZE:
                yield batch
                batch = []
    except PhotoError as error:
        yield batch
        yield error
    else:
        yield batch


def _detect_in_frames(frames: list[_SampledFrame], detector: Detector) -> list[Keypoints]:
    """Return the people in each of `frames`.

    The frames are split into segments of DETECTION_INTERVAL. The first frame of a segment is searched, and the others
    are tracked from their predecessors. The segments advance together, so that `detector` gets batches.
    """
    segments: list[list[int]] = []
    for index, frame in enumerate(frames):
        if frame.follows_cut or not segments or len(segments[-1]) == DETECTION_INTERVAL:
            segments.append([])
        segments[-1].append(index)
    people: dict[int, Keypoints] = {}
    for step in range(DETECTION_INTERVAL):
        indices = [segment[step] for segment in segments if step < len(segment)]
        previous = [people[index - 1] for index in indices] if step else []
        people.update(zip(indices, detect_photos([frames[index].photo for index in indices], detector, previous)))
    return [people[index] for index in range(len(frames))]


def track_people(frames: Iterable[Frame], detector: Detector) -> Generator[TrackedFrame]:
    """Yield the people in each of `frames`. A cut ends all tracks, and a static frame repeats the last detections."""
    assigner, people, batches = _TrackAssigner(), Keypoints.nobody(), _batch_frames(_sample_frames(frames))
    with ThreadPoolExecutor(1) as decoder:
        pending = decoder.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            if isinstance(batch, PhotoError):
                raise batch
            pending = decoder.submit(next, batches, None)
            detections = iter(_detect_in_frames([frame for frame in batch if not frame.is_static], detector))
            for frame in batch:
                people = people if frame.is_static else next(detections)
                if frame.follows_cut:
                    assigner.reset()
                yield TrackedFrame(frame.time, frame.photo, people, assigner.assign_ids(frame.time, people))
