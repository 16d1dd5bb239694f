"""PoseHub: show it a photo, and it finds people in the same 3D pose."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from posehub.errors import GalleryError, InputError, MethodError, NobodyError, PhotoError, PoseHubError, WeightsError
from posehub.methods import Detector, Lifter, Matcher, Setting
from posehub.methods.hooks import hookimpl
from posehub.methods.registry import detector, lifter, matcher
from posehub.skeleton import Joint
from posehub.structures import Keypoints, Poses
from posehub.telemetry import disable_telemetry

if TYPE_CHECKING:
    from posehub.comparison import Comparison, VideoComparison, compare
    from posehub.evaluation import evaluate, evaluate_cameras
    from posehub.formats import read_coco, read_keypoints, write_coco
    from posehub.gallery import Description, Gallery, Match, PoseMap, cluster, describe, open_gallery
    from posehub.inference import detect, export
    from posehub.media import Photo, read_frame, read_photo
    from posehub.retrieval.text import TextQuery, parse_text
    from posehub.temporal import VideoAnalysis, analyze

disable_telemetry()  # every entry point imports this package before onnxruntime, Ray's workers included

# These bring in the image codecs and SQLite, which listing plugins does not need.
_LAZY = {
    "Comparison": "comparison",
    "Description": "gallery",
    "Gallery": "gallery",
    "Match": "gallery",
    "Photo": "media",
    "PoseMap": "gallery",
    "TextQuery": "retrieval.text",
    "VideoAnalysis": "temporal",
    "VideoComparison": "comparison",
    "analyze": "temporal",
    "cluster": "gallery",
    "describe": "gallery",
    "parse_text": "retrieval.text",
    "compare": "comparison",
    "read_frame": "media",
    "detect": "inference",
    "evaluate": "evaluation",
    "evaluate_cameras": "evaluation",
    "export": "inference",
    "read_keypoints": "formats",
    "open_gallery": "gallery",
    "read_coco": "formats",
    "read_photo": "media",
    "write_coco": "formats",
}

__all__ = [
    "Comparison",
    "Description",
    "Detector",
    "Gallery",
    "GalleryError",
    "InputError",
    "Joint",
    "Keypoints",
    "Lifter",
    "Match",
    "Matcher",
    "MethodError",
    "NobodyError",
    "Photo",
    "PhotoError",
    "PoseHubError",
    "PoseMap",
    "Poses",
    "Setting",
    "TextQuery",
    "VideoAnalysis",
    "VideoComparison",
    "WeightsError",
    "analyze",
    "cluster",
    "compare",
    "describe",
    "detect",
    "detector",
    "evaluate",
    "evaluate_cameras",
    "export",
    "hookimpl",
    "lifter",
    "matcher",
    "open_gallery",
    "parse_text",
    "read_coco",
    "read_frame",
    "read_keypoints",
    "read_photo",
    "write_coco",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'posehub' has no attribute {name!r}")
    return getattr(import_module(f"posehub.{_LAZY[name]}"), name)
