"""From a user's input to keypoints and poses: `load_query` reads the input, and `Pipeline` holds the methods."""

from posehub.inference.exporting import export, serialize_pose
from posehub.inference.inputs import QueryInput, QueryLike, load_queries, load_query
from posehub.inference.people import detect, get_visible_part, lift_people, select_person
from posehub.inference.pipeline import Pipeline

__all__ = [
    "Pipeline",
    "QueryInput",
    "QueryLike",
    "detect",
    "export",
    "get_visible_part",
    "lift_people",
    "load_queries",
    "load_query",
    "select_person",
    "serialize_pose",
]
