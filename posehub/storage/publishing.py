"""Anonymizing a gallery's names and captions: file names and labels stay; other directories and secrets do not."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath, PureWindowsPath

from posehub.sources.listing import Caption
from posehub.sources.web import is_http_url, redact_url, redact_urls_in_text

Photo = tuple[str, str, Caption]  # name, source name, caption
_ABSOLUTE_PATH = re.compile(r"(file:|~|[a-z]:)?[\\/]", re.IGNORECASE)  # on any operating system


def _parse_path(path: str) -> PurePath:
    return PureWindowsPath(path)  # it splits at both kinds of slash, whichever system wrote the gallery


def _is_outside_source_directory(name: str, source: str) -> bool:
    """Return whether the keypoint file `source` names a photo outside its directory. Its label is then no class."""
    if not source.lower().endswith(".json"):
        return False
    photo, directory = _parse_path(name), _parse_path(source).parent
    if not photo.is_relative_to(directory):
        return True
    first_part = photo.parts[len(directory.parts)]
    return first_part == "~" or first_part.endswith(":")


def _redact_text(text: str) -> str:
    return "" if _ABSOLUTE_PATH.match(text) else redact_urls_in_text(text)


def anonymize_photos(photos: Iterable[Photo]) -> Iterator[Photo]:
    """Yield `photos` with each source replaced by a number, and each path by a unique SOURCE/LABEL/FILE."""
    numbers: dict[str, str] = {}
    used_names, repeat_counts = set(), Counter[str]()
    for name, source, caption in photos:
        number = numbers.setdefault(source, str(len(numbers) + 1))
        label = "" if _is_outside_source_directory(name, source) else _redact_text(caption.label)
        if is_http_url(name):
            name = redact_url(name)
        elif _ABSOLUTE_PATH.match(name):
            name = "/".join(part for part in (number, label, _parse_path(name).name) if part)
        unique_name = name
        while unique_name in used_names:
            repeat_counts[name] += 1
            unique_name = f"{name}#{repeat_counts[name] + 1}"
        used_names.add(unique_name)
        yield unique_name, number, Caption(label, _redact_text(caption.credit), _redact_text(caption.link))
