"""The `none` lifter, which returns the 2D keypoints with zero depth."""

from collections.abc import Callable

import numpy as np

import posehub
from posehub import geometry


class Flat(posehub.Lifter):
    """No lifting: the keypoints pass through, for matchers that need only 2D."""

    name = "none"
    gives_3d = False
    invariances = ("shift", "scale", "mirror")

    def lift(self, people: posehub.Keypoints, hypotheses: int | None = None) -> posehub.Poses:
        xy = geometry.centred(people.xy, people.visible) * people.visible[..., None]
        flat = posehub.Poses.of(people, np.pad(xy, ((0, 0), (0, 0), (0, 1))))
        return posehub.Poses(flat.best, flat.hypotheses, people.xy)


@posehub.hookimpl
def register_lifters(register: Callable[[type[posehub.Lifter]], None]) -> None:
    register(Flat)
