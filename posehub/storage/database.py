"""A SQLite connection that threads can share, with SQLite's errors translated to GalleryErrors."""

import json
import os
import sqlite3
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np

from posehub.errors import GalleryError

BUSY_TIMEOUT_SECONDS = 120  # for another process's transaction


class CorruptDatabaseError(GalleryError):
    """The content of the file at `path` is not what SQLite or PoseHub wrote."""

    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"{path} is damaged ({cause}); it was left as it is")
        self.path = path


class DatabaseDeletedError(GalleryError):
    """The file at `path` was deleted or replaced while it was open."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was deleted or moved while it was in use")
        self.path = path


class ConcurrentModificationError(Exception):
    """Another thread or process changed the gallery or its cache during an operation, which should be retried."""


def _get_inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def encode_id_list(ids: Sequence[int] | np.ndarray) -> str:
    """Return `ids` as the argument of `IN (SELECT value FROM json_each(?))`, which has no limit on their number."""
    return json.dumps(np.asarray(ids).tolist())


def build_sqlite_uri(path: PurePath, mode: str) -> str:
    """Return the URI that opens the absolute `path` in `mode`. SQLite rejects `Path.as_uri` of a Windows share."""
    return f"file://{'/' * path.drive.endswith(':')}{quote(os.fsencode(path.as_posix()), '/:')}?mode={mode}"


class Database:
    """A connection to the file at `path`, in SQLite's `mode`. A mutex is held for each statement or transaction."""

    def __init__(self, path: Path, mode: str) -> None:
        self.path, self._lock = path, threading.RLock()
        self._inode: int | None = None
        with self._lock_and_translate_errors():
            self._connection = sqlite3.connect(
                build_sqlite_uri(path.absolute(), mode),
                timeout=BUSY_TIMEOUT_SECONDS,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            weakref.finalize(self, self._connection.close)  # users need not close a gallery
            self._connection.executescript("PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON")
        self._inode = _get_inode(path)

    def is_deleted(self) -> bool:
        """Return whether `path` no longer leads to the file that was opened."""
        return _get_inode(self.path) != self._inode

    @contextmanager
    def _lock_and_translate_errors(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            if self._inode is not None and self.is_deleted():
                raise DatabaseDeletedError(self.path) from error
            error_name = getattr(error, "sqlite_errorname", "")
            if error_name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                advice = "Is the disk full? What was saved before is safe."
                raise GalleryError(f"cannot write or read {self.path}: {error}. {advice}") from error
            if error_name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise CorruptDatabaseError(self.path, error) from error
            raise GalleryError(f"cannot use {self.path}: {error}") from error

    def fetch_rows(self, sql: str, *parameters: object) -> list[Any]:
        """Execute the statement `sql` with `parameters`, and return all its rows."""
        with self._lock_and_translate_errors():
            return self._connection.execute(sql, parameters).fetchall()

    def fetch_column(self, sql: str, *parameters: object) -> list[Any]:
        """Execute the statement `sql` with `parameters`, and return the first value of each row."""
        with self._lock_and_translate_errors():
            return [row[0] for row in self._connection.execute(sql, parameters)]

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[sqlite3.Connection]:
        """Run the block as one transaction, which takes the file's write lock at once if `write`."""
        with self._lock_and_translate_errors():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._connection:
                yield self._connection

    def close(self) -> None:
        """Close the connection."""
        with self._lock:
            self._connection.close()
