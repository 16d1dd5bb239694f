"""Cycles of one joint angle: excursions from a resting value to a peak and back."""

from dataclasses import dataclass

import numpy as np

from posehub import skeleton

MIN_RANGE = 18  # degrees; a smaller excursion is within the noise of the estimated angles
MIN_RELATIVE_RANGE = 0.3  # of the median range of the larger peaks nearby
MIN_RETURN_FRACTION = 0.6  # a cycle that the start or the end of the video cuts off must return this far
PEAK_WINDOW = 601  # frames in which a peak's prominence is measured; this keeps the time linear
NEIGHBOUR_COUNT = 4  # peaks on either side, for MIN_RELATIVE_RANGE
LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.9])  # fractions of the range, whose crossings mark the phase
# Columns of the knots that `find_cycles` returns: the minimum before, LEVELS rising, LEVELS falling, the minimum after.
START, PEAK_START, PEAK_END, END = 1, len(LEVELS), len(LEVELS) + 1, 2 * len(LEVELS)
KNOT_COUNT = 2 * len(LEVELS) + 2


@dataclass(frozen=True)
class Signal:
    """The angle that a movement is followed by.

    joint: one of `angles.PAIRED_JOINTS`, or "trunk".
    sides: the sides whose larger value is taken. With both, a movement of either limb is a cycle.
    sign: 1 if a cycle starts by flexing the joint, and -1 if by extending it.
    """

    joint: str
    sides: tuple[str, ...] = skeleton.SIDES
    sign: int = 1

    @property
    def names(self) -> list[str]:
        """The keys in `Motion.angles`."""
        return ["trunk"] if self.joint == "trunk" else [f"{side}_{self.joint}" for side in self.sides]

    def evaluate(self, angles: dict[str, np.ndarray]) -> np.ndarray:
        """Return `sign` times the angle [T], from `Motion.angles`. Missing values are interpolated, or 0 if all are."""
        values = np.fmax.reduce([self.sign * angles[name] for name in self.names])
        known = np.flatnonzero(np.isfinite(values))
        return np.interp(np.arange(len(values)), known, values[known]) if len(known) else np.zeros(len(values))


def _find_crossings(values: np.ndarray) -> np.ndarray:
    """Return the fractional indices at which `values`, which run from a peak to a minimum, first fall to LEVELS."""
    envelope = np.minimum.accumulate(values)
    levels = envelope[-1] + LEVELS * (envelope[0] - envelope[-1])
    return np.interp(-levels, -envelope, np.arange(len(values)))


def find_cycles(values: np.ndarray) -> np.ndarray:
    """Return the knots [N, KNOT_COUNT] of the cycles in `values` [T], as ascending fractional frame indices.

    Knots in one column have the same phase, whatever the offset, range and tempo of the cycle.
    """
    from scipy.signal import find_peaks

    peaks, properties = find_peaks(values, prominence=MIN_RANGE, width=0, wlen=PEAK_WINDOW)
    prominences, is_kept = properties["prominences"], np.zeros(len(peaks), bool)
    for index, prominence in enumerate(prominences):
        nearby = prominences[max(0, index - NEIGHBOUR_COUNT) : index + NEIGHBOUR_COUNT + 1]
        is_kept[index] = prominence >= MIN_RELATIVE_RANGE * np.median(nearby[nearby >= nearby.mean() - 1e-6])
    peaks, widths = peaks[is_kept], properties["widths"][is_kept]
    # A minimum is sought only near its peak, since the person may do something else between two cycles.
    starts = np.maximum(properties["left_ips"][is_kept] - 1.25 * widths - 1, np.r_[0, peaks][:-1]).astype(int)
    ends = np.minimum(properties["right_ips"][is_kept] + 1.25 * widths + 2, np.r_[peaks, len(values) - 1][1:])
    cycles: list[list[float]] = []
    for start, peak, end in zip(starts, peaks, ends.astype(int)):
        first, last = start + values[start:peak].argmin(), end - values[end:peak:-1].argmin()
        first = max(first, int(cycles[-1][-1])) if cycles else first
        rise, fall = values[peak] - values[first], values[peak] - values[last]
        is_cut_off = (start == 0 and rise < MIN_RETURN_FRACTION * fall) or (
            end == len(values) - 1 and fall < MIN_RETURN_FRACTION * rise
        )
        if not is_cut_off:
            rising, falling = (
                _find_crossings(part) for part in (values[first : peak + 1][::-1], values[peak : last + 1])
            )
            cycles.append([first, *(peak - rising), *(peak + falling[::-1]), last])
    return np.array(cycles, float).reshape(-1, KNOT_COUNT)
