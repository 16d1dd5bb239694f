"""Lists the photos and videos in a zip. Nothing is extracted to a path that the zip specifies."""

import io
import shutil
import tempfile
import weakref
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from typing import IO

from posehub.errors import GalleryError, PhotoError
from posehub.media.photos import FILE_TOO_LARGE_MESSAGE, MAX_BYTES, read_limited
from posehub.media.videos import is_video
from posehub.sources.listing import (
    Caption,
    Item,
    Listing,
    get_class_label,
    is_ignored_name,
    mark_live_photos,
    may_be_media,
)

MAX_ZIP_FILES = 100_000
MAX_ZIP_BYTES = 20 * 2**30  # unpacked
UTF8_FLAG = 0x800
MAX_ENTRY_BYTES = 320  # a generous size for one entry of the central directory


def _build_file_count_error(path: object) -> GalleryError:
    return GalleryError(f"{path} holds more than the limit of {MAX_ZIP_FILES:,} files")


class _DirectoryGuard(io.FileIO):
    """Rejects an oversized central directory, which zipfile would otherwise read and parse in full."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > MAX_ENTRY_BYTES * MAX_ZIP_FILES:
            raise _build_file_count_error(self.name)
        return super().read(-1 if size is None else size)


class _Archive:
    """A zip that stays open while its listing is referenced, and reopens after being pickled to another process."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return _Archive, (self.path,)

    @cached_property
    def zip(self) -> zipfile.ZipFile:
        archive = zipfile.ZipFile(self.path)
        weakref.finalize(self, archive.close)
        return archive

    @contextmanager
    def _translate_errors(self, member: zipfile.ZipInfo) -> Iterator[None]:
        # zipfile cannot bound the others' output
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            hint = "create the zip with deflate"
            raise PhotoError(member.filename, f"compressed with an unsupported method; {hint}")
        try:
            yield
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            reason = "it has a password" if member.flag_bits & 1 else str(error)
            raise PhotoError(member.filename, f"cannot be unpacked ({reason})") from error

    def read(self, member: zipfile.ZipInfo) -> bytes:
        """Return the bytes of `member`, or raise PhotoError."""
        if member.file_size > MAX_BYTES:
            raise PhotoError(member.filename, FILE_TOO_LARGE_MESSAGE)
        with self._translate_errors(member), self.zip.open(member) as stream:
            return read_limited(stream, member.filename)

    def extract(self, member: zipfile.ZipInfo) -> IO[bytes]:
        """Extract `member` to an anonymous temporary file, because decoding a video needs to seek."""
        with self._translate_errors(member), self.zip.open(member) as stream, ExitStack() as on_failure:
            shutil.copyfileobj(stream, file := on_failure.enter_context(tempfile.TemporaryFile()))
            on_failure.pop_all()
        file.seek(0)
        return file


def _list_members(path: Path) -> list[zipfile.ZipInfo]:
    try:
        with _DirectoryGuard(path) as file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise GalleryError(f"{path} is not a readable zip: {error}") from error
    if len(members) > MAX_ZIP_FILES:
        raise _build_file_count_error(path)
    if sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        raise GalleryError(f"{path} unpacks to more than the limit of {MAX_ZIP_BYTES >> 30} GiB")
    return members


def _decode_name(member: zipfile.ZipInfo) -> str:
    """Return the name of `member`. macOS writes UTF-8 without setting the flag, so zipfile decodes it as CP437."""
    if not member.flag_bits & UTF8_FLAG:
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode()
    return member.filename


def _count_wrapper_directories(photos: Iterable[tuple[str, ...]]) -> int:
    """Count the leading directories that all of `photos` share, ignoring stray files beside one of them."""
    directories, depth = [parts[:-1] for parts in photos], 0
    while len({names[0] for names in directories if names}) == 1 and (
        all(directories) or max(map(len, directories)) > 1
    ):
        directories, depth = [names[1:] for names in directories if names], depth + 1
    return depth


def list_zip(path: Path) -> Listing:
    """List the photos and videos in the zip at `path`, labelled like those in a directory."""
    photos = {}
    for member in _list_members(path):
        parts = PurePosixPath(_decode_name(member).replace("\\", "/").lstrip("/")).parts
        if parts and not member.is_dir() and may_be_media(parts[-1]) and not any(map(is_ignored_name, parts)):
            photos[parts] = member
    archive, wrapper_depth, items = _Archive(path), _count_wrapper_directories(photos), []
    for parts, member in photos.items():
        name, fingerprint = f"{path}/{'/'.join(parts)}", f"{member.file_size} {member.CRC}"
        caption, stream = Caption(get_class_label(parts[wrapper_depth:-1])), partial(archive.extract, member)
        items.append(
            Item(name, fingerprint, partial(archive.read, member), caption, stream=stream if is_video(name) else None)
        )
    return Listing(str(path), mark_live_photos(items))
