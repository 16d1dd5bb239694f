"""Combining a text with a query pose. Words that the pose satisfies narrow the search; other words change the pose."""

import itertools
from collections.abc import Sequence

import numpy as np

from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.text.scoring import Condition, score_conditions

MIN_SATISFIED_SCORE = 0.5
LIMB_ANGLE_STD, SPINE_ANGLE_STD = 40, 30  # degrees, between two photos of one pose
_LIMB_CHAINS = {"arms": ("shoulder", "elbow", "wrist"), "legs": ("hip", "knee", "ankle")}
_REGIONS_BY_PART = {"whole": ("arms", "legs"), "upper": ("arms",), "arms": ("arms",), "legs": ("legs",)}


def find_changes(conditions: Sequence[Condition], query: BodyMeasurements) -> list[Condition]:
    """Return the `conditions` on the limbs, torso or posture that the one person in `query` does not satisfy."""
    if score_conditions(conditions, query)[0] >= MIN_SATISFIED_SCORE:
        return []
    return [
        condition
        for condition in conditions
        if condition.code.region not in ("head", "view")
        and score_conditions([condition], query)[0] < MIN_SATISFIED_SCORE
    ]


def _compute_limb_cost(query: BodyMeasurements, bodies: BodyMeasurements, region: str) -> np.ndarray:
    """Return the mean squared angle [N], in standard deviations, between the bones of two left limbs."""
    chain = _LIMB_CHAINS[region]
    if not query.is_visible(chain[1])[0]:
        return np.zeros(len(bodies), np.float32)
    cosines = [query.get_direction(*bone)[:, 0] @ bodies.get_direction(*bone) for bone in itertools.pairwise(chain)]
    cost = np.mean(np.square(np.degrees(np.arccos(np.clip(cosines, -1, 1))) / LIMB_ANGLE_STD), 0)
    return cost + ~bodies.is_visible(chain[1])


def score_unchanged_parts(
    query: BodyMeasurements, bodies: BodyMeasurements, changes: Sequence[Condition], part: str = "whole"
) -> np.ndarray:
    """Return the similarity [N] in 0..1 of `bodies` to the one person in `query`, apart from what `changes` mention.

    `part` restricts the comparison further, as in a search.
    """
    changed_regions = {change.code.region for change in changes}
    cost = np.zeros(len(bodies), np.float32)
    if not changed_regions & {"posture", "torso"}:
        cost += np.square((bodies.get_axis_slope("up") - query.get_axis_slope("up")) / SPINE_ANGLE_STD)
    for region in _REGIONS_BY_PART[part]:
        changed_sides = [
            change.side if change.code.sides == "limb" else "both" for change in changes if change.code.region == region
        ]
        if (region == "legs" and "posture" in changed_regions) or len(set(changed_sides)) > 1:
            continue
        left, right = (
            _compute_limb_cost(*pair, region) for pair in ((query, bodies), (query.mirrored, bodies.mirrored))
        )
        costs_by_changed_side = {None: left + right, "left": right, "right": left, "both": 0}
        cost += costs_by_changed_side.get(next(iter(changed_sides), None), np.minimum(left, right))
    return np.exp(-cost / 2)
