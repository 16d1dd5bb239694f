"""Versioned tasks on data with true 3D poses, their result files, and the leaderboard that merges those."""

from posehub.evaluation.benchmark.leaderboard import Column, Leaderboard, Row, Score, build_leaderboard
from posehub.evaluation.benchmark.runner import Benchmark
from posehub.evaluation.benchmark.runs import Run, load_builtin_runs, load_runs, save_runs

__all__ = [
    "Benchmark",
    "Column",
    "Leaderboard",
    "Row",
    "Run",
    "Score",
    "build_leaderboard",
    "load_builtin_runs",
    "load_runs",
    "save_runs",
]
