"""The search options, and one person who is lifted and embedded under them."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from posehub import skeleton
from posehub.errors import InputError, MethodError, NobodyError
from posehub.inference import Pipeline, get_visible_part
from posehub.methods import Lifter
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.parts import PartMetric
from posehub.structures import Keypoints, Poses

ANGLES = ("any", "same", "other")
MAX_SAME_ANGLE, MIN_OTHER_ANGLE = 35, 45  # degrees between the directions that two torsos face


@dataclass(frozen=True)
class Options:
    """The options of a search.

    mirror: whether the query's mirror image matches too.
    part: the body part to compare: "whole", "upper", "arms" or "legs".
    angle: the camera angles to admit, relative to the query's: "any", "same" or "other".
    """

    mirror: bool = True
    part: str = "whole"
    angle: str = "any"

    def __post_init__(self) -> None:
        for name, choices in (("part", skeleton.PARTS), ("angle", ANGLES)):
            if getattr(self, name) not in choices:
                raise InputError(f"there is no {name} {getattr(self, name)!r}; choose from: {', '.join(choices)}")

    def supports_lifter(self, lifter: Lifter) -> bool:
        """Return whether these options can be applied with `lifter`: the camera angle comes from the 3D pose."""
        return self.angle == "any" or lifter.gives_3d

    def check_lifter(self, lifter: Lifter) -> None:
        """Raise MethodError unless `supports_lifter(lifter)`."""
        if not self.supports_lifter(lifter):
            raise MethodError(f"angle={self.angle!r} needs 3D poses, and the lifter {lifter.name} gives none")


class Query:
    """One person and, with `options.mirror`, their mirror image: V = 1 or 2 versions, each with an embedding.

    person: a batch of one. If their legs or their arms are hidden, the visible half is compared.
    poses: the person's 3D pose, in place of the lifter's. name: the input's name, for error messages.
    view: a rotation [3, 3]; `options.angle` is measured as if the pose were `pose @ view`.
    """

    def __init__(
        self,
        person: Keypoints,
        pipeline: Pipeline,
        options: Options,
        poses: Poses | None = None,
        name: str = "the query",
        view: np.ndarray | None = None,
    ) -> None:
        options.check_lifter(pipeline.lifter)
        part = get_visible_part(person, options.part)
        if part is None:
            limbs = {"whole": "arms or legs", "legs": "legs"}.get(options.part, "arms")
            raise NobodyError(name, f"too little of the person is visible: their {limbs} cannot be seen")
        self.pipeline, self.lifter, self.options = pipeline, pipeline.lifter, options
        self.metric = PartMetric(pipeline.matcher, part)
        self.people = Keypoints.join([person, person.mirrored()]) if options.mirror else person
        if poses is None and "mirror" not in self.lifter.invariances:
            self.poses = pipeline.lift(self.people)
        else:
            poses = pipeline.lift(person) if poses is None else poses
            self.poses = Poses.join([poses, poses.mirrored()]) if options.mirror else poses
        self.embeddings = self.metric.embed(self.people, self.poses)
        self.descriptors = Descriptors.from_poses(self.people, self.poses)
        self._is_excluded = np.zeros(len(self.embeddings), bool)
        if view is not None:
            facing = self.descriptors.facing[0] @ view * np.array([[1, 1, 1], [-1, 1, 1]])
            self.descriptors = replace(self.descriptors, facing=facing[: len(self.embeddings)])

    def restrict_to_version(self, mirrored: bool) -> "Query":
        """Return a copy that matches only as the mirror image if `mirrored`, else only as the original."""
        restricted = copy.copy(self)
        restricted._is_excluded = np.arange(len(self.embeddings)) != mirrored
        return restricted

    def apply_filters(self, distances: np.ndarray, others: Descriptors) -> np.ndarray:
        """Return `distances` [V, G], set to infinity for those of `others` that the options exclude."""
        if self._is_excluded.any():
            distances = np.where(self._is_excluded[:, None], np.inf, distances)
        if self.options.angle != "any":
            cosines = self.descriptors.compute_facing_cosines(others)
            if self.options.angle == "other":  # flipping the query's photo gives the opposite profile anyway
                cosines = np.maximum(cosines, self.descriptors.facing * (-1, 1, 1) @ others.facing.T)
            degrees = np.degrees(np.arccos(cosines.clip(-1, 1)))
            is_admitted = degrees < MAX_SAME_ANGLE if self.options.angle == "same" else degrees > MIN_OTHER_ANGLE
            distances = np.where(is_admitted, distances, np.inf)
        if self.metric.part != "whole":
            distances = np.where(others.shows_part(self.metric.part), distances, np.inf)
        return distances

    def compute_distances(self, embeddings: np.ndarray, others: Descriptors) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances [G] to `embeddings` (infinite if excluded), and whether each is the mirror image's."""
        return self.select_versions(self.metric.compute_distances(self.embeddings, embeddings), others)

    def select_versions(self, distances: np.ndarray, others: Descriptors) -> tuple[np.ndarray, np.ndarray]:
        """Reduce the matcher's `distances` [V, G] from each version to the results of `compute_distances`."""
        distances = self.apply_filters(distances, others)
        original, mirrored = distances[0], distances[-1]
        # With a mirror-invariant matcher, a rounding error must not mark a match as mirrored.
        return np.minimum(original, mirrored), mirrored < original * (1 - np.copysign(1e-4, original)) - 1e-6
