"""Lists the photos and videos in a directory tree."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from posehub.errors import GalleryError
from posehub.formats.keypoints import KeypointOptions, has_keypoint_suffix
from posehub.media.photos import read_bytes
from posehub.media.videos import is_video, open_file
from posehub.sources.listing import (
    Caption,
    Item,
    KeypointFiles,
    Listing,
    get_class_label,
    is_ignored_name,
    mark_live_photos,
    may_be_media,
)

_OPENPOSE_FRAME = re.compile(r"((.*)_\d{12})_keypoints\.json")  # the video's stem, and the frame's number


def _get_file_identity(path: str, status: os.stat_result) -> tuple[int, int | str]:
    return status.st_dev, status.st_ino or os.path.realpath(path)


def walk_files(
    root: Path, errors: dict[str, str], keypoint_files: list[Path]
) -> Iterator[tuple[str, str, os.stat_result]]:
    """Yield the path, class label and `stat` of each matching file below `root`, and record failures in `errors`.

    Symlinks are followed last, and only to files and directories that have not been visited.
    """
    directories, visited = [(str(root), tuple[str, ...]())], set()
    linked_directories: list[tuple[str, tuple[str, ...]]] = []
    linked_photos = []
    while directories or linked_directories:
        directory, names = (directories or linked_directories).pop()
        try:
            identity = _get_file_identity(directory, os.stat(directory))
            if identity in visited:
                continue
            visited.add(identity)
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            errors[directory] = f"cannot be read ({error.strerror})"
            continue
        for entry in (entry for entry in entries if not is_ignored_name(entry.name)):
            try:
                if entry.is_dir() and not entry.is_symlink():
                    directories.append((entry.path, (*names, entry.name)))
                elif entry.is_dir():
                    # a link to an ancestor could include the whole disk
                    if not root.is_relative_to(os.path.realpath(entry.path)):
                        linked_directories.append((entry.path, (*names, entry.name)))
                elif has_keypoint_suffix(entry.name):
                    keypoint_files.append(Path(entry.path))
                elif may_be_media(entry.name) and entry.is_symlink():
                    linked_photos.append((entry.path, get_class_label(names), entry.stat()))
                elif may_be_media(entry.name):
                    visited.add(_get_file_identity(entry.path, entry.stat()))
                    yield entry.path, get_class_label(names), entry.stat()
            except OSError as error:
                errors[entry.path] = f"cannot be read ({error.strerror})"
    for path, label, status in linked_photos:
        if _get_file_identity(path, status) not in visited:
            visited.add(_get_file_identity(path, status))
            yield path, label, status


def _select_keypoint_files(files: Sequence[Path], media: Sequence[Item]) -> Sequence[Path]:
    """Return the `files` to read beside the photos and videos `media`, which such files usually only annotate.

    With no media, that is all of them. Otherwise it is the OpenPose frames that have no video or image.
    """
    if not files:
        return files
    stems = {stem for stem, suffix in (os.path.splitext(os.path.basename(item.name)) for item in media) if suffix}
    if not stems:
        return files
    frames = ((file, match) for file in files if (match := _OPENPOSE_FRAME.fullmatch(file.name)))
    return [file for file, match in frames if stems.isdisjoint((match[2], match[1], f"{match[1]}_rendered"))]


def list_directory(root: Path, options: KeypointOptions | None = None) -> Listing:
    """List the photos and videos below `root`, labelled by `get_class_label`."""
    listing, keypoint_files = Listing(str(root), []), list[Path]()
    for path, label, status in walk_files(root, listing.errors, keypoint_files):
        # The ctime reveals edits by tools that restore the mtime.
        fingerprint = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        stream = partial(open_file, path) if is_video(path) else None
        load = partial(read_bytes, path, path)
        listing.items.append(Item(path, fingerprint, load, Caption(label), stream=stream, path=path))
    listing.items = mark_live_photos(listing.items)
    if selected := _select_keypoint_files(keypoint_files, listing.items):
        listing.keypoint_files = KeypointFiles(root, sorted(selected), options or KeypointOptions())
    if str(root) in listing.errors:
        raise GalleryError(f"{root} {listing.errors[str(root)]}")
    return listing
