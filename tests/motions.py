"""Pose sequences with known joint angles, made without a detector."""

import numpy as np

import posehub
from exercises import make_exercise_sequence, make_phases
from posehub import geometry
from posehub.comparison import Reference
from posehub.retrieval import Options
from posehub.synthetic.sampling import build_axis_rotation
from posehub.temporal import PoseSequence


def build_sequence(poses, yaw=0, noise=0.005, seed=0):
    """Return `poses` [T, 19, 3] at ten frames a second, seen from `yaw` degrees, with `noise` metres of jitter."""
    poses = poses @ build_axis_rotation("y", yaw) + np.random.default_rng(seed).normal(0, noise, poses.shape)
    people = posehub.Keypoints(poses[..., :2] * 100, np.ones(poses.shape[:2]))
    return PoseSequence("the video", None, np.arange(len(poses)) / 10, people, posehub.Poses.of(people, poses))


def perform_exercise(exercise, count, seed=0, depth=1.0, period=2.0, yaw=0, mirrored=False):
    """Return the sequence of `count` repetitions of `exercise` at an uneven tempo, and its true phases."""
    phases = make_phases(count, np.random.default_rng(seed), period)
    poses = make_exercise_sequence(exercise, phases, depth)
    return build_sequence(geometry.mirror(poses) if mirrored else poses, yaw, seed=seed), phases


def prepare_reference(sequence, **options):
    return Reference(sequence, posehub.lifter(), posehub.matcher(), Options(**options))
