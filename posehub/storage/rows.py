"""The values that are written to and read from a gallery file."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posehub.formats.thumbnails import draw_stick_figure
from posehub.sources.listing import Caption
from posehub.storage import records

StoredPeople = list[tuple[bytes, bytes]]  # each person's record and JPEG thumbnail


@dataclass(frozen=True)
class IndexedPhoto:
    """The result of indexing one photo: its `people`, or an `error`.

    fingerprint: changes when the photo does; the column `stamp`. digest: a hash of its content.
    retryable: the error may be temporary, so the result is not stored.
    """

    name: str
    fingerprint: str
    caption: Caption
    digest: str = ""
    error: str = ""
    people: StoredPeople = field(default_factory=list)
    retryable: bool = False


class StoredPhoto(NamedTuple):
    """A photo as it was last indexed. `detector` is a `Method.cache_key`, and `caption` a `Caption.to_row()`."""

    source: str
    fingerprint: str
    digest: str
    detector: str
    error: str
    caption: tuple[str, str, str]


class VideoState(StrEnum):
    """Whether a video has been indexed to its end."""

    UNFINISHED = auto()
    FINISHED = auto()
    LIVE_PHOTO = auto()  # not indexed, since the matching photo is


class StoredVideo(NamedTuple):
    """A video that is indexed up to `read_until` seconds. `corruption` describes any decoding error."""

    read_until: float
    state: VideoState
    corruption: str = ""


class StoredKeyframe(NamedTuple):
    """A person at `time` seconds in a video. `person` is their index in that frame."""

    time: float
    person: int
    record: bytes
    thumbnail: bytes


@dataclass(frozen=True)
class Entry:
    """One stored person. `time` is None in a photo. Only the main person's `caption` has the photo's label.

    stored_thumbnail: a JPEG; empty if the file has a placeholder.
    """

    photo: str
    person: int
    caption: Caption
    record: bytes
    stored_thumbnail: bytes
    time: float | None

    @cached_property
    def thumbnail(self) -> bytes:
        """`stored_thumbnail`, or without one the person's stick figure, which is drawn now."""
        return self.stored_thumbnail or draw_stick_figure(records.unpack([self.record]))


@dataclass(frozen=True)
class StoreState:
    """The N people of one `generation` of a gallery: their ascending `ids` [N] and their records' `checksums` [N]."""

    generation: str
    ids: np.ndarray
    checksums: np.ndarray

    @classmethod
    def from_pairs(cls, generation: str, pairs: np.ndarray) -> "StoreState":
        """Build the state of `generation` from the (id, checksum) `pairs`, which may be flattened."""
        return cls(generation, *pairs.reshape(-1, 2).T.copy())

    def get_checksums(self, ids: np.ndarray) -> np.ndarray:
        """Return the checksums of `ids`, which must be among this state's."""
        return self.checksums[self.ids.searchsorted(ids)]
