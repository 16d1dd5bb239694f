"""Atomic replacement of output files and directories."""

import errno
import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

__all__ = ["atomic_write", "atomic_write_directory"]


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty temporary file with the suffix of `path`, which replaces `path` if the block raises nothing.

    As with `open(path, "w")`, a symlink is followed, an existing file keeps its mode and owner, a read-only file is
    refused, and the directory must exist. `~` is expanded. A pipe or a device cannot be replaced, so it is yielded
    itself. An `OSError` about the temporary file is raised with `path` as its `filename`.
    """
    requested = Path(os.path.expanduser(path))
    try:
        existing = requested.stat()
    except FileNotFoundError:
        existing = None
    if existing and stat.S_ISDIR(existing.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(requested))
    if existing and not stat.S_ISREG(existing.st_mode):
        yield requested
        return
    if existing and not os.access(requested, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(requested))
    target = Path(os.path.realpath(requested))
    temporary = target.with_name(_create_temporary_name() + requested.suffix)
    try:
        temporary.touch(0o600 if existing else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("r+b") as stream:
            os.fsync(stream.fileno())
        if existing:
            _copy_permissions(existing, temporary)
        temporary.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, temporary, str(temporary)):
            error.filename = str(requested)
        raise
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def atomic_write_directory(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary directory, whose entries become those of `path` if the block raises nothing.

    `path` must be new or an empty directory. `~` is expanded, and missing parents are created.
    """
    target = Path(os.path.realpath(os.path.expanduser(path)))
    exists = target.exists()
    # An existing directory is filled, not replaced: it may be a mount point or the working directory.
    temporary = (target if exists else target.parent) / _create_temporary_name()
    temporary.mkdir(parents=True)
    try:
        yield temporary
        if exists:
            for entry in list(temporary.iterdir()):
                entry.rename(target / entry.name)
        else:
            temporary.rename(target)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def _create_temporary_name() -> str:
    # The leading dot keeps it out of a concurrent index of the same directory.
    return f".posehub-{secrets.token_hex(8)}"


def _copy_permissions(source: os.stat_result, destination: Path) -> None:
    """Apply the group, owner and mode of `source`, as far as this user and the file system allow."""
    if hasattr(os, "chown"):
        for owner, group in (-1, source.st_gid), (source.st_uid, -1):
            with suppress(OSError):
                os.chown(destination, owner, group)
    with suppress(OSError):
        destination.chmod(stat.S_IMODE(source.st_mode))
