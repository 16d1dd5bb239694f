"""The Explore tab: a gallery as a map of poses, with its groups, its rarest poses and its copies."""

from typing import Any

import numpy as np

import posehub
from posehub.gallery import Cluster
from posehub_demo.context import ActionContext
from posehub_demo.serialization import get_display_name, serialize_array
from posehub_demo.tabs.arguments import Arguments, GalleryChoice
from posehub_demo.tabs.figure_names import name_template

MAX_MAP_POINTS, MAX_LISTED_PEOPLE, MAX_COPY_GROUPS, MAX_LISTED_COPIES = 3000, 24, 8, 6


class ExploreArguments(Arguments):
    """The `gallery` to explore."""

    gallery: GalleryChoice


def _compute_map(context: ActionContext, gallery_name: str) -> dict[str, Any]:
    gallery = context.get_gallery(gallery_name)
    with context.app.queues.indexing.acquire():
        pose_map = posehub.cluster(gallery, lifter=context.app.lifter, progress=context.job.report_progress)
    get_name = name_template if gallery_name == "figures" else get_display_name
    sampled_fraction = min(1, MAX_MAP_POINTS / max(1, len(pose_map.ids)))

    def serialize_people(indices: np.ndarray) -> list[dict[str, Any]]:
        return [{"id": int(pose_map.ids[index]), "name": get_name(pose_map.photos[index])} for index in indices]

    def serialize_cluster(cluster: Cluster) -> dict[str, Any]:
        members = np.asarray(cluster.members)
        # An even sample from the most typical member to the least. The first one is the representative.
        sample = members[np.linspace(0, len(members) - 1, max(1, int(len(members) * sampled_fraction))).astype(int)]
        return {
            "description": cluster.description,
            "size": len(members),
            "people": serialize_people(members[:MAX_LISTED_PEOPLE]),
            "point_ids": pose_map.ids[sample].tolist(),
            "points": serialize_array(pose_map.positions[sample]),
        }

    return {
        "size": len(pose_map.ids),
        "clusters": list(map(serialize_cluster, pose_map.clusters)),
        "rarest": serialize_people(pose_map.rarest[: MAX_LISTED_PEOPLE // 2]),
        "copy_group_count": len(pose_map.copies),
        "copies": [serialize_people(group[:MAX_LISTED_COPIES]) for group in pose_map.copies[:MAX_COPY_GROUPS]],
    }


def explore_gallery(context: ActionContext, arguments: ExploreArguments) -> dict[str, Any]:
    """Return the clusters with a sample of their points on the map. A shared gallery's are kept for all users."""
    name = arguments.gallery.name
    if name in context.session.galleries:
        return _compute_map(context, name)
    if (name, "map") not in context.app.shared_results:
        context.app.shared_results[name, "map"] = _compute_map(context, name)
    return context.app.shared_results[name, "map"]
