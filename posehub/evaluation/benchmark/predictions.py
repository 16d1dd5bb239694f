"""One combination of methods applied to a data set: its poses, their errors, and its rankings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from posehub import geometry
from posehub.errors import InputError, NobodyError
from posehub.evaluation.benchmark.dataset import Dataset
from posehub.evaluation.benchmark.detections import Corruption, detect_samples
from posehub.evaluation.benchmark.pose_errors import compute_pose_errors
from posehub.gallery import Progress
from posehub.inference import Pipeline
from posehub.methods import Detector, Lifter, Matcher, validation
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.parts import PartMetric
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people
from posehub.structures import Keypoints, Poses

TOP_K = 5
# From one person, and optionally their pose, to the indices of the ranked samples, best first.
Search = Callable[[Keypoints, Poses | None], np.ndarray]


@dataclass(frozen=True)
class Lifted:
    """Of N samples: in which a person `is_found` [N], and the `people` and `poses` of those."""

    is_found: np.ndarray
    people: Keypoints
    poses: Poses


@dataclass(frozen=True)
class Predictor:
    """Applies three methods to samples of `dataset`. Predictors of one data set may share a `cache` of poses."""

    dataset: Dataset
    detector: Detector
    lifter: Lifter
    matcher: Matcher
    progress: Progress
    cache: dict[Any, Lifted] = field(default_factory=dict)

    def lift(self, indices: np.ndarray, corruption: Corruption | None = None, hypotheses: int | None = None) -> Lifted:
        """Detect and lift the samples `indices`, with the lifter's own number of `hypotheses` by default."""
        key = self.detector, self.lifter, indices.tobytes(), corruption, hypotheses
        if key not in self.cache:
            detections = detect_samples(self.dataset, self.detector, indices, corruption, self.progress)
            people = Keypoints.join(detections)
            if len(people) and people.pose is None and getattr(self.lifter, "uses_detector_pose", False):
                source = self.detector if self.dataset.has_images else "a data set without images"
                raise InputError(f"{self.lifter} needs Keypoints.pose, which {source} does not give")
            is_found = np.array([len(person) > 0 for person in detections])
            self.cache[key] = Lifted(is_found, people, validation.lift(self.lifter, people, hypotheses))
        return self.cache[key]

    def compute_errors(
        self, indices: np.ndarray, corruption: Corruption | None = None, hypotheses: int | None = None
    ) -> dict[str, np.ndarray]:
        """Return `compute_pose_errors` and "found" for the samples `indices`, using at most `hypotheses` of each.

        A person who was not found is scored as the data set's mean pose, so that missing hard samples gains nothing.
        """
        lifted = self.lift(indices, corruption, hypotheses)
        found_hypotheses = lifted.poses.hypotheses[:, :hypotheses]
        best = np.tile(np.nan_to_num(self.dataset.poses.mean(0)), (len(indices), 1, 1))
        all_hypotheses = np.repeat(best[:, None], found_hypotheses.shape[1], 1)
        best[lifted.is_found], all_hypotheses[lifted.is_found] = lifted.poses.best, found_hypotheses
        truth = self.dataset.poses[indices]
        truth[:, ~np.isfinite(self.dataset.poses).all((0, 2))] = np.nan
        errors = compute_pose_errors(geometry.at_pelvis(best), geometry.at_pelvis(all_hypotheses), truth)
        return errors | {"found": lifted.is_found}

    def build_search(self, candidates: np.ndarray, part: str = "whole") -> Search:
        """Return a search by the body `part` among the samples `candidates`, without mirroring or a shortlist."""
        lifted, options = self.lift(candidates), Options(mirror=False, part=part)
        pipeline = Pipeline(self.detector, self.lifter, self.matcher)
        descriptors, embeddings = Descriptors.from_poses(lifted.people, lifted.poses), {}

        def search(person: Keypoints, poses: Poses | None) -> np.ndarray:
            if not len(person) or not len(lifted.people):
                return candidates[:0]
            try:
                query = Query(person, pipeline, options, poses)
            except NobodyError:
                return candidates[:0]
            # A query that shows half a body is compared by that half.
            if (shown := query.metric.part) not in embeddings:
                embeddings[shown] = PartMetric(self.matcher, shown).embed(lifted.people, lifted.poses)
            return candidates[lifted.is_found][rank_people(query, embeddings[shown], descriptors).indices]

        return search

    def rank_samples(
        self,
        queries: np.ndarray,
        candidates: np.ndarray,
        corruption: Corruption | None = None,
        part: str = "whole",
        exclude_same: str | None = None,
    ) -> list[np.ndarray]:
        """Return, for each sample in `queries`, the best TOP_K `candidates`; none if the query shows too little.

        `exclude_same` is a key of `Dataset.ids`: candidates that share the query's value of it are skipped.
        """
        lifted, search = self.lift(queries, corruption), self.build_search(candidates, part)
        rankings = [candidates[:0]] * len(queries)
        for row, position in enumerate(np.flatnonzero(lifted.is_found)):
            ranking = search(lifted.people[row], lifted.poses[row])
            if exclude_same:
                ids = self.dataset.ids[exclude_same]
                ranking = ranking[ids[ranking] != ids[queries[position]]]
            rankings[position] = ranking[:TOP_K].copy()  # a view would keep the whole ranking in memory
        return rankings
