"""A detector, a lifter and a matcher that are resolved and checked once."""

from dataclasses import dataclass

from posehub.inference.inputs import QueryLike
from posehub.inference.people import detect
from posehub.methods import Detector, Lifter, Matcher, registry, validation
from posehub.structures import Keypoints, Poses


@dataclass(frozen=True, init=False)
class Pipeline:
    """Three methods that can work together. Creating one loads no weights. Pipelines of the same instances are equal.

    detector, lifter, matcher: each an instance, a spec (NAME[@WEIGHTS][,SETTING=VALUE]...), or None for the default.
    device: the torch device of the methods that are not given as instances.

    Raises MethodError for an unknown name, and InputError if `matcher` needs 3D poses and `lifter` gives none.
    """

    detector: Detector
    lifter: Lifter
    matcher: Matcher

    def __init__(
        self,
        detector: str | Detector | None = None,
        lifter: str | Lifter | None = None,
        matcher: str | Matcher | None = None,
        device: str | None = None,
    ) -> None:
        object.__setattr__(self, "detector", registry.detector(detector, device))
        object.__setattr__(self, "lifter", registry.lifter(lifter, device))
        object.__setattr__(self, "matcher", registry.matcher(matcher, device))
        validation.check_compatibility(self.lifter, self.matcher)

    def detect(self, source: QueryLike, max_people: int | None = None) -> Keypoints:
        """Return at most `max_people` of the people in `source`, the main person first."""
        return detect(source, self.detector, most=max_people)

    def lift(self, people: Keypoints) -> Poses:
        """Return the lifter's poses of `people`, as the matcher takes them: flat if the lifter gives no 3D."""
        return validation.lift(self.lifter, people)
