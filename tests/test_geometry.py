import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from posehub import geometry, skeleton, synthetic
from posehub.skeleton import Joint
from posehub.synthetic.sampling import build_axis_rotation
from samples import degrees, pose_indices, seeds


@given(pose_indices, degrees, degrees, st.floats(0.1, 10))
def test_aligned_error_ignores_rotation_and_scale(number, yaw, pitch, scale):
    pose = synthetic.get_pose(number).pose
    assert (
        geometry.pa_mpjpe(pose @ build_axis_rotation("y", yaw) @ build_axis_rotation("x", pitch) * scale + 3, pose)
        < 1e-5
    )
    assert geometry.mpjpe(pose * scale + 3, pose) < 1e-5
    assert geometry.pa_mpjpe(pose * (-1, 1, 1), pose) > 0.01


@given(pose_indices, degrees, st.floats(-15, 15))
def test_turned_similarity_allows_tilt_but_not_inversion(number, yaw, pitch):
    body, weights = geometry.body(synthetic.get_pose(number).pose)[None], np.ones((1, 16))

    def compute_similarity(matrix):
        return geometry.turned_similarity(body, weights, body @ matrix, weights, 0.4)[0, 0]

    assert compute_similarity(build_axis_rotation("y", yaw) @ build_axis_rotation("x", pitch)) > 0.99
    assert compute_similarity(build_axis_rotation("x", 180)) < 0.97


def test_mirror_negates_x_and_swaps_sides():
    pose = np.arange(57.0).reshape(19, 3)
    assert geometry.mirror(pose)[Joint.LEFT_WRIST].tolist() == [-30, 31, 32]
    assert geometry.mirror(pose)[Joint.NECK].tolist() == [-51, 52, 53]


def test_torso_frame_is_identity_when_facing_camera():
    pose = np.zeros((19, 3))
    pose[skeleton.SHOULDERS], pose[skeleton.HIPS] = [(0.2, -0.5, 0), (-0.2, -0.5, 0)], [(0.1, 0, 0), (-0.1, 0, 0)]
    np.testing.assert_allclose(geometry.torso_frame(pose), np.eye(3), atol=1e-6)
    np.testing.assert_allclose(geometry.canonical(pose @ build_axis_rotation("y", 50)), pose, atol=1e-6)


@given(seeds)
def test_build_rotation_matches_scipy(seed):
    rotation_vectors = np.random.default_rng(seed).normal(0, 2, (5, 3)) * np.arange(5)[:, None]
    expected = Rotation.from_rotvec(rotation_vectors).as_matrix().mT
    np.testing.assert_allclose(geometry.build_rotation(rotation_vectors), expected, atol=1e-6)


@given(seeds, st.sampled_from([-1, 0, 1]))
def test_rotate_between_maps_start_to_end(seed, parallel_sign):
    start, end = geometry.unit(np.random.default_rng(seed).normal(size=(2, 3)))
    end = start * parallel_sign if parallel_sign else end
    normal = np.cross(start, end)
    np.testing.assert_allclose(geometry.rotate_between(np.array([start, normal]), start, end), [end, normal], atol=1e-6)


@given(pose_indices, degrees)
def test_turn_towards_recovers_yaw(number, yaw):
    pose = synthetic.get_pose(number).pose
    target = pose @ build_axis_rotation("y", yaw)
    np.testing.assert_allclose(geometry.turn_towards(pose, target, np.ones(19)), target, atol=1e-6)


def test_bend_is_flexion_in_degrees():
    points = np.array([[0, 0], [0, 1], [1, 2], [0, 3]])
    assert [geometry.bend(points, 0, 1, end) for end in (2, 3)] == pytest.approx([45, 0], abs=0.02)
