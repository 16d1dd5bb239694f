import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exercises import EXERCISES, make_exercise_pose, make_exercise_sequence, make_phases
from motions import build_sequence, perform_exercise
from posehub import geometry, skeleton, synthetic
from posehub.synthetic.sampling import build_axis_rotation
from posehub.temporal import analyze_sequence
from posehub.temporal.angles import Motion, compute_joint_angles, interpolate_frames
from posehub.temporal.counter import RepetitionCounter
from posehub.temporal.cycles import find_cycles


def count_live(reference, sequence):
    counter = RepetitionCounter(reference.repetition_sets[0])
    for index, time in enumerate(sequence.times):
        counter.update(
            Motion.from_poses(np.array([time]), sequence.poses.best[[index]], sequence.people.visible[[index]])
        )
    return counter.count


def test_joint_angles_are_flexion_from_any_azimuth():
    for yaw in (0, 70, 200):
        angles = compute_joint_angles(make_exercise_pose("squat", 1) @ build_axis_rotation("y", yaw))
        assert angles["left_knee"] == pytest.approx(120, abs=0.1) and angles["trunk"] == pytest.approx(35, abs=0.1)
        assert angles["right_hip"] == pytest.approx(120, abs=1) and angles["left_elbow"] == pytest.approx(10, abs=0.1)


@settings(max_examples=24)
@given(st.sampled_from(EXERCISES), st.integers(2, 7), st.floats(0.5, 1), st.floats(1, 4), st.integers(0, 359))
def test_repetitions_are_counted_at_any_tempo_and_depth(exercise, count, depth, period, seed):
    sequence, phases = perform_exercise(exercise, count, seed, depth, period, yaw=seed)
    repetitions = analyze_sequence(sequence).repetitions
    peak_phases = np.interp([repetition.peak for repetition in repetitions], sequence.times, phases)
    np.testing.assert_allclose(peak_phases, np.arange(count) + 0.5, atol=0.1)
    assert all(repetition.start < repetition.peak < repetition.end for repetition in repetitions)


@given(st.lists(st.floats(0, 180), min_size=1, max_size=60))
def test_knots_ascend_for_any_signal(values):
    assert (np.diff(find_cycles(np.array(values)).ravel()) >= 0).all()


def test_single_repetition_reports_its_joint_and_range():
    [repetition] = analyze_sequence(perform_exercise("squat", 1, depth=0.5)[0]).repetitions
    assert repetition.joint.endswith("_knee") and repetition.min_angle < 5
    assert repetition.max_angle == pytest.approx(60, abs=5)


def test_repetitions_may_start_flexed():
    phases = make_phases(3, np.random.default_rng(0), period=1.5)
    poses = np.array([make_exercise_pose("curl", np.cos(np.pi * phase) ** 2) for phase in phases])
    assert len(analyze_sequence(build_sequence(poses)).repetitions) == 3


def test_held_pose_has_no_repetitions():
    assert analyze_sequence(build_sequence(make_exercise_sequence("squat", [0.5] * 100), noise=0.012)).repetitions == []


def make_dance(seed, keyframe_count):
    """Return poses that move through random upright figures, 0.7 seconds apart."""
    numbers = np.random.default_rng(seed).integers(0, 700, keyframe_count)
    keyframes = np.array([geometry.canonical(synthetic.get_pose(int(number)).pose) for number in numbers])
    return interpolate_frames(keyframes, np.arange(0, keyframe_count - 1, 1 / 7))


def test_dances_have_no_repetitions():
    assert [analyze_sequence(build_sequence(make_dance(seed, 25))).repetitions for seed in range(6)] == [[]] * 6


def test_repetitions_are_found_between_other_movements():
    squats = geometry.at_pelvis(make_exercise_sequence("squat", make_phases(4, np.random.default_rng(0))))
    repetitions = analyze_sequence(
        build_sequence(np.vstack([make_dance(1, 15), squats, make_dance(2, 15)]))
    ).repetitions
    assert [repetition.joint.partition("_")[2] for repetition in repetitions] == ["knee"] * 4


def test_two_exercises_in_one_video_are_both_counted():
    phases = make_phases(3, np.random.default_rng(0))
    poses = np.vstack([make_exercise_sequence(exercise, phases) for exercise in ("jumping_jack", "hip_hinge", "curl")])
    joints = [repetition.joint.rpartition("_")[2] for repetition in analyze_sequence(build_sequence(poses)).repetitions]
    assert len(joints) == 9 and joints[:3] == ["shoulder"] * 3 and joints[6:] == ["elbow"] * 3


def test_joints_out_of_view_have_no_angle():
    sequence, _ = perform_exercise("curl", 3)
    upper_body = type(sequence)(
        "the video", None, sequence.times, sequence.people.mask_joints(skeleton.PARTS["upper"]), sequence.poses
    )
    analysis = analyze_sequence(upper_body)
    assert len(analysis.repetitions) == 3 and analysis.as_dict()["frames"][0]["angles"]["left_knee"] is None
    assert analysis.to_csv().splitlines()[1].startswith("0.0,,,,,")


@pytest.mark.parametrize("exercise", EXERCISES)
def test_live_counter_counts_the_reference_exercise(exercise):
    reference, _ = perform_exercise(exercise, 4)
    assert count_live(reference, perform_exercise(exercise, 6, seed=1, depth=0.7, yaw=50)[0]) == 6


def test_live_counter_counts_repetitions_that_return_only_halfway():
    amounts = np.r_[np.linspace(0, 1, 8), 0.75 + 0.25 * np.cos(np.arange(66) * np.pi / 6)]
    push_ups = build_sequence(np.array([make_exercise_pose("push_up", amount) for amount in amounts]))
    assert count_live(perform_exercise("push_up", 3)[0], push_ups) == 6


def test_live_counter_ignores_other_exercises_and_small_movements():
    assert count_live(perform_exercise("curl", 3)[0], perform_exercise("push_up", 4)[0]) == 0
    assert count_live(perform_exercise("squat", 3)[0], perform_exercise("squat", 4, depth=0.2)[0]) == 0
