import numpy as np
import pytest

import posehub
import video_fixtures
from exercises import EXERCISES, make_exercise_sequence, measure_phase_error
from motions import build_sequence, perform_exercise, prepare_reference
from posehub.temporal import PoseSequence, analyze_sequence
from posehub.temporal.alignment import align_motions
from posehub.temporal.smoothing import smooth_poses


def align_sequences(query, reference, mirror=True):
    return align_motions(query.motion, query.repetition_sets, reference.motion, reference.repetition_sets, mirror)


@pytest.fixture(scope="module")
def squats():
    return prepare_reference(perform_exercise("squat", 2)[0])


@pytest.mark.parametrize("exercise", EXERCISES)
def test_phases_align_despite_depth_tempo_and_count(exercise):
    query, query_phases = perform_exercise(exercise, 5, seed=1, depth=0.5, period=1.3, yaw=60)
    reference, reference_phases = perform_exercise(exercise, 2, seed=2, period=3)
    alignment = align_sequences(query, reference)
    aligned = np.interp(alignment.positions, np.arange(len(reference_phases)), reference_phases)
    assert len(alignment.pairs) == 5 and measure_phase_error(query_phases, aligned).mean() < 0.05
    assert alignment.coverage == pytest.approx(0.5, abs=0.08)


def test_different_exercises_are_reported_as_different():
    sequences = {exercise: perform_exercise(exercise, 3)[0] for exercise in EXERCISES}
    verdicts = {(a, b): align_sequences(sequences[a], sequences[b]).verdict for a in EXERCISES for b in EXERCISES}
    assert [pair for pair, verdict in verdicts.items() if (verdict == "same") != (pair[0] == pair[1])] == []


def test_other_side_matches_only_as_a_mirror_image():
    left, right = (perform_exercise("knee_raise", 1, mirrored=mirrored)[0] for mirrored in (False, True))
    assert align_sequences(left, right).mirrored and not align_sequences(left, left).mirrored
    assert align_sequences(left, right, mirror=False).coverage < 0.2


def test_shallow_squat_is_told_its_depth_and_never_to_straighten(squats):
    result = squats.compare(perform_exercise("squat", 3, seed=1, depth=0.5, yaw=40)[0])
    assert result.score < 0.6 and result.reliable and len(result.repetitions) == 3
    for advice in (result.advice, *(repetition.advice for repetition in result.repetitions)):
        words = advice[0].replace(";", "").split()
        assert words[:5] == ["you", "bend", "your", "knees", "to"]
        assert (int(words[5]), int(words[-1])) == pytest.approx((60, 120), abs=5)
    assert not any("straighten" in tip or "lift your hips" in tip for m in result.moments for tip in m.advice)
    curves = result.compute_curves()
    assert curves["joint"] == "knee" and np.corrcoef(curves["angles"], curves["reference_angles"])[0, 1] > 0.95


def test_extra_repetitions_do_not_lower_the_score(squats):
    result = squats.compare(perform_exercise("squat", 5, seed=1, period=1.2, yaw=40)[0])
    assert result.score > 0.8 and result.coverage > 0.95 and result.advice == [] and len(result.repetitions) == 5


def test_standing_still_scores_low_and_says_why(squats):
    result = squats.compare(build_sequence(make_exercise_sequence("squat", np.zeros(30))))
    assert (
        result.score < 0.15
        and result.coverage < 0.15
        and result.advice == ["you hardly move, while the reference does"]
    )


def test_different_movement_is_not_reliable(squats):
    result = squats.compare(perform_exercise("jumping_jack", 2)[0]).as_dict()
    assert result["score"] == 0 and not result["reliable"] and "different movements" in result["reason"]


def test_half_of_a_routine_has_half_the_coverage():
    poses = np.array([video_fixtures.make_dance_pose(time).pose for time in np.arange(0, 4, 0.1)])
    result = prepare_reference(build_sequence(poses)).compare(build_sequence(poses[:20], yaw=30, seed=1))
    assert result.coverage == pytest.approx(0.5, abs=0.12) and result.repetitions == []
    assert result.advice[0].startswith("you perform about")


def test_held_pose_is_scored_by_its_moments():
    held = [build_sequence(make_exercise_sequence("squat", [0.5] * count), seed=count) for count in (20, 30)]
    result = prepare_reference(held[0]).compare(held[1])
    assert result.coverage == 1 and result.score > 0.7 and len(result.moments) == 30


@pytest.mark.parametrize("frame_count", [1, 2, 3])
def test_videos_of_very_few_frames_are_compared(squats, frame_count):
    source = build_sequence(make_exercise_sequence("squat", np.arange(frame_count) / 5))
    short = PoseSequence("short", None, source.times, *smooth_poses(source.times, source.people, posehub.lifter()))
    assert analyze_sequence(short).repetitions == []
    assert squats.compare(short).as_dict()["coverage"] < 0.6
    assert prepare_reference(short).compare(short).as_dict()["score"] > 0.7
