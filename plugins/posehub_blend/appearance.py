"""Appearance distances: the detector's features under groups of joints, in a metric that separates poses."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from posehub import Keypoints, geometry, skeleton
from posehub.weights import Weights

STANDING_UPRIGHTNESS = (0.75, 0.9)  # over this range, a group's shortlist weight changes to its value for standing


def gather_features(people: Keypoints, joints: list[int]) -> np.ndarray:
    """Return [N, J * D]: the features of `joints`, each normalized to unit length."""
    assert people.features is not None
    return geometry.unit(people.features[:, joints]).reshape(len(people), len(joints) * people.features.shape[2])


def _multiply_rows(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return `rows @ matrix`. For a query and its mirror image, two matrix-vector products are faster than one."""
    return (rows[:, None] @ matrix)[:, 0] if len(rows) <= 2 else rows @ matrix


@dataclass(frozen=True)
class JointGroupProjection:
    """Embeds the features of `joints`: it subtracts `mean` [J * D] and multiplies by `matrix` [J * D, C].

    shortlist_weights: the group's weight in a shortlist vector, for a query that is not standing and for one that is.
    shortlist_width: the number of leading components that go into that vector.
    """

    joints: list[int]
    shortlist_weights: list[float]
    shortlist_width: int
    mean: np.ndarray
    matrix: np.ndarray

    @cached_property
    def input_name(self) -> str:
        """The ranker input to which this group contributes."""
        has_arm, has_leg = (not set(self.joints).isdisjoint(skeleton.joints(name)) for name in ("wrist", "knee"))
        return "body_appearance" if has_arm and has_leg else "arm_appearance" if has_arm else "leg_appearance"

    @cached_property
    def _joints_without_hips(self) -> np.ndarray:
        return np.setdiff1d(self.joints, skeleton.HIPS)

    def is_in_part(self, part_weights: np.ndarray | None) -> bool:
        """Return whether `part_weights` [19] cover the group. The hips belong to the groups of both parts."""
        return part_weights is None or bool(part_weights[self._joints_without_hips].all())

    def embed(self, people: Keypoints) -> np.ndarray:
        """Return [N, C] at unit length; zero for people without features or without any of the joints."""
        feature_width = len(self.mean) // len(self.joints)
        if people.features is None or people.features.shape[2] != feature_width:
            return np.zeros((len(people), self.matrix.shape[1]), np.float32)
        mask = people.visible[:, self.joints].repeat(feature_width, 1)
        return geometry.unit(_multiply_rows((gather_features(people, self.joints) - self.mean) * mask, self.matrix))


def load_projections(weights: Weights) -> list[JointGroupProjection]:
    """Read the projections from `weights`."""
    arrays = {name: array.astype(np.float32) for name, array in weights.arrays().items()}
    with weights.fitting():
        return [
            JointGroupProjection(
                group["joints"], group["shares"], group["short"], arrays[f"{name}.mean"], arrays[f"{name}.metric"]
            )
            for name, group in weights.config["groups"].items()
        ]


def split_groups(projections: list[JointGroupProjection], embeddings: np.ndarray) -> list[np.ndarray]:
    """Split the concatenated `embeddings` [N, sum of C] into one array per projection."""
    bounds = accumulate((projection.matrix.shape[1] for projection in projections), initial=0)
    return [embeddings[:, start:end] for start, end in pairwise(bounds)]


def _is_nonzero(embeddings: np.ndarray) -> np.ndarray:
    return np.asarray(embeddings[:, :8].any(1))


def compare_appearance(
    projections: list[JointGroupProjection], queries: np.ndarray, gallery: np.ndarray, part_weights: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return the mean cosine distances [Q, G] of each kind of group, by the ranker's input names.

    A distance is NaN where the query lacks the group, `part_weights` exclude it, or the other person has no features.
    """
    gallery_groups = split_groups(projections, gallery)
    has_features = np.any([_is_nonzero(group) for group in gallery_groups], 0)
    shape = len(queries), len(gallery)
    totals = {projection.input_name: np.zeros((2, *shape), np.float32) for projection in projections}
    for projection, query_group, group in zip(projections, split_groups(projections, queries), gallery_groups):
        if projection.is_in_part(part_weights) and (is_defined := _is_nonzero(query_group)).any():
            totals[projection.input_name][0] += _multiply_rows(query_group, group.T)
            totals[projection.input_name][1] += is_defined[:, None] & has_features
    return {
        name: np.where(count > 0, 1 - total / np.maximum(count, 1), np.nan) for name, (total, count) in totals.items()
    }


def compute_shortlist_weights(
    projections: list[JointGroupProjection], queries: np.ndarray, uprightness: np.ndarray, part_weights: np.ndarray
) -> np.ndarray:
    """Return [Q, groups]: weights that sum to 1 over the groups that a query has in `part_weights`, or are all 0."""
    columns = [
        np.interp(uprightness, STANDING_UPRIGHTNESS, projection.shortlist_weights)
        * _is_nonzero(group)
        * projection.is_in_part(part_weights)
        for projection, group in zip(projections, split_groups(projections, queries))
    ]
    weights = np.stack(columns, 1, dtype=np.float32)
    return weights / (weights.sum(1, keepdims=True) + geometry.TINY)


def truncate_embeddings(projections: list[JointGroupProjection], embeddings: np.ndarray) -> list[np.ndarray]:
    """Return each group's leading `shortlist_width` components, normalized to unit length."""
    groups = split_groups(projections, embeddings)
    return [geometry.unit(group[:, : projection.shortlist_width]) for projection, group in zip(projections, groups)]
