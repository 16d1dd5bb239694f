"""Sentences that compare the range of motion of two repetitions."""

from collections.abc import Sequence

import numpy as np

from posehub.temporal.alignment import Cycle

MIN_DIFFERENCE_DEGREES = 20  # about twice the error of an estimated angle
# For each joint: what increases its angle, what decreases it, and the name of the part in the plural.
_WORDS = {
    "knee": ("bend", "straighten", "knees"),
    "elbow": ("bend", "straighten", "elbows"),
    "hip": ("bend", "straighten", "hips"),
    "shoulder": ("raise", "lower", "arms"),
    "trunk": ("tilt", "raise", "trunk"),
}


def _get_median_extremes(pairs: Sequence[tuple[Cycle, Cycle]]) -> np.ndarray:
    """Return the median angles [2, 2] of `pairs`: the maximum and the minimum, each of the query and the reference."""
    angles = [[(cycle.repetition.max_angle, cycle.repetition.min_angle) for cycle in pair] for pair in pairs]
    return np.median(angles, axis=0).T


def _describe_extreme(joint: str, is_minimum: bool, angles: np.ndarray) -> str:
    """Return the sentence for the query's and the reference's extreme `angles` [2] of `joint`."""
    verb, part = _WORDS[joint][is_minimum], _WORDS[joint][2]
    return f"you {verb} your {part} to {angles[0]:.0f} degrees; the reference to {angles[1]:.0f}"


def describe_peak(cycle: Cycle, reference: Cycle) -> str:
    """Return a sentence with the angles that `cycle` and `reference` reach at their peaks."""
    is_minimum = reference.signal.sign < 0
    return _describe_extreme(
        reference.signal.joint, is_minimum, _get_median_extremes([(cycle, reference)])[int(is_minimum)]
    )


def advise_on_range(pairs: Sequence[tuple[Cycle, Cycle]]) -> list[str]:
    """Return a sentence for each end of the range at which the query typically differs, the larger difference first.

    `pairs` are repetitions of one joint. An offset that leaves the range equal is not reported, since the estimated
    angles of two people in front of two cameras can differ by one.
    """
    extremes = _get_median_extremes(pairs)
    excesses = (extremes[:, 0] - extremes[:, 1]) * (1, -1)  # how much further the query goes at each end
    if abs(excesses.sum()) < MIN_DIFFERENCE_DEGREES:
        return []
    first, second = np.argsort(-excesses * np.sign(excesses.sum()))
    ends = [first, second] if excesses[second] * np.sign(excesses.sum()) >= MIN_DIFFERENCE_DEGREES else [first]
    return [_describe_extreme(pairs[0][1].signal.joint, bool(end), extremes[end]) for end in ends]
