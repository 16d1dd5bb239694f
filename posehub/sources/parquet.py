"""The photos in a Parquet file, as the `datasets` library writes them: a column of {bytes, path}."""

import json
import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import Any

from posehub.errors import GalleryError, PhotoError

LABEL_COLUMNS = ("label", "labels", "class", "category")
_AUXILIARY_COLUMN = re.compile("mask|seg|depth|normal|annot|label|condition|control|pose|matte|alpha|audio|thumb")
_PHOTO_COLUMN = re.compile("image|img|photo|picture|jpe?g|rgb")


def choose_photo_column(columns: Sequence[str]) -> str | None:
    """Return the one of `columns` whose name most suggests a photo, as opposed to its mask or other annotation."""
    return min(
        columns,
        key=lambda name: (bool(_AUXILIARY_COLUMN.search(name.lower())), not _PHOTO_COLUMN.search(name.lower())),
        default=None,
    )


@contextmanager
def _open_parquet(path: Path) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise GalleryError(f"{path.name} is not a readable Parquet file: {error}") from error


def _read_labels(file: Any) -> list[str]:
    """Return each row's label, with class numbers given their names, or nothing if there is no label column."""
    columns = {name.lower(): name for name in file.schema_arrow.names}
    if not (column := next((columns[name] for name in LABEL_COLUMNS if name in columns), None)):
        return []
    values = file.read([column]).column(0).to_pylist()
    metadata = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    classes = metadata.get("info", {}).get("features", {}).get(column, {})
    names = {-1: "", None: ""} | dict(enumerate(classes.get("names", []) if isinstance(classes, dict) else []))
    return ["" if isinstance(value, list | dict) else str(names.get(value, value)) for value in values]


def read_metadata_rows(path: Path) -> Iterator[dict[str, object]]:
    """Yield the `*file_name` cells of each row of a `metadata.parquet`, and its `label` if the table has labels."""
    with _open_parquet(path) as file:
        rows = file.read([name for name in file.schema_arrow.names if name.endswith("file_name")]).to_pylist()
        read_labels = _read_labels(file)
    yield from (row | {"label": label} for row, label in zip(rows, read_labels)) if read_labels else rows


class ParquetPhotos:
    """Reads the photos in the Parquet file at `path`. Only the last row group read, of any file, stays in memory."""

    _lock = threading.Lock()
    _latest: tuple[Path, int, Any] | None = None

    def __init__(self, path: Path) -> None:
        self.path = path
        with _open_parquet(self.path) as file:
            structs = (field for field in file.schema_arrow if "bytes" in getattr(field.type, "names", ()))
            self._column = choose_photo_column([field.name for field in structs])
            sizes = (file.metadata.row_group(group).num_rows for group in range(file.num_row_groups))
            self._starts = list(accumulate(sizes, initial=0))

    def read_labels(self) -> list[str]:
        """Return each row's label, with class indices mapped to names.

        The list is empty if there is no photo column.
        """
        if self._column is None:
            return []
        with _open_parquet(self.path) as file:
            return _read_labels(file) or [""] * self._starts[-1]

    def read(self, row: int) -> bytes:
        """Return the encoded photo in `row`. Raises PhotoError if there is none."""
        group = bisect_right(self._starts, row) - 1
        with self._lock:
            latest = ParquetPhotos._latest
            if latest is None or latest[:2] != (self.path, group):
                with _open_parquet(self.path) as file:
                    latest = ParquetPhotos._latest = (
                        self.path,
                        group,
                        file.read_row_group(group, [self._column]).column(0),
                    )
        if data := (latest[2][row - self._starts[group]].as_py() or {}).get("bytes"):
            return data
        raise PhotoError(f"{self.path.name}, row {row}", "the row holds no photo")
