"""Repetitions, joint angles, alignment and the speed of practice: python benchmarks/practice.py DATA"""

import itertools
import resource
import time
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import click
import numpy as np

import posehub
from exercises import EXERCISES, make_exercise_sequence, make_phases, measure_phase_error
from posehub import geometry, skeleton
from posehub.comparison import LiveSession, Reference, load_subject
from posehub.media import Video
from posehub.retrieval import Options
from posehub.synthetic.sampling import build_axis_rotation
from posehub.temporal import PoseSequence, analyze_sequence
from posehub.temporal.alignment import align_motions
from posehub.temporal.angles import PAIRED_JOINTS, compute_joint_angles, interpolate_frames
from posehub.temporal.smoothing import smooth_poses

# Whole repetitions, model-labelled. For high knees a repetition is one step of each leg.
REPETITION_COUNTS = {
    "squat_home": 3,
    "squat_front": 5,
    "squat_barbell": 5,
    "pushup_left": 12,
    "jacks_river": 4,
    "pushup_decline": 6,
    "legpress_rotated90": 8,
    "high_knees": 9,
    "floor_workout": 5,
    "lunge_mirror": 1,
    "lunge_wall": 1,
    "two_people": 0,
}
SAME_EXERCISE = [
    ("squat_home", "squat_front", "squat_barbell"),
    ("pushup_left", "pushup_decline"),
    ("lunge_mirror", "lunge_wall"),
]


def find_clip(data: Path, name: str) -> Path:
    return next((data / "videos").glob(f"{name}.*"))


@cache
def load_clip(data: Path, name: str) -> PoseSequence:
    return load_subject(find_clip(data, name), 0, name, posehub.detector(), posehub.lifter())


def prepare_reference(sequence: PoseSequence) -> Reference:
    return Reference(sequence, posehub.lifter(), posehub.matcher(), Options())


def align_sequences(query: PoseSequence, reference: PoseSequence):
    return align_motions(query.motion, query.repetition_sets, reference.motion, reference.repetition_sets)


def correlate_hip_heights(query: PoseSequence, reference: PoseSequence) -> float:
    """Return the correlation of the hips' heights in the two pictures, after alignment."""
    positions = align_sequences(query, reference).positions
    own, other = (s.people.xy[:, skeleton.HIPS, 1].mean(1) for s in (query, reference))
    is_aligned = np.isfinite(positions)
    return float(np.corrcoef(own[is_aligned], interpolate_frames(other, positions[is_aligned]))[0, 1])


def measure_counts(data: Path) -> str:
    counts = {name: len(analyze_sequence(load_clip(data, name)).repetitions) for name in REPETITION_COUNTS}
    return ", ".join(f"{name} {count} of {REPETITION_COUNTS[name]}" for name, count in counts.items())


def measure_real_pairs(data: Path) -> str:
    pairs = [pair for names in SAME_EXERCISE for pair in itertools.permutations(names, 2)]
    correlations = [correlate_hip_heights(*(load_clip(data, name) for name in pair)) for pair in pairs]
    others = [pair for pair in itertools.permutations(REPETITION_COUNTS, 2) if pair not in pairs]
    confused = [pair for pair in others if align_sequences(*(load_clip(data, n) for n in pair)).verdict == "same"]
    summary = ", ".join(f"{a}/{b} {correlation:.2f}" for (a, b), correlation in zip(pairs, correlations))
    return f"hip heights correlate at {summary}. Taken for the same movement: {confused} of {len(others)} other pairs"


def render_exercise(renderer, exercise: str, depth: float, rng: np.random.Generator):
    """Return a rendered person's estimated sequence, and the true phases [T] and poses [T, 19, 3] of its frames."""
    phases = make_phases(rng.integers(3, 5), rng, period=rng.uniform(1.3, 2))
    yaw = rng.uniform(50, 110) * rng.choice([-1, 1]) if exercise == "push_up" else rng.uniform(-80, 80)
    poses = (
        make_exercise_sequence(exercise, phases, depth)
        @ build_axis_rotation("y", yaw)
        @ build_axis_rotation("x", rng.uniform(0, 12))
    )
    images, _, truths = zip(*renderer.render_scene(geometry.at_pelvis(poses), rng))
    people = [detected[:1] for detected in posehub.detector().detect_many(images)]
    found = np.flatnonzero([len(person) for person in people])
    sequence = PoseSequence(
        exercise, None, found / 10, *smooth_poses(found / 10, posehub.Keypoints.join(people), posehub.lifter())
    )
    return sequence, phases[found], np.array(truths)[found][..., [0, 1, 3]]


def format_angle_errors(errors: dict[str, list[np.ndarray]]) -> str:
    means = {joint: np.nanmean(np.concatenate(values)) for joint, values in errors.items()}
    return ", ".join(f"{joint} {mean:.1f}" for joint, mean in means.items()) + " degrees"


def add_angle_errors(errors: dict[str, list[np.ndarray]], first: dict, second: dict) -> None:
    for name in first:
        errors[name.rpartition("_")[2]].append(np.abs(first[name] - second[name]).ravel())


def measure_rendered(data: Path) -> str:
    """For each exercise, two people with their own cameras and tempos, one of whom has 60% of the range."""
    from posehub.training.rendering.views import SceneRenderer

    renderer, rng, phase_errors = SceneRenderer(data), np.random.default_rng(11), []
    errors = {joint: [] for joint in (*PAIRED_JOINTS, "trunk")}
    for exercise in EXERCISES:
        people = [render_exercise(renderer, exercise, depth, rng) for depth in (1, 0.6)]
        for (query, phases, poses), (reference, reference_phases, _) in itertools.permutations(people):
            add_angle_errors(errors, query.motion.angles, compute_joint_angles(poses))
            alignment = align_sequences(query, reference)
            aligned = np.interp(alignment.positions, np.arange(len(reference_phases)), reference_phases)
            phase_errors.append(f"{exercise} {measure_phase_error(phases, aligned).mean():.3f} ({alignment.verdict})")
    return f"mean angle error: {format_angle_errors(errors)}. Phase error in repetitions: {', '.join(phase_errors)}"


def measure_cameras(data: Path, stride: int = 3) -> str:
    """The difference between the angles that two real cameras give for one instant, without smoothing."""
    errors = {joint: [] for joint in (*PAIRED_JOINTS, "trunk")}
    for take in sorted((data / "cameras").glob("*/")):
        first, second = sorted(take.iterdir())[:2]
        for name in sorted({f.name for f in first.iterdir()} & {f.name for f in second.iterdir()})[::stride]:
            people = posehub.Keypoints.join([posehub.detect(camera / name, most=1) for camera in (first, second)])
            if len(people) == 2:
                poses = posehub.lifter().lift(people).best
                add_angle_errors(errors, *(compute_joint_angles(pose) for pose in poses))
    return f"mean difference at {len(errors['trunk'])} instants: {format_angle_errors(errors)}"


def repeat_sequence(sequence: PoseSequence, seconds: int) -> PoseSequence:
    indices = np.arange(10 * seconds) % len(sequence.people)
    return replace(
        sequence, times=np.arange(10 * seconds) / 10, people=sequence.people[indices], poses=sequence.poses[indices]
    )


def measure_scaling(data: Path) -> str:
    """Comparing two tracked videos, with the advice for every moment. Tracking is linear by construction."""
    results = []
    for minutes in (1, 10):
        query, reference = (repeat_sequence(load_clip(data, name), 60 * minutes) for name in SAME_EXERCISE[0][:2])
        start = time.process_time()
        prepare_reference(reference).compare(query).as_dict()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        results.append(f"{minutes} min in {time.process_time() - start:.1f} CPU s, peak {peak} MB")
    return "; ".join(results)


def measure_live(data: Path) -> str:
    """One person's squats as camera frames, against another's playing video."""
    session = LiveSession(prepare_reference(load_clip(data, "squat_home")), posehub.detector())
    with closing(Video(find_clip(data, "squat_front"))) as video:
        frames = [(frame.to_photo(), frame.time) for frame in video.iter_frames(10)]
    start = time.process_time()
    updates = [session.update(photo, seconds, seconds % 10) for photo, seconds in frames]
    rate = len(frames) / (time.process_time() - start)
    return f"{rate:.0f} updates for each CPU second; counted {updates[-1].repetition_count} of 5"


MEASURES = {
    "counts": measure_counts,
    "pairs": measure_real_pairs,
    "rendered": measure_rendered,
    "cameras": measure_cameras,
    "live": measure_live,
    "scaling": measure_scaling,
}


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, type=click.Choice(list(MEASURES)), help="Only these measures.")
def main(data: Path, only: tuple[str, ...]) -> None:
    for name in only or MEASURES:
        print(f"{name:10}{MEASURES[name](data)}", flush=True)


if __name__ == "__main__":
    main()
