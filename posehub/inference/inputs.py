"""The one place that tells a query's kind: a photo, a video, a keypoint file or a skeleton picture."""

import os
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from posehub.errors import InputError, PhotoError
from posehub.formats.detections import Size
from posehub.formats.keypoints import (
    KeypointEntry,
    KeypointOptions,
    has_keypoint_suffix,
    read_keypoint_directory,
    read_keypoint_file,
)
from posehub.formats.skeleton_images import read_skeletons
from posehub.media.photos import Photo, PhotoLike, read_photo
from posehub.media.videos import Video, is_video
from posehub.structures import Keypoints


@dataclass(frozen=True)
class VideoPosition:
    """The frame at `time` in the video at `path`, which is `duration` long. Both are in seconds."""

    path: str
    time: float
    duration: float


@dataclass(frozen=True)
class QueryInput:
    """One picture to work on. It has a `photo`, or `people`, or both.

    people: in the full photo's pixels, if no detector is needed: from a keypoint file or a skeleton picture.
    size: the picture's width and height, if known. video: where `photo` is from, if it is a video's frame.
    """

    name: str
    photo: Photo | None = None
    people: Keypoints | None = None
    size: Size | None = None
    video: VideoPosition | None = None


type QueryLike = PhotoLike | Keypoints | QueryInput


def _wrap_photo(photo: Photo, video: VideoPosition | None = None) -> QueryInput:
    drawn = read_skeletons(photo.image)
    return QueryInput(
        photo.name, photo, drawn.scale_and_translate(photo.scale) if len(drawn) else None, photo.size, video
    )


def _wrap_entry(entry: KeypointEntry | PhotoError) -> QueryInput | PhotoError:
    return entry if isinstance(entry, PhotoError) else QueryInput(entry.name, people=entry.people, size=entry.size)


def _split_entry_key(path: str) -> tuple[str, str]:
    """Split "FILE.json#KEY" into the file and the key, unless a file has that very name. Any other key is empty."""
    stem, separator, key = path.partition(".json#")
    return (f"{stem}.json", key) if separator and not os.path.exists(os.path.expanduser(path)) else (path, "")


def _load_keypoint_file(path: str, key: str, name: str, options: KeypointOptions) -> list[QueryInput | PhotoError]:
    """Return the file's entries, or the one that `key` names."""
    try:
        entries = read_keypoint_file(path, options)
    except PhotoError as error:
        raise PhotoError(name, error.reason) from error
    if key:
        entries = [entry for entry in entries if entry.name in (key, f"{os.path.basename(path)}#{key}")]
    if not entries:
        raise PhotoError(name, f"it has no entry {key!r}" if key else "it lists no photos")
    return list(map(_wrap_entry, entries))


def load_queries(
    source: QueryLike, name: str | None = None, *, time: float | None = None, options: KeypointOptions | None = None
) -> list[QueryInput | PhotoError]:
    """Return the pictures in `source`: one, or those of a keypoint file or of a directory of them.

    name: for messages; by default the path. time: the second of a video to take; by default its middle.
    "FILE.json#KEY" is one entry of a keypoint file. Raises PhotoError if `source` cannot be used. The errors of a
    directory's files are returned among the entries of the others.
    """
    options = options or KeypointOptions()
    if isinstance(source, QueryInput):
        return [source]
    if isinstance(source, Keypoints):
        return [QueryInput(name or "the keypoints", people=source)]
    if not isinstance(source, str | os.PathLike):
        return [_wrap_photo(read_photo(source, name))]
    path = os.fspath(source)
    name, expanded = name or path, os.path.expanduser(path)
    if os.path.isdir(expanded):
        return list(map(_wrap_entry, read_keypoint_directory(Path(expanded), options)))
    file, key = _split_entry_key(path)
    if has_keypoint_suffix(file):
        return _load_keypoint_file(file, key, name, options)
    if is_video(path):
        with closing(Video(path, name)) as video:
            frame = video.get_frame_at(time)
            return [_wrap_photo(frame.to_photo(), VideoPosition(os.fspath(path), frame.time, video.duration or 0))]
    return [_wrap_photo(read_photo(path, name))]


def load_query(
    source: QueryLike, name: str | None = None, *, time: float | None = None, options: KeypointOptions | None = None
) -> QueryInput:
    """Return the one picture in `source`; see `load_queries`. Raises PhotoError if it has several."""
    first, *others = queries = load_queries(source, name, time=time, options=options)
    if error := next((query for query in queries if isinstance(query, PhotoError)), None):
        raise error
    assert isinstance(first, QueryInput)
    if not isinstance(source, str | os.PathLike):
        return first
    name = name or os.fspath(source)
    if others:
        key = first.name.removeprefix(f"{os.path.basename(source)}#")
        example = f"{name}#{key}" if has_keypoint_suffix(source) else os.path.join(name, first.name)
        raise PhotoError(name, f"it has the keypoints of {len(queries)} photos, and one is needed, such as {example}")
    return replace(first, name=name)


def check_output_is_not_input(output: Path | None, *sources: QueryLike) -> None:
    """Raise InputError if `output` is the file of one of `sources`."""
    paths = (_split_entry_key(os.fspath(source))[0] for source in sources if isinstance(source, str | os.PathLike))
    files = [file for file in map(os.path.expanduser, paths) if os.path.exists(file)]
    if output and output.expanduser().exists() and any(map(output.expanduser().samefile, files)):
        raise InputError(f"that would overwrite {output}, which is being read; choose another name")
