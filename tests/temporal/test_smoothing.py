import numpy as np

import posehub
import video_fixtures
from exercises import make_exercise_sequence
from posehub import skeleton
from posehub.synthetic.sampling import build_axis_rotation
from posehub.temporal.smoothing import fix_left_right_swaps, smooth_poses


def test_smoothing_fixes_swaps_and_removes_jitter_without_lag():
    times = np.arange(0, 4, 0.1)
    clean = posehub.Keypoints.join(
        [video_fixtures.make_dance_pose(time).to_keypoints().drop_optional_fields() for time in times]
    )
    xy = clean.xy + np.random.default_rng(0).normal(0, 2, clean.xy.shape)
    swapped = xy.copy()
    swapped[[7, 20, 21]] = xy[[7, 20, 21]][:, skeleton.MIRROR]
    np.testing.assert_allclose(fix_left_right_swaps(times, posehub.Keypoints(swapped, clean.seen)).xy, xy, atol=1e-4)
    expected, raw = (posehub.lifter().lift(people).best for people in (clean, posehub.Keypoints(xy, clean.seen)))
    smoothed = smooth_poses(times, posehub.Keypoints(swapped, clean.seen), posehub.lifter())[1].best
    assert np.abs(np.diff(smoothed, 2, 0)).mean() < 0.5 * np.abs(np.diff(raw, 2, 0)).mean()
    early, on_time, late = (np.abs(np.roll(smoothed, shift, 0) - expected)[2:-2, 9:11].mean() for shift in (-1, 0, 1))
    assert on_time < min(early, late)


def test_turn_between_distant_frames_is_not_a_swap():
    people = posehub.Keypoints.join(
        [video_fixtures.make_dance_pose(0, yaw).to_keypoints().drop_optional_fields() for yaw in (0, 0, 180, 0, 0)]
    )
    assert np.array_equal(fix_left_right_swaps(np.arange(5) / 2, people).xy, people.xy)
    assert not np.array_equal(fix_left_right_swaps(np.arange(5) / 10, people).xy, people.xy)


def test_fast_alternating_legs_are_not_swapped():
    poses = make_exercise_sequence("knee_raise", np.arange(40) * 0.3) @ build_axis_rotation("y", 85)
    people = posehub.Keypoints(poses[..., :2] * 100, np.ones((40, 19)))
    assert np.array_equal(fix_left_right_swaps(np.arange(40) / 10, people).xy, people.xy)


def test_smoothing_keeps_the_range_of_a_fast_movement():
    times = np.arange(0, 3, 0.1)
    waving = posehub.Keypoints.join(
        [video_fixtures.make_dance_pose(1 + np.sin(2 * np.pi * time)).to_keypoints() for time in times]
    )
    raw, smoothed = posehub.lifter().lift(waving).best, smooth_poses(times, waving, posehub.lifter())[1].best
    wrist = skeleton.Joint.LEFT_WRIST
    assert np.ptp(smoothed[5:-5, wrist, 1]) > 0.95 * np.ptp(raw[5:-5, wrist, 1])
