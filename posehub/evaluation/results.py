"""The results of an evaluation, and their metrics."""

from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from posehub.evaluation.statistics import compute_paired_p_value, compute_wilson_interval
from posehub.methods import Detector, Lifter, Matcher, registry
from posehub.retrieval.query import Options

MIN_CONFIDENT_SCORE = 0.8
NO_ANSWER = -1


@dataclass(frozen=True)
class Combination:
    """The evaluated methods and search options."""

    methods: tuple[Detector, Lifter, Matcher]
    options: Options

    @property
    def lifter(self) -> str:
        """The lifter's spec."""
        return self.methods[1].spec

    @property
    def matcher(self) -> str:
        """The matcher's spec."""
        return self.methods[2].spec

    @property
    def is_default(self) -> bool:
        """Whether every method is the default, with its own weights and settings."""
        return all(method.spec == registry.DEFAULTS[method.kind] for method in self.methods)

    @property
    def title(self) -> str:
        """Such as "mdn + poem"; the detector is named only if it is not the default."""
        specs = [method.spec for method in self.methods]
        return " + ".join(specs[1:] if specs[0] == registry.DEFAULTS["detector"] else specs)

    def as_dict(self) -> dict[str, Any]:
        """Return the methods' specs as JSON-serializable data."""
        return {method.kind: method.spec for method in self.methods} | {"default": self.is_default}


@dataclass(frozen=True)
class Failure(Combination):
    """A combination whose evaluation raised `error`."""

    error: str

    def as_dict(self) -> dict[str, Any]:
        return super().as_dict() | {"error": self.error}


@dataclass(frozen=True)
class Result(Combination):
    """A combination's answers to Q named `queries`. `baseline` is the result that it is tested against.

    groups: [Q], equal for queries that are not independent, such as a photo and its near-duplicate.
    """

    queries: list[str]
    groups: np.ndarray
    baseline: "Result | None" = field(default=None, kw_only=True, repr=False)

    @property
    def is_correct(self) -> np.ndarray:
        """[Q] booleans: whether each query's first match is correct."""
        raise NotImplementedError

    def compute_metrics(self) -> dict[str, Any]:
        """Return this protocol's metrics, by name."""
        raise NotImplementedError

    def each_query(self) -> list[dict[str, Any]]:
        """Return each query's answer as JSON-serializable data."""
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        """Return the metrics, the paired test against `baseline`, and the methods' provenance."""
        paired: dict[str, float | None] = {"difference": None, "p_value": None}
        if self.baseline and self.baseline.queries == self.queries:
            differences = self.is_correct.astype(int) - self.baseline.is_correct
            paired = {
                "difference": float(differences.mean()),
                "p_value": compute_paired_p_value(differences, self.groups),
            }
        made_with = {"posehub": version("posehub"), "device": self.methods[0].device, "options": vars(self.options)}
        made_with |= {method.kind: method.get_provenance() for method in self.methods}
        return super().as_dict() | self.compute_metrics() | paired | {"made_with": made_with}


@dataclass(frozen=True)
class Evaluation(Result):
    """The result on labelled photos. Each array has an entry for each of `photos`; a missing index is NO_ANSWER.

    ids: the gallery's id of the photo's main person. truth: the index of its label in `classes`.
    nearest: the index of its first match in `photos`. nearest_distinct: the same, skipping its near-duplicates.
    scores: the score of its first match. average_precisions: of its ranking. milliseconds: the median query time.
    """

    classes: list[str]
    ids: np.ndarray
    truth: np.ndarray
    nearest: np.ndarray
    nearest_distinct: np.ndarray
    scores: np.ndarray
    average_precisions: np.ndarray
    milliseconds: float

    @property
    def photos(self) -> list[str]:
        """The names of the labelled photos, which are all queries."""
        return self.queries

    def _get_classes(self, indices: np.ndarray) -> np.ndarray:
        return np.where(indices == NO_ANSWER, len(self.classes), self.truth[indices])

    @cached_property
    def answers(self) -> np.ndarray:
        """The class index of each first match; `len(classes)` where there is none."""
        return self._get_classes(self.nearest)

    @property
    def is_correct(self) -> np.ndarray:
        return self.answers == self.truth

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts [C, C + 1], by true class and answer."""
        counts = np.zeros((len(self.classes), len(self.classes) + 1), int)
        np.add.at(counts, (self.truth, self.answers), 1)
        return counts

    def compute_metrics(self) -> dict[str, Any]:
        accuracy, confident = float(self.is_correct.mean()), self.scores > MIN_CONFIDENT_SCORE
        class_sizes, hits = self.confusion.sum(1), self.confusion.diagonal()
        return {
            "accuracy": accuracy,
            "interval": compute_wilson_interval(self.is_correct),
            "precision": float(np.average(hits / self.confusion.sum(0)[:-1].clip(1), weights=class_sizes)),
            "recall": float(np.average(hits / class_sizes, weights=class_sizes)),
            "map": float(self.average_precisions.mean()),
            "confident": float(confident.mean()),
            "confident_accuracy": float(self.is_correct[confident].mean()) if confident.any() else None,
            "ms_per_query": round(self.milliseconds, 2),
            "photos": len(self.truth),
            "found": int((self.ids != NO_ANSWER).sum()),
            "near_duplicates": int((np.bincount(self.groups)[self.groups] > 1).sum()),
            "accuracy_without_duplicates": float((self._get_classes(self.nearest_distinct) == self.truth).mean()),
        }

    def each_query(self) -> list[dict[str, Any]]:
        return [
            {
                "query": photo,
                "label": self.classes[self.truth[index]],
                "match": None if match == NO_ANSWER else self.photos[match],
                "answer": None if match == NO_ANSWER else self.classes[self.truth[match]],
                "score": round(float(self.scores[index]), 4),
                "right": bool(self.answers[index] == self.truth[index]),
                "near_duplicate": bool(match != self.nearest_distinct[index]),
            }
            for index, (photo, match) in enumerate(zip(self.photos, self.nearest))
        ]


@dataclass(frozen=True)
class CameraEvaluation(Result):
    """The result across cameras. An image is a query once for each other camera of its take, which is its group.

    matches: each query's first match, or None. ranks: [Q], the rank from 1 of the same instant; infinite if unranked.
    candidate_counts: [Q], how many images it searched. gap_mm: the camera gap, or None for a lifter without 3D.
    """

    matches: list[str | None]
    ranks: np.ndarray
    candidate_counts: np.ndarray
    gap_mm: float | None

    @property
    def is_correct(self) -> np.ndarray:
        return self.ranks == 1

    def compute_metrics(self) -> dict[str, Any]:
        hits = {f"hit{k}": float((self.ranks <= k).mean()) for k in (1, 5)}
        chances = {f"chance{k}": float(np.minimum(k / self.candidate_counts, 1).mean()) for k in (1, 5)}
        return hits | chances | {"gap_mm": self.gap_mm, "queries": len(self.ranks), "takes": len(set(self.groups))}

    def each_query(self) -> list[dict[str, Any]]:
        return [
            {"query": query, "match": match, "rank": int(rank) if rank < np.inf else None, "right": bool(rank == 1)}
            for query, match, rank in zip(self.queries, self.matches, self.ranks)
        ]
