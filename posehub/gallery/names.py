"""The names under which a source's items are stored: unique in a gallery, and free of URL secrets."""

import hashlib
import os
from collections import Counter
from dataclasses import replace

from posehub.gallery.changes import StoredPhotos, is_loose_file
from posehub.sources.listing import Caption, Item, Listing
from posehub.sources.web import compute_url_fingerprint, is_http_url, redact_url, redact_urls_in_text
from posehub.storage.rows import StoredPhoto


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _assign_url_names(listing: Listing, stored: StoredPhotos) -> list[Item]:
    """Append `#FINGERPRINT` to a redacted URL that another URL of this list, or of another source, also has."""
    counts = Counter(item.name for item in listing.items)

    def assign_name(item: Item) -> Item:
        qualified, existing = f"{item.name}#{item.fingerprint}", stored.get(item.name)
        if existing and existing.fingerprint == item.fingerprint:
            return item
        # A URL that was signed again takes over its entry. Entries of a published file have no fingerprint.
        is_available = not existing or existing.source == listing.source or not existing.fingerprint
        if is_available and counts[item.name] == 1 and qualified not in stored:
            return item
        return replace(item, name=qualified)

    return list(map(assign_name, listing.items))


def _assign_keypoint_name(item: Item, source: str, stored: StoredPhotos) -> Item:
    """Append a hash of `source` if another source has stored other keypoints under the item's name."""
    qualified, existing = f"{item.name}#{_hash_text(source)}", stored.get(item.name)
    has_given_keypoints = existing and not existing.digest and not existing.error
    is_taken = (
        existing
        and has_given_keypoints
        and existing.source != source
        and existing.fingerprint not in (item.fingerprint, "")
    )
    return replace(item, name=qualified) if is_taken or qualified in stored else item


def _assign_linked_names(listing: Listing, stored: StoredPhotos) -> list[Item]:
    """Give a file that another source reached through another path the name that it is stored under."""
    if all(item.name in stored for item in listing.items):
        return listing.items
    others = (name for name, photo in stored.items() if photo.source != listing.source and is_loose_file(name, photo))
    by_real_path = {os.path.realpath(name): name for name in others if os.path.exists(name)}

    def assign_name(item: Item) -> Item:
        if item.name in stored or not by_real_path:
            return item
        return replace(item, name=by_real_path.get(os.path.realpath(item.name), item.name))

    return list(map(assign_name, listing.items))


def assign_names(listing: Listing, stored: StoredPhotos) -> Listing:
    """Return `listing` with the names that its items have, or will have, in a gallery that holds `stored`."""
    if listing.remote:
        return replace(listing, items=_assign_url_names(listing, stored))
    items = _assign_linked_names(listing, stored)
    items = [_assign_keypoint_name(item, listing.source, stored) if item.people else item for item in items]
    return replace(listing, items=items)


def redact_stored_photos(stored: StoredPhotos) -> dict[str, tuple[str, StoredPhoto]]:
    """Return the new name and fields, by old name, of each of `stored` that holds a URL's secret."""
    # PoseHub 0.2 named a listed photo by its whole URL, with a hash of that as its fingerprint.
    urls = {
        name: redacted
        for name, photo in stored.items()
        if is_http_url(name) and (redacted := redact_url(name)) != name and photo.fingerprint == _hash_text(name)
    }
    counts, changed = Counter(urls.values()), {}
    for name, photo in stored.items():
        new_name, new_photo = urls.get(name, name), photo
        if name in urls:
            new_photo = photo._replace(fingerprint=compute_url_fingerprint(name))
            if counts[new_name] > 1 or new_name in stored:
                new_name += f"#{new_photo.fingerprint}"
        if "://" in "".join([photo.error, *photo.caption]):
            new_photo = new_photo._replace(
                error=redact_urls_in_text(photo.error), caption=Caption(*photo.caption).to_row()
            )
        if (new_name, new_photo) != (name, photo):
            changed[name] = new_name, new_photo
    return changed
