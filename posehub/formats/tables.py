"""Formats result rows as CSV and Markdown, escaping user-supplied text."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

_FORMULA_PREFIX = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # including full-width signs
Rows = Sequence[Mapping[str, Any]]


def _flatten_value(value: Any) -> Any:
    if isinstance(value, list):
        return "; ".join(map(str, value))
    return json.dumps(value) if isinstance(value, dict) else value


def _list_columns(rows: Rows) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def format_csv(rows: Rows) -> str:
    """Format `rows` as CSV with a byte-order mark. Text that a spreadsheet would run as a formula gets a leading '."""

    def format_cell(value: Any) -> Any:
        text = _flatten_value(value)
        return f"'{text}" if isinstance(text, str) and _FORMULA_PREFIX.match(text) else text

    # Quoting stops a spreadsheet that splits at semicolons from splitting a cell.
    writer = csv.writer(buffer := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns := _list_columns(rows))
    writer.writerows([format_cell(row.get(name)) for name in columns] for row in rows)
    return "\ufeff" + buffer.getvalue()


def format_markdown(rows: Rows) -> str:
    """Format `rows` as a Markdown table, with floats rounded to three decimals."""

    def format_cell(value: Any) -> str:
        if isinstance(value, list):
            return " to ".join(map(format_cell, value))
        if isinstance(value, float):
            return f"{value:.3f}"
        return re.sub(
            r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str("" if value is None else _flatten_value(value)).split())
        )

    columns = _list_columns(rows)
    lines = [
        map(format_cell, columns),
        ["---"] * len(columns),
        *([format_cell(row.get(name)) for name in columns] for row in rows),
    ]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
