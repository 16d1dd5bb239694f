import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from posed_people import make_layouts, make_pose, view_pose

import posehub
from posehub import Joint, geometry
from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.text import (
    MAX_TEXT_LENGTH,
    describe_pose,
    encoder,
    find_changes,
    parse_text,
    score_conditions,
    score_unchanged_parts,
)
from posehub.retrieval.text.codes import expand_alternatives, load_pose_codes, load_unrelated_examples


def raise_left_arm(legs):
    pose = make_pose("raised+hanging", legs)
    return pose if pose[Joint.LEFT_WRIST, 1] < pose[Joint.RIGHT_WRIST, 1] else geometry.mirror(pose)


POSES = {
    "standing": make_pose(),
    "both up": make_pose("raised"),
    "left up": raise_left_arm("straight"),
    "right up": geometry.mirror(raise_left_arm("straight")),
    "hip and up": make_pose("hip+raised"),
    "crossed": make_pose("crossed"),
    "kneeling": make_pose("hanging", "kneeling"),
    "kneeling both up": make_pose("raised", "kneeling"),
    "sitting": make_pose("on_knee", "cross_legged"),
    "lying": make_pose(tip=(-90, -90), view=(90, 90)),
}


def select_poses(text, yaw=0, pitch=0):
    poses = [view_pose(pose, yaw, pitch) for pose in POSES.values()]
    scores = score_conditions(parse_text(text).conditions, make_layouts(poses).bodies)
    return {name for name, score in zip(POSES, scores) if score > 0.5}


def summarize_conditions(text):
    return [(condition.code.name, condition.side, condition.is_negated) for condition in parse_text(text).conditions]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kneeling, both arms raised", {"kneeling both up"}),
        ("down on her knees with her hands high in the air", {"kneeling both up"}),
        ("arms raised, not kneeling", {"both up"}),
        ("left arm raised, right arm down", {"left up"}),
        ("the right arm is up and the left is down", {"right up"}),
        ("raising the left arm but not the right, no hand on a hip", {"left up"}),
        ("one arm raised", {"left up", "right up", "hip and up"}),
        ("one hand on the hip, the other raised", {"hip and up"}),
        ("kneeling without raising the arms", {"kneeling"}),
        ("sitting or lying down", {"sitting", "lying"}),
        ("not standing, kneeling or lying", {"kneeling", "kneeling both up", "lying"}),
        ("neither standing nor kneeling", {"sitting", "lying"}),
        ("a chef who has folded his arms", {"crossed"}),
    ],
)
def test_text_selects_expected_poses(text, expected):
    assert select_poses(text) == expected


@pytest.mark.parametrize(("yaw", "pitch"), [(90, 0), (180, 0), (40, 50), (-30, -35)])
def test_selection_is_independent_of_camera(yaw, pitch):
    assert select_poses("standing, left arm raised, right arm down", yaw, pitch) == {"left up"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("arms and legs spread", [("is_arm_out", "both", False), ("are_legs_apart", "any", False)]),
        ("legs straight and apart", [("is_leg_straight", "both", False), ("are_legs_apart", "any", False)]),
        ("legs apart, bent forward", [("are_legs_apart", "any", False), ("is_bending_forward", "any", False)]),
        ("on hands and knees", [("is_on_all_fours", "any", False)]),
        ("reaching up with both hands", [("is_arm_raised", "both", False)]),
        ("leaning to the left", [("is_leaning_sideways", "left", False)]),
        ("left hand on the right knee", [("is_hand_on_knee", "left", False)]),
        ("she isn\u2019t currently sitting", [("is_sitting", "any", True)]),
        ("not wearing shoes sitting on the floor", [("is_sitting_on_floor", "any", False)]),
        ("feet off the ground", [("is_jumping", "any", False)]),
        ("one foot off the ground", [("is_leg_raised", "one", False)]),
        ("both arms held low", [("is_arm_lowered", "both", False)]),
        ("\ufeffKNEELING\u00a0;\r\nArms\tRaised!", [("is_kneeling", "any", False), ("is_arm_raised", "both", False)]),
    ],
)
def test_grammar(text, expected):
    assert summarize_conditions(text) == expected


def test_phrases_are_reported_as_typed():
    query = parse_text("Kneeling in a Red dress, both arms raised")
    assert (query.understood, query.ignored) == (("Kneeling", "both arms raised"), ("Red dress",))


@pytest.mark.parametrize("text", ["red dress", "a dog on a beach", "tattoo on the arm", "running shoes", "qwzx", "?!"])
def test_unrelated_text_is_ignored(text):
    query = parse_text(text)
    assert query.ignored and not query.understood and not query.conditions


@pytest.mark.parametrize("text", ["", " \n", "x" * (MAX_TEXT_LENGTH + 1)])
def test_blank_or_overlong_text_is_rejected(text):
    with pytest.raises(posehub.InputError, match="text"):
        parse_text(text)


GRAMMAR_WORDS = [
    "left",
    "other",
    "not",
    "both",
    "one",
    "and",
    "or",
    "with",
    "nor",
    ",",
    "arms",
    "knee",
    "up",
    "sitting",
]


@given(st.lists(st.sampled_from(GRAMMAR_WORDS) | st.text(min_size=1, max_size=5), min_size=1, max_size=8))
def test_any_text_gives_substrings_and_valid_scores(words):
    text = " ".join(words) + "."
    query = parse_text(text)
    assert all(phrase and phrase in text for phrase in query.understood + query.ignored)
    assert query.understood or query.ignored
    assert 0 <= score_conditions(query.conditions, make_layouts([POSES["sitting"]]).bodies)[0] <= 1


def test_no_example_belongs_to_two_codes():
    examples = [text for code in load_pose_codes().values() for text in set(expand_alternatives(code.examples))]
    examples += set(load_unrelated_examples())
    assert [text for text, count in zip(*np.unique(examples, return_counts=True)) if count > 1] == []


def test_every_code_exchanges_sides_under_mirroring():
    poses = np.array([*POSES.values(), *np.random.default_rng(0).normal(0, 0.4, (20, 19, 3)), np.zeros((19, 3))])
    visible = np.ones(poses.shape[:2], bool)
    bodies, mirrored = (BodyMeasurements.from_poses(pose, visible) for pose in (poses, geometry.mirror(poses)))
    for code in load_pose_codes().values():
        truth = code.evaluate(bodies)
        assert truth.min() >= 0 and truth.max() <= 1, code.name
        np.testing.assert_allclose(truth, code.evaluate(mirrored)[::-1], atol=1e-3, err_msg=code.name)


def test_unseen_joints_support_neither_code_nor_negation():
    pose, visible = POSES["kneeling"][None], np.ones((1, 19), bool)
    visible[:, posehub.skeleton.LEGS] = False
    for text in ("kneeling", "not standing"):
        assert score_conditions(parse_text(text).conditions, BodyMeasurements.from_poses(pose, visible))[0] < 0.5


def test_description_names_posture_limbs_and_view():
    description = describe_pose(make_layouts([view_pose(POSES["kneeling both up"], yaw=90)]).bodies)
    assert description == "Kneeling, with both arms raised, seen from the side."


@pytest.mark.parametrize("name", POSES)
def test_description_is_a_query_that_finds_its_pose(name):
    description = describe_pose(make_layouts([POSES[name]]).bodies)
    assert not parse_text(description).ignored
    scores = score_conditions(parse_text(description).conditions, make_layouts(list(POSES.values())).bodies)
    assert list(POSES)[scores.argmax()] == name


def test_unsatisfied_words_change_only_their_limb():
    bodies, query = make_layouts(list(POSES.values())).bodies, make_layouts([POSES["kneeling"]]).bodies
    assert find_changes(parse_text("kneeling").conditions, query) == []
    conditions = parse_text("both arms raised").conditions
    scores = score_conditions(conditions, bodies) * score_unchanged_parts(
        query, bodies, find_changes(conditions, query)
    )
    assert [name for name, score in zip(POSES, scores) if score > 0.5] == ["kneeling both up"]


def test_corrupt_embedding_cache_is_rebuilt(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEHUB_CACHE", str(tmp_path))
    expected = encoder.embed_phrases_cached(["arm raised", "kneeling"])
    [cache_file] = tmp_path.rglob("phrases-*")
    cache_file.write_bytes(cache_file.read_bytes()[:200])
    np.testing.assert_array_equal(encoder.embed_phrases_cached(["arm raised", "kneeling"]), expected)
