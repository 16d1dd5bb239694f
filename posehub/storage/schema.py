"""The gallery file's format: its schema, creation and validation. docs/galleries.md describes it."""

import sqlite3
import struct
from contextlib import closing
from pathlib import Path

from posehub.errors import GalleryError
from posehub.files import atomic_write

FORMAT_VERSION = 2
APPLICATION_ID = b"POSE"
MIXED_FEATURES = ""  # the feature space of a gallery whose people's features are from several
SCHEMA = [
    "CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT",
    "CREATE TABLE photos (id INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE, source BLOB NOT NULL, stamp TEXT NOT NULL,"
    " digest TEXT NOT NULL, detector TEXT NOT NULL, error TEXT NOT NULL,"
    " label TEXT NOT NULL, credit TEXT NOT NULL, link TEXT NOT NULL) STRICT",
    "CREATE TABLE people (id INTEGER PRIMARY KEY, photo INTEGER NOT NULL REFERENCES photos ON DELETE CASCADE,"
    " person INTEGER NOT NULL, checksum INTEGER NOT NULL) STRICT",
    "CREATE TABLE records (id INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE, record BLOB NOT NULL) STRICT",
    "CREATE TABLE thumbnails (id INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE, jpeg BLOB NOT NULL) STRICT",
    "CREATE INDEX people_by_photo ON people (photo)",
    "CREATE INDEX photos_by_digest ON photos (digest)",
]
# Format 2 adds these. A file gets them with its first video, so until then an older PoseHub can open it.
VIDEO_SCHEMA = [
    "CREATE TABLE videos (photo INTEGER PRIMARY KEY REFERENCES photos ON DELETE CASCADE, read_until REAL NOT NULL,"
    " state TEXT NOT NULL, damage TEXT NOT NULL) STRICT",
    "CREATE TABLE moments (id INTEGER PRIMARY KEY REFERENCES people ON DELETE CASCADE, time REAL NOT NULL) STRICT",
]


def create_file(path: Path) -> None:
    """Create an empty gallery of format 1 at `path`, atomically."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as temporary, closing(sqlite3.connect(":memory:")) as new:
            new.executescript(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}; PRAGMA user_version = 1")
            new.executescript(";".join(SCHEMA))
            new.execute("VACUUM INTO ?", [str(temporary)])
    except (OSError, sqlite3.Error) as error:
        raise GalleryError(f"cannot create {path}: {error}") from error


def check_header(path: Path) -> None:
    """Raise GalleryError unless `path` is a gallery whose format is at most FORMAT_VERSION."""
    # Read without SQLite, which might modify another program's file.
    try:
        with path.open("rb") as file:
            magic, version, application = struct.unpack(">16s44xI4x4s", file.read(72).ljust(72, b"\0"))
    except OSError as error:
        raise GalleryError(f"cannot read {path}: {error.strerror}") from error
    if magic != b"SQLite format 3\0" or application != APPLICATION_ID:
        raise GalleryError(f"{path} is not a PoseHub gallery, or is damaged; it was left as it is")
    if version > FORMAT_VERSION:
        raise GalleryError(
            f"{path} has gallery format {version}, newer than this PoseHub's {FORMAT_VERSION}; upgrade PoseHub"
        )
