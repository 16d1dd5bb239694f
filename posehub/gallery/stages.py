"""Computing a gallery's per-person results in cached stages, such as poses, embeddings and clarity."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from filelock import FileLock

from posehub.gallery.progress import Progress
from posehub.gallery.thumbnail_analysis import ANALYSIS_VERSION, analyze_thumbnails
from posehub.inference import Pipeline
from posehub.methods import validation
from posehub.retrieval.clarity import compute_clarity, measure_size
from posehub.retrieval.copies import SIGNATURE_DTYPE
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.gravity import load_pitch_weights
from posehub.retrieval.parts import PartMetric
from posehub.retrieval.shortlist import SearchIndex
from posehub.skeleton import COUNT
from posehub.storage import records
from posehub.storage.cache import LAYOUT_VERSION, Cache, Stage
from posehub.storage.database import ConcurrentModificationError, CorruptDatabaseError
from posehub.storage.rows import Entry, StoreState
from posehub.storage.store import Store
from posehub.structures import Keypoints, Poses

BATCH_SIZE = 1024
MAX_EMBEDDINGS_IN_MEMORY = 12_000
# Change it when the core's own code changes poses, descriptors, embeddings or vectors.
CORE_VERSION = "1"
# From people and their poses to one result for each, [N, ...].
PersonFunction = Callable[[Keypoints, Poses], np.ndarray]


def _unpack_outlines(person_records: Iterable[bytes]) -> Keypoints:
    """Deserialize `person_records` into one batch that keeps each person's `bounds` and `confidence`."""
    return Keypoints.join(
        [
            Keypoints(
                batch.xy,
                batch.seen,
                batch.bounds,
                np.ones_like(batch.seen) if batch.sharpness is None else batch.sharpness,
            )
            for batch in records.unpack_batches(person_records)
        ]
    )


@dataclass(frozen=True)
class StageRunner:
    """Computes and reads the stages of `pipeline` for one `state` of `store`.

    feature_space: the space of the image features to use, or None to use none.

    Every `ids` argument is ascending, unless stated otherwise. Every method raises ConcurrentModificationError if
    what it reads no longer belongs to `state`.
    """

    store: Store
    cache: Cache
    state: StoreState
    pipeline: Pipeline
    feature_space: str | None
    progress: Progress

    @property
    def _lifter_name(self) -> str:
        return self.pipeline.lifter.cache_name + ("" if self.feature_space else " without image features")

    @property
    def _core_revision(self) -> str:
        return f"core {CORE_VERSION}/{LAYOUT_VERSION},"

    def _create_lifter_stage(self, kind: str, dtype: str = "<f4", revision: str = "") -> Stage:
        revision = f"{self._core_revision} {self.pipeline.lifter.revision} {revision}"
        return Stage(f"{kind} of {self._lifter_name}", revision, dtype)

    def _create_matcher_stage(self, kind: str, dtype: str = "<f4") -> Stage:
        revision = f"{self.pipeline.matcher.revision} {load_pitch_weights().digest[:16]}"  # poses are levelled first
        stage = self._create_lifter_stage(kind, dtype, revision)
        return Stage(f"{stage.name} + {self.pipeline.matcher.cache_name}", stage.revision, dtype)

    @property
    def _pose_stage(self) -> Stage:
        return self._create_lifter_stage("poses", "<f2")

    @property
    def _thumbnail_stages(self) -> tuple[Stage, Stage]:
        revision = f"{self._core_revision} {ANALYSIS_VERSION}"
        return Stage("clarity", revision), Stage("signatures", revision, "i1")

    def _is_stale_stage(self, name: str, revision: str) -> bool:
        uses_this_lifter = name.partition(" of ")[2].partition(" + ")[0] == self._lifter_name
        return not revision.startswith(self._pose_stage.revision if uses_this_lifter else self._core_revision)

    def _verify_checksums(self, ids: np.ndarray, records_by_id: dict[int, bytes]) -> list[bytes]:
        """Return the records of `ids`, in that order, after checking them against `state`."""
        ordered = [records_by_id.get(person_id, b"") for person_id in ids.tolist()]
        if list(map(zlib.crc32, ordered)) == self.state.get_checksums(ids).tolist():
            return ordered
        if self.store.get_metadata("generation") != self.state.generation:
            raise ConcurrentModificationError
        raise CorruptDatabaseError(self.store.path, "a person's record is missing or does not match its checksum")

    def load_entries(self, ids: np.ndarray) -> list[Entry]:
        """Return the entries of the people `ids`, which may be in any order."""
        entries = self.store.get_entries(ids)
        self._verify_checksums(ids, {person_id: entry.record for person_id, entry in entries.items()})
        return [entries[person_id] for person_id in ids.tolist()]

    def load_people(self, ids: np.ndarray) -> list[Keypoints]:
        """Return the people `ids`, in order, as batches that each have the same fields."""
        batches = records.unpack_batches(self._verify_checksums(ids, self.store.get_records(ids)))
        return [people.assign_feature_space(self.feature_space) for people in batches]

    def load_poses(self, ids: np.ndarray, people: Keypoints) -> Poses:
        """Return the cached poses of the people `ids`, whose keypoints are `people`."""
        stored = self.cache.read_results(self._pose_stage, self.state, ids).reshape(len(ids), -1, COUNT, 3)
        return Poses.of(people, stored[:, 0], stored[:, 1:])

    def load_embeddings(self, ids: np.ndarray) -> np.ndarray:
        """Return the cached whole-body embeddings of the people `ids`."""
        return self.cache.read_results(self._create_matcher_stage("embeddings"), self.state, ids)

    def load_signatures(self, ids: np.ndarray) -> np.ndarray:
        """Return the cached `copies.compute_signatures` of the people `ids`."""
        return self.cache.read_results(self._thumbnail_stages[1], self.state, ids).view(SIGNATURE_DTYPE)[:, 0]

    def map_people(self, function: PersonFunction, ids: np.ndarray) -> np.ndarray:
        """Return `function(people, poses)` for the people `ids`, without caching it."""
        results, start = [], 0
        for people in self.load_people(ids):
            results.append(function(people, self.load_poses(ids[start : start + len(people)], people)))
            start += len(people)
        return np.concatenate(results)

    def _compute_poses(self, ids: np.ndarray) -> np.ndarray:
        """Return [N, 1 + H, 19, 3]: the best pose, then the hypotheses."""
        poses = Poses.join([self.pipeline.lift(people) for people in self.load_people(ids)])
        return np.concatenate([poses.best[:, None], poses.hypotheses], 1)

    def _compute_embeddings(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the whole-body embeddings [N, ...] and the shortlist vectors [N, D], where D may be 0."""
        embeddings = self.map_people(PartMetric(self.pipeline.matcher, "whole").embed, ids)
        vectors = validation.compute_vectors(self.pipeline.matcher, embeddings)
        return embeddings, np.zeros((len(ids), 0)) if vectors is None else vectors

    def _analyze_thumbnails(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the clarity [N] and the signatures as bytes [N, B]."""
        entries, main_records = self.load_entries(ids), self.store.get_main_person_records(ids)
        people = _unpack_outlines([entry.record for entry in entries])
        main_sizes = measure_size(people)
        if main_records:
            main_sizes[ids.searchsorted(list(main_records))] = measure_size(_unpack_outlines(main_records.values()))
        blurs, signatures = analyze_thumbnails([entry.stored_thumbnail for entry in entries], people)
        return compute_clarity(people, main_sizes, blurs), signatures[:, None].view(np.int8)

    def _fill_stages(
        self, stages: Sequence[Stage], compute_results: Callable[[np.ndarray], Sequence[np.ndarray]]
    ) -> None:
        """Store `compute_results(ids)`, an array for each of `stages`, for the people who lack a result.

        Only callers that need these stages wait for them.
        """
        if all(self.cache.is_complete(stage, self.state) for stage in stages):
            return
        name_hash = hashlib.sha256(stages[0].name.encode(errors="replace")).hexdigest()[:8]
        with FileLock(self.cache.path.with_suffix(f".{name_hash}.lock"), poll_interval=0.01):
            for stage in stages:
                self.cache.add_stage(stage)
            missing_ids = reduce(np.union1d, (self.cache.find_missing_ids(stage, self.state) for stage in stages))
            for start in range(0, len(missing_ids), BATCH_SIZE):
                ids = missing_ids[start : start + BATCH_SIZE]
                for stage, results in zip(stages, compute_results(ids)):
                    self.cache.write_results(stage, self.state, ids, results)
                self.progress(f"Computing {stages[0].name}", start + len(ids), len(missing_ids))
            for stage in stages:
                self.cache.mark_complete(stage, self.state)

    def load_table(self, kind: str, function: PersonFunction, revision: str = "") -> np.ndarray:
        """Return `function(people, poses)` for all people, cached for this lifter under `kind` and `revision`."""
        stage = self._create_lifter_stage(kind, revision=revision)
        self._fill_stages([stage], lambda ids: [self.map_people(function, ids)])
        return self.cache.read_results(stage, self.state, self.state.ids)

    def build_index(self) -> SearchIndex:
        """Compute the results that the cache lacks, and load the search index."""
        ids, matcher = self.state.ids, self.pipeline.matcher
        self.cache.evict_stages(self._is_stale_stage)
        self._fill_stages([self._pose_stage], lambda batch: [self._compute_poses(batch)])
        rows = self.load_table("descriptors", lambda people, poses: Descriptors.from_poses(people, poses).to_rows())
        vector_stage = self._create_matcher_stage("vectors", "i1" if matcher.byte_vectors else "<f4")
        self._fill_stages([self._create_matcher_stage("embeddings"), vector_stage], self._compute_embeddings)
        self._fill_stages(self._thumbnail_stages, self._analyze_thumbnails)
        clarity = self.cache.read_results(self._thumbnail_stages[0], self.state, ids)
        return SearchIndex(
            ids=ids,
            descriptors=Descriptors.from_rows(rows, clarity),
            vectors=self.cache.read_results(vector_stage, self.state, ids),
            embeddings=self.load_embeddings(ids) if len(ids) <= MAX_EMBEDDINGS_IN_MEMORY else None,
        )
