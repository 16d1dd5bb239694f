"""Merging runs into one table, with confidence intervals and paired tests."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from posehub.errors import InputError
from posehub.evaluation.benchmark.intervals import estimate_mean
from posehub.evaluation.benchmark.runs import Run
from posehub.formats.tables import format_markdown


@dataclass(frozen=True)
class Column:
    """One `metric` of one `task`. Values with the `unit` "%" are fractions. Each task has a `primary` column."""

    task: str
    metric: str
    title: str
    unit: str
    description: str
    primary: bool = False

    @property
    def key(self) -> str:
        """Such as "cameras.hit1"."""
        return f"{self.task}.{self.metric}"

    @property
    def higher_is_better(self) -> bool | None:
        """None for calibration, which is best at 90%."""
        return None if self.metric == "calibration" else self.unit == "%"

    def get_sort_key(self, value: float) -> float:
        """Return a number that is smaller for a better `value`."""
        return abs(value - 0.9) if self.higher_is_better is None else -value if self.higher_is_better else value

    def format(self, value: float) -> str:
        """Return `value` as a number of `unit`."""
        return f"{100 * value:.1f}" if self.unit == "%" else f"{value:.{int(self.unit == 'mm')}f}"


COLUMNS = [
    Column("cameras", "hit1", "Across cameras", "%", "The first match is the same pose, from another camera.", True),
    Column("cameras", "hit5", "Across cameras, top 5", "%", "The same pose is among the first five matches."),
    Column(
        "classes", "hit1", "Classes", "%", "The first match among other people's poses has the query's class.", True
    ),
    Column(
        "occluded", "hit1", "Occluded", "%", "As across cameras, with a square over one of the query's joints.", True
    ),
    Column("occluded", "mpjpe", "Occluded, MPJPE", "mm", "MPJPE with a square over one joint."),
    Column("cropped", "hit1", "Cropped", "%", "As across cameras, with the query's lowest part cut off.", True),
    Column("cropped", "mpjpe", "Cropped, MPJPE", "mm", "MPJPE of all joints, with the lowest part cut off."),
    Column("parts", "hit1", "Body parts", "%", "A search by arms or legs finds another pose with the same ones.", True),
    Column("lifting", "mpjpe", "MPJPE", "mm", "Mean joint error, with the pelvis and bone length aligned.", True),
    Column("lifting", "pa_mpjpe", "PA-MPJPE", "mm", "Mean joint error after the best rotation, scale and shift."),
    Column("lifting", "best_of_n", "PA-MPJPE, best of 20", "mm", "Of the hypothesis that is nearest the truth."),
    Column("lifting", "calibration", "Calibration", "%", "True joints within the hypotheses' 90% radius; 90 is best."),
    Column("lifting", "found", "Person found", "%", "Images in which the detector found a person."),
    Column("speed", "cpu_ms", "CPU time", "ms", "For one query, on the machine that made the run.", True),
    Column("speed", "wall_ms", "Wall time", "ms", "For one query, on the machine that made the run."),
]


@dataclass(frozen=True)
class Score:
    """A mean `value`, its 95% `interval`, and its paired `difference` from the baseline's with a two-sided `p_value`.

    The last three are None where they do not apply: times from different machines, for one, are not tested.
    """

    value: float
    interval: tuple[float, float] | None
    difference: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Row:
    """One run: its unique `title`, the provenance of its `methods` by kind, and its `scores` by `Column.key`."""

    title: str
    is_baseline: bool
    methods: dict[str, dict[str, Any]]
    scores: dict[str, Score]


@dataclass(frozen=True)
class Leaderboard:
    """The `rows` of runs on one `dataset`, best first by the first of `columns`."""

    dataset: str
    columns: list[Column]
    rows: list[Row]

    def to_records(self) -> list[dict[str, Any]]:
        """Return a flat dictionary for each row, with keys such as "cameras.hit1" and "cameras.hit1.p_value"."""
        records = []
        for row in self.rows:
            record: dict[str, Any] = {"title": row.title, "baseline": row.is_baseline, "dataset": self.dataset}
            for key, score in row.scores.items():
                record |= {key: score.value, f"{key}.interval": score.interval and list(score.interval)}
                record |= {f"{key}.difference": score.difference, f"{key}.p_value": score.p_value}
            records.append(record)
        return records

    def to_markdown(self) -> str:
        """Return a table of the primary columns' values."""

        def format_row(row: Row) -> dict[str, str]:
            return {"Methods": row.title} | {
                f"{column.title}, {column.unit}": column.format(score.value) if score else "-"
                for column in self.columns
                if column.primary
                for score in [row.scores.get(column.key)]
            }

        return format_markdown(list(map(format_row, self.rows)))


def _check_comparable(runs: Sequence[Run]) -> None:
    """Raise an InputError unless `runs` share their data set, and each task's version and queries."""
    first_with_task: dict[str, Run] = {}
    for run in runs:
        if run.dataset_sha256 != runs[0].dataset_sha256:
            names = [f"{r.title} was run on {r.dataset} ({r.dataset_sha256[:8]})" for r in (runs[0], run)]
            raise InputError(f"cannot mix data sets: {', and '.join(names)}")
        for name, result in run.tasks.items():
            first = first_with_task.setdefault(name, run)
            expected = first.tasks[name]
            if result.version != expected.version:
                raise InputError(
                    f"cannot mix versions of the task {name!r}: {first.title} has version {expected.version}, and "
                    f"{run.title} has version {result.version}; run the older one again"
                )
            if (result.queries, result.groups) != (expected.queries, expected.groups):
                raise InputError(f"{first.title} and {run.title} have different queries in the task {name!r}")


def _get_values(run: Run, column: Column) -> np.ndarray | None:
    result = run.tasks.get(column.task)
    return np.array(result.values[column.metric]) if result and column.metric in result.values else None


def _compute_scores(run: Run, baseline: Run) -> dict[str, Score]:
    scores = {}
    for column in COLUMNS:
        if (values := _get_values(run, column)) is None:
            continue
        groups, baseline_values = np.array(run.tasks[column.task].groups), _get_values(baseline, column)
        mean, interval, _ = estimate_mean(values, groups)
        if interval:
            interval = max(0, interval[0]), min(1 if column.unit == "%" else np.inf, interval[1])
        scores[column.key] = Score(mean, interval)
        if run is not baseline and baseline_values is not None and column.task != "speed":
            difference, _, p_value = estimate_mean(values - baseline_values, groups)
            scores[column.key] = Score(mean, interval, difference, p_value)
    return scores


def build_leaderboard(runs: Sequence[Run]) -> Leaderboard:
    """Merge `runs`, testing each against the first with the default methods, or else against the first."""
    if not runs:
        raise InputError("a leaderboard needs at least one run")
    _check_comparable(runs)
    baseline, title_counts, rows = next((run for run in runs if run.is_default), runs[0]), Counter[str](), []
    for run in runs:
        title_counts[run.title] += 1
        title = run.title if title_counts[run.title] == 1 else f"{run.title} ({title_counts[run.title]})"
        rows.append(Row(title, run is baseline, run.methods, _compute_scores(run, baseline)))
    columns = [column for column in COLUMNS if any(column.key in row.scores for row in rows)]
    if not columns:
        raise InputError("the runs have no metric that this version of PoseHub knows")
    first = columns[0]
    rows.sort(key=lambda row: first.get_sort_key(row.scores[first.key].value) if first.key in row.scores else np.inf)
    return Leaderboard(runs[0].dataset, columns, rows)
