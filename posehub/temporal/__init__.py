"""Poses over time: tracking, smoothing, joint angles, repetitions and alignment."""

from posehub.temporal.analysis import VideoAnalysis, analyze, analyze_sequence
from posehub.temporal.person_tracker import PersonTracker
from posehub.temporal.repetitions import Repetition
from posehub.temporal.sequences import Gap, PoseSequence, load_pose_sequence

__all__ = [
    "Gap",
    "PersonTracker",
    "PoseSequence",
    "Repetition",
    "VideoAnalysis",
    "analyze",
    "analyze_sequence",
    "load_pose_sequence",
]
