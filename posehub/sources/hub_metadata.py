"""The labels of a Hub dataset's files, from its metadata tables or its directory names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from posehub.formats.text import read_csv_rows, read_json_lines, read_text
from posehub.sources.listing import SPLITS
from posehub.sources.parquet import LABEL_COLUMNS, choose_photo_column, read_metadata_rows

METADATA_FILES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
_NOT_CLASSES = SPLITS | {"dev", "eval", "evaluation", "data", "images", "videos"}


def get_directory_label(directories: Sequence[str]) -> str:
    """Return the innermost of the nested `directories` that is not a split or a generic name such as `images`."""
    return next((name for name in reversed(directories) if name.lower() not in _NOT_CLASSES), "")


@dataclass
class Metadata:
    """By path in the repository: the `labels` of photos, and the `auxiliary_files`, such as their masks."""

    labels: dict[PurePosixPath, str] = field(default_factory=dict)
    auxiliary_files: set[PurePosixPath] = field(default_factory=set)

    def get_label(self, path: PurePosixPath) -> str:
        """Return the label of `path` in the tables, or else its nearest directory that may be a class."""
        return self.labels.get(path, get_directory_label(path.parent.parts))


def _get_file_columns(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name == "file_name" or name.endswith("_file_name")]


def _read_rows(file: Path) -> Iterator[Mapping[str, object]]:
    if file.suffix == ".parquet":
        return read_metadata_rows(file)
    if file.suffix == ".jsonl":
        return (row for _, row in read_json_lines(file))
    header = (cell.strip('" ').lower() for cell in read_text(file).partition("\n")[0].strip().split(","))
    return (row for _, row in read_csv_rows(file, [next(iter(_get_file_columns(header)), "file_name"), *LABEL_COLUMNS]))


def read_metadata(root: Path) -> Metadata:
    """Read each of METADATA_FILES under `root`. A table names files in its own directory and below."""
    metadata, photos = Metadata(), set()
    for file in sorted(file for name in METADATA_FILES for file in root.rglob(name)):
        directory = PurePosixPath(file.parent.relative_to(root).as_posix())
        for row in _read_rows(file):
            paths = {name: directory / str(row[name]).replace("\\", "/") for name in _get_file_columns(row)}
            if column := choose_photo_column(list(paths)):
                photos.add(photo := paths.pop(column))
                metadata.auxiliary_files.update(paths.values())
                if label_column := next((name for name in LABEL_COLUMNS if name in row), None):
                    label = row[label_column]
                    metadata.labels[photo] = "" if isinstance(label, list | dict | None) else str(label)
    metadata.auxiliary_files -= photos
    return metadata
