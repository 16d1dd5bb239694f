"""The public interface of an open gallery."""

import io
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Self

import numpy as np

from posehub.devices import one_thread
from posehub.errors import InputError, NobodyError, PhotoError
from posehub.formats.keypoints import KeypointOptions
from posehub.gallery.arrays import Arrays
from posehub.gallery.indexing import Report
from posehub.gallery.match import Match
from posehub.gallery.matching import find_matches
from posehub.gallery.names import assign_names
from posehub.gallery.progress import Progress
from posehub.gallery.search_request import SearchRequest, check_search_arguments, list_query_people
from posehub.gallery.snapshot import Snapshot, SnapshotManager
from posehub.inference import Pipeline, QueryLike, load_query, select_person
from posehub.methods import Detector, Lifter, Matcher
from posehub.retrieval.query import Options, Query
from posehub.retrieval.text import parse_text
from posehub.sources.keypoints import parse_keypoint_files
from posehub.sources.listing import Item, Listing
from posehub.storage import records
from posehub.storage.store import Store
from posehub.structures import Keypoints, Poses

MAX_TOP = 10_000


class Gallery:
    """People that can be searched. Create one with `posehub.open_gallery`. Threads can search it concurrently.

    report: its numbers of photos and people, and the photos that were skipped when it was opened.
    """

    def __init__(
        self,
        store: Store,
        cache_path: Path,
        detector: Detector,
        device: str | None,
        progress: Progress,
        report: Report | None = None,
    ) -> None:
        self.store, self.detector, self.device, self.progress = store, detector, device, progress
        self.report = report or Report(*store.count_photos_and_people(), 0, {})
        self.is_directory_source = False  # only then are its photos' names paths that the user gave
        self.listing: Listing | None = None  # of the source, if it was opened from one
        self._snapshots = SnapshotManager(store, cache_path, max_snapshots=4 if len(self) > 100_000 else 32)

    def __len__(self) -> int:
        return self.report.people

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the gallery file and its cache."""
        self._snapshots.close()
        self.store.close()

    @property
    def feature_space(self) -> str | None:
        """The space of the stored image features if `detector` shares it. If None, searches use no image features."""
        feature_space = self.detector.feature_space
        return feature_space if self.store.get_metadata("features") == feature_space else None

    def create_pipeline(self, lifter: str | Lifter | None = None, matcher: str | Matcher | None = None) -> Pipeline:
        """Return the pipeline of this gallery's detector, `lifter` and `matcher`, on its device."""
        return Pipeline(self.detector, lifter, matcher, self.device)

    def run_with_snapshot[Result](self, pipeline: Pipeline, function: Callable[[Snapshot], Result]) -> Result:
        """Return `function(snapshot)` for the current snapshot under `pipeline`. It is retried if the files change."""
        return self._snapshots.run(pipeline, self.feature_space, self.progress, function)

    def publish(self, path: str | os.PathLike[str]) -> None:
        """Write a copy for sharing to the new `.posehub` file `path`, without local paths or URL secrets."""
        self.store.publish(Path(path).expanduser())

    def get_thumbnails(self, ids: Sequence[int]) -> dict[int, bytes]:
        """Return the JPEG thumbnails of the people `ids`, such as an `Evaluation`'s, by id."""
        return {person_id: entry.thumbnail for person_id, entry in self.store.get_entries(ids).items()}

    def load_people(self, ids: Sequence[int]) -> list[Keypoints]:
        """Return the stored keypoints of the people `ids`, each as a batch of one."""
        stored, feature_space = self.store.get_records(ids), self.feature_space
        return [records.unpack([stored[person_id]]).assign_feature_space(feature_space) for person_id in ids]

    def prepare(self, lifter: str | Lifter | None = None, matcher: str | Matcher | None = None) -> None:
        """Compute now the poses and embeddings that the first search with `lifter` and `matcher` would."""
        self.run_with_snapshot(self.create_pipeline(lifter, matcher), lambda _: None)

    def arrays(self, lifter: str | Lifter | None = None, matcher: str | Matcher | None = None) -> Arrays:
        """Return every person's photo, label, keypoints, pose from `lifter` and embedding from `matcher`."""
        return self.run_with_snapshot(self.create_pipeline(lifter, matcher), Snapshot.to_arrays)

    def open_original(self, photo: str, fetch: bool = True) -> IO[bytes]:
        """Open the photo or video named `photo` in the source that was opened. A URL is downloaded only if `fetch`.

        A name in a gallery file is never opened, since the file may be untrusted.
        """
        item = self._items_by_name.get(photo)
        if item is None or (self.listing and self.listing.remote and not fetch):
            raise PhotoError(photo, "the gallery has only its thumbnail; search the photos' own directory instead")
        return item.stream() if item.stream else io.BytesIO(item.load())

    @cached_property
    def _items_by_name(self) -> dict[str, Item]:
        listing = self.listing
        if listing and listing.keypoint_files:  # they were unchanged, so opening did not parse them
            listing = assign_names(parse_keypoint_files(listing), self.store.list_photos())
        return {item.name: item for item in listing.items} if listing else {}

    def search(
        self,
        query: QueryLike | None = None,
        lifter: str | Lifter | None = None,
        matcher: str | Matcher | None = None,
        top: int = 12,
        *,
        text: str | None = None,
        pair: bool = False,
        keep_copies: bool = False,
        person: int = 0,
        mirror: bool = True,
        part: str = "whole",
        angle: str = "any",
        poses: Poses | None = None,
        view: str | np.ndarray | None = None,
        time: float | None = None,
        layout: str | Sequence[str] | None = None,
        size: tuple[int, int] | None = None,
    ) -> list[Match]:
        """Return the `top` photos with the nearest pose, best first. A photo appears once, and a video a few times.

        query: a photo, Keypoints, a keypoint file, a skeleton image, or a video's path.
        lifter, matcher: each an instance or a spec; None for the default.
        text: a description of the pose; see `parse_text`. It replaces `query`, or changes or narrows it.
        pair: whether to match `person` together with the most prominent other person in `query`.
        keep_copies: whether copies of one picture are separate matches, instead of the first one's `copies`.
        person: the index of the person in `query`, from 0.
        mirror: whether the query's mirror image matches too.
        part: the body part to compare: "whole", "upper", "arms" or "legs".
        angle: the camera angles to admit, relative to the query's: "any", "same" or "other".
        poses: the 3D poses of the people in `query`, in place of the lifter's.
        view: the camera view to admit: "front", "three-quarter", "side", "back", "above" or "below". Or a rotation
            [3, 3], with which `angle` is measured as if the query's pose were `pose @ view`.
        time: the second of a video to use; by default its middle.
        layout, size: for a keypoint file; see `read_keypoints`.
        """
        options = Options(mirror, part, angle)
        if not 1 <= top <= MAX_TOP or person < 0:
            raise InputError(f"top must be between 1 and {MAX_TOP:,}, and person at least 0")
        view_name, rotation = (view, None) if isinstance(view, str) else (None, view)
        check_search_arguments(query is not None, text, view_name, pair, options)
        pipeline = self.create_pipeline(lifter, matcher)
        request = SearchRequest(conditions=() if text is None else parse_text(text).conditions, view=view_name)
        if query is not None:
            source = load_query(query, time=time, options=KeypointOptions(layout, size))
            indices = list_query_people(person, pair)
            people = pipeline.detect(source, max(indices) + 1) if source.people is None else source.people
            if poses is not None and len(poses) != len(people):
                raise InputError(f"poses has {len(poses)} people and the query {len(people)}")
            if pair and len(people) == 1:
                raise NobodyError(source.name, "a pair needs two people, and only one was found")
            for index in indices:
                keypoints = select_person(people, index, source.name).filter_features(self.feature_space)
                pose = None if poses is None else poses[index]
                with one_thread():
                    prepared = Query(keypoints, pipeline, options, pose, source.name, rotation)
                request = replace(request, queries=(*request.queries, prepared))
        elif not request.conditions:
            return []
        with one_thread():
            return self.run_with_snapshot(pipeline, lambda snapshot: find_matches(snapshot, request, top, keep_copies))
