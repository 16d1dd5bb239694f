"""Practice on real people's videos and photos."""

import itertools

import pytest

import posehub
from posehub.temporal import analyze_sequence
from practice import REPETITION_COUNTS, SAME_EXERCISE, correlate_hip_heights, load_clip, prepare_reference


@pytest.mark.parametrize("name", ["squat_home", "squat_front", "squat_barbell", "pushup_left", "jacks_river"])
def test_repetition_count_is_within_one(data_directory, name):
    assert abs(len(analyze_sequence(load_clip(data_directory, name)).repetitions) - REPETITION_COUNTS[name]) <= 1


def test_person_is_followed_behind_a_barbell(data_directory):
    analysis = analyze_sequence(load_clip(data_directory, "squat_barbell"))
    assert sum(gap.end - gap.start for gap in analysis.gaps) < 1
    assert min(repetition.max_angle for repetition in analysis.repetitions) > 95


def test_different_people_are_aligned(data_directory):
    for names in itertools.permutations(SAME_EXERCISE[0], 2):
        assert correlate_hip_heights(*(load_clip(data_directory, name) for name in names)) > 0.85, names


def test_shallow_squat_and_standing_still_score_low(data_directory):
    reference = prepare_reference(load_clip(data_directory, "squat_front"))
    shallow, still = (
        reference.compare(posehub.analyze(data_directory / "cases" / "videos" / f"{name}.mp4").sequence)
        for name in ("shallow", "standing_still")
    )
    assert shallow.score < 0.6 and shallow.advice[0].startswith("you bend your knees to")
    assert not any("straighten" in tip and "knee" in tip for moment in shallow.moments for tip in moment.advice)
    assert still.score < 0.2 and "hardly move" in still.advice[0]
    assert reference.compare(load_clip(data_directory, "squat_barbell")).score > shallow.score


@pytest.mark.parametrize(
    ("label", "query", "reference", "forbidden"),
    [
        ("extended_revolved_triangle", "1cc1aff60c", "5ea27d67b0", ["knee"]),
        ("lord_of_the_dance", "11c87fa262", "439239a615", ["knee", "leg"]),
        ("downward_facing_dog", "19f99e2ef6", "4c9c203128", ["raise"]),
        ("half_moon", "097372b2fc", "5d02cc98ec", ["towards your feet"]),
        ("upward_bow_wheel", "175df621f8", "4d1f58dcef", ["raise both legs"]),
        ("camel", "2bccfff876", "804a2d007e", ["raise"]),
        ("warrior_ii", "540cb365a6", "c9f10fbc99", ["lift your hips"]),
    ],
)
def test_yoga_pair_has_no_false_tip_and_no_unexplained_low_score(data_directory, label, query, reference, forbidden):
    result = posehub.compare(
        *(next((data_directory / "photos" / "yoga82" / label).glob(f"{name}*")) for name in (query, reference))
    )
    assert not any(words in tip for words in forbidden for tip in result.advice[:1])
    assert result.score >= 0.5 or result.advice or "could not be read well" in result.reason
