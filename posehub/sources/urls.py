"""Lists photos from files of URLs, and from the built-in Unsplash list."""

import io
import json
import re
from functools import partial
from itertools import islice
from pathlib import Path

from posehub.errors import GalleryError, InputError, PhotoError
from posehub.formats.text import Rows, read_csv_rows, read_json_lines, read_text
from posehub.media.photos import SUFFIXES
from posehub.sources.listing import Caption, Item, Listing
from posehub.sources.web import compute_url_fingerprint, download_url, is_http_url, redact_url, redact_urls_in_text

UNSPLASH_LIST = (
    "https://raw.githubusercontent.com/x6ud/pose-search/fb486ea5a68b0e5de9dfe706fa22473897999edf/public/photos.json"
)
COLUMNS = ("url", "label", "credit", "link")
MAX_HEADER_LINES = 21  # the non-empty lines that are searched for a header
_URL_HEADER = re.compile(r'(^|[,;|\t])[ "]*url[ "]*($|[,;|\t])', re.IGNORECASE)
_SECOND_CELL = re.compile(
    rf'[\t"]|[,;|] |[,;| ]https?://|({"|".join(map(re.escape, SUFFIXES))})[,;| ][^/=]*$', re.IGNORECASE
)


def _build_item(url: str, caption: Caption) -> Item:
    """Build the item for `url`. Only `load` keeps its secrets, so two items may differ only in their fingerprints."""
    return Item(redact_url(url), compute_url_fingerprint(url), partial(download_url, url), caption)


def _read_rows(path: Path) -> Rows:
    """Yield the rows of a JSON Lines file, of a table with a header, or of a file with one URL on each line."""
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        yield from read_json_lines(path)
        return
    lines = [line.strip(" \t\n,;") for line in io.StringIO(read_text(path), newline=None)]
    first_lines = list(islice(filter(None, lines), MAX_HEADER_LINES))
    if any(map(_URL_HEADER.search, first_lines)) or not any(is_http_url(line.lstrip('"')) for line in first_lines):
        yield from read_csv_rows(path, COLUMNS)
        return
    for line_number, line in enumerate(lines, 1):
        if not line.startswith("#"):
            if quoted := re.fullmatch(r'"([^"]*)"', line):
                line = quoted[1].strip()
            elif is_http_url(line.lstrip('"')) and _has_second_cell(line, path):
                hint = f"add a header row that names the columns ({', '.join(COLUMNS)})"
                raise InputError(f"{path}, line {line_number}: there is more than a URL on the line; {hint}")
            yield line_number, {"url": line}


def _has_second_cell(line: str, path: Path) -> bool:
    """Whether an unquoted `line` has a cell after its URL. In a `.txt` file, a URL may contain commas."""
    return bool(_SECOND_CELL.search(line) or (path.suffix.lower() == ".csv" and re.search("[,;]", line)))


def list_urls(path: Path) -> Listing:
    """List the photos of a CSV or JSON Lines file with the columns in COLUMNS, or of a file of bare URLs."""
    items: dict[tuple[str, str], Item] = {}
    errors = {}
    for line_number, row in _read_rows(path):
        cells = {name: " ".join(str(value).split()) for name, value in row.items() if value is not None}
        url, label, credit, link = (cells.get(name, "") for name in COLUMNS)
        if is_http_url(url):
            item = _build_item(url, Caption(label, credit, link))
            items.setdefault((item.name, item.fingerprint), item)
        elif any(cells.values()):
            errors[f"{path}, line {line_number}"] = f"{redact_urls_in_text(url)!r} is not an http or https URL"
    return Listing(str(path), list(items.values()), errors, remote=True)


def list_unsplash() -> Listing:
    """List the public collection of Unsplash photos that the pose-search project selected."""
    try:
        items = [
            _build_item(url, Caption("", f"{photographer} on Unsplash", f"https://unsplash.com/photos/{key}"))
            for key, _, _, _, url, photographer, *_ in json.loads(download_url(UNSPLASH_LIST))
            if is_http_url(url)
        ]
    except PhotoError as error:
        raise GalleryError(f"the list of Unsplash photos is not available: {error.reason}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise GalleryError("the list of Unsplash photos has an unexpected format") from error
    return Listing("unsplash", items, remote=True)
