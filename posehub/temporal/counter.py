"""Counting of repetitions as they happen, against a reference's."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from posehub import skeleton
from posehub.temporal.angles import Motion
from posehub.temporal.cycles import MIN_RANGE, PEAK_START, START, Signal
from posehub.temporal.repetitions import RepetitionSet
from posehub.temporal.trajectories import Trajectory

MIN_RANGE_FRACTION = 0.4  # of the reference's range, for a repetition to count
RETURN_FRACTION = 0.4  # of the way back from the peak, at which it is counted; people often do not return fully
MEDIAN_FRAMES = 3  # of the filter against single bad frames
MEDIAN_DURATION_FRACTION = 0.2  # of a repetition; frames that span more are not filtered, since a peak could be lost


@dataclass(frozen=True)
class _Sample:
    """The `value` of a signal in the one frame of `motion`."""

    value: float
    motion: Motion


class _CycleDetector:
    """Detects the cycles of `signal` that span `min_range` degrees, with hysteresis, after a median filter."""

    def __init__(self, signal: Signal, min_range: float, filter_seconds: float) -> None:
        self._signal, self._min_range, self._filter_seconds = signal, min_range, filter_seconds
        self._recent: deque[_Sample] = deque(maxlen=MEDIAN_FRAMES)
        self._extremes: tuple[_Sample, _Sample] | None = None  # the last minimum, and the maximum since then

    def update(self, frame: Motion) -> tuple[_Sample, _Sample] | None:
        """Process `frame`. Return the rest and the peak of the cycle that it completes, if any."""
        if not any(np.isfinite(frame.angles[name][0]) for name in self._signal.names):
            return None
        self._recent.append(sample := _Sample(float(self._signal.evaluate(frame.angles)[0]), frame))
        if frame.times[0] - self._recent[0].motion.times[0] <= self._filter_seconds:
            sample = sorted(self._recent, key=lambda sample: sample.value)[len(self._recent) // 2]
        rest, peak = self._extremes or (sample, sample)
        amplitude = peak.value - rest.value
        min_return = max(RETURN_FRACTION * amplitude, MIN_RANGE)
        is_complete = amplitude >= self._min_range and peak.value - sample.value >= min_return
        if is_complete or sample.value < rest.value:
            self._extremes = sample, sample
        else:
            self._extremes = rest, sample if sample.value > peak.value else peak
        return (rest, peak) if is_complete else None


class RepetitionCounter:
    """Counts the cycles of the signal of `reference` in which the body moves from rest to peak as the reference's does.

    mirror: the mirror image of the movement counts too.
    """

    def __init__(self, reference: RepetitionSet, mirror: bool = True) -> None:
        signal, self._joint = reference.signal, reference.signal.joint
        has_sides = mirror and len(signal.sides) == 1
        signals = [replace(signal, sides=(side,)) for side in skeleton.SIDES] if has_sides else [signal]
        min_range = max(MIN_RANGE, MIN_RANGE_FRACTION * float(np.median(reference.ranges)))
        duration = float(np.median([repetition.duration for repetition in reference.list_repetitions()]))
        self._detectors = [_CycleDetector(s, min_range, MEDIAN_DURATION_FRACTION * duration) for s in signals]
        extremes = Trajectory.from_motion(reference.motion, reference.knots[:, [START, PEAK_START]])
        self._references = Trajectory.stack([extremes, extremes.mirror()][: 1 + mirror])
        self._counts = [0] * len(signals)

    @property
    def count(self) -> int:
        """The repetitions so far, of the side that has done more."""
        return max(self._counts)

    def update(self, frame: Motion) -> int:
        """Process the next `frame`, a `Motion` of length one, and return `count`."""
        for index, detector in enumerate(self._detectors):
            if extremes := detector.update(frame):
                cycle = Trajectory.stack([Trajectory.from_motion(sample.motion, np.array(0)) for sample in extremes])
                self._counts[index] += bool(cycle.measure_agreement(self._references, self._joint).any())
        return self.count
