import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from posehub import geometry, skeleton, synthetic
from posehub.training.rendering import drawings, props
from posehub.training.rendering.clothes import sample_materials
from posehub.training.rendering.poses import sample_cameras
from posehub.training.rendering.rasterizer import EMPTY, rasterize
from posehub.training.rendering.renderer import IMAGE_SIZE, render_people
from posehub.training.rendering.rig import pose_bodies
from posehub.training.rendering.views import SceneRenderer, iter_rendered_views


@pytest.fixture(scope="module")
def renderer(training_data_directory, opengl):
    return SceneRenderer(training_data_directory)


def sample_camera_poses(seed, count=6):
    rng = np.random.default_rng(seed)
    poses = np.array([synthetic.get_pose(number).pose for number in rng.integers(2000, size=count)])
    return poses @ sample_cameras(count, rng), rng


def get_alpha_at_joints(rgba, xy):
    x, y = ((xy[:, skeleton.LIMB_JOINTS] + 1) * IMAGE_SIZE / 2).long().unbind(2)
    return rgba[torch.arange(len(rgba))[:, None], 3, y, x]


@given(st.integers(0, 999))
def test_rig_limbs_follow_target_pose(renderer, seed):
    poses, rng = sample_camera_poses(seed)
    _, keypoints = pose_bodies(
        renderer.bodies, rng.integers(len(renderer.bodies.vertices), size=len(poses)), poses, rng
    )
    expected, actual = (geometry.unit(geometry.bones(pose)[:, :8]) for pose in (poses, keypoints))
    # The shoulder keypoints are slightly offset from the rig's joints.
    assert (expected * actual).sum(-1).min() > np.cos(np.radians(12))


def test_rasterizer_keeps_nearest_triangle():
    points = torch.tensor([[[0, 0, 2], [8, 0, 2], [0, 8, 2], [0, 0, 1], [4, 0, 1], [0, 4, 1]]]).float()
    buffer = rasterize(points, torch.tensor([[0, 1, 2], [3, 4, 5]]), 8)[0]
    assert (buffer[1, 1] & 1, buffer[1, 5] & 1, buffer[7, 7]) == (1, 0, EMPTY)


def test_keypoints_lie_on_rendered_body_and_on_stick_figure(renderer):
    torch.manual_seed(0)
    poses, rng = sample_camera_poses(0, 12)
    transforms, keypoints = pose_bodies(renderer.bodies, renderer.body_indices[:12], poses, rng)
    arrays = transforms, keypoints, [sample_materials(rng) for _ in poses], np.zeros((12, props.VERTEX_COUNT, 3))
    tensors = [torch.tensor(np.array(array), dtype=torch.float32) for array in arrays]
    rgba, xy, _ = render_people(renderer.meshes, torch.zeros(1, 3, 256, 256).byte(), torch.arange(12), *tensors)
    assert get_alpha_at_joints(rgba, xy).min() > 0 and 0.05 < rgba[:, 3].float().mean() / 255 < 0.5
    strokes, xy = drawings.draw_stick_figures(xy)
    # The strokes are displaced by a few pixels.
    assert get_alpha_at_joints(torch.nn.functional.max_pool2d(strokes, 13, 1, 6), xy).min() > 0.5


def test_wheelchair_seats_its_pose():
    standing = np.repeat(synthetic.get_pose(601).pose[None], 400, 0)
    poses = standing.copy()
    vertices, _ = props.add_props(poses, np.random.default_rng(0))
    is_seated = (poses != standing).any((1, 2))
    assert 0 < is_seated.sum() < vertices.any((1, 2)).sum() < 50 and vertices[is_seated].any((1, 2)).all()
    knee_flexion = geometry.bend(poses[is_seated], *skeleton.joints("left_hip", "left_knee", "left_ankle"))
    assert np.median(knee_flexion) == pytest.approx(80, abs=15)


def test_rendered_views_pair_poses_and_scenes(training_data_directory, opengl):
    views = list(iter_rendered_views(training_data_directory, sample_camera_poses(0)[0], 8))
    assert [view.person for view in views] == [0, 1, 2, 3] * 2
    assert [view.photo for view in views] == ["rendered/0"] * 4 + ["rendered/1"] * 4
    poses = np.array([view.truth[:, [0, 1, 3]] for view in views])
    poses *= skeleton.ADULT_BONES / geometry.bone_total(poses)
    errors = geometry.pa_mpjpe(poses[:4, None], poses[None, 4:])
    assert errors.argmin(1).tolist() == [0, 1, 2, 3] and errors.diagonal().max() < 0.05
