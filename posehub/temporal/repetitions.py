"""Detection of repetitions from the poses alone, with no list of exercises.

Every joint angle proposes its cycles. Cycles count as repetitions only if the whole body follows a similar trajectory
in neighbouring ones. Where several angles propose repetitions at the same time, the one that moves most is used.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from posehub import skeleton
from posehub.temporal.angles import (
    DIRECTION_INDICES,
    HINGES,
    PAIRED_JOINTS,
    Motion,
    interpolate_frames,
    mirror_directions,
)
from posehub.temporal.cycles import END, PEAK_END, PEAK_START, START, Signal, find_cycles
from posehub.temporal.trajectories import compute_similarity

MIN_SIMILARITY = 0.7  # the cosine between the trajectories of two repetitions
MAX_DURATION_RATIO = 2.5  # between two neighbouring repetitions
MAX_POSTURE_DISTANCE = 0.45  # between their mean limb directions; about radians, as a root mean square
# Fractions of the distance that the limbs travel in the video, which the repetitions must account for. A dance has
# similar cycles by chance, but they are a small part of it.
MIN_MOTION_FRACTION, MIN_SINGLE_MOTION_FRACTION = 0.4, 0.6
# A set is accepted whatever else the video shows if its mean similarity reaches these values for these sizes, and
# its repetitions account for MIN_DENSITY of the motion from the first to the last.
SET_SIZES, DISTINCT_SIMILARITIES = (2, 3, 6), (0.96, 0.88, 0.8)
MIN_DENSITY = 0.75
MIN_SET_SIMILARITY = 0.8  # the mean, for any set
# A repetition that is the only one needs this range in degrees, and this similarity to itself played backwards.
MIN_SINGLE_RANGE, MIN_RETRACE_SIMILARITY = 35, 0.5
MIN_RELATIVE_SCORE = 0.3  # of the main set's score, for a further short set
BALL_JOINT_WEIGHT = 0.7  # knees and elbows are preferred, since their angles do not depend on the estimated torso


@dataclass(frozen=True)
class Repetition:
    """One repetition: its `start`, `peak` and `end` in seconds, and the extreme angles of `joint` in degrees."""

    start: float
    peak: float
    end: float
    joint: str
    min_angle: float
    max_angle: float

    @property
    def range(self) -> float:
        """The range of motion in degrees."""
        return round(self.max_angle - self.min_angle, 1)

    @property
    def duration(self) -> float:
        """Seconds from `start` to `end`."""
        return round(self.end - self.start, 3)

    def as_dict(self) -> dict[str, Any]:
        """Return the repetition as plain data, for JSON."""
        return asdict(self)


@dataclass(frozen=True)
class RepetitionSet:
    """Repetitions of one movement in `motion`: the cycles of `signal` with these `knots` (see `find_cycles`)."""

    motion: Motion
    signal: Signal
    knots: np.ndarray

    def __len__(self) -> int:
        return len(self.knots)

    def select(self, indices: np.ndarray) -> "RepetitionSet":
        """Return the repetitions at `indices`, which may be a mask."""
        return RepetitionSet(self.motion, self.signal, self.knots[indices])

    @property
    def directions(self) -> np.ndarray:
        """[N, K, 9, 3]: `Motion.directions` at the same K phases of each repetition."""
        return interpolate_frames(self.motion.directions, self.knots[:, START : END + 1])

    @property
    def ranges(self) -> np.ndarray:
        """[N] in degrees: the range of `signal` in each repetition."""
        return np.ptp(interpolate_frames(self.signal.evaluate(self.motion.angles), self.knots), axis=1)

    @property
    def frame_mask(self) -> np.ndarray:
        """[T] booleans: the frames from the start to the end of any repetition."""
        mask = np.zeros(len(self.motion.times), bool)
        for start, end in self.knots[:, [START, END]].round().astype(int):
            mask[start : end + 1] = True
        return mask

    def list_repetitions(self) -> list[Repetition]:
        """Return the repetitions. They name the side that moves more overall, unless only the other one moves."""
        names = self.signal.names
        sides = [Signal(self.signal.joint, (name.partition("_")[0],)).evaluate(self.motion.angles) for name in names]
        segments = [np.array(sides)[:, first : last + 1] for first, last in self.knots[:, [0, -1]].astype(int)]
        ranges = np.array([np.ptp(segment, axis=1) for segment in segments])
        preference = np.where(np.arange(len(names)) == ranges.sum(0).argmax(), 1.5, 1)
        peaks = self.knots[:, [PEAK_START, PEAK_END]].mean(1)
        times = self.motion.get_times(np.c_[self.knots[:, START], peaks, self.knots[:, END]]).round(3).tolist()
        return [
            Repetition(start, peak, end, names[side], *(round(float(f(segment[side])), 1) for f in (np.min, np.max)))
            for (start, peak, end), segment, side in zip(times, segments, (ranges * preference).argmax(1))
        ]


def _group_cycles(cycles: RepetitionSet) -> Iterator[tuple[RepetitionSet, float]]:
    """Yield the connected groups of similar `cycles`, each with the mean similarity of its links (1 if it has none).

    A cycle is compared with the next two, as they are and mirrored, so that sides may alternate and one may be odd.
    """
    trajectories = cycles.directions
    durations = np.ptp(cycles.motion.get_times(cycles.knots[:, [START, END]]), axis=1) + 1e-6
    labels, similarities = np.arange(len(cycles)), np.zeros(len(cycles))
    for index in range(1, len(cycles)):
        versions = np.array([trajectories[index], mirror_directions(trajectories[index])])
        for other in range(max(0, index - 2), index):
            distances = np.sqrt(np.square((versions - trajectories[other]).mean(1)).sum(-1).mean(-1))
            similarity = (compute_similarity(versions, trajectories[other]) * (distances < MAX_POSTURE_DISTANCE)).max()
            is_same_tempo = abs(np.log(durations[index] / durations[other])) < np.log(MAX_DURATION_RATIO)
            if similarity > MIN_SIMILARITY and is_same_tempo:
                labels[labels == labels[index]] = labels[other]
                similarities[[index, other]] = similarities[[index, other]].clip(similarity)
    for label in np.unique(labels):
        yield cycles.select(labels == label), float(similarities[labels == label].mean() or 1)


def _propose_sets(motion: Motion, signals: Sequence[Signal]) -> Iterator[tuple[RepetitionSet, float, float]]:
    """Yield each group of cycles of `signals`, its score (the weighted total range), and its mean similarity."""
    for signal in signals:
        cycles = RepetitionSet(motion, signal, find_cycles(signal.evaluate(motion.angles)))
        weight = 1 if signal.joint in HINGES else BALL_JOINT_WEIGHT
        for group, similarity in _group_cycles(cycles) if len(cycles) else ():
            yield group, weight * similarity * float(group.ranges.sum()), similarity


def list_side_variants(joint: str, sign: int) -> list[Signal]:
    """Return the signals of `joint` with this `sign`: for both sides, the left, and the right."""
    variants = [skeleton.SIDES] if joint == "trunk" else [skeleton.SIDES, *((side,) for side in skeleton.SIDES)]
    return [Signal(joint, sides, sign) for sides in variants]


def _list_signals(motion: Motion) -> list[Signal]:
    """Return the signals to try. Cycles start with flexion, unless starting with extension gives more of them."""
    signals = []
    for joint in (*PAIRED_JOINTS, "trunk"):
        for flexion, extension in zip(list_side_variants(joint, 1), list_side_variants(joint, -1)):
            values = flexion.evaluate(motion.angles)
            rests_flexed = np.median(values) > np.quantile(values, [0.05, 0.95]).mean()
            starts_flexed = rests_flexed and len(find_cycles(-values)) > len(find_cycles(values))
            signals.append(extension if starts_flexed else flexion)
    return signals


def measure_motion_fraction(motion: Motion, mask: np.ndarray) -> float:
    """Return the fraction of the limbs' motion that falls in the frames of `mask` [T]."""
    speeds = np.linalg.norm(np.gradient(motion.directions, axis=0).reshape(len(mask), -1), axis=1)
    speeds = (speeds - np.quantile(speeds, 0.1)).clip(1e-6)  # jitter is not motion
    return float(speeds[mask].sum() / speeds.sum())


def _is_single_repetition(cycle: RepetitionSet) -> bool:
    """Return whether a set of one `cycle` is a large movement that retraces its path, and is most of the video."""
    trajectory = cycle.directions[0][:, DIRECTION_INDICES[cycle.signal.joint]]
    return bool(
        cycle.ranges[0] > MIN_SINGLE_RANGE
        and compute_similarity(trajectory, trajectory[::-1]) > MIN_RETRACE_SIMILARITY
        and measure_motion_fraction(cycle.motion, cycle.frame_mask) > MIN_SINGLE_MOTION_FRACTION
    )


def _is_distinct_set(cycles: RepetitionSet, similarity: float) -> bool:
    """Return whether `cycles` with this mean `similarity` are too alike and too close together to be by chance."""
    if similarity < np.interp(len(cycles), SET_SIZES, DISTINCT_SIMILARITIES):
        return False
    mask = cycles.frame_mask
    span = np.maximum.accumulate(mask) & np.maximum.accumulate(mask[::-1])[::-1]
    own, total = (measure_motion_fraction(cycles.motion, frames) for frames in (mask, span))
    return own >= MIN_DENSITY * total or len(cycles) >= SET_SIZES[-1]


def find_repetition_sets(motion: Motion, signals: Sequence[Signal] | None = None) -> list[RepetitionSet]:
    """Return the sets of repetitions in `motion`, the main one first. A held pose or a dance has none.

    signals: the angles to look for repetitions in; by default all.
    """
    proposals = sorted(_propose_sets(motion, signals or _list_signals(motion)), key=lambda proposal: -proposal[1])
    sets: list[RepetitionSet] = []
    is_taken, main_score = np.zeros(len(motion.times), bool), 0.0
    for proposal, score, similarity in proposals:
        is_free = np.array(
            [is_taken[start : end + 1].mean() < 0.25 for start, end in proposal.knots[:, [START, END]].astype(int)]
        )
        if is_free.mean() <= 0.5:
            continue
        candidate, score = proposal.select(is_free), score * is_free.mean()
        if len(candidate) == 1:
            is_accepted = not sets and _is_single_repetition(candidate)
        elif _is_distinct_set(candidate, similarity):
            is_accepted = len(candidate) >= SET_SIZES[-1] or score >= MIN_RELATIVE_SCORE * main_score
        elif similarity < MIN_SET_SIMILARITY:
            is_accepted = False
        elif sets:
            is_accepted = score >= MIN_RELATIVE_SCORE * main_score
        else:
            is_accepted = measure_motion_fraction(motion, candidate.frame_mask) >= MIN_MOTION_FRACTION
        if is_accepted:
            sets.append(candidate)
            is_taken, main_score = is_taken | candidate.frame_mask, main_score or score
    return sets
