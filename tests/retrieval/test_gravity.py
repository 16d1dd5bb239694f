import numpy as np
import pytest
from posed_people import make_layouts, make_people, make_pose, view_pose

from posehub import geometry
from posehub.retrieval.gravity import estimate_pitch, level_steep_poses, remove_pitch
from posehub.retrieval.views import VIEWS, classify_views

UPRIGHT_POSES = [make_pose("hip", "apart"), make_pose("raised", "kneeling"), make_pose("in_lap", "seated")]
LYING_POSE = make_pose(tip=(-90, -90), view=(90, 90))


@pytest.mark.parametrize("pitch", [-35, 0, 50, 70])
def test_pitch_is_recovered(pitch):
    poses = np.array([view_pose(pose, yaw, pitch) for pose in UPRIGHT_POSES for yaw in (0, 70, 200)])
    errors = np.abs(estimate_pitch(poses) - pitch).reshape(len(UPRIGHT_POSES), -1)
    # A tilted kneeling or seated pose can also be a valid level pose, so only standing is always recovered.
    assert errors[0].max() < 8 and np.median(errors) < 10


def test_pitch_is_invariant_to_mirroring_and_scale():
    poses = np.random.default_rng(0).normal(size=(20, 19, 3))
    np.testing.assert_allclose(estimate_pitch(poses), estimate_pitch(3 * geometry.mirror(poses)), atol=0.01)


def test_remove_pitch_inverts_camera_rotation():
    pose = UPRIGHT_POSES[0]
    np.testing.assert_allclose(remove_pitch(view_pose(pose, pitch=50)[None], np.array([50]))[0], pose, atol=1e-6)


def test_only_steep_poses_are_levelled():
    _, poses = make_people([view_pose(UPRIGHT_POSES[0], pitch=10), LYING_POSE, view_pose(UPRIGHT_POSES[0], pitch=55)])
    levelled = level_steep_poses(poses)
    np.testing.assert_array_equal(levelled.best[:2], poses.best[:2])
    assert geometry.torso_frame(levelled.best)[2, 1, 1] > 0.98


@pytest.mark.parametrize(
    ("yaw", "pitch", "expected"),
    [
        (0, 0, "front"),
        (-45, 5, "three-quarter"),
        (90, 0, "side"),
        (170, 0, "back"),
        (90, 50, "above"),
        (0, -35, "below"),
    ],
)
def test_views(yaw, pitch, expected):
    poses = [make_pose(arms, "apart") for arms in ("hanging", "raised", "crossed")]
    bodies = make_layouts([view_pose(pose, yaw, pitch) for pose in poses]).bodies
    assert {VIEWS[index] for index in classify_views(bodies)} == {expected}


def test_lying_or_bending_is_not_a_steep_view():
    bodies = make_layouts([LYING_POSE, make_pose(bend=(80, 80))]).bodies
    assert [VIEWS[index] for index in classify_views(bodies)] == ["side", "front"]
