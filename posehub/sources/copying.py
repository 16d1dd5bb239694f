"""Copies photos and videos into a directory without overwriting any file."""

import filecmp
import itertools
import re
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from PIL import Image

from posehub.media.photos import MAX_PIXELS
from posehub.media.pillow import limit_pixels, open_image
from posehub.sources.web import is_http_url


def get_safe_file_name(photo: str) -> str:
    """Return the last component of the path or URL `photo`, made valid on any file system."""
    last_component = re.split(r"[\\/]", urlsplit(photo).path if is_http_url(photo) else photo)[-1]
    return re.sub(r'[\x00-\x1f<>:"|?*]', "_", last_component).strip(". ")[-120:] or "photo"


def copy_into_directory(directory: Path, photo: str, content: IO[bytes]) -> Path:
    """Write `content` into `directory` under the file name of `photo`, close it, and return the new path.

    If a different file has that name, a number is appended. If an identical file has it, that file is kept.
    """
    (directory := directory.expanduser()).mkdir(parents=True, exist_ok=True)
    with content, tempfile.TemporaryDirectory(prefix=".", dir=directory) as staging_directory:
        name, staged = Path(get_safe_file_name(photo)), Path(staging_directory) / "copy"
        with staged.open("wb") as stream:
            shutil.copyfileobj(content, stream)
        if not name.suffix:
            ignore_decoding_errors = suppress(OSError, SyntaxError, Image.DecompressionBombError)
            with ignore_decoding_errors, limit_pixels(MAX_PIXELS), staged.open("rb") as copy:
                name = name.with_suffix(f".{str(open_image(copy).format).lower()}")
        for attempt in itertools.count(1):
            path = directory / (name if attempt == 1 else name.with_stem(f"{name.stem} ({attempt})"))
            try:
                path.touch(exist_ok=False)
                return staged.replace(path)
            except FileExistsError:
                if path.is_file() and filecmp.cmp(path, staged, shallow=False):
                    return path
    raise AssertionError("unreachable")
