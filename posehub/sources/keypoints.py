"""Keypoint files as a source."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from posehub.errors import PhotoError
from posehub.formats.keypoints import KeypointEntry, KeypointOptions, read_keypoint_file, read_keypoint_files
from posehub.media.image_size import find_photo_size
from posehub.media.photos import SUFFIXES, read_bytes
from posehub.sources.listing import Caption, Item, KeypointFiles, Listing, get_class_label


def _read_photo_within(directory: str, photo: str) -> bytes:
    """Read `photo` if it is in or below `directory`, so that an untrusted file cannot expose other photos."""
    if not os.path.isfile(photo):
        raise PhotoError(photo, "there is no such file")
    if not Path(os.path.realpath(photo)).is_relative_to(os.path.realpath(directory)):
        raise PhotoError(photo, f"it lies outside {directory}")
    return read_bytes(photo, photo)


def _build_items(
    file: Path, entries: Sequence[KeypointEntry], on_access: Callable[[str], object], directory_label: str | None = None
) -> Iterator[Item]:
    """Yield an item for each of the `entries` of `file`, labelled with its photo's directory if it names one.

    directory_label: the label of a `file` that is one of a directory's. The names in such a file are unique only
    within it, as is any id that is no photo's name, so these items are named FILE/NAME.
    """
    directory = str(file.parent)  # strings, since Path objects would double the time for an entry
    for entry in entries:
        name, arrays = entry.name.replace("\\", "/"), entry.people.arrays()
        photo = os.path.normpath(os.path.join(directory, name))
        is_own_name = name == file.name or name.startswith(f"{file.name}#")
        has_photo_suffix, photo_directory = os.path.splitext(photo)[1].lower() in SUFFIXES, os.path.dirname(photo)
        if directory_label is None and not has_photo_suffix:
            on_access(photo)
        is_photo = directory_label is None and (has_photo_suffix or os.path.isfile(photo))
        is_beside_file = is_own_name or photo_directory == directory
        yield Item(
            name=photo if is_own_name or is_photo else f"{file}{os.sep}{name}",
            fingerprint=hashlib.sha256(b"".join([array.tobytes() for array in arrays.values()])).hexdigest()[:16],
            load=partial(_read_photo_within, directory, photo),
            caption=Caption(directory_label or "" if is_beside_file else os.path.basename(photo_directory)),
            people=partial(entry.people.__getitem__, slice(None)),  # unlike a lambda, it can be pickled for Ray
        )


def list_keypoints(path: Path, options: KeypointOptions | None = None) -> Listing:
    """List the keypoint file at `path`, which is not parsed yet."""
    return Listing(str(path), [], keypoint_files=KeypointFiles(path, [path], options or KeypointOptions()))


def parse_keypoint_files(listing: Listing, on_access: Callable[[str], object] = lambda path: None) -> Listing:
    """Return `listing` with the items of its `keypoint_files`. Those in a directory are labelled as photos there are.

    on_access: called with each other file and directory on which the items depend, before that is read.
    """
    if (files := listing.keypoint_files) is None:
        return listing
    options = replace(files.options, find_size=partial(find_photo_size, on_access=on_access))
    if files.paths == [files.root]:
        items = list(_build_items(files.root, read_keypoint_file(files.root, options), on_access))
        return replace(listing, items=items, keypoint_files=None)
    items, errors, has_people = [], dict(listing.errors), False
    for file, result in read_keypoint_files(files.paths, options).items():
        if isinstance(result, PhotoError):
            errors[str(file)] = result.reason
        else:
            items += _build_items(file, result, on_access, get_class_label(file.relative_to(files.root).parts[:-1]))
            has_people |= any(len(entry.people) for entry in result)
    # An empty text file parses as an image without people, and must not make an empty directory look indexed.
    return replace(listing, items=listing.items + (items if has_people else []), errors=errors, keypoint_files=None)
