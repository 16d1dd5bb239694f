"""Immutable snapshots of a gallery, which any number of threads can search at once.

A snapshot holds the search index in memory. What it reads from the files on demand is verified by checksum, and a
mismatch makes `SnapshotManager.run` retry on a new snapshot.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from posehub.errors import GalleryError
from posehub.gallery.arrays import Arrays
from posehub.gallery.progress import Progress
from posehub.gallery.stages import PersonFunction, StageRunner
from posehub.inference import Pipeline, lift_people
from posehub.methods import registry
from posehub.retrieval.gravity import load_pitch_weights
from posehub.retrieval.layout import PersonLayouts
from posehub.retrieval.parts import PartMetric
from posehub.retrieval.scenes import Scenes
from posehub.retrieval.shortlist import SearchIndex
from posehub.storage.cache import Cache
from posehub.storage.database import ConcurrentModificationError, CorruptDatabaseError, DatabaseDeletedError
from posehub.storage.store import Store
from posehub.structures import Keypoints, Poses

MAX_ATTEMPTS = 8  # while another process changes the gallery


@dataclass(frozen=True)
class Snapshot:
    """One generation of a gallery under one pipeline: its `index`, and the `stages` that read the rest by id."""

    stages: StageRunner
    index: SearchIndex
    _tables: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for array in (self.index.ids, self.index.vectors, *vars(self.index.descriptors).values()):
            array.flags.writeable = False

    def get_embeddings(self, metric: PartMetric, indices: np.ndarray | slice) -> np.ndarray:
        """Return the embeddings for `metric` of the people at the ascending `indices` of `index`."""
        if not metric.uses_stored_embeddings:
            return self.stages.map_people(metric.embed, self.index.ids[indices])
        if self.index.embeddings is None:
            return self.stages.load_embeddings(self.index.ids[indices])
        return self.index.embeddings[indices]

    @cached_property
    def _signatures(self) -> np.ndarray | None:
        return None if self.index.embeddings is None else self.stages.load_signatures(self.index.ids)

    def get_signatures(self, ids: np.ndarray) -> np.ndarray:
        """Return the thumbnails' signatures of the people `ids`, in any order. A small gallery's stay in memory."""
        if self._signatures is not None:
            return self._signatures[self.index.ids.searchsorted(ids)]
        ascending, inverse = np.unique(ids, return_inverse=True)
        return self.stages.load_signatures(ascending)[inverse]

    def get_table(self, kind: str, function: PersonFunction, revision: str = "") -> np.ndarray:
        """Return `function(people, poses)` as float32 [N, ...], in the order of `index`. It is computed on first use.

        kind: its name in the cache, without " of ". revision: change it when the function's results change.
        """
        if kind not in self._tables:
            self._tables[kind] = self.stages.load_table(kind, function, revision)
        return self._tables[kind]

    @cached_property
    def scenes(self) -> Scenes:
        """Every person's 3D pose and frame. The poses are the default lifter's if the pipeline's gives no 3D."""
        lifter = self.stages.pipeline.lifter

        def compute_layouts(people: Keypoints, poses: Poses) -> np.ndarray:
            return PersonLayouts.from_people(
                people, poses if lifter.gives_3d else lift_people(people, lifter)
            ).to_rows()

        revision = "" if lifter.gives_3d else registry.lifter(device=lifter.requested_device).revision
        revision += load_pitch_weights().digest[:16]
        layouts = PersonLayouts.from_rows(self.get_table("layouts", compute_layouts, revision))
        rows = np.array(self.stages.store.list_person_frames(), object).reshape(-1, 5)
        if not np.array_equal(rows[:, 0], self.index.ids):
            raise ConcurrentModificationError
        frame_ids = np.unique(rows[:, 1].astype(float) + 1j * rows[:, 2].astype(float), return_inverse=True)[1]
        return Scenes(layouts, frame_ids, rows[:, 3].astype(int), rows[:, 4].copy())

    def to_arrays(self) -> Arrays:
        """Load every person's name, label, keypoints, pose and embedding."""
        ids, store = self.index.ids, self.stages.store
        batches, rows = self.stages.load_people(ids), store.list_people()
        if len(rows) != len(ids):
            raise ConcurrentModificationError
        if not rows:
            raise GalleryError(f"there is nobody in {store.path}")
        people = Keypoints.join(batches)
        photos, person, labels = map(np.array, zip(*rows))
        poses, embeddings = self.stages.load_poses(ids, people), self.stages.load_embeddings(ids)
        return Arrays(photos, person, labels, people, poses, embeddings)


@dataclass
class _Slot:
    """The latest snapshot of one pipeline. `build_lock` is held only while it is being replaced."""

    snapshot: Snapshot | None = None
    build_lock: threading.Lock = field(default_factory=threading.Lock)


class SnapshotManager:
    """Keeps the latest snapshots of `store` for at most `max_snapshots` pipelines, with results in `cache_path`."""

    def __init__(self, store: Store, cache_path: Path, max_snapshots: int) -> None:
        self._store, self._cache_path = store, cache_path
        self._cache: Cache | None = None
        self._open_lock = threading.Lock()
        self._get_slot = lru_cache(max_snapshots)(lambda pipeline, feature_space: _Slot())

    def close(self) -> None:
        """Release the snapshots and close the cache file."""
        with self._open_lock:
            self._get_slot.cache_clear()
            if self._cache:
                self._cache.close()
            self._cache = None

    def open_cache(self) -> Cache:
        """Return the open cache, which is created again if its file was deleted."""
        with self._open_lock:
            if self._cache is None or self._cache.is_deleted():
                self._cache_path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._cache = Cache(self._cache_path)
            return self._cache

    def _delete_cache(self) -> None:
        self.close()  # Windows cannot delete an open file
        self._cache_path.unlink(missing_ok=True)

    def _get_current_snapshot(self, slot: _Slot) -> Snapshot | None:
        snapshot = slot.snapshot
        return (
            snapshot
            if snapshot and snapshot.stages.state.generation == self._store.get_metadata("generation")
            else None
        )

    def _build_snapshot(
        self, slot: _Slot, pipeline: Pipeline, feature_space: str | None, progress: Progress
    ) -> Snapshot:
        with slot.build_lock:
            if not (snapshot := self._get_current_snapshot(slot)):
                slot.snapshot, cache = None, self.open_cache()
                state = cache.sync_with_store(self._store)
                stages = StageRunner(self._store, cache, state, pipeline, feature_space, progress)
                slot.snapshot = snapshot = Snapshot(stages, stages.build_index())
            return snapshot

    def run[Result](
        self, pipeline: Pipeline, feature_space: str | None, progress: Progress, function: Callable[[Snapshot], Result]
    ) -> Result:
        """Return `function(snapshot)` for the current snapshot of `pipeline`, which is built if there is none.

        No lock is held while `function` runs. It is called again if the gallery or the cache changes under it.
        """
        for _ in range(MAX_ATTEMPTS):
            slot = self._get_slot(pipeline, feature_space)
            try:
                return function(
                    self._get_current_snapshot(slot) or self._build_snapshot(slot, pipeline, feature_space, progress)
                )
            except ConcurrentModificationError:
                pass
            except (CorruptDatabaseError, DatabaseDeletedError) as error:
                if error.path != self._cache_path:
                    raise
                if isinstance(error, CorruptDatabaseError):
                    self._delete_cache()
            slot.snapshot = None
        raise GalleryError(f"{self._store.path} keeps changing; search again when its indexing has finished")
