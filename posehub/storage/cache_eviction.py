"""Evicting the cache files of galleries that were deleted or are no longer used."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

MAX_UNUSED_SECONDS = 180 * 24 * 3600
# The user may have chosen a cache directory that holds other files too.
_CACHE_FILE_NAME = re.compile(
    r"[0-9a-f]{24}\.(posehub|used|cache|([0-9a-f]{8}\.)?lock|indexing|origin|source|partial)(-journal)?"
)


def record_access(directory: Path, key: str, gallery_file: Path) -> None:
    """Record that the files `key`.* in `directory` belong to `gallery_file`. A new `key` triggers an eviction."""
    origin = directory / f"{key}.origin"
    is_new = not origin.exists()
    with suppress(OSError):  # a failed eviction must not fail a search
        origin.with_suffix(".partial").write_bytes(os.fsencode(os.path.realpath(gallery_file)))
        origin.with_suffix(".partial").replace(origin)
        if gallery_file.parent == directory:
            gallery_file.with_suffix(".used").touch()
        if is_new:
            evict_unused_files(directory)


def _get_key(file: Path) -> str:
    return file.name.partition(".")[0]


def _was_deleted(file: Path) -> bool:
    """Return whether `file` was deleted. If its drive was unplugged, its directory is missing or empty too."""
    return not file.exists() and file.parent.is_dir() and any(file.parent.iterdir())


def evict_unused_files(directory: Path) -> None:
    """Delete from `directory` the files of deleted galleries, and of those unused for MAX_UNUSED_SECONDS."""
    last_used: dict[str, float] = {}
    files = [file for file in directory.iterdir() if _CACHE_FILE_NAME.fullmatch(file.name)]
    for file in files:
        last_used[_get_key(file)] = max(last_used.get(_get_key(file), 0), file.stat().st_mtime)
    expired_keys = {key for key, modified_time in last_used.items() if time.time() - modified_time > MAX_UNUSED_SECONDS}
    expired_keys |= {f.stem for f in files if f.suffix == ".origin" and _was_deleted(Path(os.fsdecode(f.read_bytes())))}
    for file in files:
        if _get_key(file) in expired_keys:
            file.unlink(missing_ok=True)
