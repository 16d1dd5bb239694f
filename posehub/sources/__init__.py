"""Sources of photos: directories, zips, URL lists, keypoint files and Hub datasets. Listing one decodes no photo."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from posehub.errors import GalleryError
from posehub.formats.keypoints import KeypointOptions, is_keypoint_file
from posehub.sources import hub
from posehub.sources.copying import copy_into_directory, get_safe_file_name
from posehub.sources.directories import list_directory
from posehub.sources.figures import list_figures
from posehub.sources.keypoints import list_keypoints
from posehub.sources.listing import Listing, is_ignored_name, may_be_media
from posehub.sources.urls import list_unsplash, list_urls
from posehub.sources.web import is_http_url, redact_url, redact_urls_in_text
from posehub.sources.zips import list_zip

BUILTIN_SOURCES = {"figures": list_figures, "unsplash": list_unsplash}
_LISTERS_BY_SUFFIX = {".zip": list_zip}
_LISTERS_BY_SUFFIX |= dict.fromkeys([".csv", ".tsv", ".txt", ".jsonl", ".ndjson"], list_urls)

__all__ = [
    "BUILTIN_SOURCES",
    "Source",
    "copy_into_directory",
    "get_safe_file_name",
    "is_http_url",
    "is_ignored_name",
    "list_zip",
    "may_be_media",
    "redact_url",
    "redact_urls_in_text",
    "resolve_source",
]


@dataclass(frozen=True)
class Source:
    """A source of photos: its canonical `name`, and the function that lists it."""

    name: str
    list_photos: Callable[[], Listing]


def resolve_source(source: str | os.PathLike[str], keypoint_options: KeypointOptions | None = None) -> Source | Path:
    """Resolve the user's `source` to a source of photos, or to the path of a gallery file."""
    text = os.fspath(source)
    if isinstance(source, str) and source in BUILTIN_SOURCES:
        return Source(source, BUILTIN_SOURCES[source])
    if text.startswith(hub.SCHEME):
        if text.endswith(".posehub"):
            return hub.download_gallery(text)
        if not text.startswith(hub.DATASETS):
            raise GalleryError(f"{text} must be {hub.DATASETS}org/repo, or the URL of a .posehub file")
        return Source(text, partial(hub.list_dataset, text))
    path = Path(os.path.abspath(os.path.expanduser(text)))
    if not text or not os.path.exists(path):
        alternatives = f"{' or '.join(BUILTIN_SOURCES)}, or {hub.DATASETS}org/repo"
        raise GalleryError(f"there is no directory or file {text!r}; a gallery may also be {alternatives}")
    if path.is_dir():
        return Source(str(path), partial(list_directory, path, keypoint_options))
    if is_keypoint_file(path):
        return Source(str(path), partial(list_keypoints, path, keypoint_options))
    list_photos = _LISTERS_BY_SUFFIX.get(path.suffix.lower())
    return Source(str(path), partial(list_photos, path)) if list_photos else path
