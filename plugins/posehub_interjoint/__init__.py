"""The `interjoint` matcher, after Dass and Kansal."""

from collections.abc import Callable

import numpy as np

import posehub
from posehub import geometry, skeleton

_FIRST_JOINTS, _SECOND_JOINTS = np.triu_indices(len(skeleton.BODY), 1)


class Interjoint(posehub.Matcher):
    """The 120 distances between the 16 body joints in 3D, compared by cosine."""

    name = "interjoint"
    invariances = ("shift", "scale", "turn")

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return the pairwise joint distances as a unit vector, [N, 120]."""
        body = geometry.body(poses.best)
        return geometry.unit(np.linalg.norm(body[:, _FIRST_JOINTS] - body[:, _SECOND_JOINTS], axis=-1))

    def vectors(self, codes: np.ndarray) -> np.ndarray:
        return codes


@posehub.hookimpl
def register_matchers(register: Callable[[type[posehub.Matcher]], None]) -> None:
    register(Interjoint)
