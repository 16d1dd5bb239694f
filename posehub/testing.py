"""Conformance checks for detectors, lifters and matchers. `posehub plugins check` runs them, and so can pytest:

@pytest.mark.parametrize("check", checks("matcher"))
def test_my_matcher(check):
    check(posehub.matcher("my-matcher"))
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from posehub import geometry, skeleton
from posehub.errors import PoseHubError
from posehub.media import read_photo
from posehub.methods import Detector, Lifter, Matcher, Method, validation
from posehub.structures import Keypoints, Poses
from posehub.synthetic import builtin_gallery, get_pose
from posehub.synthetic.sampling import build_axis_rotation

__all__ = [
    "SLOW_SECONDS",
    "Check",
    "a_pose_is_nearest_to_itself",
    "batched_input",
    "checks",
    "declared_invariances",
    "determinism",
    "empty_input",
    "finds_a_person",
    "hidden_joints",
    "metres_at_the_pelvis",
    "run_checks",
    "sample_people",
    "shapes",
    "speed",
]

Check = Callable[[Any], None]
_CHECKS: dict[str, list[Check]] = defaultdict(list)
_SAMPLE_IMAGE = "one_hand_on_hip/camera_1/00.webp"
SLOW_SECONDS = 2.0
_ALLOWED_INVARIANCES = {
    "detector": ("mirror",),
    "lifter": ("shift", "scale", "mirror"),
    "matcher": ("shift", "scale", "turn", "mirror"),
}


def checks(kind: str) -> list[Check]:
    """Return the checks for `kind`: "detector", "lifter" or "matcher".

    Each check takes a method, and raises AssertionError or MethodError with a message that says what to fix.
    """
    return list(_CHECKS[kind])


def run_checks(method: Method) -> Iterator[tuple[str, str | None]]:
    """Run every check on `method`, and yield each check's title with its failure message, or None if it passed."""
    for check in checks(method.kind):
        try:
            check(method)
        except (AssertionError, PoseHubError) as error:
            yield check.__name__.replace("_", " "), str(error)
        else:
            yield check.__name__.replace("_", " "), None


def _register_for(*kinds: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        for kind in kinds:
            _CHECKS[kind].append(check)
        return check

    return register


def _require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _is_close(a: np.ndarray, b: np.ndarray, tolerance: float = 0.01) -> bool:
    return a.shape == b.shape and np.abs(a - b).max(initial=0) <= tolerance * np.abs(a).max(initial=0) + 1e-6


@cache
def sample_people() -> tuple[Keypoints, Poses]:
    """Return the keypoints and the true 3D poses of twelve different synthetic people."""
    samples = [get_pose(number) for number in (0, 100, 400, 600, 700, 930, 1060, 1130, 1250, 1320, 1640, 1830)]
    people, best = Keypoints.join([f.to_keypoints() for f in samples]), np.array([f.pose @ f.camera for f in samples])
    hypotheses = best[:, None] + np.random.default_rng(0).normal(0, 0.02, (len(best), 8, skeleton.COUNT, 3))
    return people, Poses.of(people, best, hypotheses)


@cache
def _load_sample_image(name: str = _SAMPLE_IMAGE) -> Image.Image:
    return read_photo(builtin_gallery.read_image(name)).image


def _run_method(method: Lifter | Matcher, people: Keypoints, poses: Poses) -> np.ndarray:
    return (
        validation.lift(method, people).best if isinstance(method, Lifter) else validation.embed(method, people, poses)
    )


def _compute_sample_distances(matcher: Matcher, people: Keypoints, poses: Poses) -> np.ndarray:
    """Return the distances under `matcher` from `people` with `poses` to each of `sample_people()`."""
    return validation.compute_distances(
        matcher, validation.embed(matcher, people, poses), validation.embed(matcher, *sample_people())
    )


@_register_for("detector")
def finds_a_person(detector: Detector) -> None:
    """Check that `detector` finds the person in a sample image, with a median joint error under 20 pixels."""
    people = validation.detect(detector, _load_sample_image())
    _require(len(people), "no person was detected in a clear image of one; `detect` receives an RGB Pillow image")
    error = np.linalg.norm(people.xy[0] - builtin_gallery.load_keypoints()[_SAMPLE_IMAGE].xy[0], axis=1)[
        skeleton.LIMB_JOINTS
    ]
    _require(np.median(error) < 20, "the joints are misplaced; return pixels, in the order of skeleton.NAMES")


@_register_for("lifter")
def metres_at_the_pelvis(lifter: Lifter) -> None:
    """Check that the poses from `lifter` are in metres, with the pelvis at the origin."""
    best = validation.lift(lifter, sample_people()[0]).best
    message = "build the result with posehub.Poses.of(people, best)"
    _require(np.abs(best - geometry.at_pelvis(best)).max() < 0.01, f"the pelvis must be at the origin; {message}")
    _require(
        (np.abs(geometry.bone_total(best) / skeleton.ADULT_BONES - 1) < 0.5).all(), f"lengths must be metres; {message}"
    )


@_register_for("matcher")
def shapes(matcher: Matcher) -> None:
    """Check the output shapes of the `embed`, `distances` and `vectors` methods of `matcher`."""
    embeddings = validation.embed(matcher, *sample_people())
    validation.compute_distances(matcher, embeddings[:2], embeddings)
    validation.compute_vectors(matcher, embeddings)
    validation.compute_vectors(matcher, embeddings[:2], np.ones(skeleton.COUNT, np.float32))
    if validation.accepts_joint_weights(matcher):
        validation.compute_distances(
            matcher, embeddings[:2], embeddings, np.isin(range(skeleton.COUNT), skeleton.ARMS).astype("f4")
        )


@_register_for("matcher")
def a_pose_is_nearest_to_itself(matcher: Matcher) -> None:
    """Check that `matcher` ranks each pose first for itself, and that `probability` never increases with distance."""
    distances = _compute_sample_distances(matcher, *sample_people())
    _require((distances.argmin(1) == np.arange(len(distances))).all(), "`distances` must be smaller for closer poses")
    scores = validation.compute_probability(matcher, np.sort(distances.ravel()))
    _require(scores is None or (np.diff(scores) <= 1e-6).all(), "`probability` must not increase with the distance")


@_register_for("detector", "lifter", "matcher")
def determinism(method: Detector | Lifter | Matcher) -> None:
    """Check that two runs of `method` give the same result."""

    def run_once() -> np.ndarray:
        if isinstance(method, Detector):
            return validation.detect(method, _load_sample_image()).xy
        return (
            validation.lift(method, sample_people()[0]).hypotheses
            if isinstance(method, Lifter)
            else _compute_sample_distances(method, *sample_people())
        )

    _require(
        _is_close(run_once(), run_once(), 1e-5),
        "two runs differ; seed any randomness inside the call, and put networks in eval()",
    )


@_register_for("detector", "lifter", "matcher")
def empty_input(method: Detector | Lifter | Matcher) -> None:
    """Check that `method` accepts zero people or, if it is a detector, finds none in a blank image."""
    if isinstance(method, Detector):
        blank = Image.new("RGB", (200, 150), "grey")
        _require(not len(validation.detect(method, blank)), "for a blank image, return posehub.Keypoints.nobody()")
        return
    people, poses = sample_people()
    try:
        empty_result = _run_method(method, people[:0], poses[:0])
        if isinstance(method, Matcher):
            validation.compute_distances(method, _run_method(method, people, poses), empty_result)
    except PoseHubError as error:
        raise AssertionError(f"N may be 0, where reshape(N, -1) fails; give every size explicitly. {error}") from error


@_register_for("detector", "lifter", "matcher")
def batched_input(method: Detector | Lifter | Matcher) -> None:
    """Check that the result of `method` for one input does not depend on the rest of the batch."""
    message = "a result depends on the rest of its batch; do not normalise or draw random numbers across the first axis"
    if isinstance(method, Detector):
        second = validation.detect_many(
            method, [_load_sample_image("arms_raised/camera_1/00.webp"), _load_sample_image()]
        )[1]
        _require(_is_close(second.xy, validation.detect(method, _load_sample_image()).xy), message)
        return
    people, poses = sample_people()
    batched = _run_method(method, people, poses)
    _require(all(_is_close(batched[i : i + 1], _run_method(method, people[i], poses[i])) for i in (0, 5)), message)
    if isinstance(method, Matcher):
        _require(
            _is_close(
                validation.compute_distances(method, batched, batched)[2:4, 5:],
                validation.compute_distances(method, batched[2:4], batched[5:]),
            ),
            message,
        )


@_register_for("lifter", "matcher")
def hidden_joints(method: Lifter | Matcher) -> None:
    """Check that `method` ignores the coordinates of invisible joints, and accepts people with no visible joint."""
    people, poses = sample_people()
    upper = people.drop_optional_fields().mask_joints(skeleton.PARTS["upper"])
    corrupted = replace(upper, xy=np.where(upper.visible[..., None], upper.xy, 9999))
    is_unchanged = _is_close(_run_method(method, upper, poses), _run_method(method, corrupted, poses))
    _require(is_unchanged, "the result depends on the undefined xy of invisible joints; mask it with people.visible")
    _run_method(method, people.mask_joints([]), poses)


@_register_for("detector", "lifter", "matcher")
def declared_invariances(method: Detector | Lifter | Matcher) -> None:
    """Check that `method` has each invariance in its `invariances` attribute."""
    people, poses = sample_people()
    for name in method.invariances:
        allowed = _ALLOWED_INVARIANCES[method.kind]
        _require(name in allowed, f"a {method.kind} cannot declare the invariance {name!r}; choose from {allowed}")
        scale, shift = (2.5, (0, 0)) if name == "scale" else (1, (300, -70))
        new_people, new_poses = people.scale_and_translate(scale, shift), replace(poses, xy=poses.xy * scale + shift)
        if name == "turn":
            yaw_rotation = build_axis_rotation("y", 70)
            new_people = people
            new_poses = replace(poses, best=poses.best @ yaw_rotation, hypotheses=poses.hypotheses @ yaw_rotation)
        if name == "mirror":
            new_people, new_poses = people.mirrored(), poses.mirrored()
        if isinstance(method, Detector):
            image = _load_sample_image()
            flipped = (
                validation.detect(method, ImageOps.mirror(image)).mirrored().scale_and_translate(1, (image.width, 0))
            )
            is_invariant = _is_close(validation.detect(method, image).xy, flipped.xy, 0.05)
        elif isinstance(method, Lifter):
            before = validation.lift(method, people)
            is_invariant = _is_close(
                (before.mirrored() if name == "mirror" else before).best, validation.lift(method, new_people).best
            )
        else:
            is_invariant = _is_close(
                _compute_sample_distances(method, people, poses),
                _compute_sample_distances(method, new_people, new_poses),
                0.03,
            )
        _require(
            is_invariant, f"the result changes under {name!r}; normalise the input, or remove it from `invariances`"
        )


@_register_for("detector", "lifter", "matcher")
def speed(method: Detector | Lifter | Matcher) -> None:
    """Check that `method` handles one query in under `SLOW_SECONDS`; a matcher gets a gallery of 2,000 people."""
    people, poses = sample_people()

    def run_query() -> None:
        if isinstance(method, Detector):
            validation.detect(method, _load_sample_image())
            return
        query = _run_method(method, people[0], poses[0])
        if isinstance(method, Matcher):
            validation.compute_distances(method, query, gallery)

    gallery = np.repeat(_run_method(method, people, poses), 167, 0) if isinstance(method, Matcher) else np.zeros(0)
    run_query()
    start = time.perf_counter()
    run_query()
    seconds = time.perf_counter() - start
    message = "load weights once, in a cached_property, and vectorize instead of looping over people"
    _require(seconds < SLOW_SECONDS, f"one query in a gallery of 2,000 took {seconds:.1f} s; {message}")
