"""Galleries: opening, indexing and searching them."""

from posehub.gallery.arrays import Arrays
from posehub.gallery.describing import Description, describe
from posehub.gallery.gallery import Gallery
from posehub.gallery.indexing import Report
from posehub.gallery.match import Match
from posehub.gallery.opening import open_gallery
from posehub.gallery.pose_map import Cluster, PoseMap, cluster
from posehub.gallery.progress import Progress, TqdmProgress, ignore_progress

__all__ = [
    "Arrays",
    "Cluster",
    "Description",
    "Gallery",
    "Match",
    "PoseMap",
    "Progress",
    "Report",
    "TqdmProgress",
    "cluster",
    "describe",
    "ignore_progress",
    "open_gallery",
]
