"""The `limbs` matcher."""

import numpy as np

import posehub
from posehub import geometry


class LimbsMatcher(posehub.Matcher):
    """The directions of the limbs, in the frame of the person's own torso."""

    name = "limbs"
    api_version = 1
    invariances = ("shift", "scale", "turn")
    legs = posehub.Setting(1.0, "The weight of the legs, relative to the arms.", low=0, high=4)

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return [N, 8, 3]: upper arms, forearms, thighs and shins. Embeddings are compared by cosine."""
        limbs = geometry.bones(geometry.canonical(poses.best))[:, :8]
        return geometry.unit(limbs) * np.repeat([1, self.legs], 4)[:, None]


@posehub.hookimpl
def register_matchers(register):
    register(LimbsMatcher)
