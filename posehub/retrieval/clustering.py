"""Grouping a gallery's people by pose, and placing them on a 2D map. Mirror images and other views fall together."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from posehub import geometry, skeleton
from posehub.retrieval.gravity import remove_pitch
from posehub.retrieval.layout import PersonLayouts
from posehub.retrieval.text import describe_pose

MAX_DEFAULT_CLUSTERS, MAX_CLUSTERS = 64, 1000
MAX_FITTED_PEOPLE = 20_000  # k-means is fitted to a sample of this size, and then assigns everybody
TORSO_TILT_WEIGHT = 1.5  # beside the direction of one limb bone
DESCRIBED_MEMBERS = 15  # the most typical ones, whose majority gives the description
RARITY_SAMPLE_SIZE, RARITY_NEIGHBOURS, BATCH_SIZE = 2048, 5, 4096
LAYOUT_STEPS = 200


@dataclass(frozen=True)
class PoseGroups:
    """K clusters of N people, largest first.

    members: for each cluster, the indices of its people, the most typical first. descriptions: a sentence for each.
    positions: [N, 2] in 0..1, a map on which each cluster is a disc and similar clusters are adjacent.
    rarest: [N], the indices of the people, the most unusual pose first.
    """

    members: list[np.ndarray]
    descriptions: list[str]
    positions: np.ndarray
    rarest: np.ndarray


def _compute_sided_features(pose: np.ndarray) -> np.ndarray:
    """Return [N, 36] for level `pose` [N, 19, 3]: limb directions and gravity in the torso frame, and bone slopes."""
    bones, torso_frame = geometry.unit(geometry.bones(pose)), geometry.torso_frame(pose)
    limbs = (bones[:, : len(skeleton.LIMBS)] @ torso_frame.mT).reshape(len(pose), -1)
    return np.hstack([limbs, torso_frame[:, :, 1] * TORSO_TILT_WEIGHT, bones[:, : len(skeleton.LIMBS) + 1, 1]])


def compute_pose_features(layouts: PersonLayouts) -> tuple[np.ndarray, np.ndarray]:
    """Return features [N, 72] that yaw and mirroring leave unchanged, and features [N, 36] that mirroring negates."""
    pose = remove_pitch(layouts.pose, layouts.pitch)
    plain, mirrored = _compute_sided_features(pose), _compute_sided_features(geometry.mirror(pose))
    asymmetry = (plain - mirrored) / 2
    return np.hstack([(plain + mirrored) / 2, np.abs(asymmetry)]), asymmetry


def assign_clusters(features: np.ndarray, cluster_count: int, restart_count: int = 3) -> list[np.ndarray]:
    """Partition `features` [N, D] by k-means into at most `cluster_count` non-empty index arrays, largest first."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    sample = features[np.random.default_rng(0).permutation(len(features))[:MAX_FITTED_PEOPLE]]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct poses than clusters
        labels = (
            KMeans(min(cluster_count, len(sample)), n_init=restart_count, random_state=0).fit(sample).predict(features)
        )
    return sorted((np.flatnonzero(labels == label) for label in np.unique(labels)), key=len, reverse=True)


def split_by_pose(layouts: PersonLayouts, max_size: int) -> list[np.ndarray]:
    """Partition the indices of `layouts` into blocks of at most `max_size`, which keep similar poses together."""
    if len(layouts) <= max_size:
        return [np.arange(len(layouts))]
    clusters = assign_clusters(compute_pose_features(layouts)[0], min(2 * len(layouts) // max_size, MAX_CLUSTERS), 1)
    return [block for members in clusters for block in np.array_split(members, -(-len(members) // max_size))]


def _describe_members(layouts: PersonLayouts, asymmetry: np.ndarray, members: np.ndarray) -> str:
    """Describe the most typical `members`, after mirroring each to agree with the first."""
    typical = members[:DESCRIBED_MEMBERS]
    bodies = layouts[typical].bodies
    return describe_pose(bodies.mirror_where(asymmetry[typical] @ asymmetry[typical[0]] < 0), include_view=False)


def _project_to_plane(features: np.ndarray) -> np.ndarray:
    """Return the first two principal components [N, 2] of `features` [N, D]."""
    centred = features - features.mean(0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]


def _arrange_discs(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Return positions [K, 2] of discs with `radii` [K]: near their principal components, and pushed apart."""
    positions = _project_to_plane(centres) + np.random.default_rng(0).normal(0, 1e-3, (len(centres), 2))
    positions *= 0.5 * np.linalg.norm(radii) / np.sqrt(np.square(positions).sum(1).mean())
    for _ in range(LAYOUT_STEPS):
        offsets = positions[:, None] - positions
        overlap = (1.1 * (radii[:, None] + radii) - np.linalg.norm(offsets, axis=-1)).clip(0)
        positions += 0.3 * (geometry.unit(offsets) * overlap[..., None]).sum(1)
    return positions


def _lay_out_map(features: np.ndarray, clusters: list[np.ndarray]) -> np.ndarray:
    """Return positions [N, 2] in 0..1. Within a disc, the direction is by pose and the radius by typicality."""
    radii = np.sqrt([len(members) for members in clusters])
    centres = _arrange_discs(np.array([features[members].mean(0) for members in clusters]), radii)
    positions = np.empty((len(features), 2))
    for members, centre in zip(clusters, centres):
        angle_ranks = np.arctan2(*_project_to_plane(features[members]).T).argsort().argsort()
        angles = 2 * np.pi * angle_ranks / len(members)
        distances = np.sqrt(np.arange(len(members)))
        positions[members] = centre + distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    low, high = (centres - radii[:, None]).min(0), (centres + radii[:, None]).max(0)
    return (positions - (low + high) / 2) / (high - low).max() + 0.5


def _iterate_isolation(features: np.ndarray) -> Iterator[np.ndarray]:
    """Yield in batches each person's mean distance to the nearest of a sample of the people."""
    sample = features[np.random.default_rng(0).permutation(len(features))[:RARITY_SAMPLE_SIZE]]
    neighbour_count = min(RARITY_NEIGHBOURS + 1, len(sample))
    for start in range(0, len(features), BATCH_SIZE):
        distances = geometry.squared_distances(features[start : start + BATCH_SIZE], sample)
        distances.partition(neighbour_count - 1, axis=1)
        # The nearest is skipped, since for a sampled person that is themselves.
        yield np.sqrt(np.sort(distances[:, :neighbour_count])[:, 1:]).sum(1)


def group_poses(layouts: PersonLayouts, cluster_count: int | None = None) -> PoseGroups:
    """Cluster the people of `layouts`, of whom there is at least one. `cluster_count` defaults to about sqrt(N)."""
    features, asymmetry = compute_pose_features(layouts)
    # A pose that the detector doubts is neither a good representative nor a true rarity.
    reliability = layouts.confidence[:, skeleton.LIMB_JOINTS].mean(1)
    clusters = []
    for members in assign_clusters(features, cluster_count or min(round(len(features) ** 0.5), MAX_DEFAULT_CLUSTERS)):
        distances = np.linalg.norm(features[members] - features[members].mean(0), axis=1)
        clusters.append(members[np.argsort(distances * (2 - reliability[members]), kind="stable")])
    return PoseGroups(
        members=clusters,
        descriptions=[_describe_members(layouts, asymmetry, members) for members in clusters],
        positions=_lay_out_map(features, clusters),
        rarest=np.argsort(-np.concatenate([*_iterate_isolation(features)]) * reliability, kind="stable"),
    )
