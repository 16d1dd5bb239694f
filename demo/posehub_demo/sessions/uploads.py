"""A session's uploaded files. The page keeps its own copies, and sends a file again if it is missing here."""

import secrets
import shutil
import threading
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import posehub
from posehub.sources import get_safe_file_name
from posehub_demo.sessions.leases import LeaseTracker

MAX_UPLOAD_COUNT, MAX_TOTAL_BYTES = 600, 3 * 2**29


class MissingUploadError(posehub.InputError):
    """The session lacks the files `upload_ids`."""

    def __init__(self, upload_ids: list[str]) -> None:
        super().__init__("The file is not on the server any more. Choose it again.")
        self.upload_ids = upload_ids


@dataclass(frozen=True)
class Upload:
    """The file at `path`, which has the name that the user gave it and is `size` bytes long."""

    path: Path
    size: int


class UploadStore:
    """Files in `directory`, by the id that the page chose. Past the limits, the least recently used ones go."""

    def __init__(self, directory: Path, leases: LeaseTracker) -> None:
        self._directory, self._leases = directory, leases
        self._uploads: OrderedDict[str, Upload] = OrderedDict()
        self._lock = threading.RLock()

    def create_path(self, name: str) -> Path:
        """Return a new path for a file called `name`, alone in its directory."""
        directory = self._directory / secrets.token_hex(8)
        directory.mkdir(parents=True)
        return directory / get_safe_file_name(name)

    def add(self, upload_id: str, path: Path) -> None:
        """Register the complete file at `path`, which came from `create_path`. A repeated upload is dropped."""
        with self._lock:
            if upload_id in self._uploads:
                shutil.rmtree(path.parent)
                return
            self._uploads[upload_id] = Upload(path, path.stat().st_size)
            uploads = self._uploads.values()
            while len(uploads) > MAX_UPLOAD_COUNT or sum(upload.size for upload in uploads) > MAX_TOTAL_BYTES:
                self.remove([next(iter(self._uploads))])

    def get_paths(self, upload_ids: list[str]) -> list[Path]:
        """Return the files' paths, which stay valid during the caller's lease. Raises MissingUploadError."""
        with self._lock:
            if missing := [upload_id for upload_id in upload_ids if upload_id not in self._uploads]:
                raise MissingUploadError(missing)
            for upload_id in upload_ids:
                self._uploads.move_to_end(upload_id)
            return [self._uploads[upload_id].path for upload_id in upload_ids]

    def remove(self, upload_ids: list[str]) -> None:
        """Delete these files, as soon as no job uses them."""
        with self._lock:
            for upload_id in upload_ids:
                if upload := self._uploads.pop(upload_id, None):
                    self._leases.defer(partial(shutil.rmtree, upload.path.parent, ignore_errors=True))
