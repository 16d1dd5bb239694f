"""Detecting which of a gallery's stored photos were moved, were deleted, or are unreachable in their source."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

from posehub.sources.listing import Listing, is_ignored_name
from posehub.storage.rows import StoredPhoto

MAX_SCATTERED_REMOVALS = 10  # if more photos than this are missing at once, it may be an accident
StoredPhotos = Mapping[str, StoredPhoto]


def _is_within(name: str, directory: str) -> bool:
    return name.startswith(os.path.join(directory, ""))


def is_loose_file(name: str, photo: StoredPhoto) -> bool:
    """Return whether the photo `name` was indexed as a file in a directory, and not from a zip or a list."""
    return os.path.isabs(name) and _is_within(name, photo.source) and not photo.source.lower().endswith(".zip")


def _is_file_missing(name: str, photo: StoredPhoto) -> bool:
    """Return whether the file that `photo` came from (itself, or its zip or list) no longer exists."""
    file = name if is_loose_file(name, photo) else photo.source
    return os.path.isabs(file) and not os.path.exists(file)


def _get_content_key(photo: StoredPhoto) -> str:
    return photo.digest or photo.fingerprint  # a keypoint entry's fingerprint is its hash


@dataclass(frozen=True)
class Moves:
    """The stored photos that a listing has under other names.

    superseded: the old names of photos that are already stored under their new names.
    renamed: the new names of a moved source's other photos, by old name.
    former_sources: the names of the source before it was moved.
    """

    superseded: set[str]
    renamed: dict[str, str]
    former_sources: set[str]


def find_moves(listing: Listing, stored: StoredPhotos) -> Moves:
    """Find the photos whose file is missing and whose content is in `listing`. `stored` must include `listing`."""
    listed = {item.name for item in listing.items}
    by_content = {_get_content_key(stored[name]): name for name in listed if name in stored}
    moved = {
        name: by_content[_get_content_key(photo)]
        for name, photo in stored.items()
        if name not in listed and _get_content_key(photo) in by_content
        if photo.source == listing.source or _is_file_missing(name, photo)
    }
    by_source = defaultdict(list)
    for name, photo in stored.items():
        by_source[photo.source].append(name)
    result = Moves(set(moved), {}, set())
    for source, names in by_source.items():
        unmatched = [name for name in names if name not in moved and name not in listed]
        if len(unmatched) > len(names) / 2 or not os.path.isabs(source) or os.path.exists(source):
            continue
        result.former_sources.add(source)
        prefixes = Counter(moved[name].removesuffix(name.removeprefix(source)) for name in names if name in moved)
        for path, _ in prefixes.most_common(1):
            for name in (name for name in unmatched if _is_within(name, source)):
                new_name = path + name.removeprefix(source)
                if new_name in stored:  # it was edited too
                    result.superseded.add(name)
                else:
                    result.renamed[name] = new_name
    return result


def find_missing(listing: Listing, stored: StoredPhotos) -> list[str]:
    """Return the names in `stored` that belong to the source of `listing` and are no longer in it."""

    def belongs_to_source(name: str, photo: StoredPhoto) -> bool:
        if photo.source == listing.source:
            return True
        # The sources may be a directory and one of its subdirectories.
        return _is_within(name, listing.source) and is_loose_file(name, photo) and _is_file_missing(name, photo)

    listed = {item.name for item in listing.items}
    return [name for name, photo in stored.items() if name not in listed and belongs_to_source(name, photo)]


def find_unreachable(missing: Iterable[str], listing: Listing) -> set[str]:
    """Return those of `missing` that are under a path that `listing` failed to list."""
    prefixes = tuple(prefix for path in listing.errors for prefix in (os.path.join(path, ""), f"{path}#"))
    return {name for name in missing if os.path.join(name, "").startswith(prefixes)}


def _has_ignored_name(name: str, source: str) -> bool:
    """Return whether `name` is under an ignored directory of `source`, such as a recycle bin or a snapshot."""
    return _is_within(name, source) and any(map(is_ignored_name, PurePath(name).relative_to(source).parts))


def find_bulk_missing(missing: Iterable[str], listing: Listing) -> set[str]:
    """Return those of `missing` that suggest an unplugged drive: all of a directory's photos, or many at once."""
    directories = map(PurePath, {os.path.dirname(item.name) for item in listing.items})
    occupied = {ancestor for directory in directories for ancestor in (directory, *directory.parents)}
    by_emptied_directory: dict[PurePath | None, list[str]] = defaultdict(list)
    for name in missing:
        if not _has_ignored_name(name, listing.source):
            ancestors = reversed(PurePath(name).parents)
            emptied = next((directory for directory in ancestors if directory not in occupied), None)
            by_emptied_directory[emptied].append(name)
    scattered, bulk = by_emptied_directory.pop(None, []), list[str]()
    for names in by_emptied_directory.values():
        (bulk if len(names) > 1 or os.path.isdir(listing.source) else scattered).extend(names)
    is_many = len(scattered) > min(MAX_SCATTERED_REMOVALS, len(listing.items))
    return {*bulk, *(scattered if is_many else ())}
