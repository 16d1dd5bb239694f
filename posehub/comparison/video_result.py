"""The comparison of a video with a video or a photo."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from posehub import skeleton
from posehub.comparison.corrections import MAX_CORRECTIONS
from posehub.comparison.range_advice import advise_on_range, describe_peak
from posehub.comparison.result import Comparison, describe_problems, describe_reliability, draw_detection
from posehub.formats.drawing import concatenate_images
from posehub.media.videos import write_video
from posehub.retrieval.scores import MIN_MATCH_SCORE
from posehub.temporal.alignment import Alignment, Cycle, compute_range_coverage
from posehub.temporal.angles import PAIRED_JOINTS, interpolate_frames
from posehub.temporal.charts import draw_aligned_angles
from posehub.temporal.cycles import END, START, Signal
from posehub.temporal.sequences import FRAME_RATE, PoseSequence

MIN_ADVICE_FRACTION = 0.3  # of the frames, at which a correction must occur to be advice for them all
MIN_FULL_COVERAGE = 0.75  # below this, the advice says how much of the reference was performed
MOVEMENT_WEIGHT = 0.6  # of the trajectories' agreement in a score; the rest is the mean score of the moments
FULL_RANGE_RATIO = 0.9  # two ranges of motion with this ratio are equal within the error of the angles
DIFFERENT_MOVEMENTS = "the two videos show different movements"
STATIC_QUERY = "you hardly move, while the reference does"
# The `Correction.part` values that follow from the range of each joint.
_PARTS_OF_RANGE = {"knee": ["knee", "hips"], "hip": ["hips"], "elbow": ["elbow"], "shoulder": [], "trunk": ["chest"]}


@dataclass(frozen=True)
class Moment:
    """The query's pose at `time` beside the reference's at `reference_time`, in seconds. A photo's time is None."""

    time: float | None
    reference_time: float | None
    comparison: Comparison = field(repr=False)

    @property
    def score(self) -> float:
        """0..1, as a match's."""
        return self.comparison.score

    @property
    def advice(self) -> list[str]:
        """How to get from the query's pose to the reference's."""
        return self.comparison.advice

    def as_dict(self) -> dict[str, Any]:
        """Return the moment as plain data, for JSON."""
        return {name: getattr(self, name) for name in ("time", "reference_time", "score", "advice")}


@dataclass(frozen=True)
class RepetitionComparison:
    """One of the query's repetitions, from `start` through `peak` to `end` seconds, beside one of the reference's.

    range, reference_range: the ranges of motion in degrees. summary: a sentence with both peak angles.
    """

    start: float
    end: float
    score: float
    advice: list[str]
    range: float
    reference_range: float
    peak: float
    summary: str

    def as_dict(self) -> dict[str, Any]:
        """Return the repetition as plain data, for JSON."""
        return asdict(self)


def _list_frequent_advice(moments: Sequence[Moment], joints: Collection[str] = ()) -> list[str]:
    """Return the corrections that occur at MIN_ADVICE_FRACTION of `moments`, each with its median amount.

    A part that is sent one way at some moments, and another way half as often, gets no advice. Nor does the range
    of the `joints` that lead the repetitions, which `advise_on_range` covers.
    """
    covered = {part for joint in joints for part in _PARTS_OF_RANGE[joint]}
    corrections = [c for moment in moments for c in moment.comparison.corrections if c.part not in covered]
    advice = []
    for instruction, count in Counter(correction.instruction for correction in corrections).most_common():
        if count < MIN_ADVICE_FRACTION * len(moments):
            break
        typical = sorted((c for c in corrections if c.instruction == instruction), key=lambda c: c.amount)[count // 2]
        if sum((c.part, c.side) == (typical.part, typical.side) for c in corrections) < 1.5 * count:
            advice.append(str(typical))
    return advice


def _score_form(agreement: float, moments: Sequence[Moment]) -> float:
    """Combine the `agreement` of two trajectories, which ignores offset and range, with the `moments`' scores."""
    return float(MOVEMENT_WEIGHT * agreement + (1 - MOVEMENT_WEIGHT) * np.mean([m.score for m in moments] or [0]))


def _compare_repetition(
    cycle: Cycle, reference: Cycle, agreement: float, moments: Sequence[Moment]
) -> RepetitionComparison:
    """Summarize the `moments` of `cycle`. The score is the form's, times the smaller range over the larger."""
    ratio = compute_range_coverage(cycle, reference) * compute_range_coverage(reference, cycle)
    own, score = cycle.repetition, _score_form(agreement, moments) * min(1, ratio / FULL_RANGE_RATIO)
    advice = advise_on_range([(cycle, reference)]) + _list_frequent_advice(moments, [reference.signal.joint])
    ranges = own.range, reference.repetition.range
    summary = describe_peak(cycle, reference)
    return RepetitionComparison(
        own.start, own.end, round(float(score), 4), advice[:MAX_CORRECTIONS], *ranges, own.peak, summary
    )


@dataclass(frozen=True)
class VideoComparison:
    """The aligned `moments` of two videos, or the one moment of a video that is nearest to a photo.

    alignment: how the two videos correspond; None if one side is a photo.
    """

    moments: list[Moment]
    mirrored: bool
    alignment: Alignment | None = field(default=None, repr=False)

    @property
    def query(self) -> PoseSequence:
        """The person who is compared."""
        return self.moments[0].comparison.query

    @property
    def reference(self) -> PoseSequence:
        """The person who is compared with."""
        return self.moments[0].comparison.reference

    @property
    def coverage(self) -> float | None:
        """The fraction of the reference's movement that was performed; None if one side is a photo."""
        return None if self.alignment is None else round(self.alignment.coverage, 4)

    @cached_property
    def _repetition_moments(self) -> list[list[Moment]]:
        """The moments from the start to the end of each of the query's repetitions."""
        frames = np.array([moment.comparison.frames[0] for moment in self.moments])
        pairs = self.alignment.pairs if self.alignment else ()
        bounds = (np.searchsorted(frames, cycle.knots[[START, END]].round() + np.arange(2)) for cycle, _ in pairs)
        return [self.moments[start:end] for start, end in bounds]

    @property
    def _scored_moments(self) -> list[Moment]:
        """The moments within repetitions, or all if there are no repetitions."""
        return [moment for moments in self._repetition_moments for moment in moments] or self.moments

    @cached_property
    def repetitions(self) -> list[RepetitionComparison]:
        """Each of the query's repetitions beside one of the reference's. Empty if the movement does not repeat."""
        if self.alignment is None:
            return []
        entries = zip(self.alignment.pairs, self.alignment.agreements, self._repetition_moments)
        return [_compare_repetition(*pair, agreement, moments) for pair, agreement, moments in entries]

    @property
    def score(self) -> float:
        """0..1: the repetitions' mean, or without any the form times `coverage`. For a held pose, the moments' mean."""
        if self.alignment is None or not self.alignment.agreements:
            score = np.mean([moment.score for moment in self.moments])
        elif self.repetitions:  # the limit applies if one of the reference's exercises was left out
            score = min(np.mean([r.score for r in self.repetitions]), self.alignment.coverage / FULL_RANGE_RATIO)
        else:
            score = _score_form(self.alignment.agreements[0], self.moments) * self.alignment.coverage
        return round(float(score), 4)

    @cached_property
    def advice(self) -> list[str]:
        """Why the movement is not the reference's, then differences in range, then the most frequent corrections."""
        if self.alignment is None:
            return self.moments[0].advice
        if self.alignment.verdict != "same":
            return [DIFFERENT_MOVEMENTS if self.alignment.verdict == "different" else STATIC_QUERY]
        pairs = self.alignment.pairs
        joints = Counter(reference.signal.joint for _, reference in pairs)
        advice = [
            text for joint in joints for text in advise_on_range([p for p in pairs if p[1].signal.joint == joint])
        ]
        if not advice and self.alignment.coverage < MIN_FULL_COVERAGE:
            advice.append(f"you perform about {self.alignment.coverage:.0%} of the reference's movement")
        advice += _list_frequent_advice(self._scored_moments, joints)
        if not advice and self.score < MIN_MATCH_SCORE:  # a low score gets its main cause, however rare
            by_score = sorted(self._scored_moments, key=lambda moment: moment.score)
            advice = [f"at {m.time:.1f} s, {m.advice[0]}" for m in by_score if m.advice][:1]
        return advice[:MAX_CORRECTIONS]

    @property
    def reason(self) -> str | None:
        """Why the result is not reliable; None if it is."""
        if self.alignment is None:
            return self.moments[0].comparison.reason
        if problems := describe_problems(self.query, self.reference):
            return problems
        if self.alignment.verdict == "different":
            return DIFFERENT_MOVEMENTS
        return None if self.advice or self.score >= MIN_MATCH_SCORE else self._find_worst_moment().comparison.reason

    @property
    def reliable(self) -> bool:
        """Whether both people were tracked well, and do the same kind of movement."""
        return self.reason is None

    def _find_worst_moment(self) -> Moment:
        return min(self._scored_moments, key=lambda moment: moment.score)

    def compute_curves(self) -> dict[str, Any]:
        """Return the `joint` that leads the reference's movement, and both people's angles of it at the moments.

        The keys are "joint", and the lists "times" (the query's seconds), "angles" and "reference_angles" (degrees).
        """
        query, reference = self.query.motion, self.reference.motion
        if self.alignment and self.alignment.pairs:
            signals = [cycle.signal for cycle in self.alignment.pairs[0]]
        else:
            candidates = (Signal(joint, skeleton.SIDES) for joint in (*PAIRED_JOINTS, "trunk"))
            signals = [max(candidates, key=lambda signal: signal.evaluate(reference.angles).std())] * 2
        frames = np.array([moment.comparison.frames for moment in self.moments], float).T
        own, other = (
            interpolate_frames(signal.sign * signal.evaluate(motion.angles), indices).round(1).tolist()
            for signal, motion, indices in zip(signals, (query, reference), frames)
        )
        times = [moment.time or 0.0 for moment in self.moments]
        return {"joint": signals[1].joint, "times": times, "angles": own, "reference_angles": other}

    def plot(self) -> Image.Image:
        """Return a chart of `compute_curves`, with the repetitions shaded."""
        return draw_aligned_angles(**self.compute_curves(), spans=[(r.start, r.end) for r in self.repetitions])

    def draw_frames(self, moments: Sequence[Moment]) -> Iterator[tuple[Image.Image, Image.Image]]:
        """Yield for each of `moments` the query's frame with the target, and the reference's with its skeleton."""
        own_frames, other_frames = ([moment.comparison.frames[side] for moment in moments] for side in (0, 1))
        with (
            closing(self.query.read_photos(own_frames)) as own,
            closing(self.reference.read_photos(other_frames)) as other,
        ):
            for moment, photo, reference_photo in zip(moments, own, other):
                reference = draw_detection(reference_photo, moment.comparison.keypoints)
                yield moment.comparison.draw_target(photo), ImageOps.mirror(reference) if self.mirrored else reference

    def draw_detections(self) -> tuple[Image.Image, Image.Image]:
        """Return both pictures with their detected skeletons, at the moment with the lowest score."""
        return self._find_worst_moment().comparison.draw_detections()

    def overlay(self) -> Image.Image:
        """Return the two side by side, at the moment with the lowest score."""
        [pictures] = self.draw_frames([self._find_worst_moment()])
        return concatenate_images(*pictures)

    def overlay_video(self, webm: bool = False) -> bytes:
        """Return the two side by side and aligned, as an MP4 file, or with `webm` as a WebM file."""
        return write_video(
            (concatenate_images(*pictures) for pictures in self.draw_frames(self.moments)), FRAME_RATE, webm
        )

    def as_dict(self) -> dict[str, Any]:
        """Return the comparison as plain data, for JSON."""
        result = {"score": self.score, "mirrored": self.mirrored, "advice": self.advice}
        result |= describe_reliability(self.reason)
        if self.alignment:
            result |= {"coverage": self.coverage, "repetitions": [r.as_dict() for r in self.repetitions]}
        return result | {"moments": [moment.as_dict() for moment in self.moments]}
