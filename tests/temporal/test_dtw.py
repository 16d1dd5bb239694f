import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from posehub.temporal import dtw
from posehub.temporal.angles import interpolate_frames


def make_trajectory(length, seed):
    """Return smooth random feature vectors [length, 12]."""
    return interpolate_frames(np.random.default_rng(seed).normal(size=(length // 8 + 2, 12)), np.arange(length) / 8)


@settings(max_examples=20)
@given(st.floats(0.4, 2.5), st.integers(-10, 30), st.integers(0, 99))
def test_any_speed_and_start_are_aligned(speed, start, seed):
    reference, expected = make_trajectory(160, seed), start + speed * np.arange(60)
    query = interpolate_frames(reference, expected) + np.random.default_rng(seed).normal(0, 0.1, (60, 12))
    path, _ = dtw.warp_sequences(query, reference)
    overlaps = (expected >= 0) & (expected <= 159)
    assert np.median(np.nan_to_num(np.abs(path - expected)[overlaps], nan=np.inf)) < 1


@given(st.integers(1, 80), st.integers(1, 80))
def test_unrelated_sequences_never_stall(query_length, reference_length):
    path, _ = dtw.warp_sequences(make_trajectory(query_length, 0), make_trajectory(reference_length, 1))
    matched = path[np.isfinite(path)]
    assert len(matched) and (np.diff(matched) > 0.3).all() and matched.max() <= reference_length - 1


def test_long_sequences_are_aligned_in_a_linear_number_of_cells(monkeypatch):
    cell_counts, solve = [], dtw._solve_in_band

    def count_cells(query, reference, offsets, width, speed):
        cell_counts.append(len(query) * width)
        return solve(query, reference, offsets, width, speed)

    monkeypatch.setattr(dtw, "_solve_in_band", count_cells)
    reference, frames = make_trajectory(6000, 0), np.arange(5000)
    expected = 300 + frames + 100 * np.sin(frames / 300)
    path, _ = dtw.warp_sequences(interpolate_frames(reference, expected), reference)
    assert path == pytest.approx(expected, abs=2)
    assert sum(cell_counts) < 300 * len(frames)  # the full matrix has 18,000 for each frame
