"""Validated calls into methods: any failure inside a plugin is raised as a MethodError that names it."""

import inspect
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from posehub.devices import sole_user
from posehub.errors import InputError, MethodError, PoseHubError
from posehub.methods.base import Detector, Lifter, Matcher, Method
from posehub.methods.protocols import SupportsBoxes
from posehub.structures import Keypoints, Poses

if TYPE_CHECKING:
    from PIL.Image import Image


@contextmanager
def wrap_method_errors(method: object, step: str = "") -> Iterator[None]:
    """Raise exceptions as a MethodError that names `method`. With a `step`, InputErrors are the method's too."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, PoseHubError) and not (step and isinstance(error, InputError)):
            raise
        context = f" in {step}" if step else ""
        raise MethodError(f"{method} failed{context}: {type(error).__name__}: {error}") from error


@contextmanager
def _guard_call(method: Method, step: str) -> Iterator[None]:
    with sole_user(method.device), wrap_method_errors(method, step):
        yield


def _validate_array(
    method: object, step: str, value: object, shape: Sequence[int], dimension_count: int | None
) -> np.ndarray:
    """Return `value` as float32. It must be finite, start with `shape`, and have `dimension_count` axes if given."""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiub":
        raise MethodError(f"{method} must return a numpy array of numbers from {step}, not {type(value).__name__}")
    if value.shape[: len(shape)] != tuple(shape) or dimension_count not in (None, value.ndim):
        expected = ", ".join(map(str, shape)) + ("" if dimension_count == len(shape) else ", ...")
        raise MethodError(f"{method} returned the shape {list(value.shape)} from {step}; it must be [{expected}]")
    array = value.astype(np.float32, copy=False)
    if not np.isfinite(array).all():
        raise MethodError(f"{method} returned NaN or infinity from {step}; look for a division by zero")
    return array


def _validate_keypoints(detector: Detector, people: object) -> Keypoints:
    """Return `people`, which must be Keypoints, with any features marked with the feature space of `detector`."""
    if not isinstance(people, Keypoints):
        raise MethodError(f"{detector} must return posehub.Keypoints, not {type(people).__name__}")
    return people if people.features is None else people.assign_feature_space(detector.feature_space)


def detect(detector: Detector, image: "Image", most: int | None = None) -> Keypoints:
    """Return at most `most` of the people in the RGB `image`."""
    with _guard_call(detector, "detect"):
        return _validate_keypoints(detector, detector.detect(image, most))[:most]


def detect_many(detector: Detector, images: Sequence["Image"], before: Sequence[Keypoints] = ()) -> list[Keypoints]:
    """Return the people in each of `images`. For video frames, `before` may hold each previous frame's people."""
    with _guard_call(detector, "follow_many" if before else "detect_many"):
        result = detector.follow_many(images, before) if before else detector.detect_many(images)
        return [_validate_keypoints(detector, people) for _, people in zip(images, result, strict=True)]


def get_max_concurrent_calls(detector: Detector) -> int:
    """Return how many batches indexing may pass to `detector` at once: 2 on a CPU if it `is_thread_safe`, else 1.

    The second batch uses the cores that would be idle while the first one's last images are detected.
    """
    return 2 if getattr(detector, "is_thread_safe", False) and detector.device == "cpu" else 1


def require_capability[Capability](detector: Detector, protocol: type[Capability], description: str) -> Capability:
    """Return `detector` as an instance of `protocol`, or raise a MethodError saying that it cannot `description`."""
    if not isinstance(detector, protocol):
        raise MethodError(f"{detector} cannot {description}")
    return detector


def detect_in_boxes(detector: Detector, image: "Image", boxes: np.ndarray) -> Keypoints:
    """Return one person for each of `boxes` [N, 4] in `image`. Raises MethodError unless `detector` SupportsBoxes."""
    capable = require_capability(detector, SupportsBoxes, "predict keypoints in given boxes")  # type: ignore[type-abstract]
    with _guard_call(detector, "in_boxes"):
        return _validate_keypoints(detector, capable.in_boxes(image, boxes))


def lift(lifter: Lifter, people: Keypoints, hypotheses: int | None = None) -> Poses:
    """Return one pose for each of `people`, with `hypotheses` hypotheses, or the default number of `lifter`."""
    with _guard_call(lifter, "lift"):
        poses = lifter.lift(people, hypotheses)
    if not isinstance(poses, Poses) or len(poses) != len(people):
        raise MethodError(f"{lifter} must return posehub.Poses with one pose for each of the {len(people)} people")
    return poses


def embed(matcher: Matcher, people: Keypoints, poses: Poses) -> np.ndarray:
    """Return the embeddings [N, ...] of `people` and their `poses`."""
    with _guard_call(matcher, "embed"):
        return _validate_array(matcher, "embed", matcher.embed(people, poses), [len(people)], None)


def accepts_joint_weights(matcher: Matcher) -> bool:
    """Return whether the `distances` of `matcher` has a `weights` parameter, for body parts."""
    return "weights" in inspect.signature(matcher.distances).parameters


def compute_distances(
    matcher: Matcher, queries: np.ndarray, embeddings: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return [Q, G] from `queries` to `embeddings`. `weights` [19] needs `accepts_joint_weights(matcher)`."""
    extra = {} if weights is None else {"weights": weights}
    with _guard_call(matcher, "distances"):
        return _validate_array(
            matcher, "distances", matcher.distances(queries, embeddings, **extra), [len(queries), len(embeddings)], 2
        )


def compute_vectors(matcher: Matcher, embeddings: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray | None:
    """Return the shortlist vectors [N, D] of `embeddings`, float32 or int8, or None. Queries pass `weights` [19]."""
    accepts_weights = "weights" in inspect.signature(matcher.vectors).parameters
    if weights is not None and not accepts_weights and not weights.all():
        return None
    extra = {"weights": weights} if accepts_weights else {}
    with _guard_call(matcher, "vectors"):
        if (result := matcher.vectors(embeddings, **extra)) is None:
            return None
        result = _validate_array(matcher, "vectors", result, [len(embeddings)], 2)
    return result.clip(-127, 127).round().astype(np.int8) if matcher.byte_vectors else result


def compute_probability(matcher: Matcher, distances: np.ndarray) -> np.ndarray | None:
    """Return the scores that `matcher` gives to `distances`, or None if it has no `probability`."""
    with _guard_call(matcher, "probability"):
        result = matcher.probability(distances)
        return (
            None
            if result is None
            else _validate_array(matcher, "probability", result, distances.shape, distances.ndim).clip(0, 1)
        )


def is_compatible(lifter: Lifter | type[Lifter], matcher: Matcher | type[Matcher]) -> bool:
    """Return whether `matcher` can use the poses of `lifter`."""
    return lifter.gives_3d or not matcher.needs_3d


def check_compatibility(lifter: Lifter, matcher: Matcher) -> None:
    """Raise InputError unless `is_compatible(lifter, matcher)`."""
    if not is_compatible(lifter, matcher):
        raise InputError(f"{matcher} needs 3D poses, which {lifter} does not give; choose another lifter")


def list_compatible_pairs(lifters: Sequence[Lifter], matchers: Sequence[Matcher]) -> list[tuple[Lifter, Matcher]]:
    """Return the distinct compatible pairs of `lifters` and `matchers`. Raises InputError if there is none."""
    pairs = list(dict.fromkeys(itertools.product(lifters, matchers)))
    if not (compatible := [pair for pair in pairs if is_compatible(*pair)]):
        check_compatibility(*pairs[0])
    return compatible
