"""The result file: for each run, what produced it and each query's outcome."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from posehub.errors import InputError, PhotoError
from posehub.files import atomic_write
from posehub.formats.text import read_text

BUILTIN_RESULTS = Path(__file__).with_name("results.json")
MAX_FILE_BYTES = 64 * 2**20
MAX_RUNS = 500
Text = Annotated[str, Field(max_length=500)]
Index = Annotated[int, Field(ge=0, lt=2**31)]
Value = Annotated[float, Field(ge=-1e9, le=1e9)]


class TaskResult(BaseModel):
    """One task's outcomes. All lists have an entry for each query.

    queries: sample indices in the data set. groups: equal for queries that are not independent. values: by metric.
    """

    version: int
    queries: Annotated[list[Index], Field(min_length=1)]
    groups: list[Index]
    values: dict[Text, list[Value]]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if {len(self.groups), *map(len, self.values.values())} != {len(self.queries)}:
            raise ValueError("groups and values must have one entry for each query")
        return self


class Run(BaseModel):
    """One combination's results on one data set.

    title: such as "mdn + poem". methods: each `Method.get_provenance()`, by kind. environment: versions and hardware.
    """

    title: Text
    is_default: bool
    dataset: Text
    dataset_sha256: Text
    methods: dict[Text, dict[Text, Any]]
    environment: dict[Text, Any]
    tasks: dict[Text, TaskResult]


class _ResultFile(BaseModel):
    format: Literal["posehub-benchmark-1"]
    runs: Annotated[list[Run], Field(min_length=1, max_length=MAX_RUNS)]


def serialize_runs(runs: Sequence[Run]) -> str:
    """Return the text of a result file with `runs`: one line of JSON."""
    return _ResultFile(format="posehub-benchmark-1", runs=list(runs)).model_dump_json(ensure_ascii=True)


def save_runs(runs: Sequence[Run], path: str | os.PathLike[str]) -> None:
    """Write `runs` to the result file `path`."""
    with atomic_write(path) as temporary:
        temporary.write_text(serialize_runs(runs) + "\n", "utf-8")


def load_runs(path: str | os.PathLike[str], name: str | None = None) -> list[Run]:
    """Read the result file `path`. An InputError about it calls it `name`, by default its path."""
    name, file = name or os.fspath(path), Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{name} is larger than {MAX_FILE_BYTES // 2**20} MB, the limit for a result file")
        return _ResultFile.model_validate_json(read_text(file)).runs
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from error
    except PhotoError as error:
        raise InputError(f"cannot read {name}: {error.reason}") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise InputError(f"{name} is not a result file of `posehub benchmark` ({cause[:200]})") from error


def load_builtin_runs() -> list[Run]:
    """Return the results of the built-in methods, which are installed with PoseHub."""
    return _ResultFile.model_validate_json(BUILTIN_RESULTS.read_bytes()).runs


def add_builtin_runs(runs: Sequence[Run]) -> list[Run]:
    """Return the built-in runs followed by `runs`, or only `runs` if they are all on other data sets.

    A built-in run is left out if one of `runs` repeats all of its tasks with the same methods.
    """
    builtin = load_builtin_runs()
    if runs and all(run.dataset_sha256 != builtin[0].dataset_sha256 for run in runs):
        return list(runs)

    def is_repeated(original: Run) -> bool:
        return any(run.methods == original.methods and run.tasks.keys() >= original.tasks.keys() for run in runs)

    return [*(run for run in builtin if not is_repeated(run)), *runs]
