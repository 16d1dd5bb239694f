"""Evaluating combinations of methods on labelled photos and across cameras. `benchmark` evaluates against true 3D."""

from posehub.evaluation.cameras import evaluate_cameras
from posehub.evaluation.classes import evaluate
from posehub.evaluation.results import NO_ANSWER, CameraEvaluation, Evaluation, Failure, Result

__all__ = ["NO_ANSWER", "CameraEvaluation", "Evaluation", "Failure", "Result", "evaluate", "evaluate_cameras"]
