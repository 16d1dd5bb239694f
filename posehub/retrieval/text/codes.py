"""The pose codes of `codes.toml`: categorical facts about a pose, each with a geometric rule and example wordings."""

import itertools
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np

from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.text import rules

UNSEEN_JOINT_FACTOR = 0.45  # for each joint of a code that the lifter had to infer


@dataclass(frozen=True, eq=False)
class PoseCode:
    """One table of `codes.toml`, whose header documents the fields. `name` is that of its function in `rules`."""

    name: str
    region: Literal["posture", "torso", "arms", "legs", "head", "view"]
    examples: Sequence[str]
    sides: Literal["limb", "direction"] | None = None
    joints: Sequence[str] = ()
    description: str = ""
    both_description: str = ""

    def evaluate(self, bodies: BodyMeasurements, negated: bool = False) -> np.ndarray:
        """Return the degree of truth [2, N] in 0..1 of the code, or of its negation, for the left and right side.

        The rows are equal for a code without sides. A joint that the photo lacks lowers the code and its negation.
        """
        versions = (bodies, bodies.mirrored)
        truth = np.stack([getattr(rules, self.name)(version) for version in versions[: 2 if self.sides else 1]])
        evidence = np.ones((2, len(bodies)), np.float32)
        for joint in self.joints:
            evidence[~np.stack([version.is_visible(joint) for version in versions])] *= UNSEEN_JOINT_FACTOR
        if self.sides != "limb":
            evidence[:] = evidence.max(0)
        return (1 - truth if negated else truth) * evidence


def expand_alternatives(patterns: Iterable[str]) -> list[str]:
    """Return every wording of `patterns`, in which `{a|b}` stands for either alternative."""
    wordings = []
    for pattern in patterns:
        choices = [part.split("|") for part in re.split(r"[{}]", pattern)]
        wordings += [" ".join("".join(parts).split()) for parts in itertools.product(*choices)]
    return wordings


@cache
def _read_tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("codes.toml").read_text("utf-8"))


@cache
def load_pose_codes() -> dict[str, PoseCode]:
    """Return the pose codes by name, in the order of `codes.toml`."""
    return {name: PoseCode(name, **table) for name, table in _read_tables().items() if name != "unrelated"}


def load_unrelated_examples() -> list[str]:
    """Return the example phrases that describe no pose."""
    return expand_alternatives(_read_tables()["unrelated"])
