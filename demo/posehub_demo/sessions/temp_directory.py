"""This process's private directory, which holds every user's files."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock

PREFIX, LOCK_NAME = "posehub-app-", "running"


def _remove_abandoned_directories(parent: Path) -> None:
    """Delete the directories in `parent` of apps that were killed. A running app holds its directory's lock."""
    for lock_path in parent.glob(f"{PREFIX}*/{LOCK_NAME}"):
        with suppress(OSError):  # the lock is held, or belongs to another user
            with FileLock(lock_path, blocking=False):
                pass
            shutil.rmtree(lock_path.parent)


@cache
def get_temp_directory() -> Path:
    """Create and return the directory. It is deleted at exit or, after a kill, when the app next starts."""
    parent = Path(os.environ.get("GRADIO_TEMP_DIR") or tempfile.gettempdir())
    parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_directories(parent)
    directory = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
    lock = FileLock(directory / LOCK_NAME, thread_local=False)
    lock.acquire()
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    atexit.register(lock.release)
    # By default, all Gradio apps share one upload directory.
    os.environ["GRADIO_TEMP_DIR"] = str(directory / "uploads")
    return directory
