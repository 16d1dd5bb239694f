import numpy as np
import pytest

import posehub
from posehub import geometry, skeleton, synthetic, testing
from posehub.synthetic.sampling import build_axis_rotation

LIFTERS = ["mdn", "diffpose"]


def project_pose(pose):
    return posehub.Keypoints(pose[None, :, :2] * 200 + 300, np.ones((1, 19)))


@pytest.mark.parametrize("name", LIFTERS)
@pytest.mark.parametrize(
    "orientation",
    [
        np.eye(3),
        build_axis_rotation("y", 180),
        build_axis_rotation("z", 180),
        build_axis_rotation("z", 90) @ build_axis_rotation("x", 40),
    ],
    ids=["front", "back", "handstand", "lying"],
)
def test_lifter_handles_any_orientation(name, orientation):
    pose = geometry.canonical(synthetic.get_pose(2).pose) @ orientation
    person = project_pose(pose)
    poses = posehub.lifter(name).lift(person)
    assert geometry.mpjpe(poses.best[0], pose) < 0.15
    assert np.linalg.norm(poses.xy - person.xy, axis=-1).mean() < 8
    assert geometry.torso_frame(poses.best[0])[2] @ geometry.torso_frame(pose)[2] > 0.5


@pytest.mark.parametrize("name", LIFTERS)
@pytest.mark.parametrize("index", [101, 201, 601])
def test_hidden_legs_are_straight_and_uncertain(name, index):
    person = synthetic.get_pose(index).to_keypoints().drop_optional_fields()
    full_body = posehub.lifter(name).lift(person)
    upper_body = posehub.lifter(name).lift(person.mask_joints([j for j in range(19) if j not in skeleton.LEGS]))
    ankles = skeleton.joints("ankle")
    thighs, shins = geometry.unit(geometry.bones(upper_body.best[0]))[4:8].reshape(2, 2, 3)
    assert np.degrees(np.arccos((thighs * shins).sum(1))).max() < 70  # a squat bends the knees past 90 degrees
    assert upper_body.doubt[0, ankles].mean() > 1.5 * full_body.doubt[0, ankles].mean()


@pytest.mark.parametrize("name", LIFTERS)
def test_hypothesis_count_is_configurable_and_validated(name):
    people, _ = testing.sample_people()
    assert posehub.lifter(name).lift(people[:2], hypotheses=200).hypotheses.shape == (2, 200, 19, 3)
    with pytest.raises(posehub.InputError, match="between 1 and"):
        posehub.lifter(name).lift(people, hypotheses=0)
