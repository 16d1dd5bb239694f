"""The result of listing a source, and the file name rules that all sources share."""

import os
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO

from posehub.formats.keypoints import KeypointOptions
from posehub.media.photos import SUFFIXES
from posehub.media.videos import is_video
from posehub.sources.web import redact_url, redact_urls_in_text
from posehub.structures import Keypoints

_IGNORED_NAMES = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}
_IGNORED_NAMES |= {"#recycle", "#snapshot", "@recycle", "@recently-snapshot"}  # recycle bins and snapshots on a NAS
SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def replace_invalid_characters(text: str) -> str:
    """Replace the lone surrogates in `text`, which come from undecodable file names, with "?"."""
    return text.encode("utf-8", "replace").decode()


@dataclass(frozen=True)
class Caption:
    """The text shown with a photo: its class `label`, the photographer's `credit`, and a `link` to its page."""

    label: str = ""
    credit: str = ""
    link: str = ""

    def to_row(self) -> tuple[str, str, str]:
        """Return the fields as they are stored: as valid Unicode, with any URL in them redacted."""
        return _normalize_caption(self.label, self.credit, self.link)


@lru_cache(maxsize=1024)  # most photos share their caption with many others
def _normalize_caption(label: str, credit: str, link: str) -> tuple[str, str, str]:
    label = unicodedata.normalize("NFC", replace_invalid_characters(label))  # macOS decomposes accents in file names
    return (
        redact_urls_in_text(label),
        redact_urls_in_text(replace_invalid_characters(credit)),
        redact_url(replace_invalid_characters(link)),
    )


@dataclass(frozen=True)
class Item:
    """One photo or video in a source.

    fingerprint: changes whenever the content does.
    load: returns the file's bytes, or raises PhotoError.
    people: if set, returns known keypoints. The detector is then skipped, and the photo only supplies thumbnails.
    stream: set for a video, and opens it.
    has_matching_photo: whether a photo has this video's name, as in a Live Photo.
    path: the local file that `load` reads whole, if it is one, so that a worker process can read it too.
    """

    name: str
    fingerprint: str
    load: Callable[[], bytes]
    caption: Caption = field(default_factory=Caption)
    people: Callable[[], Keypoints] | None = None
    stream: Callable[[], IO[bytes]] | None = None
    has_matching_photo: bool = False
    path: str | None = None


@dataclass(frozen=True)
class KeypointFiles:
    """The keypoint files `paths` of the source `root`, a directory or the one file, and how to parse them."""

    root: Path
    paths: Sequence[Path]
    options: KeypointOptions


@dataclass
class Listing:
    """The `items` of the source named `source`.

    errors: the reason for each directory, file or row that could not be listed, by name.
    remote: whether loading an item uses the network.
    detector_digest: identifies the weights that produced the items' `people`. Any other detector runs on the photos.
    keypoint_files: the source of further items. Parsing is slow, so that is left to `parse_keypoint_files`.
    """

    source: str
    items: list[Item]
    errors: dict[str, str] = field(default_factory=dict)
    remote: bool = False
    detector_digest: str = ""
    keypoint_files: KeypointFiles | None = None


def is_ignored_name(name: str) -> bool:
    """Return whether `name` is that of a hidden or system file or directory."""
    return name.startswith(".") or name.lower() in _IGNORED_NAMES


def may_be_photo(name: str) -> bool:
    """Return whether the file `name` has a photo extension, or none."""
    return os.path.splitext(name)[1].lower() in SUFFIXES or "." not in name


def may_be_media(name: str) -> bool:
    """Return whether the file `name` may be a photo or a video."""
    return may_be_photo(name) or is_video(name)


def mark_live_photos(items: list[Item]) -> list[Item]:
    """Return `items`, with `has_matching_photo` set on each video that shares its stem with a photo."""
    if not any(item.stream for item in items):
        return items
    photo_stems = {os.path.splitext(item.name)[0].lower() for item in items if not item.stream}

    def mark_item(item: Item) -> Item:
        has_photo = item.stream is not None and os.path.splitext(item.name)[0].lower() in photo_stems
        return replace(item, fingerprint=f"{item.fingerprint} beside", has_matching_photo=True) if has_photo else item

    return list(map(mark_item, items))


def get_class_label(directories: Sequence[str]) -> str:
    """Return the label of a photo below the nested `directories`: the first that is not a split such as `train`."""
    if len(directories) > 1 and directories[0].lower() in SPLITS:
        return directories[1]
    return directories[0] if directories else ""
