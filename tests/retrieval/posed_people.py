"""Synthetic people with exact 3D poses, for tests that need no detector."""

import numpy as np

import posehub
from posehub.retrieval.layout import PersonLayouts
from posehub.synthetic.sampling import PoseTemplate, build_axis_rotation, sample_pose


def make_pose(arms="hanging", legs="straight", seed=0, **ranges):
    """Return a pose [19, 3] that faces a level camera. Which side gets the first of "a+b" depends on `seed`."""
    return sample_pose(
        PoseTemplate(arms, legs, **({"view": (0, 0), "look": (0, 0)} | ranges)), np.random.default_rng(seed)
    ).pose


def view_pose(pose, yaw=0, pitch=0):
    return pose @ build_axis_rotation("y", yaw) @ build_axis_rotation("x", pitch)


def make_people(poses, offsets=None):
    """Return the Keypoints and Poses of `poses`, whose pelvises are at `offsets` metres in the photo."""
    poses = np.array(poses)
    offsets = np.zeros((len(poses), 2)) if offsets is None else np.array(offsets)
    xy = 100 * (poses[..., :2] + offsets[:, None]) + 500
    people = posehub.Keypoints(xy, np.ones(poses.shape[:2]), depth=100 * poses[..., 2])
    return people, posehub.Poses.of(people, poses)


def make_layouts(poses, offsets=None):
    return PersonLayouts.from_people(*make_people(poses, offsets))
