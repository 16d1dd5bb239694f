"""Reads text files and tables in the encodings and dialects that common programs write."""

import csv
import io
import json
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from posehub.errors import InputError, PhotoError

MAX_TEXT_BYTES = 512 * 2**20
DELIMITERS = ",;\t|"
MAX_TITLE_LINES = 20
Rows = Iterator[tuple[int, dict[str, object]]]  # each row's line number, and its cells by lower-case column name


def read_text(path: Path) -> str:
    """Decode a text file in UTF-8, UTF-16, UTF-32 or Windows-1252. Raises PhotoError with the cause."""
    import charset_normalizer

    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError(str(path), "not a file")
        if status.st_size > MAX_TEXT_BYTES:
            raise PhotoError(str(path), f"the file is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        best = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"]).best()
    except OSError as error:
        raise PhotoError(str(path), f"cannot be read ({error.strerror})") from error
    if best is None:
        raise PhotoError(str(path), "not text in a known encoding; save it as UTF-8")
    return str(best).lstrip("\ufeff")


def _normalize_column_name(cell: str) -> str:
    return cell.strip().lower()


def read_csv_rows(path: Path, columns: Sequence[str]) -> Rows:
    """Yield the line number and the cells of each row of the CSV file at `path`.

    The header must have the first of `columns`; the others are optional. Title lines may precede it.
    """
    lines, (required, *optional) = io.StringIO(read_text(path), newline=None).readlines(), columns
    for start, line in enumerate(lines[: MAX_TITLE_LINES + 1]):  # noqa: B007
        names = [_normalize_column_name(cell).strip('"') for cell in re.split(f"[{DELIMITERS}]", line)]
        if required in names:
            break
    else:
        raise InputError(
            f"{path} needs a header row with a column called {required}, and may have {', '.join(optional)}"
        )
    line_number = start + 1  # the line on which the next row starts
    try:
        delimiter = csv.Sniffer().sniff(line, DELIMITERS).delimiter if len(names) > 1 else ","
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header = list(map(_normalize_column_name, next(reader)))
        if repeated := [name for name in columns if header.count(name) > 1]:
            raise InputError(f"{path} has two columns called {repeated[0]}; rename one")
        line_number = start + reader.line_num + 1
        for row in reader:
            if any(cell.strip() for cell in row[len(header) :]):
                raise InputError(
                    f"{path}, line {line_number}: more cells than the header; quote cells with {delimiter!r}"
                )
            if list(map(_normalize_column_name, row)) != header:
                yield line_number, dict(zip(header, row))
            line_number = start + reader.line_num + 1
    except csv.Error as error:
        hint = 'a cell that starts with a quote must end with one, and a quote inside it is written ""'
        raise InputError(f"{path}, line {line_number}: not valid CSV ({error}); {hint}") from error


def read_json_lines(path: Path) -> Rows:
    """Yield the line number and the object of each line of the JSON Lines file at `path`."""
    for line_number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        try:
            cells = json.loads(line.strip() or "{}").items()
        except (ValueError, AttributeError) as error:
            raise InputError(f"{path}, line {line_number}: not one JSON object ({error})") from error
        yield line_number, {_normalize_column_name(name): value for name, value in cells}
