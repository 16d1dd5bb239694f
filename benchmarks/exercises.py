"""Synthetic exercises with known joint angles and phase, for benchmarks and tests."""

import numpy as np

from posehub import geometry, skeleton, synthetic
from posehub.synthetic.sampling import build_axis_rotation

UPPER_BODY = [joint for joint in range(skeleton.COUNT) if joint not in skeleton.LEGS]
ARM_LENGTHS, LEG_LENGTHS = (0.28, 0.26), (0.42, 0.42)  # metres
EXERCISES = ("squat", "jumping_jack", "curl", "hip_hinge", "push_up", "knee_raise")


def set_limb(pose, limb, side, upper, lower):
    """Point the two bones of `limb` ("arm" or "leg") on `side` (0 is left), in place.

    `upper` and `lower` are (forward, outward) in degrees from hanging straight down.
    """
    chain, lengths = (skeleton.ARMS, ARM_LENGTHS) if limb == "arm" else (skeleton.LEGS, LEG_LENGTHS)
    root, middle, end = chain[side::2]
    for start, stop, length, (forward, outward) in zip((root, middle), (middle, end), lengths, (upper, lower)):
        sideways = build_axis_rotation("z", outward * (1 if side else -1))
        pose[stop] = pose[start] + np.array([0, length, 0]) @ build_axis_rotation("x", -forward) @ sideways


def make_standing_pose():
    """Return a pose [19, 3] that faces the camera, with straight legs and hanging arms."""
    pose = geometry.canonical(synthetic.get_example_pose(8).pose)
    for side in (0, 1):
        set_limb(pose, "arm", side, (0, 0), (0, 0))
        set_limb(pose, "leg", side, (0, 0), (0, 0))
    return pose


def make_exercise_pose(exercise, amount, repetition=0):
    """Return the pose [19, 3] of one of EXERCISES at `amount`: 0 is at rest, and 1 the full range of motion.

    A full squat bends the knees by 120 degrees. `knee_raise` changes sides with each `repetition`.
    """
    pose = make_standing_pose()
    for side in (0, 1):
        arm, leg = ((0, 10), (10, 10)), ((0, 5), (0, 5))
        if exercise == "squat":
            arm, leg = ((90, 0), (100, 0)), ((85 * amount, 10), (-35 * amount, 10))
        elif exercise == "jumping_jack":
            arm, leg = ((0, 10 + 150 * amount),) * 2, ((0, 2 + 20 * amount),) * 2
        elif exercise == "curl":
            arm = (0, 10), (10 + 120 * amount, 10)
        elif exercise == "hip_hinge":
            arm = ((80 * amount, 8),) * 2
        elif exercise == "push_up":
            arm = (75 - 95 * amount, 10), (75, 10)
        elif exercise == "knee_raise" and side == repetition % 2:
            leg = (90 * amount, 5), (0, 5)
        set_limb(pose, "arm", side, *arm)
        set_limb(pose, "leg", side, *leg)
    lean = {"squat": 35, "hip_hinge": 80}.get(exercise, 0) * amount
    pose[UPPER_BODY] = pose[UPPER_BODY] @ build_axis_rotation("x", lean)
    return pose @ build_axis_rotation("x", 69 + 13 * amount) if exercise == "push_up" else pose


def make_exercise_sequence(exercise, phases, depth=1.0):
    """Return poses [T, 19, 3] at `phases` [T], which count repetitions: whole numbers are at rest.

    `depth` is the fraction of the full range of motion. The lowest ankle is at y = 0.
    """
    amounts = depth * np.sin(np.pi * np.asarray(phases)) ** 2
    poses = np.array([make_exercise_pose(exercise, amount, int(phase)) for amount, phase in zip(amounts, phases)])
    ankles = poses[:, skeleton.joints("ankle")]
    return poses - np.c_[np.zeros(len(poses)), ankles[..., 1].max(1), ankles[..., 2].max(1)][:, None]


def make_phases(count, rng, period=2.0, rate=10):
    """Return the phases [T] of `count` repetitions of about `period` seconds, at `rate` frames a second.

    The tempo varies within and between repetitions, and there are pauses at rest.
    """
    durations, knots = [0.0, rng.uniform(0.3, 0.8)], [0.0, 0.0]
    for index in range(count):
        durations += [*(period / 2 * rng.uniform(0.75, 1.25, 2)), rng.uniform(0.01, 0.25) * period]
        knots += [index + 0.5, index + 1, index + 1]
    times = np.cumsum(durations)
    return np.interp(np.arange(0, times[-1], 1 / rate), times, knots)


def measure_phase_error(phases, aligned_phases):
    """Return the distance [T] between two arrays of phases in repetitions, ignoring whole ones, without the NaNs."""
    errors = np.abs((phases - aligned_phases + 0.5) % 1 - 0.5)
    return errors[np.isfinite(errors)]
