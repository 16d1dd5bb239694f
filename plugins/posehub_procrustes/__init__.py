"""The `procrustes` matcher: weighted Procrustes alignment of 3D joints."""

from collections.abc import Callable

import numpy as np

import posehub
from posehub import geometry, skeleton

HIDDEN_JOINT_WEIGHT = 0.1  # for a joint that is not visible, which the lifter had to infer


class Procrustes(posehub.Matcher):
    """3D joint positions, weighted by confidence, compared after the best rotation about the vertical axis."""

    name = "procrustes"
    invariances = ("shift", "scale", "turn")
    tilt = posehub.Setting(
        20.0, "Degrees by which the two cameras' tilt and roll may differ.", low=0, high=60, recompute=False
    )

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return each body joint's position in metres and its weight, [N, 16, 4]."""
        weights = geometry.weakest(people.confidence, skeleton.BODY).clip(HIDDEN_JOINT_WEIGHT)
        return np.concatenate([geometry.body(poses.best), weights[..., None]], -1)

    def distances(self, queries: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        query_weights = queries[..., 3] * (1 if weights is None else geometry.weakest(weights, skeleton.BODY))
        tilt = float(np.radians(self.tilt))
        return 1 - geometry.turned_similarity(queries[..., :3], query_weights, codes[..., :3], codes[..., 3], tilt)

    def vectors(self, codes: np.ndarray) -> np.ndarray:
        return geometry.shape_vectors(codes[..., :3])


@posehub.hookimpl
def register_matchers(register: Callable[[type[posehub.Matcher]], None]) -> None:
    register(Procrustes)
