"""Recognizing that a source of keypoint files is as it was when last indexed, so that it is not parsed again."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from posehub import formats
from posehub.files import atomic_write
from posehub.formats.text import MAX_TEXT_BYTES
from posehub.gallery.indexing import Report
from posehub.sources.listing import Listing
from posehub.storage.store import Store


def _hash_file(path: Path) -> str:
    """Return a hash of the content of `path`, or "" if the parser would not read it either."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES:
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _get_stat_fingerprint(path: str) -> str:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def compute_source_digest(listing: Listing, *settings: str) -> str:
    """Return a hash of `listing`, the content of its keypoint files, the parsers' code, and any other `settings`."""
    files = listing.keypoint_files
    assert files
    paths = [*files.paths, *sorted(Path(formats.__file__).parent.glob("*.py"))]
    parts = [
        [listing.source, listing.errors, files.options.layout_names, repr(files.options.size), *settings],
        [(item.name, item.fingerprint) for item in listing.items],
        [(str(path), _hash_file(path)) for path in paths],
    ]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass
class SourceState:
    """The state of a source, which is kept at `path` in the cache. `digest` is from `compute_source_digest`.

    dependencies: the fingerprint of each other file or directory that parsing read, such as a photo for its size.
    """

    path: Path
    digest: str
    dependencies: dict[str, str] = field(default_factory=dict)

    def add_dependency(self, path: str) -> None:
        """Record the present state of the file or directory at `path`, unless it is already recorded."""
        if path not in self.dependencies:
            self.dependencies[path] = _get_stat_fingerprint(path)

    def load_report(self, store: Store) -> Report | None:
        """Return the report that indexing would give, if neither the source nor `store` has changed since `save`."""
        with suppress(OSError, ValueError):  # it is missing or corrupt
            key, dependencies, report = json.loads(self.path.read_bytes())
            if key == [self.digest, store.get_metadata("generation")] and all(
                _get_stat_fingerprint(path) == fingerprint for path, fingerprint in dependencies.items()
            ):
                return Report(**report)
        return None

    def save(self, store: Store, report: Report) -> None:
        """Record that `store` is up to date with the source, and that indexing gave `report`."""
        key = [self.digest, store.get_metadata("generation")]
        with suppress(OSError), atomic_write(self.path) as temporary:  # without it, the source is only parsed again
            temporary.write_text(json.dumps([key, self.dependencies, asdict(replace(report, read=0, removed=0))]))
