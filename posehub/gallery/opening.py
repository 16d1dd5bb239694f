"""Opening a gallery file, or indexing any other source into one."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from posehub.devices import cache_folder
from posehub.errors import GalleryError
from posehub.formats.keypoints import KeypointOptions
from posehub.gallery.gallery import Gallery
from posehub.gallery.garbage_collection import defer_full_collections
from posehub.gallery.indexing import Pruning, Report, update_store
from posehub.gallery.photo_indexing import PhotoIndexer, index_locally
from posehub.gallery.progress import Progress, ignore_progress
from posehub.gallery.ray_indexing import index_on_ray
from posehub.gallery.source_state import SourceState, compute_source_digest
from posehub.methods import Detector, registry
from posehub.sources import Source, resolve_source
from posehub.sources.keypoints import parse_keypoint_files
from posehub.sources.listing import Listing
from posehub.storage import cache_eviction
from posehub.storage.database import CorruptDatabaseError, DatabaseDeletedError
from posehub.storage.store import Store


def _compute_cache_key(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:24]


@contextmanager
def _lock_indexing(lock_file: Path, source: Source, progress: Progress) -> Iterator[None]:
    lock = FileLock(lock_file)
    try:
        lock.acquire(timeout=1)
    except Timeout:
        progress(f"Waiting for another PoseHub, which is indexing {source.name}", 0, 0)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _index_source(
    source: Source,
    path: Path,
    state_path: Path,
    detector: Detector,
    progress: Progress,
    indexer: PhotoIndexer,
    pruning: Pruning,
) -> tuple[Store, Report | None, Listing | None]:
    """Create or update the gallery file at `path` from `source`. Return it, the report and the listing.

    state_path: where to keep the `SourceState` of keypoint files. If they are unchanged, the listing is unparsed.
    """
    store = Store(path) if path.exists() else None
    try:
        listing = source.list_photos()
    except GalleryError as error:
        if source.name != "unsplash" or store is None or not store.count_photos_and_people()[1]:
            raise
        progress(f"Using the photos that are already indexed, since {error}", 0, 0)
        return store, None, None
    state, media_names = None, {item.name for item in listing.items}
    if listing.keypoint_files:
        state = SourceState(state_path, compute_source_digest(listing, detector.cache_key, pruning.name))
        if store and (report := state.load_report(store)):
            return store, report, listing
        listing = parse_keypoint_files(listing, state.add_dependency)
    if store is None and not listing.items:
        raise GalleryError(f"{source.name} has no photos")
    store = store or Store(path, create=True)
    report, listing = update_store(store, listing, detector, progress, indexer, pruning)
    # A photo that was skipped may be readable next time.
    if state and media_names.isdisjoint(report.skipped):
        state.save(store, report)
    return store, report, listing


def _describe_missing_photos(missing: Sequence[str], source: Source) -> str:
    directories = sorted({os.path.dirname(name) for name in missing})
    summary = ", ".join(directories[:3]) + (
        f" and {len(directories) - 3} more directories" if len(directories) > 3 else ""
    )
    return (
        f"{len(missing)} photos of {source.name} are missing, from {summary}. They were kept, in case they are only"
        " unplugged; `posehub index --prune` removes them"
    )


def open_gallery(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    detector: str | Detector | None = None,
    device: str | None = None,
    progress: Progress = ignore_progress,
    cache: Path | None = None,
    ray: str | None = None,
    prune: bool = False,
    layout: str | Sequence[str] | None = None,
    size: tuple[int, int] | None = None,
) -> Gallery:
    """Open a `.posehub` file, or index what is new in any other source and open that.

    source: a directory, a zip, a list of URLs, keypoint JSON, a built-in name, or an `hf://` URL.
    output: the `.posehub` file to build or add to; by default the index goes in the cache.
    detector: an instance or a spec; None for the default. device: the torch device of all the methods.
    progress: called with a task, the amount done and the total.
    cache: the directory for this gallery's cached files, in place of the user's cache directory.
    ray: the address of a Ray cluster to index the photos on.
    prune: remove from `output` all the photos that the source no longer has, however many they are.
    layout, size: for keypoint files; see `read_keypoints`.
    """
    detector = registry.detector(detector, device)
    cache_directory = Path(cache).expanduser() if cache else cache_folder("galleries")
    resolved = resolve_source(source, KeypointOptions(layout, size))
    if isinstance(resolved, Path):
        if output is not None:
            raise GalleryError(f"{resolved} is not a source of photos; to have a gallery file elsewhere, copy it")
        store, key = Store(resolved), _compute_cache_key(os.path.realpath(resolved))
        cache_eviction.record_access(cache_directory, key, resolved)
        return Gallery(store, cache_directory / f"{key}.cache", detector, device, progress)

    path = (
        Path(output).expanduser().resolve()
        if output
        else cache_directory / f"{_compute_cache_key(resolved.name, detector.spec)}.posehub"
    )
    key = _compute_cache_key(os.path.realpath(path))
    indexer: PhotoIndexer = index_locally if ray is None else partial(index_on_ray, ray)
    pruning = Pruning.ALL if prune else Pruning.SCATTERED if output else Pruning.REACHABLE

    def index_with_lock() -> tuple[Store, Report | None, Listing | None]:
        with _lock_indexing(cache_directory / f"{key}.indexing", resolved, progress), defer_full_collections():
            return _index_source(
                resolved, path, cache_directory / f"{key}.source", detector, progress, indexer, pruning
            )

    try:
        store, report, listing = index_with_lock()
    except CorruptDatabaseError as error:
        if output:
            raise
        advice = "delete it, and it is built again"
        raise GalleryError(f"{error}. It is only the index of {resolved.name}: {advice}") from error
    except DatabaseDeletedError:
        if output:
            raise
        store, report, listing = index_with_lock()  # the cache was deleted meanwhile
    cache_eviction.record_access(cache_directory, key, path)
    if report and report.missing:
        progress(_describe_missing_photos(report.missing, resolved), 0, 0)
    gallery = Gallery(store, cache_directory / f"{key}.cache", detector, device, progress, report)
    gallery.listing = listing
    gallery.is_directory_source = output is None and os.path.isabs(resolved.name) and os.path.isdir(resolved.name)
    return gallery
