"""A whole gallery in memory, for developing or analysing a method."""

from dataclasses import dataclass

import numpy as np

from posehub.structures import Keypoints, Poses


@dataclass(frozen=True)
class Arrays:
    """A gallery's N people.

    photos: [N], the photo's name. person: [N], the index in that photo, from 0.
    labels: [N], the photo's label for its main person, and empty for the others.
    keypoints: with the fields that all of them have. poses: a lifter's. codes: [N, ...], a matcher's embeddings.
    """

    photos: np.ndarray
    person: np.ndarray
    labels: np.ndarray
    keypoints: Keypoints
    poses: Poses
    codes: np.ndarray
