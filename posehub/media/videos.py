"""Decodes MP4, MOV, WebM and MKV to upright 8-bit RGB frames. Times are in seconds from the start of the file."""

import io
import itertools
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeGuard, cast

import numpy as np
from PIL import Image

from posehub.errors import PhotoError
from posehub.media.photos import Photo
from posehub.media.video_frames import apply_display_matrix, convert_to_srgb, get_display_matrix

if TYPE_CHECKING:
    import av

SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".webm", ".mkv"})
MAX_BYTES, MAX_SECONDS, MAX_PIXELS = 64 * 2**30, 4 * 3600, 8192 * 4352
WORKING_SIDE = 960  # pixels; a larger frame is downscaled to this
TRUNCATION_TOLERANCE = 1.0  # seconds; a video whose frames end more than this before its declared end is truncated
MIN_SPARSE_STRIDE = 6  # if at most one frame in this many is requested, non-reference frames are not decoded
TIME_TOLERANCE = 1e-3  # seconds; Matroska rounds timestamps to milliseconds


def is_video(name: object) -> TypeGuard[str | os.PathLike[str]]:
    """Return whether `name` is a path with a video extension."""
    return isinstance(name, str | os.PathLike) and os.path.splitext(name)[1].lower() in SUFFIXES


def open_file(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open the video file at `path` for `Video`. Raises PhotoError if it is not a readable regular file."""
    try:
        if not stat.S_ISREG((file := Path(path).expanduser()).stat().st_mode):
            raise PhotoError(os.fspath(path), "not a file")
        return file.open("rb")
    except OSError as error:
        raise PhotoError(os.fspath(path), f"cannot be read ({error.strerror})") from error


@dataclass(frozen=True)
class Frame:
    """A decoded frame, displayed at `time`. The costly conversion to RGB happens only in `to_photo`."""

    time: float
    _frame: "av.VideoFrame"
    _display_matrix: np.ndarray | None
    _video: "Video"

    def to_photo(self) -> Photo:
        """Return the frame as it is displayed: flipped, rotated, and with square pixels."""
        width, height = self._frame.width * self._video.pixel_aspect_ratio, self._frame.height
        scale = max(1, max(width, height) / WORKING_SIDE)
        with _translate_errors(self._video.name, "the video's pixel format or colour space is not supported"):
            image = convert_to_srgb(self._frame, max(1, round(width / scale)), max(1, round(height / scale)))
        return Photo(apply_display_matrix(image, self._display_matrix), scale, self._video.name)


@contextmanager
def _translate_errors(name: str, reason: str) -> Iterator[None]:
    """Raise FFmpeg's and I/O errors as `PhotoError(name, reason)`."""
    import av

    try:
        yield
    except (av.FFmpegError, OSError, EOFError) as error:
        raise PhotoError(name, reason) from error


def _get_end_time(packets: Iterable["av.Packet"]) -> float:
    """Return the timestamp in seconds at which the last of `packets` ends, or 0 if there are none."""
    ends = ((packet.pts + (packet.duration or 0)) * packet.time_base for packet in packets if packet.pts is not None)
    return float(max(ends, default=0))


class Video:
    """An open video, which the caller closes. `duration` is the time at which its last frame ends, if it has any."""

    def __init__(self, source: str | os.PathLike[str] | IO[bytes], name: str | None = None) -> None:
        self.name = name or (os.fspath(source) if isinstance(source, str | os.PathLike) else "the video")
        self._file = open_file(source) if isinstance(source, str | os.PathLike) else source
        reason = "not a video in a known format (MP4, MOV, WebM, MKV), or truncated or corrupt"
        try:
            with _translate_errors(self.name, reason):
                self._open_container()
                self._read_properties()
        except PhotoError:
            self._file.close()
            raise

    def _open_container(self) -> None:
        import av

        self._file.seek(0)
        # Some other formats are playlists, which would have FFmpeg open files and URLs.
        self._container = av.open(self._file, "r", options={"format_whitelist": "mov,matroska"})
        stream = self._container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise PhotoError(self.name, "it has no video track, or its codec is unknown")
        self._stream = cast(Any, stream)  # PyAV types `best` as a stream of any kind
        self._stream.codec_context.thread_type = "AUTO"
        self._is_at_start = True

    def _rewind(self) -> None:
        """Reopen the container if it has been read. A seek to 0 fails in some files that have no index."""
        if not self._is_at_start:
            self._container.close()
            self._open_container()
        self._is_at_start = False

    def _read_properties(self) -> None:
        container, stream = self._container, self._stream
        if (container.size or 0) > MAX_BYTES:
            raise PhotoError(self.name, f"the video is larger than the limit of {MAX_BYTES >> 30} GiB")
        if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
            raise PhotoError(self.name, "the video's frames are larger than the limit of 8K")
        self.pixel_aspect_ratio = float(stream.sample_aspect_ratio or 1)
        self._start = (container.start_time or 0) / 1e6
        # Matroska and fragmented MP4 declare no track's duration. The file's covers all tracks and counts from zero.
        self._has_track_duration = bool(stream.duration and stream.frames) and "matroska" not in container.format.name
        if self._has_track_duration:
            end = self._declared_end = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        else:
            self._declared_end = (container.duration or 0) / 1e6
            end = self._measure_end()
        self.duration = max(0.0, end - self._start) or None
        self._check_length(self.duration or 0)

    def _measure_end(self) -> float:
        """Return the timestamp at which the video track ends, from its last packets. Nothing is decoded."""
        import av

        self._rewind()
        with suppress(av.FFmpegError):
            self._seek_timestamp(2 * MAX_SECONDS)
            if end := _get_end_time(self._container.demux(self._stream)):
                return end
        self._rewind()
        with suppress(av.FFmpegError):
            return _get_end_time(self._container.demux(self._stream))
        return self._declared_end

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise PhotoError(self.name, f"the video is longer than the limit of {MAX_SECONDS // 3600} hours")

    def _check_complete(self, decoded_until: float) -> None:
        """Raise PhotoError if the frames end at `decoded_until` seconds because the file is truncated."""
        expected = self._declared_end - self._start
        if decoded_until >= expected - TRUNCATION_TOLERANCE:
            return
        if not self._has_track_duration and decoded_until >= (self.duration or 0) - TRUNCATION_TOLERANCE:
            self._rewind()
            if _get_end_time(self._container.demux()) >= self._declared_end - TRUNCATION_TOLERANCE:
                return  # an audio or subtitle track is the longest
        raise PhotoError(self.name, f"the video is truncated after {decoded_until:.1f} of {expected:.1f} s")

    def close(self) -> None:
        """Close the file."""
        self._container.close()
        self._file.close()

    def _seek_timestamp(self, time: float) -> None:
        self._container.seek(int((time + self._start) / self._stream.time_base), stream=self._stream)

    def _demux_from(self, time: float) -> Iterator["av.Packet"]:
        """Return the packets from a key frame that is displayed at or before `time`.

        In an open GOP, a seek can land on a key frame that is displayed after `time`. The frames before it refer to
        the previous GOP, and the decoder drops them, so the seek is repeated from further back.
        """
        target, step = time, 0.5
        while target > 0:
            self._is_at_start = False
            self._seek_timestamp(target)
            packets = self._container.demux(self._stream)
            first = next(packets)
            if first.pts is not None and first.pts * self._stream.time_base <= time + self._start + TIME_TOLERANCE:
                return itertools.chain([first], packets)
            target, step = target - step, 2 * step
        self._rewind()
        return self._container.demux(self._stream)

    @cached_property
    def _initial_display_matrix(self) -> np.ndarray | None:
        """The first frame's. An orientation in the bitstream (SEI) comes with that frame only, and then persists."""
        import av

        self._rewind()
        with suppress(av.InvalidDataError):
            return next(map(get_display_matrix, self._container.decode(self._stream)), None)
        return None

    def _decode_frames(self, start: float, skip_non_reference: bool = False) -> Iterator[Frame]:
        """Yield the frames from the key frame before `start`. Corruption is raised after all that could be decoded."""
        import av

        time, first_error_time, decoded_until = start, None, start
        with _translate_errors(self.name, "the video is corrupt"):
            matrix = self._initial_display_matrix if start else None
            packets = self._demux_from(start)
            self._stream.codec_context.skip_frame = "NONREF" if skip_non_reference else "DEFAULT"
            for packet in packets:
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    first_error_time = time if first_error_time is None else first_error_time
                    continue
                for frame in (frame for frame in frames if frame.time is not None):
                    self._check_length(time := max(0, frame.time - self._start))
                    decoded_until = time + float(frame.duration * self._stream.time_base)
                    if (frame_matrix := get_display_matrix(frame)) is not None:
                        matrix = frame_matrix
                    yield Frame(time, frame, matrix, self)
            self._check_complete(decoded_until)
        if first_error_time is not None:
            raise PhotoError(self.name, f"the video is corrupt at {first_error_time:.1f} s")

    def iter_frames(self, rate: float, start: float = 0) -> Iterator[Frame]:
        """Yield about `rate` frames per second from `start` on: the first decoded frame of each interval."""
        is_sparse = MIN_SPARSE_STRIDE * rate <= (self._stream.average_rate or 0)
        frames = (frame for frame in self._decode_frames(start, is_sparse) if frame.time >= start - TIME_TOLERANCE)
        groups = itertools.groupby(frames, lambda frame: int(frame.time * rate + TIME_TOLERANCE))
        return (next(group) for _, group in groups)

    def get_frame_at(self, time: float | None = None) -> Frame:
        """Return the frame that is displayed at `time`; by default the middle one."""
        time = (self.duration or 0) / 2 if time is None else time
        if not 0 <= time <= (self.duration or 0) + TRUNCATION_TOLERANCE:
            raise PhotoError(self.name, f"it has no time {time:g} s; it is {self.duration or 0:.1f} s long")
        displayed = None
        for frame in self._decode_frames(time):
            if frame.time > time + TIME_TOLERANCE:
                return displayed or frame
            displayed = frame
        if displayed is None:
            raise PhotoError(self.name, "it has no frames")
        return displayed


def read_frame(path: str | os.PathLike[str], time: float | None = None, name: str | None = None) -> Photo:
    """Decode the frame at `time` seconds, by default the middle one, of the video at `path`.

    Raises PhotoError with `name`, by default the path, and the cause.
    """
    with closing(Video(path, name)) as video:
        return video.get_frame_at(time).to_photo()


def write_video(images: Iterable[Image.Image], rate: int, webm: bool = False) -> bytes:
    """Encode `images`, which all have one size, at `rate` frames per second as an MP4, or a WebM if `webm`.

    The file has no audio and no metadata.
    """
    import av

    with av.open(buffer := io.BytesIO(), "w", "webm" if webm else "mp4") as container:
        codec, options = ("libvpx-vp9", {"deadline": "realtime"}) if webm else ("libx264", {"preset": "veryfast"})
        stream: Any = container.add_stream(codec, Fraction(rate), options | {"crf": "26"})
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.width, stream.codec_context.height = (side + side % 2 for side in image.size)
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    return buffer.getvalue()
