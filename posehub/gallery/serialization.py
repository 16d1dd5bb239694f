"""The last step of indexing a photo: its people's records and thumbnails. It can run in a worker process."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from posehub.errors import PhotoError
from posehub.formats.skeleton_images import read_skeletons
from posehub.formats.thumbnails import create_placeholder, create_thumbnail, draw_stick_figure
from posehub.media.photos import Photo, read_bytes, read_photo
from posehub.storage import records
from posehub.storage.rows import StoredPeople
from posehub.structures import Keypoints


def compute_digest(data: bytes) -> str:
    """Return the content hash of the photo file `data`."""
    return hashlib.sha256(data).hexdigest()[:32]


class PhotoFile(NamedTuple):
    """The file at `path`, whose content had this `digest`. Reading it again is faster than sending it to a process."""

    path: str
    digest: str

    def read_bytes(self) -> bytes:
        """Return the file's content. Raises PhotoError if it is unreadable or has changed."""
        if compute_digest(data := read_bytes(self.path, self.path)) != self.digest:
            raise PhotoError(self.path, "it changed while it was being indexed")
        return data


class DetectedPhoto(NamedTuple):
    """The `people` of a photo, whose lengths times `scale` are full-size pixels.

    photo: decoded; or its file or bytes, if only the detector's device has decoded it; None if it is unavailable.
    """

    people: Keypoints
    scale: float
    photo: Photo | PhotoFile | bytes | None

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling bytes takes the sending process a third as long as pickling arrays.
        buffers = {name: (array.shape, array.tobytes()) for name, array in self.people.arrays().items()}
        return _unpickle_photo, (buffers, self.scale, self.photo)


def _unpickle_photo(
    buffers: dict[str, tuple[tuple[int, ...], bytes]], scale: float, photo: PhotoFile | bytes
) -> DetectedPhoto:
    arrays: dict[str, Any] = {
        name: np.frombuffer(data, np.float32).reshape(shape) for name, (shape, data) in buffers.items()
    }
    return DetectedPhoto(Keypoints(**arrays), scale, photo)


class DecodingFailure(NamedTuple):
    """The `reason` for which a photo cannot be decoded, and whether a later attempt may succeed."""

    reason: str
    retryable: bool

    @classmethod
    def from_error(cls, error: PhotoError) -> "DecodingFailure":
        """Describe the `error` that `read_photo` raised."""
        return cls(error.reason, isinstance(error.__cause__, MemoryError))


def _serialize_photo(detected: DetectedPhoto, draws_figures: bool) -> StoredPeople | DecodingFailure:
    people, scale, photo = detected
    if isinstance(photo, PhotoFile):
        try:
            photo = photo.read_bytes()
        except PhotoError as error:
            return DecodingFailure(error.reason, retryable=True)
    if isinstance(photo, bytes):
        try:
            photo = read_photo(photo)
        except PhotoError as error:
            return DecodingFailure.from_error(error)
        if skeletons := read_skeletons(photo.image):  # this is the first step that has the pixels
            people, scale = skeletons, photo.scale
    people = people if scale == 1 else people.scale_and_translate(scale)
    if photo is None and not draws_figures:
        return [(records.pack(person), create_placeholder()) for person in people]
    make_thumbnail = partial(create_thumbnail, photo) if photo else draw_stick_figure
    return [(records.pack(person), make_thumbnail(person)) for person in people]


def serialize_photos(photos: Sequence[DetectedPhoto], draws_figures: bool) -> list[StoredPeople | DecodingFailure]:
    """Return the record and the thumbnail of each person in each of `photos`.

    draws_figures: whether a person without a photo gets a stick figure, instead of a placeholder.
    """
    return [_serialize_photo(photo, draws_figures) for photo in photos]
