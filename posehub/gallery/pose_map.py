"""A gallery as a map of poses: its clusters, its rarest poses and its copies."""

from dataclasses import dataclass

import numpy as np

from posehub.errors import GalleryError, InputError
from posehub.gallery.gallery import Gallery
from posehub.gallery.progress import Progress, ignore_progress
from posehub.gallery.snapshot import Snapshot
from posehub.methods import Lifter
from posehub.retrieval.clustering import MAX_CLUSTERS, group_poses, split_by_pose
from posehub.retrieval.copies import MAX_PICTURE_COUNT, find_originals
from posehub.retrieval.layout import PersonLayouts
from posehub.storage.database import ConcurrentModificationError


@dataclass(frozen=True)
class Cluster:
    """A group of similar poses. `index` counts from 0, and `description` is a sentence about its typical members.

    members: [M] indices into the `PoseMap`, the most typical first. photos: their photos' names, each once.
    """

    index: int
    description: str
    members: np.ndarray
    photos: list[str]


@dataclass(frozen=True)
class PoseMap:
    """The main person of each of a gallery's N photos and video frames.

    ids: [N], for `Gallery.get_thumbnails` and `Gallery.load_people`. photos: the N names.
    positions: [N, 2] in 0..1, on a map where each cluster is a disc.
    clusters: the largest first. rarest: [N] indices, the most unusual pose first.
    copies: for each picture that several files show, their indices.
    """

    ids: np.ndarray
    photos: list[str]
    positions: np.ndarray
    clusters: list[Cluster]
    rarest: np.ndarray
    copies: list[np.ndarray]


def _find_block_copies(snapshot: Snapshot, ids: np.ndarray) -> list[np.ndarray]:
    """Return the groups of indices into `ids` that show one picture."""
    signatures = snapshot.get_signatures(ids)
    shown = np.flatnonzero(signatures["image"].any((1, 2)))  # the others have no photo
    originals = find_originals(
        signatures[shown],
        lambda indices: [entry.thumbnail for entry in snapshot.stages.load_entries(ids[shown[indices]])],
    )
    return [shown[originals == original] for original in np.flatnonzero(np.bincount(originals) > 1)]


def _find_copy_groups(
    snapshot: Snapshot, ids: np.ndarray, layouts: PersonLayouts, progress: Progress
) -> list[np.ndarray]:
    """Return the groups of indices into `ids` that show one picture. Only people in similar poses are compared."""
    groups, done_count = [], 0
    for block in split_by_pose(layouts, MAX_PICTURE_COUNT):
        progress("Finding copies", done_count, len(ids))
        groups += [block[group] for group in _find_block_copies(snapshot, ids[block])]
        done_count += len(block)
    progress("Finding copies", len(ids), len(ids))
    return groups


def cluster(
    gallery: Gallery,
    cluster_count: int | None = None,
    lifter: str | Lifter | None = None,
    *,
    find_copies: bool = True,
    progress: Progress | None = None,
) -> PoseMap:
    """Group the main people of `gallery` by pose, whatever the camera angle and the mirroring.

    cluster_count: the most clusters to form; by default the square root of the number of people, and at most 64.
    find_copies: whether to fill `PoseMap.copies`, which takes most of the time in a large gallery.
    """
    if cluster_count is not None and not 1 <= cluster_count <= MAX_CLUSTERS:
        raise InputError(f"cluster_count must be between 1 and {MAX_CLUSTERS:,}, not {cluster_count}")
    report_progress = progress or ignore_progress

    def build_map(snapshot: Snapshot) -> PoseMap:
        if not len(snapshot.index.ids):
            raise GalleryError(f"there is nobody in {gallery.store.path}")
        scenes = snapshot.scenes
        ids, layouts = snapshot.index.ids[scenes.main_indices], scenes.layouts[scenes.main_indices]
        rows = gallery.store.list_people()
        if len(rows) != len(snapshot.index.ids):
            raise ConcurrentModificationError
        photos = [rows[index][0] for index in scenes.main_indices.tolist()]
        report_progress("Clustering poses", 0, 1)
        groups = group_poses(layouts, cluster_count)
        report_progress("Clustering poses", 1, 1)
        clusters = [
            Cluster(index, description, members, list(dict.fromkeys(photos[member] for member in members)))
            for index, (description, members) in enumerate(zip(groups.descriptions, groups.members))
        ]
        copies = _find_copy_groups(snapshot, ids, layouts, report_progress) if find_copies else []
        copies = [group for group in copies if len({photos[member] for member in group}) > 1]
        return PoseMap(ids, photos, groups.positions, clusters, groups.rarest, copies)

    return gallery.run_with_snapshot(gallery.create_pipeline(lifter), build_map)
