"""Every person of a gallery in the context of their photo, for searches by text, by view and in pairs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posehub import skeleton
from posehub.retrieval.layout import PersonLayouts
from posehub.retrieval.pairs import PairGeometry, list_pairs
from posehub.retrieval.views import classify_views

# A person's weight by their size relative to the photo's main person, and by their joints' mean confidence.
WEIGHT_BY_RELATIVE_SIZE = (0.3, 0.8), (0.4, 0.9)
WEIGHT_BY_CONFIDENCE = (0.3, 0.7), (0.6, 1.0)


@dataclass(frozen=True)
class Scenes:
    """N people: their `layouts`, and [N] arrays about the photo or video frame that each is in.

    frame_ids: from 0, shared by the people of one frame. person_indices: the rank in that frame by prominence, from 0.
    labels: the photo's label, which describes only its main person.
    """

    layouts: PersonLayouts
    frame_ids: np.ndarray
    person_indices: np.ndarray
    labels: np.ndarray

    @cached_property
    def views(self) -> np.ndarray:
        """[N]: each person's index in `VIEWS`."""
        return classify_views(self.layouts.bodies)

    @cached_property
    def main_indices(self) -> np.ndarray:
        """[frames], ascending: the index of the most prominent person of each frame."""
        order = np.lexsort([self.person_indices, self.frame_ids])
        return np.sort(order[np.unique(self.frame_ids[order], return_index=True)[1]])

    @cached_property
    def class_sizes(self) -> np.ndarray:
        """[frames]: for each of `main_indices`, how many of them have the same label."""
        _, inverse, counts = np.unique(self.labels[self.main_indices], return_inverse=True, return_counts=True)
        return counts[inverse]

    @cached_property
    def size_weights(self) -> np.ndarray:
        """[N] in 0..1: 1 for a frame's main person, and less for a small person in its background."""
        scales, main_scales = self.layouts.pixels_per_metre, np.ones(len(self.frame_ids))
        main_scales[self.frame_ids[self.main_indices]] = scales[self.main_indices]
        weights = np.interp(scales / main_scales[self.frame_ids], *WEIGHT_BY_RELATIVE_SIZE)
        weights[self.main_indices] = 1
        return weights

    @cached_property
    def prominence(self) -> np.ndarray:
        """[N] in 0..1: `size_weights`, lowered where the detector is uncertain of the joints that it saw."""
        confidence = self.layouts.confidence[:, skeleton.LIMB_JOINTS]
        mean_confidence = confidence.sum(1) / np.count_nonzero(confidence, axis=1).clip(1)
        return self.size_weights * np.interp(mean_confidence, *WEIGHT_BY_CONFIDENCE)

    @cached_property
    def pairs(self) -> np.ndarray:
        """[P, 2]: the indices of people who share a frame."""
        return list_pairs(self.frame_ids, self.person_indices)

    @cached_property
    def pair_geometry(self) -> PairGeometry:
        """The geometry of `pairs`."""
        return PairGeometry.from_layouts(self.layouts, self.pairs)
