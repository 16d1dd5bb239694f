"""Updating a gallery file from a source. Only new and changed photos are indexed."""

import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

from posehub.devices import cores
from posehub.errors import GalleryError
from posehub.gallery import changes, names
from posehub.gallery.photo_indexing import PhotoIndexer
from posehub.gallery.progress import Progress
from posehub.gallery.video_indexing import SAVE_INTERVAL_SECONDS, VideoIndexer, add_keyframe_version
from posehub.methods import Detector
from posehub.sources.listing import Caption, Item, Listing
from posehub.storage.rows import IndexedPhoto, StoredPhoto, VideoState
from posehub.storage.schema import MIXED_FEATURES
from posehub.storage.store import Store

DOWNLOAD_THREAD_COUNT = 8


@dataclass(frozen=True)
class Report:
    """The outcome of opening a gallery.

    photos, people: how many it holds. read: how many photos were indexed now. removed: how many were removed now.
    skipped: the error of each photo that cannot be used, by name.
    missing: the names of the photos that their source lacks, but that were kept.
    """

    photos: int
    people: int
    read: int
    skipped: dict[str, str]
    removed: int = 0
    missing: Sequence[str] = ()


class Pruning(Enum):
    """Which of the photos that a source no longer has are removed from the gallery."""

    SCATTERED = auto()  # only scattered ones, since the gallery file may be the only copy of the others
    REACHABLE = auto()  # all but those under a path that cannot be listed at present
    ALL = auto()


def _needs_indexing(item: Item, stored: StoredPhoto | None, detector: str, remote: bool) -> bool:
    if stored is None or stored.fingerprint != item.fingerprint:
        return True
    if remote and stored.error:  # a URL that gave a login page may give the photo later
        return True
    return item.people is None and stored.detector != detector


def _drop_foreign_detections(listing: Listing, detector: Detector) -> Listing:
    """Return `listing` without its precomputed people if they are from other weights than `detector`'s."""
    if not listing.detector_digest or (detector.default_weights and detector.weights.digest == listing.detector_digest):
        return listing
    return replace(
        listing,
        items=[replace(item, fingerprint=f"{item.fingerprint} read here", people=None) for item in listing.items],
    )


def _keep_stored_caption(item: Item, stored: StoredPhoto | None, source: str) -> Item:
    """Return `item` with its `stored` caption if that is from another existing source, so that it stays stable."""
    if stored is None or stored.source == source or not any(stored.caption) or not os.path.exists(stored.source):
        return item
    return replace(item, caption=Caption(*stored.caption))


def _save_results(store: Store, source: str, detector: str, results: Iterable[IndexedPhoto]) -> dict[str, str]:
    """Store `results` every SAVE_INTERVAL_SECONDS, and return their errors by photo name."""
    errors, unsaved, last_saved = {}, [], time.monotonic()
    for result in results:
        if result.error:
            errors[result.name] = result.error
        if not result.retryable:  # a temporarily unreachable photo keeps its stored entry
            unsaved.append(result)
        if time.monotonic() - last_saved > SAVE_INTERVAL_SECONDS:
            store.write_photos(source, detector, unsaved)
            unsaved, last_saved = [], time.monotonic()
    store.write_photos(source, detector, unsaved)
    return errors


def _remove_missing(store: Store, listing: Listing, pruning: Pruning) -> tuple[int, list[str]]:
    """Remove the photos that `listing` lacks, under `pruning`. Return their number, and the names that were kept."""
    moves = changes.find_moves(listing, store.list_photos())
    store.rename_photos(moves.superseded, moves.renamed, dict.fromkeys(moves.former_sources, listing.source))
    missing = changes.find_missing(listing, store.list_photos())
    kept = set() if pruning is Pruning.ALL else changes.find_unreachable(missing, listing)
    if pruning is Pruning.SCATTERED and missing:
        kept |= changes.find_bulk_missing(set(missing) - kept, listing)
    store.remove_photos([name for name in missing if name not in kept])
    return len(missing) - len(kept), sorted(kept)


def _remove_secrets(store: Store) -> dict[str, StoredPhoto]:
    """Erase the URL secrets that PoseHub 0.2 stored, and return the stored photos."""
    stored = store.list_photos()
    store.redact_photos(redacted := names.redact_stored_photos(stored))
    return store.list_photos() if redacted else stored


def update_store(
    store: Store, listing: Listing, detector: Detector, progress: Progress, indexer: PhotoIndexer, pruning: Pruning
) -> tuple[Report, Listing]:
    """Add, replace and remove the photos of the source of `listing` in `store`. Other sources' photos stay.

    Returns the report, and `listing` with the names that its items have in the gallery.
    """
    stored, videos, cache_key = _remove_secrets(store), store.list_videos(), detector.cache_key
    if not listing.items:
        kept = "; its index was kept, in case it is only unplugged" if stored else ""
        first = "".join(f" ({name}: {reason})" for name, reason in list(listing.errors.items())[:1])
        raise GalleryError(f"{listing.source} has no photos{first}{kept}")
    listing = names.assign_names(add_keyframe_version(_drop_foreign_detections(listing, detector)), stored)
    skipped, pending, captions = dict(listing.errors), [], {}
    for listed in listing.items:
        existing = stored.get(listed.name)
        item = _keep_stored_caption(listed, existing, listing.source)
        video = videos.get(item.name)
        is_unfinished = video and video.state is VideoState.UNFINISHED
        if is_unfinished or _needs_indexing(item, existing, cache_key, listing.remote):
            pending.append(item)
        elif existing and (error := existing.error or (video and video.corruption)):
            skipped[item.name] = error
        if existing and existing.caption != item.caption.to_row():
            captions[item.name] = item.caption
    store.update_captions(captions)

    pending.sort(key=lambda item: item.name)

    def index_photos(items: list[Item]) -> Iterable[IndexedPhoto]:
        thread_count = DOWNLOAD_THREAD_COUNT if listing.remote else cores()
        results = indexer(items, detector, partial(store.find_by_digest, cache_key), thread_count)
        for done, result in enumerate(results, 1):
            # Unless the photo itself has changed, a failure to index it again must not replace its stored entry.
            existing = stored.get(result.name)
            was_valid = existing is not None and not existing.error and existing.fingerprint == result.fingerprint
            yield replace(result, retryable=True) if result.error and was_valid else result
            progress("Reading photos", done, len(items))

    if pending:
        if store.get_metadata("features") != detector.feature_space:
            _, people = store.count_photos_and_people()
            store.set_feature_space(MIXED_FEATURES if people else detector.feature_space)
        if photos := [item for item in pending if not item.stream]:
            skipped |= _save_results(store, listing.source, cache_key, index_photos(photos))
        video_indexer = VideoIndexer(store, listing.source, detector, progress, stored, videos)
        skipped |= {item.name: error for item in pending if item.stream and (error := video_indexer.index_video(item))}
    removed, missing = 0, list[str]()
    if pending or len(stored) != len(listing.items) or any(photo.source != listing.source for photo in stored.values()):
        removed, missing = _remove_missing(store, listing, pruning)  # last, so that a moved photo finds its copy
    if store.get_metadata("features") != detector.feature_space and store.list_detectors() == [cache_key]:
        store.set_feature_space(detector.feature_space)
    report = Report(*store.count_photos_and_people(), len(pending), dict(sorted(skipped.items())), removed, missing)
    return report, listing
