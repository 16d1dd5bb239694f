"""Scoring people against the conditions of a text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.text.codes import PoseCode, load_pose_codes

# "left arm raised" suggests that the right arm is not, and "one arm raised" states it.
OPPOSITE_LIMB_PENALTIES = {"left": 0.6, "right": 0.6, "one": 0.95, "other": 0.6}
# A text that names no posture prefers people who simply stand, in whom what it does name is the salient feature.
UNREQUESTED_POSTURE_PENALTY = 0.25
MAX_WEIGHT = 0.98  # below 1, so that people who fail one condition are still ordered by the others


@dataclass(frozen=True)
class Condition:
    """A requirement that `code` holds, or with `is_negated` that it does not.

    side: "left", "right", "both", "any", or "one" and "other", which are opposite sides in either order.
    is_alternative: the condition is joined to the preceding one by "or".
    weight: in 0..1, the confidence that the text means this. A person who fails it keeps 1 - weight of their score.
    """

    code: PoseCode
    side: str = "any"
    is_negated: bool = False
    is_alternative: bool = False
    weight: float = 1.0


def _score_condition(condition: Condition, bodies: BodyMeasurements, is_exclusive: bool) -> np.ndarray:
    """Return scores [2, N]: with "one" as the left side, and with "one" as the right side.

    With `is_exclusive`, a condition on one limb is weakened where it also holds for the opposite limb.
    """
    truth, side = condition.code.evaluate(bodies, condition.is_negated), condition.side
    if condition.code.sides is None:
        return truth
    if side == "both" or (side == "any" and condition.is_negated):
        return np.broadcast_to(np.sqrt(truth.prod(0) * truth.min(0)), truth.shape)
    if side == "any":
        return np.broadcast_to(truth.max(0), truth.shape)
    if is_exclusive and condition.code.sides == "limb" and not condition.is_negated:
        truth = truth * (1 - OPPOSITE_LIMB_PENALTIES[side] * truth[::-1])
    return truth[{"left": [0, 0], "right": [1, 1], "one": [0, 1], "other": [1, 0]}[side]]


def _separate_limbs(conditions: Sequence[Condition]) -> list[Condition]:
    """Make a second "one" in a region the other limb: "one arm raised and one arm lowered"."""
    regions_with_one, separated = set(), []
    for condition in conditions:
        if condition.side == "one" and condition.code.region in regions_with_one:
            condition = replace(condition, side="other")
        elif condition.side == "one":
            regions_with_one.add(condition.code.region)
        separated.append(condition)
    return separated


def score_conditions(conditions: Sequence[Condition], bodies: BodyMeasurements) -> np.ndarray:
    """Return the degree [N] in 0..1 to which each of `bodies` satisfies all `conditions`."""
    conditions = _separate_limbs(conditions)
    terms: list[tuple[str, np.ndarray]] = []
    for condition in conditions:
        is_exclusive = not any(
            other.code.region == condition.code.region and other.side not in (condition.side, "any")
            for other in conditions
        )
        scores = _score_condition(condition, bodies, is_exclusive)
        if len(conditions) > 1:
            scores = 1 - min(condition.weight, MAX_WEIGHT) * (1 - scores)
        if condition.is_alternative and terms:
            terms[-1] = terms[-1][0], np.maximum(terms[-1][1], scores)
        else:
            terms.append((condition.code.region, scores))
    # "one" and "other" are assigned to sides separately for the arms and for the legs.
    products = {"arms": np.ones((2, len(bodies)), np.float32), "legs": np.ones((2, len(bodies)), np.float32)}
    for region, scores in terms:
        products["arms" if region == "arms" else "legs"] *= scores
    return products["arms"].max(0) * products["legs"].max(0)


def compute_salience(conditions: Sequence[Condition], bodies: BodyMeasurements) -> np.ndarray:
    """Return a factor [N] in 0..1 that is lower for people in a notable posture that `conditions` do not mention."""
    if any(condition.code.region in ("posture", "torso", "legs") for condition in conditions):
        return np.ones(len(bodies), np.float32)
    codes = load_pose_codes()
    stands = np.maximum(codes["is_standing"].evaluate(bodies)[0], ~bodies.is_visible("knee"))
    return 1 - UNREQUESTED_POSTURE_PENALTY * (1 - stands * codes["is_upright"].evaluate(bodies)[0])
