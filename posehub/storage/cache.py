"""A gallery's cache file: for each stage, such as a lifter's poses, one array for each person.

Everything in it can be recomputed from the gallery file, which a search never writes to. Each result is stored with
the checksum of the record that it was computed from. A reader verifies that, so it needs no lock between reads.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from posehub.errors import MethodError
from posehub.storage.database import ConcurrentModificationError, CorruptDatabaseError, Database, encode_id_list
from posehub.storage.rows import StoreState
from posehub.storage.store import Store

LAYOUT_VERSION = "2"  # of a result's bytes; it must be part of every `Stage.revision`
READ_CHUNK_BYTES = 2**18  # small enough for the CPU's cache, and for other threads not to wait
MAX_STAGES = 96  # each value of a setting may add stages, so the oldest are evicted
# A result's key is `stage id * KEYS_PER_STAGE + person id`, which keeps each stage contiguous on disk.
KEYS_PER_STAGE = 2**40
_SCHEMA = [
    "CREATE TABLE IF NOT EXISTS stages (id INTEGER PRIMARY KEY, name TEXT UNIQUE, revision TEXT, shape TEXT, done)",
    "CREATE TABLE IF NOT EXISTS results (key INTEGER PRIMARY KEY, data BLOB)",
    "CREATE TABLE IF NOT EXISTS roll (generation TEXT, people BLOB)",
]
_KEY_IN_LIST = "key IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Stage:
    """A kind of result, stored as `dtype`. A new `revision` evicts the results that were stored under `name`."""

    name: str
    revision: str
    dtype: str = "<f4"


def _build_row_dtype(stage: Stage, shape: list[int]) -> np.dtype:
    return np.dtype([("checksum", "<u4"), ("values", stage.dtype, tuple(shape))])


def _delete_stages(db: sqlite3.Connection, stage_ids: Iterable[int]) -> None:
    for stage_id in stage_ids:
        first_key = stage_id * KEYS_PER_STAGE
        db.execute("DELETE FROM stages WHERE id = ?", [stage_id])
        db.execute("DELETE FROM results WHERE key BETWEEN ? AND ?", [first_key, first_key + KEYS_PER_STAGE - 1])


class Cache(Database):
    """An open cache file. Methods that take a stage raise ConcurrentModificationError if it has been evicted."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "rwc")
        try:
            self.fetch_rows("PRAGMA page_size = 16384")
            for statement in _SCHEMA:
                self.fetch_rows(statement)
        except CorruptDatabaseError:
            self.close()
            raise

    def _load_state(self) -> StoreState | None:
        rows = self.fetch_rows("SELECT generation, people FROM roll")
        return StoreState.from_pairs(rows[0][0], np.frombuffer(rows[0][1], "<i8")) if rows else None

    def sync_with_store(self, store: Store) -> StoreState:
        """Return the current state of `store`, and delete the results of people who changed or were removed."""
        if (saved := self._load_state()) and saved.generation == store.get_metadata("generation"):
            return saved
        state = store.get_state()
        with self.transaction() as db:
            if saved := self._load_state():
                _, before, now = np.intersect1d(saved.ids, state.ids, assume_unique=True, return_indices=True)
                stale_ids = np.delete(saved.ids, before[saved.checksums[before] == state.checksums[now]])
                for stage_id in self.fetch_column("SELECT id FROM stages"):
                    stale_keys = encode_id_list(stale_ids + stage_id * KEYS_PER_STAGE)
                    db.execute(f"DELETE FROM results WHERE {_KEY_IN_LIST}", [stale_keys])
            db.execute("UPDATE stages SET done = NULL")
            db.execute("DELETE FROM roll")
            pairs = np.column_stack([state.ids, state.checksums]).astype("<i8")
            db.execute("INSERT INTO roll VALUES (?, ?)", [state.generation, pairs.tobytes()])
        return state

    def evict_stages(self, is_stale: Callable[[str, str], bool]) -> None:
        """Delete each stage for which `is_stale(name, revision)` is true."""

        def find_stale_ids() -> list[int]:
            rows = self.fetch_rows("SELECT id, name, revision FROM stages")
            return [stage_id for stage_id, name, revision in rows if is_stale(name, revision)]

        if find_stale_ids():
            with self.transaction() as db:
                _delete_stages(db, find_stale_ids())  # again under the write lock, since ids are reused

    def _locate_stage(self, stage: Stage) -> tuple[int, list[int] | None]:
        """Return the first key of `stage`, and the shape of its results if it has any. Call it in a transaction."""
        sql = "SELECT id, shape FROM stages WHERE name = ? AND revision = ?"
        for stage_id, shape in self.fetch_rows(sql, stage.name, stage.revision):
            return stage_id * KEYS_PER_STAGE, json.loads(shape)
        raise ConcurrentModificationError

    def is_complete(self, stage: Stage, state: StoreState) -> bool:
        """Return whether `stage` was marked complete for `state`."""
        sql = "SELECT 1 FROM stages WHERE name = ? AND revision = ? AND done = ?"
        return bool(self.fetch_rows(sql, stage.name, stage.revision, state.generation))

    def mark_complete(self, stage: Stage, state: StoreState) -> None:
        """Record that every person in `state` has a result in `stage`."""
        sql = "UPDATE stages SET done = ? WHERE name = ? AND revision = ?"
        self.fetch_rows(sql, state.generation, stage.name, stage.revision)

    def add_stage(self, stage: Stage) -> None:
        """Create `stage` unless it exists. It evicts its other revisions, and the oldest stages beyond MAX_STAGES."""
        with self.transaction() as db:
            if not self.fetch_rows("SELECT 1 FROM stages WHERE name = ? AND revision = ?", stage.name, stage.revision):
                oldest = self.fetch_column("SELECT id FROM stages ORDER BY id DESC LIMIT -1 OFFSET ?", MAX_STAGES)
                _delete_stages(db, {*oldest, *self.fetch_column("SELECT id FROM stages WHERE name = ?", stage.name)})
                db.execute("INSERT INTO stages VALUES (NULL, ?, ?, 'null', NULL)", [stage.name, stage.revision])

    def find_missing_ids(self, stage: Stage, state: StoreState) -> np.ndarray:
        """Return the ascending ids of the people in `state` without a result in `stage`."""
        with self.transaction(write=False):
            first_key, _ = self._locate_stage(stage)
            sql = "SELECT key - ? FROM results WHERE key BETWEEN ? AND ?"
            stored_ids = self.fetch_column(sql, first_key, first_key, first_key + KEYS_PER_STAGE - 1)
        return np.setdiff1d(state.ids, stored_ids, assume_unique=True)

    def write_results(self, stage: Stage, state: StoreState, ids: np.ndarray, results: np.ndarray) -> None:
        """Store `results` [len(ids), ...] in `stage`, for the people `ids` of `state`."""
        shape = list(results.shape[1:])
        rows = np.empty(len(ids), _build_row_dtype(stage, shape))
        rows["checksum"], rows["values"] = state.get_checksums(ids), results
        blobs = [row.tobytes() for row in rows]
        with self.transaction() as db:
            first_key, stored_shape = self._locate_stage(stage)
            if stored_shape not in (None, shape):
                raise MethodError(f"the shape of {stage.name} must be constant, and is both {stored_shape} and {shape}")
            db.execute("UPDATE stages SET shape = ? WHERE name = ?", [json.dumps(shape), stage.name])
            db.executemany("REPLACE INTO results VALUES (?, ?)", zip((ids + first_key).tolist(), blobs))

    def _read_blobs(self, stage: Stage, ids: np.ndarray) -> list[bytes]:
        with self.transaction(write=False):
            keys = ids + self._locate_stage(stage)[0]
            first_key, last_key = int(keys[0]), int(keys[-1])
            if last_key - first_key + 1 == len(keys):  # a range scan is faster
                return self.fetch_column("SELECT data FROM results WHERE key BETWEEN ? AND ?", first_key, last_key)
            return self.fetch_column(
                f"SELECT data FROM results WHERE {_KEY_IN_LIST} ORDER BY key", encode_id_list(keys)
            )

    def _invalidate_results(self, stage: Stage, ids: np.ndarray) -> None:
        with self.transaction() as db:
            db.execute(
                f"DELETE FROM results WHERE {_KEY_IN_LIST}", [encode_id_list(ids + self._locate_stage(stage)[0])]
            )
            db.execute("UPDATE stages SET done = NULL WHERE name = ?", [stage.name])

    def read_results(self, stage: Stage, state: StoreState, ids: np.ndarray) -> np.ndarray:
        """Return the results [len(ids), ...] of `stage` for the ascending `ids` of `state`, as float32 or int8.

        Raises ConcurrentModificationError if one is missing or is of another record; a retry then recomputes it.
        """
        shape = self._locate_stage(stage)[1]
        shape = [0] if shape is None else shape
        row_dtype = _build_row_dtype(stage, shape)
        results = np.empty((len(ids), *shape), np.int8 if stage.dtype == "i1" else np.float32)
        checksums = state.get_checksums(ids)
        chunk_size = 1 + READ_CHUNK_BYTES // max(64, results[:1].nbytes)
        is_valid = np.zeros(len(ids), bool)
        for start in range(0, len(ids), chunk_size):
            chunk = slice(start, start + chunk_size)
            data = b"".join(self._read_blobs(stage, ids[chunk]))
            if len(data) == len(ids[chunk]) * row_dtype.itemsize:
                rows = np.frombuffer(data, row_dtype)
                results[chunk], is_valid[chunk] = rows["values"], rows["checksum"] == checksums[chunk]
        if not is_valid.all():
            self._invalidate_results(stage, ids[~is_valid])
            raise ConcurrentModificationError
        return results
