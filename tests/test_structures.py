import numpy as np
import pytest
from hypothesis import given

import posehub
from posehub import geometry, skeleton
from posehub.skeleton import Joint
from samples import make_random_keypoints, seeds


@given(seeds)
def test_mirroring_twice_changes_nothing(seed):
    people = make_random_keypoints(seed, 3)
    for name, array in people.mirrored().mirrored().arrays().items():
        np.testing.assert_array_equal(array, getattr(people, name))
    assert people.mirrored().xy[0, Joint.LEFT_WRIST, 0] == -people.xy[0, Joint.RIGHT_WRIST, 0]


@pytest.mark.parametrize(
    ("xy", "seen", "message"),
    [
        (np.zeros((1, 17, 2)), np.ones((1, 17)), r"\[N, 19, 2\]"),
        (np.zeros((2, 19, 2)), np.ones((1, 19)), r"\[2, 19\]"),
        (np.full((1, 19, 2), np.nan), np.ones((1, 19)), "NaN"),
        (np.zeros((1, 19, 2)), np.full((1, 19), 2), "0..1"),
        ("words", np.ones((1, 19)), "numbers"),
    ],
)
def test_invalid_keypoints_raise_a_specific_error(xy, seen, message):
    with pytest.raises(posehub.InputError, match=message):
        posehub.Keypoints(xy, seen)


def test_an_unseen_joint_may_be_nan():
    assert np.isfinite(posehub.Keypoints(np.full((1, 19, 2), np.nan), np.zeros((1, 19))).xy).all()


def test_scale_and_translate_scales_every_length():
    person = posehub.Keypoints(np.ones((1, 19, 2)), np.ones((1, 19)), [[0, 1, 2, 3]], depth=np.ones((1, 19)))
    moved = person.scale_and_translate(2, (10, 20))
    assert (moved.xy[0, 0].tolist(), moved.box.tolist(), moved.depth[0, 0]) == ([12, 22], [[10, 22, 14, 26]], 2)
    assert person.mirrored().box.tolist() == [[-2, 1, 0, 3]]


def test_poses_are_scaled_to_an_adult():
    person = make_random_keypoints(0)
    poses = posehub.Poses.of(person, np.random.default_rng(0).normal(5, 9, (1, 19, 3)))
    assert geometry.bone_total(poses.best).item() == pytest.approx(4.1, abs=1e-4)
    assert np.abs(poses.best[0, skeleton.HIPS].sum(0)).max() < 1e-5
