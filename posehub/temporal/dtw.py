"""Dynamic time warping that cannot stall, in time and memory linear in the lengths of the sequences."""

import numpy as np

from posehub.temporal.angles import interpolate_frames

SUBSTEPS = 3  # positions for each reference frame; a path advances by at least one for each query frame
MAX_SPEED = 4  # reference frames for each query frame
SPEED_PENALTY = 0.06  # for advancing one frame more or less than the expected speed, relative to the mean distance
SKIP_COST = 0.8  # of a query frame before the reference starts or after it ends, relative to the mean distance
MIN_OVERLAP = 0.5  # of the shorter sequence
MAX_CELLS = 400**2  # a larger problem is solved at half the frame rate, and then refined
BAND_RADIUS = 12  # reference frames on either side of the coarser path


def _solve_in_band(
    query: np.ndarray, reference: np.ndarray, offsets: np.ndarray, width: int, speed: float
) -> tuple[np.ndarray, float]:
    """Return the cheapest path from `query` [M, D] to `reference` [R, D], as `warp_sequences` does.

    Row i may use the `width` positions from `offsets[i]`, in SUBSTEPS; `offsets` ascend.
    """
    positions = interpolate_frames(reference, np.arange((len(reference) - 1) * SUBSTEPS + 1) / SUBSTEPS)
    max_advance, row_count = MAX_SPEED * SUBSTEPS, len(query)
    advances = np.arange(1, max_advance + 1)
    penalties = SPEED_PENALTY * np.square(advances / SUBSTEPS - speed)[:, None]
    min_overlap = MIN_OVERLAP * min(row_count, len(reference))
    backpointers = np.zeros((row_count, width), np.int8)  # the advance into each cell, or 0 where the path starts
    previous = np.full(len(positions) + max_advance, np.inf)  # the totals of the last row, after padding
    best = (np.inf, 0, 0)  # the total, row and column at which the cheapest path ends
    for row, offset in enumerate(offsets):
        columns = offset + np.arange(width)
        options = previous[columns + max_advance - advances[:, None]] + penalties
        # A path starts in the first row or at the reference's start, and ends in the last row or at its end.
        may_start = columns <= (len(reference) - min_overlap) * SUBSTEPS if row == 0 else columns < SUBSTEPS
        starts = np.where(may_start & (row <= row_count - min_overlap), row * SKIP_COST, np.inf)
        options = np.vstack([starts, options])
        backpointers[row] = options.argmin(0)
        totals = options.min(0) + np.linalg.norm(positions[columns] - query[row], axis=1)
        previous[offsets[max(0, row - 1)] + max_advance :][:width] = np.inf
        previous[columns + max_advance] = totals
        may_end = (columns >= len(positions) - SUBSTEPS) | (row == row_count - 1)
        ends = np.where(may_end & (row + 1 >= min_overlap), totals + (row_count - 1 - row) * SKIP_COST, np.inf)
        best = min(best, (float(ends.min()), row, int(columns[ends.argmin()])))
    (total, last_row, column), path = best, np.full(row_count, np.nan)
    for row in range(last_row, -1, -1):
        path[row] = column / SUBSTEPS
        if not (advance := int(backpointers[row, column - offsets[row]])):
            break
        column -= advance
    return path, total / row_count


def _solve_coarse_to_fine(query: np.ndarray, reference: np.ndarray, speed: float) -> tuple[np.ndarray, float]:
    """Solve at half the frame rate while the problem is larger than MAX_CELLS, as FastDTW does."""
    position_count, width = (len(reference) - 1) * SUBSTEPS + 1, 2 * BAND_RADIUS * SUBSTEPS
    if len(query) * len(reference) <= MAX_CELLS or min(len(query), len(reference)) <= 4 * BAND_RADIUS:
        return _solve_in_band(query, reference, np.zeros(len(query), int), position_count, speed)
    halves = (interpolate_frames(values, np.arange(0.5, len(values), 2)) for values in (query, reference))
    coarse, _ = _solve_coarse_to_fine(next(halves), next(halves), speed)
    rows = np.flatnonzero(np.isfinite(coarse))
    centres = np.interp(np.arange(len(query)), 2 * rows + 0.5, 2 * coarse[rows] + 0.5) * SUBSTEPS
    return _solve_in_band(
        query, reference, (centres - width / 2).clip(0, position_count - width).astype(int), width, speed
    )


def warp_sequences(query: np.ndarray, reference: np.ndarray, speed: float = 1) -> tuple[np.ndarray, float]:
    """Align the feature vectors `query` [M, D] with `reference` [R, D], keeping their order.

    Return the fractional reference index [M] of each query frame, and the path's mean cost, which is about 1 for
    unrelated sequences. The index is NaN before the reference starts and after it ends, and else rises by 1 / SUBSTEPS
    to MAX_SPEED for each frame. `speed` is the expected rise.
    """
    squared_scale = query.var(0).sum() + reference.var(0).sum() + np.square(query.mean(0) - reference.mean(0)).sum()
    scale = np.sqrt(squared_scale) + 1e-9
    return _solve_coarse_to_fine(query / scale, reference / scale, speed)
