"""Alignment of two people's movements in time: by the phase of each repetition, or else in order."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from posehub import geometry, skeleton
from posehub.temporal.angles import Motion, interpolate_frames, mirror_directions
from posehub.temporal.cycles import END, LEVELS, PEAK_END, PEAK_START, START, Signal, find_cycles
from posehub.temporal.dtw import warp_sequences
from posehub.temporal.repetitions import (
    Repetition,
    RepetitionSet,
    find_repetition_sets,
    measure_motion_fraction,
)
from posehub.temporal.trajectories import Trajectory, compute_similarity, is_same_orientation

MIN_SIMILARITY = 0.55  # the cosine between two people's limb directions after warping, for the same movement
MIN_AGREEMENT = 0.2  # that a quarter of the paired repetitions must reach, for the same movement
AGREEMENT_TOLERANCE = 0.4  # a reference repetition that agrees this much less than the best may still be the partner
MIRROR_COST = 1.15  # the factor by which the mirror image must be nearer
MAX_REST_DEVIATION = 1.0  # the distance between two `Motion.directions`; about one limb turned by 60 degrees
STATIC_AMPLITUDE = 0.25  # `measure_amplitude` of a held pose stays below this
MIN_AMPLITUDE_RATIO = 0.3  # a query that moves less than this fraction of the reference is static

Verdict = Literal["same", "different", "static"]


@dataclass(frozen=True)
class Cycle:
    """One `repetition`, with the `signal` and `knots` [KNOT_COUNT] that it was found by, and its `trajectory`."""

    repetition: Repetition
    signal: Signal
    knots: np.ndarray
    trajectory: Trajectory


@dataclass(frozen=True)
class Alignment:
    """How a query's M frames correspond to a reference's.

    positions: [M], the fractional reference frame index of each; NaN for a frame with no counterpart.
    mirrored: the query follows the reference's mirror image.
    coverage: the fraction of the reference's movement that the query performs.
    verdict: "same" movement, a "different" one, or a "static" query against a reference that moves.
    pairs: each repetition of the query with one of the reference; empty if they were aligned in order.
    agreements: 0..1, how alike the movements are apart from offset and range, for each pair or else for the whole.
        Empty if the reference holds a pose.
    """

    positions: np.ndarray
    mirrored: bool
    coverage: float
    verdict: Verdict = "same"
    pairs: Sequence[tuple[Cycle, Cycle]] = ()
    agreements: Sequence[float] = ()


def list_cycles(sets: Sequence[RepetitionSet]) -> list[Cycle]:
    """Return the repetitions of all `sets`, in the order of time."""
    cycles = (
        Cycle(repetition, group.signal, knots, Trajectory.from_motion(group.motion, knots[START : END + 1]))
        for group in sets
        for repetition, knots in zip(group.list_repetitions(), group.knots)
    )
    return sorted(cycles, key=lambda cycle: cycle.repetition.start)


def compute_range_coverage(cycle: Cycle, reference: Cycle) -> float:
    """Return the fraction, at most 1, of the range of motion of `reference` that `cycle` has."""
    return min(1.0, cycle.repetition.range / max(reference.repetition.range, 1))


def measure_amplitude(directions: np.ndarray) -> float:
    """Return the root mean square distance of `directions` [T, ...] from their mean over time."""
    return float(np.sqrt(directions.var(0).sum()))


def _find_candidates(query: Motion, reference_sets: Sequence[RepetitionSet], mirror: bool) -> list[Cycle]:
    """Return the cycles of `query` in the signals of `reference_sets`, and with `mirror` in those of the other side."""
    signals = [group.signal for group in reference_sets]
    if mirror:
        signals += [replace(s, sides=(side,)) for s in signals if len(s.sides) == 1 for side in skeleton.SIDES]
    sets = find_repetition_sets(query, list(dict.fromkeys(signals)))
    if not sets:  # the cycles may resemble the reference without resembling each other
        sets = [RepetitionSet(query, signals[0], find_cycles(signals[0].evaluate(query.angles)))]
    return list_cycles([group for group in sets if len(group)])


def _compare_cycles(cycles: list[Cycle], references: list[Cycle], mirrored: bool) -> np.ndarray:
    """Return the agreement [N, R] of `cycles` with `references`; it is 0 where they are led by different joints."""
    trajectories = Trajectory.stack([reference.trajectory for reference in references])
    trajectories = trajectories.mirror() if mirrored else trajectories
    joints = np.array([reference.signal.joint for reference in references])
    return np.array(
        [c.trajectory.measure_agreement(trajectories, c.signal.joint) * (joints == c.signal.joint) for c in cycles]
    )


def _pair_cycles(cycles: list[Cycle], references: list[Cycle], mirror: bool) -> tuple[list[tuple[Cycle, Cycle]], bool]:
    """Pair each of `cycles` with the next similar one of `references`, starting again after the last.

    Return the pairs, without the cycles that resemble no reference, and whether the mirror image is the nearer.
    """
    agreements = np.array([_compare_cycles(cycles, references, mirrored) for mirrored in (False, True)[: 1 + mirror]])
    is_matched, versions = agreements.max((0, 2)) > 0, []
    if not is_matched.any():
        return [], False
    for mirrored, matrix in enumerate(agreements):
        pairs, index, distance = [], -1, 0.0
        for cycle, row in zip(itertools.compress(cycles, is_matched), matrix[is_matched]):
            order = np.roll(np.arange(len(references)), -index - 1)
            index = int(order[np.argmax(row[order] >= max(row.max() - AGREEMENT_TOLERANCE, row.max() / 2))])
            pairs.append((cycle, references[index]))
            trajectory = cycle.trajectory.mirror() if mirrored else cycle.trajectory
            distance += (
                np.linalg.norm(trajectory.directions - references[index].trajectory.directions) * MIRROR_COST**mirrored
            )
        versions.append((distance, bool(mirrored), pairs))
    _, is_mirrored, pairs = min(versions, key=lambda version: version[:2])
    return pairs, is_mirrored


def _map_phases(query: Motion, pairs: list[tuple[Cycle, Cycle]]) -> np.ndarray:
    """Return the reference position [M] of each frame of `query`, by interpolating between the knots of `pairs`.

    A frame up to one repetition before or after a cycle, such as one of a rest or of an incomplete repetition, gets
    the position at which the partner has the same fraction of its range, if its pose is near the cycle's.
    """
    frame_count = len(query.times)
    positions, distances = np.full(frame_count, np.nan), np.full(frame_count, np.inf)
    signal_values = {signal: signal.evaluate(query.angles) for signal in {cycle.signal for cycle, _ in pairs}}
    for cycle, reference in pairs:
        first, last = cycle.knots[[0, -1]].astype(int)
        frames = np.arange(max(0, 2 * first - last), min(frame_count, 2 * last - first + 1))
        values = signal_values[cycle.signal][frames]
        inside = (frames >= first) & (frames <= last)
        levels = (values - values[inside].min()) / np.ptp(values[inside])
        peak = reference.knots[[PEAK_START, PEAK_END]].mean()
        rising, falling = (
            np.interp(levels, [0, *LEVELS, 1], [*knots, peak])
            for knots in (reference.knots[:PEAK_END], reference.knots[:PEAK_START:-1])
        )
        by_level = np.where(np.where(levels < LEVELS[1], frames < first, np.gradient(values) > 0), rising, falling)
        distance = np.maximum(cycle.knots[START] - frames, frames - cycle.knots[END]).clip(0) + frame_count * ~inside
        deviations = np.linalg.norm(query.directions[frames, None] - cycle.trajectory.directions, axis=(2, 3)).min(1)
        is_nearer = (distance < distances[frames]) & (inside | (deviations < MAX_REST_DEVIATION))
        mapped = np.where(inside, np.interp(frames, cycle.knots, reference.knots), by_level)
        positions[frames[is_nearer]], distances[frames[is_nearer]] = mapped[is_nearer], distance[is_nearer]
    return positions


def _align_repetitions(query: Motion, reference_sets: Sequence[RepetitionSet], mirror: bool) -> Alignment | None:
    """Align `query` with `reference_sets` by phase. Return None if it has no repetition that resembles theirs."""
    cycles, references = _find_candidates(query, reference_sets, mirror), list_cycles(reference_sets)
    pairs, mirrored = _pair_cycles(cycles, references, mirror) if cycles else ([], False)
    agreements = [float(_compare_cycles([cycle], [reference], mirrored)[0, 0]) for cycle, reference in pairs]
    if not pairs or np.quantile(agreements, 0.75) < MIN_AGREEMENT:
        return None
    # Each joint that leads some of the reference's repetitions counts by their number, however many the query has.
    coverages: dict[str, list[float]] = {}
    for cycle, reference in pairs:
        coverages.setdefault(reference.signal.joint, []).append(compute_range_coverage(cycle, reference))
    means = {joint: np.mean(values) for joint, values in coverages.items()}
    coverage = float(np.mean([means.get(reference.signal.joint, 0) for reference in references]))
    return Alignment(_map_phases(query, pairs), mirrored, coverage, "same", pairs, agreements)


def _warp_directions(query: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, float]:
    """Return `warp_sequences` of two `Motion.directions`, after removing the query's own offset and range.

    The offset and range are estimated from the frames that overlap, so the alignment is done twice.
    """
    query, reference = (directions.reshape(len(directions), -1) for directions in (query, reference))
    path, _ = warp_sequences(query, reference)
    own, other = query[np.isfinite(path)], interpolate_frames(reference, path[np.isfinite(path)])
    gain = np.clip(measure_amplitude(other) / (measure_amplitude(own) + geometry.TINY), 0.5, 1 / MIN_AMPLITUDE_RATIO)
    speed = (np.nanmax(path) - np.nanmin(path)) / max(1, len(own) - 1)
    return warp_sequences((query - own.mean(0)) * gain + other.mean(0), reference, speed)


def _align_in_order(query: Motion, reference: Motion, mirror: bool) -> Alignment:
    """Align `query` with `reference` by dynamic time warping, or evenly if either holds a pose."""
    is_shared = (query.directions[0].any(1) & reference.directions[0].any(1))[:, None]
    versions = [query.directions * is_shared, mirror_directions(query.directions) * is_shared][: 1 + mirror]
    target = reference.directions * is_shared
    amplitude, target_amplitude = measure_amplitude(versions[0]), measure_amplitude(target)
    if target_amplitude < STATIC_AMPLITUDE or amplitude < MIN_AMPLITUDE_RATIO * target_amplitude:
        distances = [np.linalg.norm(v.mean(0) - target.mean(0)) * MIRROR_COST**i for i, v in enumerate(versions)]
        even = Alignment(np.linspace(0, len(target) - 1, len(query.times)), bool(np.argmin(distances)), 1.0)
        if target_amplitude < STATIC_AMPLITUDE:
            return even
        return replace(even, coverage=amplitude / target_amplitude, verdict="static", agreements=[0.0])
    results = [_warp_directions(version, target) for version in versions]
    mirrored = int(np.argmin([cost * MIRROR_COST**index for index, (_, cost) in enumerate(results)]))
    path = results[mirrored][0]
    own, other = versions[mirrored][np.isfinite(path)], interpolate_frames(target, path[np.isfinite(path)])
    similarity = float(compute_similarity(own, other))
    if similarity < MIN_SIMILARITY or not is_same_orientation(own[:, -1].mean(0), other[:, -1].mean(0)):
        return Alignment(path, bool(mirrored), 0.0, "different", agreements=[0.0])
    frames = np.arange(len(target))
    span = measure_motion_fraction(reference, (frames > np.nanmin(path) - 1) & (frames < np.nanmax(path) + 1))
    range_fraction = min(1.0, measure_amplitude(own) / (measure_amplitude(other) + geometry.TINY))
    return Alignment(
        path, bool(mirrored), span * range_fraction, agreements=[(similarity - MIN_SIMILARITY) / (1 - MIN_SIMILARITY)]
    )


def _is_mostly_repetitions(motion: Motion, sets: Sequence[RepetitionSet]) -> bool:
    """Return whether `sets` account for more than half of the movement in `motion`."""
    return bool(sets) and measure_motion_fraction(motion, np.any([group.frame_mask for group in sets], 0)) > 0.5


def align_motions(
    query: Motion,
    query_sets: Sequence[RepetitionSet],
    reference: Motion,
    reference_sets: Sequence[RepetitionSet],
    mirror: bool = True,
) -> Alignment:
    """Align `query` with `reference`, given each one's `find_repetition_sets`. `mirror` allows the mirror image."""
    by_phase = _align_repetitions(query, reference_sets, mirror) if reference_sets else None
    repeats = _is_mostly_repetitions(query, query_sets), _is_mostly_repetitions(reference, reference_sets)
    if by_phase and any(repeats):
        return by_phase
    in_order = _align_in_order(query, reference, mirror)
    if by_phase and in_order.verdict != "same":
        return by_phase
    if all(repeats):
        return replace(in_order, coverage=0.0, verdict="different")
    return in_order
