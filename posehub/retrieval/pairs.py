"""Comparison of two people with pairs in a gallery: both poses, and the position of each relative to the other.

The two poses of a pair share one rotation about the vertical axis, so facing each other differs from standing back to
back. Horizontal vectors are complex numbers x + iz, for which the best rotation has a closed form.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posehub import geometry, skeleton
from posehub.retrieval.gravity import remove_pitch
from posehub.retrieval.layout import PersonLayouts

MAX_PEOPLE_PER_PHOTO = 8  # the most prominent, so that a crowd's pairs do not grow quadratically
# Standard deviations in metres: of a joint, of the offset between the pelvises, and of its unobserved depth.
JOINT_STD, OFFSET_STD, DEPTH_STD = 0.12, 0.2, 0.5
OFFSET_STD_PER_METRE = 0.15  # people who stand farther apart may differ by more
# The depth in metres per unit of log size ratio. It is well below a camera's distance, since stature varies too.
DEPTH_PER_LOG_SCALE = 3.0
MIN_JOINT_WEIGHT = 0.1  # of a joint that is hidden, as it often is behind the other person
# The score is (1 + pose cost) ** -POSE_EXPONENT * exp(-ARRANGEMENT_WEIGHT * arrangement cost). The first factor falls
# slowly, since the matcher judges distant poses better. The weight is low because the offset's errors have heavy tails:
# from another camera, depth takes the place of a well-measured axis.
POSE_EXPONENT, ARRANGEMENT_WEIGHT = 0.25, 0.15


@dataclass(frozen=True)
class PairCandidates:
    """K candidate pairs, best first.

    indices: [K, 2], the gallery people who correspond to the first and the second query person.
    mirrored: [K] booleans, whether they match the query's mirror image.
    scores: [K] in 0..1, the agreement of their 3D poses, relative position and facing.
    """

    indices: np.ndarray
    mirrored: np.ndarray
    scores: np.ndarray


def list_pairs(frame_ids: np.ndarray, person_indices: np.ndarray) -> np.ndarray:
    """Return the indices [P, 2] of people who share a photo or video frame, which `frame_ids` [N] identifies.

    `person_indices` [N] is each one's rank by prominence in that frame.
    """
    order = np.flatnonzero(person_indices < MAX_PEOPLE_PER_PHOTO)
    order = order[np.argsort(frame_ids[order], kind="stable")]
    pairs = np.vstack([np.column_stack([order[:-gap], order[gap:]]) for gap in range(1, MAX_PEOPLE_PER_PHOTO)])
    return pairs[frame_ids[pairs[:, 0]] == frame_ids[pairs[:, 1]]]


@dataclass(frozen=True)
class PairGeometry:
    """P pairs in a level frame, in metres.

    horizontal: complex [P, 2, 12] and vertical: [P, 2, 12], each person's limb joints about their own pelvis.
    weights: [P, 2, 12] in 0..1, the confidence in those joints.
    offset: [P, 3], from the first pelvis to the second.
    """

    horizontal: np.ndarray
    vertical: np.ndarray
    weights: np.ndarray
    offset: np.ndarray

    @classmethod
    def from_layouts(cls, layouts: PersonLayouts, pairs: np.ndarray) -> "PairGeometry":
        """Build for the people of `layouts` at the indices `pairs` [P, 2]."""
        xy, scale, pitch = layouts.pelvis_xy[pairs], layouts.pixels_per_metre[pairs], layouts.pitch[pairs].mean(1)
        depth = DEPTH_PER_LOG_SCALE * np.log(scale[:, 0] / scale[:, 1])
        offset = np.column_stack([(xy[:, 1] - xy[:, 0]) / np.sqrt(scale.prod(1, keepdims=True)), depth])
        joints = remove_pitch(layouts.pose[:, skeleton.LIMB_JOINTS][pairs], pitch)
        weights = np.square(layouts.confidence[:, skeleton.LIMB_JOINTS][pairs]).clip(MIN_JOINT_WEIGHT)
        return cls(joints[..., 0] + 1j * joints[..., 2], joints[..., 1], weights, remove_pitch(offset, pitch))

    def swap_people(self) -> "PairGeometry":
        """Return the pairs in the opposite order."""
        return PairGeometry(self.horizontal[:, ::-1], self.vertical[:, ::-1], self.weights[:, ::-1], -self.offset)

    def mirror(self) -> "PairGeometry":
        """Return the mirror images."""
        order = [skeleton.LIMB_JOINTS.index(skeleton.MIRROR[joint]) for joint in skeleton.LIMB_JOINTS]
        return PairGeometry(
            -self.horizontal[..., order].conj(),
            self.vertical[..., order],
            self.weights[..., order],
            self.offset * (-1, 1, 1),
        )

    @cached_property
    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`horizontal`, `vertical` and the joints' squared norms [P, 2, 12], each multiplied by `weights`."""
        squares = np.abs(self.horizontal) ** 2 + self.vertical**2
        return self.horizontal * self.weights, self.vertical * self.weights, squares * self.weights


def _compute_offset_cost(query_offset: np.ndarray, offsets: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the squared Mahalanobis distance [P] between `query_offset` [3] after `rotation` [P] and `offsets` [P, 3].

    Each offset is least certain along its own camera's line of sight.
    """
    variance = (OFFSET_STD + OFFSET_STD_PER_METRE * np.linalg.norm(query_offset)) ** 2
    residual = (query_offset[0] + 1j * query_offset[2]) * rotation - (offsets[:, 0] + 1j * offsets[:, 2])
    sight = 1j * rotation
    xx, xz = variance + DEPTH_STD**2 * sight.real**2, DEPTH_STD**2 * sight.real * sight.imag
    zz = variance + DEPTH_STD**2 * (sight.imag**2 + 1)
    x, z = residual.real, residual.imag
    horizontal_cost = (zz * x**2 - 2 * xz * x * z + xx * z**2) / (xx * zz - xz**2)
    return horizontal_cost + (query_offset[1] - offsets[:, 1]) ** 2 / variance


def _compute_costs(query: PairGeometry, pairs: PairGeometry) -> tuple[np.ndarray, np.ndarray]:
    """Return the pose cost [P] and the arrangement cost [P] of `pairs`, for the one pair in `query`."""

    def sum_products(gallery_values: np.ndarray, query_values: np.ndarray) -> np.ndarray:
        return gallery_values.reshape(-1, query_values.size) @ query_values.ravel()

    (horizontal, vertical, squares), (query_horizontal, query_vertical, query_squares) = pairs.moments, query.moments
    covariances = np.einsum("pkj,kj->pk", horizontal, query_horizontal[0].conj())
    agreement = np.abs(covariances).sum(1) + sum_products(vertical, query_vertical)
    norms = sum_products(squares, query.weights) + sum_products(pairs.weights, query_squares)
    joint_weight = 1 / (sum_products(pairs.weights, query.weights) * JOINT_STD**2)
    pose_cost = ((norms - 2 * agreement) * joint_weight).clip(0)
    shared_covariance = covariances.sum(1)
    # The shared rotation aligns the joints and the offset together.
    offset_covariance = (pairs.offset[:, 0] + 1j * pairs.offset[:, 2]) * (query.offset[0, 0] - 1j * query.offset[0, 2])
    total = shared_covariance * joint_weight + offset_covariance / (OFFSET_STD**2 + DEPTH_STD**2) / 2
    rotation = total / (np.abs(total) + geometry.TINY)
    facing_cost = 2 * (np.abs(covariances).sum(1) - (shared_covariance * rotation.conj()).real) * joint_weight
    return pose_cost, facing_cost + _compute_offset_cost(query.offset[0], pairs.offset, rotation)


def select_pairs(
    query: PairGeometry,
    gallery: PairGeometry,
    pairs: np.ndarray,
    mirror: bool,
    count: int,
    is_admitted: np.ndarray | None = None,
) -> PairCandidates:
    """Return the `count` nearest assignments of `gallery`'s `pairs` [P, 2] to the one pair in `query`.

    A pair can come in both orders, and with `mirror` as a mirror image too. `is_admitted` [N] restricts the
    people who can correspond to the first query person.
    """
    versions = list(itertools.product((False, True), (False, True) if mirror else (False,)))
    costs = np.empty((2, len(versions), len(pairs)))
    for row, (is_swapped, is_mirrored) in enumerate(versions):
        version = query.swap_people() if is_swapped else query
        costs[:, row] = _compute_costs(version.mirror() if is_mirrored else version, gallery)
        if is_admitted is not None:
            costs[0, row, ~is_admitted[pairs[:, int(is_swapped)]]] = np.inf
    total_costs = costs.sum(0).ravel()
    best = np.argpartition(total_costs, count)[:count] if count < len(total_costs) else np.arange(len(total_costs))
    best = best[np.isfinite(total_costs[best])]
    rows, columns = np.unravel_index(best[np.argsort(total_costs[best], kind="stable")], costs.shape[1:])
    swapped, mirrored = np.array(versions)[rows].T
    indices = np.where(swapped[:, None], pairs[columns, ::-1], pairs[columns])
    pose_costs, arrangement_costs = costs[:, rows, columns]
    scores = (1 + pose_costs) ** -POSE_EXPONENT * np.exp(-ARRANGEMENT_WEIGHT * arrangement_costs.clip(0))
    return PairCandidates(indices, mirrored, scores)
