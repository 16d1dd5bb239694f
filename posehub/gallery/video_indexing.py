"""Indexing videos: a keyframe is stored for each person whenever their pose has changed."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO, cast

import numpy as np

from posehub import skeleton
from posehub.errors import PhotoError
from posehub.formats.thumbnails import create_thumbnail
from posehub.gallery.progress import Progress
from posehub.media.photos import Photo
from posehub.media.videos import Frame, Video
from posehub.methods import Detector, validation
from posehub.sources.listing import Item, Listing
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto, StoredKeyframe, StoredPhoto, StoredVideo, VideoState
from posehub.storage.store import Store
from posehub.structures import Keypoints
from posehub.temporal.tracking import TrackedFrame, track_people

SAMPLE_RATE = 4  # frames per second
MIN_POSE_CHANGE = 0.1  # as a fraction of the person's size, of any joint relative to the others
LIVE_PHOTO_SECONDS = 4
SAVE_INTERVAL_SECONDS = 1.0  # the minimum interval between writes
# Tracking restarts, and progress is saved, at multiples of this time, so a resumed run equals an uninterrupted one.
SEGMENT_SECONDS = 16
# Change it when a video's keyframes change for a reason other than the detector. Videos are then indexed again.
KEYFRAME_VERSION = " v2"
HASHED_BYTES = 2**20  # at each of the start, the middle and the end of a file


def has_pose_changed(before: Keypoints, now: Keypoints) -> bool:
    """Return whether a person's pose differs between `before` and `now`, ignoring translation and scale."""
    was_seen, is_seen = (person.visible[0, skeleton.LIMB_JOINTS] for person in (before, now))
    common_joints = np.array(skeleton.LIMB_JOINTS)[was_seen & is_seen]
    if (is_seen & ~was_seen).sum() > 1 or len(common_joints) < 2:
        return bool(is_seen.sum() > was_seen.sum())
    a, b = (person.xy[0, common_joints] - person.xy[0, common_joints].mean(0) for person in (before, now))
    a, b = (points / (np.ptp(points, axis=0).max() + 1e-6) for points in (a, b))
    return bool(np.linalg.norm(a - b, axis=1).max() > MIN_POSE_CHANGE)


class _KeyframeSelector:
    """Selects the keyframes to store. Between segments, its state depends only on the `stored` keyframes."""

    def __init__(self, stored: Iterable[StoredKeyframe]) -> None:
        self._latest_records = {keyframe.person: keyframe.record for keyframe in stored}  # by person index in the frame

    def select_keyframes(self, segment: Iterable[TrackedFrame]) -> Iterator[tuple[float, list[StoredKeyframe]]]:
        """Yield the time of each frame of `segment`, and a keyframe for each person who is new or has moved."""
        # Track ids restart in each segment, so its first frame is compared with the latest stored poses.
        earlier = [records.unpack([record]) for _, record in sorted(self._latest_records.items())]
        last_keyframes: dict[int, Keypoints] = {}
        for frame in segment:
            last_keyframes = {track: last_keyframes[track] for track in frame.tracks if track in last_keyframes}
            keyframes = []
            for index, (track, person) in enumerate(zip(frame.tracks, frame.people)):
                if unchanged := [before for before in earlier if _is_same_person_and_pose(before, person)]:
                    last_keyframes[track] = unchanged[0]
                elif track not in last_keyframes or has_pose_changed(last_keyframes[track], person):
                    last_keyframes[track] = person
                    self._latest_records[index] = record = records.pack(person)
                    keyframes.append(
                        StoredKeyframe(round(frame.time, 3), index, record, create_thumbnail(frame.photo, person))
                    )
            earlier = []
            yield frame.time, keyframes


def _is_same_person_and_pose(before: Keypoints, now: Keypoints) -> bool:
    corners = now.bounds[0].reshape(2, 2)
    center = before.bounds[0].reshape(2, 2).mean(0)
    return bool(((corners[0] <= center) & (center <= corners[1])).all()) and not has_pose_changed(before, now)


@dataclass(frozen=True)
class _ConvertedFrame:
    """The part of a `Frame` that `track_people` uses, converted to RGB beforehand."""

    time: float
    converted: Photo

    def to_photo(self) -> Photo:
        return self.converted


def _compute_segment_end(seconds: float) -> float:
    return (int(seconds * SAMPLE_RATE + 1e-3) // (SEGMENT_SECONDS * SAMPLE_RATE) + 1) * SEGMENT_SECONDS


def _track_segments(video: Video, start: float, detector: Detector) -> Generator[list[TrackedFrame]]:
    """Yield the people in the sampled frames of each segment from `start` on.

    The next segment is decoded meanwhile, and tracked too if `detector` allows it.
    A corrupt video raises its PhotoError after all the frames that could be read.
    """
    errors = []

    def convert_frames() -> Iterator[Frame]:
        try:
            for frame in video.iter_frames(SAMPLE_RATE, start):
                if _compute_segment_end(frame.time) > start:
                    yield cast(Frame, _ConvertedFrame(frame.time, frame.to_photo()))
        except PhotoError as error:
            errors.append(error)

    def track_segment(frames: list[Frame]) -> list[TrackedFrame]:
        return list(track_people(frames, detector))

    futures: deque[Future[list[TrackedFrame]]] = deque()
    with ThreadPoolExecutor(validation.get_max_concurrent_calls(detector)) as pool:
        for _, frames in groupby(convert_frames(), lambda frame: _compute_segment_end(frame.time)):
            # On ZeroGPU, the context says whose quota the work counts against.
            futures.append(pool.submit(copy_context().run, track_segment, list(frames)))
            if len(futures) == 2:
                yield futures.popleft().result()
        yield from (future.result() for future in futures)
    if errors:
        raise errors[0]


def add_keyframe_version(listing: Listing) -> Listing:
    """Return `listing` with KEYFRAME_VERSION appended to each video's fingerprint."""
    items = [
        replace(item, fingerprint=item.fingerprint + KEYFRAME_VERSION) if item.stream else item
        for item in listing.items
    ]
    return replace(listing, items=items)


def _compute_digest(file: IO[bytes]) -> str:
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(b"video %d" % size)
    for start in (size // 2, max(0, size - HASHED_BYTES), 0):
        file.seek(start)
        digest.update(file.read(HASHED_BYTES))
    file.seek(0)
    return digest.hexdigest()[:32]


@dataclass
class VideoIndexer:
    """Indexes the videos of `source` into `store`. `stored` and `videos` are its contents before this run."""

    store: Store
    source: str
    detector: Detector
    progress: Progress
    stored: dict[str, StoredPhoto]
    videos: dict[str, StoredVideo]

    def _save_progress(
        self, result: IndexedPhoto, video: StoredVideo, keyframes: list[StoredKeyframe], restart: bool
    ) -> None:
        self.store.write_video(self.source, self.detector.cache_key, result, video, keyframes, restart)

    def _find_copy(self, result: IndexedPhoto) -> tuple[StoredVideo, list[StoredKeyframe]] | None:
        """Return the state and the keyframes of a stored video with the same digest as `result`, if there is one."""
        # The store is queried, not `self.stored`: this run may already have given a name to another video.
        for name, fingerprint, video in self.store.find_finished_videos(self.detector.cache_key, result.digest):
            if fingerprint.endswith(KEYFRAME_VERSION):
                return video, self.store.get_keyframes(name)
        return None

    def _get_resume_time(self, result: IndexedPhoto) -> float:
        photo, video = self.stored.get(result.name), self.videos.get(result.name)
        is_unchanged = photo and (photo.fingerprint, photo.detector) == (result.fingerprint, self.detector.cache_key)
        if is_unchanged and video and video.state is VideoState.UNFINISHED:
            return video.read_until
        return 0

    def _index_frames(self, video: Video, result: IndexedPhoto) -> str:
        """Index `video` from where an earlier run stopped. Return a description of any corruption, or ""."""
        read_until = self._get_resume_time(result)
        restart, unsaved, last_saved, corruption = not read_until, list[StoredKeyframe](), time.monotonic(), ""
        selector = _KeyframeSelector([] if restart else self.store.get_keyframes(result.name))
        task, duration = f"Reading {os.path.basename(result.name)}", round(video.duration or 0)
        try:
            with closing(_track_segments(video, read_until, self.detector)) as segments:
                for segment in segments:
                    for seconds, keyframes in selector.select_keyframes(segment):
                        unsaved += keyframes
                        self.progress(task, int(seconds), max(duration, int(seconds)) + 1)
                    read_until = _compute_segment_end(segment[0].time)
                    if time.monotonic() - last_saved > SAVE_INTERVAL_SECONDS:
                        self._save_progress(result, StoredVideo(read_until, VideoState.UNFINISHED), unsaved, restart)
                        restart, unsaved, last_saved = False, [], time.monotonic()
        except PhotoError as error:
            if not read_until:
                raise
            corruption = f"{error.reason}; what could be read was kept"
        self._save_progress(result, StoredVideo(read_until, VideoState.FINISHED, corruption), unsaved, restart)
        self.progress(task, duration + 1, duration + 1)
        return corruption

    def index_video(self, item: Item) -> str:
        """Index the video `item`, or the rest of it. Return its error or corruption, or ""."""
        assert item.stream
        result = IndexedPhoto(item.name, item.fingerprint, item.caption)
        try:
            file = item.stream()
        except PhotoError as error:  # it may be temporarily unreachable, so its stored keyframes are kept
            return error.reason
        try:
            result = replace(result, digest=_compute_digest(file))
            with closing(Video(file, item.name)) as video:
                if item.has_matching_photo and (video.duration or np.inf) <= LIVE_PHOTO_SECONDS:
                    self._save_progress(result, StoredVideo(0, VideoState.LIVE_PHOTO), [], restart=True)
                    return ""
                if copy := self._find_copy(result):
                    self._save_progress(result, *copy, restart=True)
                    return copy[0].corruption
                return self._index_frames(video, result)
        except PhotoError as error:
            if item.name not in self.videos or self.stored[item.name].fingerprint != item.fingerprint:
                self.store.write_photos(self.source, self.detector.cache_key, [replace(result, error=error.reason)])
            return error.reason
