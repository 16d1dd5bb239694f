"""Comparison of one person with another, in photos, videos and live: scores, corrections and overlays."""

from posehub.comparison.api import compare, load_subject
from posehub.comparison.corrections import Correction
from posehub.comparison.live import LiveSession, LiveUpdate
from posehub.comparison.reference import Reference
from posehub.comparison.result import Comparison
from posehub.comparison.video_result import Moment, RepetitionComparison, VideoComparison

__all__ = [
    "Comparison",
    "Correction",
    "LiveSession",
    "LiveUpdate",
    "Moment",
    "Reference",
    "RepetitionComparison",
    "VideoComparison",
    "compare",
    "load_subject",
]
