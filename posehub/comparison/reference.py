"""A reference that is prepared once, and then compared with photos, videos or live frames."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from posehub.comparison.result import Comparison
from posehub.comparison.video_result import Moment, VideoComparison
from posehub.devices import one_thread
from posehub.errors import NobodyError
from posehub.inference import Pipeline
from posehub.methods import Lifter, Matcher
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people
from posehub.structures import Poses
from posehub.temporal.alignment import align_motions
from posehub.temporal.sequences import PoseSequence, Progress, ignore_progress


class Reference:
    """The `sequence` to imitate, scored by `lifter` and `matcher` under the search `options`."""

    def __init__(
        self, sequence: PoseSequence, lifter: Lifter, matcher: Matcher, options: Options | None = None
    ) -> None:
        self.pipeline = Pipeline(lifter=lifter, matcher=matcher)
        self.sequence, self.lifter, self.matcher, self.options = sequence, lifter, matcher, options or Options()
        self._poses = self._get_matcher_poses(sequence)
        self._descriptors = Descriptors.from_poses(sequence.people, self._poses)
        self._embeddings: dict[str, np.ndarray] = {}  # by body part

    def _get_matcher_poses(self, sequence: PoseSequence) -> Poses:
        """Return the poses that the matcher gets. Those of a sequence are 3D even if `lifter` gives none."""
        return sequence.poses if self.lifter.gives_3d else self.pipeline.lift(sequence.people)

    def _iterate_queries(self, sequence: PoseSequence, progress: Progress) -> Iterator[tuple[int, Query]]:
        """Yield the index and the query of each frame that shows enough. Raise NobodyError if no frame does."""
        poses, total, errors = self._get_matcher_poses(sequence), len(sequence.people), []
        for frame, person in enumerate(sequence.people):
            progress("Comparing", frame, total)
            try:
                yield frame, Query(person, self.pipeline, self.options, poses[frame], sequence.name)
            except NobodyError as error:
                errors.append(error)
        progress("Comparing", total, total)
        if len(errors) == total:
            raise errors[0]

    def _find_nearest(self, sequence: PoseSequence, frame: int, query: Query, indices: np.ndarray) -> Comparison | None:
        """Compare `query`, which is `frame` of `sequence`, with the nearest of the reference's frames at `indices`."""
        part = query.metric.part
        if part not in self._embeddings:
            self._embeddings[part] = query.metric.embed(self.sequence.people, self._poses)
        ranking = rank_people(query, self._embeddings[part][indices], self._descriptors[indices])
        if not len(ranking.indices):
            return None
        score, frames = round(float(ranking.scores[0]), 4), (frame, int(indices[ranking.indices[0]]))
        return Comparison(score, bool(ranking.mirrored[0]), sequence, self.sequence, part, frames)

    def _reject_reference(self) -> NobodyError:
        return NobodyError(self.sequence.name, "it shows too little of the limbs that are compared")

    def find_nearest_frames(
        self, sequence: PoseSequence, indices: np.ndarray | None = None, progress: Progress = ignore_progress
    ) -> Comparison:
        """Return the best comparison of any frame of `sequence` with the reference's frames `indices`, or with all."""
        indices = np.arange(len(self.sequence.people)) if indices is None else indices
        with one_thread():
            found = (
                self._find_nearest(sequence, *entry, indices) for entry in self._iterate_queries(sequence, progress)
            )
            best = max(filter(None, found), key=lambda comparison: comparison.score, default=None)
        if best is None:
            raise self._reject_reference()
        return best

    def _compare_videos(self, sequence: PoseSequence, progress: Progress) -> VideoComparison:
        reference, moments = self.sequence, []
        alignment = align_motions(
            sequence.motion, sequence.repetition_sets, reference.motion, reference.repetition_sets, self.options.mirror
        )
        with one_thread():
            for frame, query in self._iterate_queries(sequence, progress):
                if np.isnan(position := alignment.positions[frame]):
                    continue
                indices = np.array([round(position)])
                if comparison := self._find_nearest(
                    sequence, frame, query.restrict_to_version(alignment.mirrored), indices
                ):
                    comparison = replace(comparison, mirrored=alignment.mirrored)
                    moments.append(Moment(sequence.get_time(frame), reference.get_time(position), comparison))
        if not moments:
            raise self._reject_reference()
        return VideoComparison(moments, alignment.mirrored, alignment)

    def compare(self, sequence: PoseSequence, progress: Progress | None = None) -> Comparison | VideoComparison:
        """Compare `sequence` with the reference. The result is a `Comparison` if both are photos.

        progress: called for each frame. To cancel, raise an exception from it.
        """
        if sequence.times is not None and self.sequence.times is not None:
            return self._compare_videos(sequence, progress or ignore_progress)
        best = self.find_nearest_frames(sequence, progress=progress or ignore_progress)
        if sequence.times is None and self.sequence.times is None:
            return best
        times = sequence.get_time(best.frames[0]), self.sequence.get_time(best.frames[1])
        return VideoComparison([Moment(*times, best)], best.mirrored)
