"""Galleries made from a user's uploads. Each change makes a new version, so a search never sees half of one."""

import io
import secrets
import shutil
import threading
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

import posehub
from posehub.sources import copy_into_directory, get_safe_file_name, is_ignored_name, list_zip, may_be_media
from posehub_demo.sessions.jobs import report_current_progress
from posehub_demo.sessions.leases import LeaseTracker

MAX_PHOTOS, MAX_BYTES = 500, 2**30
INDEX_NAME = "index.posehub"
UNSUPPORTED_TYPE = "not a supported kind of photo or video"
# `posehub.open_gallery`, with the detector and the device bound.
GalleryOpener = Callable[..., posehub.Gallery]


@dataclass(frozen=True)
class GalleryVersion:
    """One state of an uploaded gallery.

    gallery: None if no file was usable. directory: holds its index. file_directory: holds its photos, or its zip.
    skipped: the reason why each file was left out, by name. archive_name: the zip's name, if it is one zip.
    """

    gallery: posehub.Gallery | None
    directory: Path
    file_directory: Path
    photo_count: int
    video_count: int
    skipped: dict[str, str]
    archive_name: str = ""

    @property
    def id(self) -> str:
        """Unique among all versions."""
        return self.directory.name

    def delete(self, with_files: bool) -> None:
        """Close the gallery and delete its index. `with_files` deletes the photos too."""
        if self.gallery is not None:
            self.gallery.close()
        for directory in (self.directory, self.file_directory) if with_files else (self.directory,):
            shutil.rmtree(directory, ignore_errors=True)


def _check_limits(file_count: int, byte_count: int) -> None:
    if file_count > MAX_PHOTOS or byte_count > MAX_BYTES:
        limit = f"The app holds at most {MAX_PHOTOS} photos and {MAX_BYTES >> 30} GiB"
        raise posehub.InputError(f"{limit}, so these files were not added. `posehub index` takes more.")


def _list_files(directory: Path) -> set[Path]:
    return {path for path in directory.rglob("*") if path.is_file()}


def _find_unsupported_members(archive_path: Path) -> dict[str, str]:
    """Return the reason for each file in a readable zip that `list_zip` ignores, by path in the zip."""
    with zipfile.ZipFile(archive_path) as archive:
        paths = [PurePosixPath(member.filename) for member in archive.infolist() if not member.is_dir()]
    visible = (path for path in paths if not any(map(is_ignored_name, path.parts)))
    return {str(path): UNSUPPORTED_TYPE for path in visible if not may_be_media(path.name)}


def _extract_zip(archive_path: Path, directory: Path, skipped: dict[str, str]) -> Iterator[Path]:
    """Copy a zip's photos below `directory`, and yield their paths. The others go into `skipped`."""
    try:
        items = list_zip(archive_path).items
    except posehub.PoseHubError as error:
        skipped[archive_path.name] = str(error).replace(str(archive_path), "it")
        return
    unsupported = _find_unsupported_members(archive_path)
    skipped |= {f"{archive_path.name}/{name}": reason for name, reason in unsupported.items()}
    if not items:
        skipped[archive_path.name] = "it has no photos"
    for item in items:
        member = Path(item.name).relative_to(archive_path)
        # The first directory is the class. The rest keep train/A apart from test/A, and name the take and the camera.
        parents = member.parent.parts if item.caption.label else ()
        parents = parents if parents[:1] == (item.caption.label,) or not parents else (item.caption.label, *parents)
        try:
            content = item.stream() if item.stream else io.BytesIO(item.load())
            yield copy_into_directory(directory.joinpath(*map(get_safe_file_name, parents)), item.name, content)
        except posehub.PhotoError as error:
            skipped[f"{archive_path.name}/{member}"] = error.reason


def _copy_uploads(uploads: Sequence[Path], directory: Path, skipped: dict[str, str]) -> Iterator[Path]:
    """Copy photos, videos and the contents of zips into `directory`, and yield their paths."""
    for upload in uploads:
        if upload.suffix.lower() == ".zip":
            yield from _extract_zip(upload, directory, skipped)
        elif may_be_media(upload.name):
            yield copy_into_directory(directory, upload.name, upload.open("rb"))
        else:
            skipped[upload.name] = UNSUPPORTED_TYPE


def _summarize(version: GalleryVersion, source: Path, needs_labels: bool) -> GalleryVersion:
    """Return `version` with its counts, and with every file of `source` that gives no usable person in `skipped`."""
    gallery = version.gallery
    assert gallery is not None
    reasons, photos = dict(gallery.report.skipped), gallery.store.list_main_people()
    has_labels = any(label for _, label, _ in photos)
    for name, label, person_id in photos:
        if person_id is None:
            reasons[name] = "no person was found in it"
        elif needs_labels and has_labels and not label:
            reasons[name] = "it is not in a class directory"
    videos = gallery.store.list_videos().keys() - reasons.keys()
    if needs_labels:
        reasons |= dict.fromkeys(videos, "the tests use only photos")
    return replace(
        version,
        photo_count=sum(name not in reasons for name, _, _ in photos),
        video_count=len(videos - reasons.keys()),
        skipped=version.skipped | {str(Path(name).relative_to(source)): why for name, why in reasons.items()},
    )


class UploadedGallery:
    """A private gallery below `directory`. `current` is its newest version, or None while it is empty.

    A change that fails or is cancelled leaves `current` as it was.
    """

    def __init__(self, directory: Path, leases: LeaseTracker) -> None:
        self._directory, self._leases, self._lock = directory, leases, threading.Lock()
        self.current: GalleryVersion | None = None

    def _create_directory(self, rollback: ExitStack) -> Path:
        directory = self._directory / secrets.token_hex(8)
        directory.mkdir(parents=True)
        rollback.callback(shutil.rmtree, directory, ignore_errors=True)
        return directory

    def _replace_current(self, version: GalleryVersion | None) -> None:
        previous, self.current = self.current, version
        if previous:
            shares_files = version is not None and version.file_directory == previous.file_directory
            self._leases.defer(partial(previous.delete, with_files=not shares_files))

    def add_files(self, uploads: Sequence[Path], open_gallery: GalleryOpener) -> None:
        """Add the photos, videos and zips `uploads` to the earlier ones. Only the new files are indexed."""
        with self._lock, ExitStack() as rollback:
            previous, directory = self.current, self._create_directory(rollback)
            file_directory = previous.file_directory if previous else self._create_directory(rollback)
            skipped, files = dict(previous.skipped if previous else {}), _list_files(file_directory)
            byte_count = sum(path.stat().st_size for path in files)
            for path in _copy_uploads(uploads, file_directory, skipped):
                if path not in files:
                    rollback.callback(path.unlink)
                    files.add(path)
                    byte_count += path.stat().st_size
                _check_limits(len(files), byte_count)
                report_current_progress("Copying files", 0, 0)
            version = GalleryVersion(None, directory, file_directory, 0, 0, skipped)
            if files:
                if previous and previous.gallery is not None:
                    shutil.copy(previous.directory / INDEX_NAME, directory)
                gallery = rollback.enter_context(open_gallery(file_directory, directory / INDEX_NAME, cache=directory))
                version = _summarize(replace(version, gallery=gallery), file_directory, needs_labels=False)
            rollback.pop_all()
            self._replace_current(version)

    def replace_with_zip(self, upload: Path, open_gallery: GalleryOpener) -> None:
        """Make the zip `upload` the whole gallery. It is opened as `posehub evaluate` opens it."""
        if upload.suffix.lower() != ".zip":
            raise posehub.InputError(f"{upload.name} is not a zip")
        with self._lock, ExitStack() as rollback:
            file_count = len(list_zip(upload).items)
            with zipfile.ZipFile(upload) as archive:
                _check_limits(file_count, sum(member.file_size for member in archive.infolist()))
            directory = self._create_directory(rollback)
            path = copy_into_directory(directory, upload.name, upload.open("rb"))
            gallery = rollback.enter_context(open_gallery(path, cache=directory))
            version = GalleryVersion(gallery, directory, directory, 0, 0, _find_unsupported_members(path), upload.name)
            version = _summarize(version, path, needs_labels=True)
            rollback.pop_all()
            self._replace_current(version)

    def wait_for_changes(self) -> None:
        """Block until a change that is in progress has been applied or rolled back."""
        with self._lock:
            pass

    def clear(self) -> None:
        """Empty the gallery. Its files are deleted as soon as no job uses them."""
        with self._lock:
            self._replace_current(None)
