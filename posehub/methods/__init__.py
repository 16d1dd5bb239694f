"""Detectors, lifters and matchers: their base classes, and the registry of those that are installed."""

from posehub.methods.base import API_VERSION, Detector, Lifter, Matcher, Method
from posehub.methods.graphs import Graph
from posehub.methods.lifting import lift_with_mirror, make_fixed_noise
from posehub.methods.protocols import SupportsBoxes, SupportsJpegDecoding, SupportsTuning
from posehub.methods.registry import get_registry, list_combinations
from posehub.methods.settings import Setting
from posehub.methods.validation import require_capability

__all__ = [
    "API_VERSION",
    "Detector",
    "Graph",
    "Lifter",
    "Matcher",
    "Method",
    "Setting",
    "SupportsBoxes",
    "SupportsJpegDecoding",
    "SupportsTuning",
    "get_registry",
    "lift_with_mirror",
    "list_combinations",
    "make_fixed_noise",
    "require_capability",
]
