"""Corrections that lead from one pose to another, relative to gravity and the floor, with the largest cause first."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from posehub import geometry, skeleton
from posehub.comparison.limb_changes import LimbChange, estimate_limb_change
from posehub.comparison.pose_pair import FLOOR_DISTANCE, WIDE_SUPPORT, AlignedPosePair
from posehub.skeleton import HIPS, SHOULDERS, joints

MAX_CORRECTIONS = 3
MIN_DEGREES = 15  # a smaller difference in a limb is not reported
MIN_LEAN_DEGREES = 20
MIN_TWIST_DEGREES = 35  # the lines of the shoulders and the hips are short, so their directions are uncertain
MIN_HIP_HEIGHT, MIN_BRIDGE_HEIGHT = 0.13, 0.08  # metres
# The log odds that a limb differs must be higher where the matcher's score says that the poses are the same.
SCORES, MIN_LOG_ODDS = (0.6, 0.9), (-1.1, 0.0)
# The evidence caps a limb's priority: at 0 for these log odds, and at so many degrees more for each unit above them.
ZERO_PRIORITY_LOG_ODDS, PRIORITY_PER_LOG_ODDS = -2.5, 8
UNCERTAIN_TRUNK_WEIGHT = 0.4  # on the priority of a correction of the trunk that is not significant
THIGH_LENGTH, TORSO_LENGTH = 0.42, 0.5  # metres; these convert distances to angles
STRAIGHT_KNEE_DEGREES = 30
UPRIGHT_DEGREES = 25  # from the vertical, within which a torso leans rather than rises or sinks
TRUNK_WEIGHT, LOWER_BONE_WEIGHT = 1.6, 0.7  # how much of the body a degree moves, relative to a whole limb's
_CHAINS = {"arm": ("shoulder", "elbow", "wrist"), "leg": ("hip", "knee", "ankle")}
_UP = np.array([0, -1, 0])
# The verb and the direction for moving along and against each of the axes outward, towards the feet, and back.
_DIRECTIONS = [
    [("move", "out to the side"), ("bring", "inward")],
    [("move", "away from your head"), ("move", "towards your head")],
    [("move", "back"), ("bring", "forward")],
]


@dataclass(frozen=True)
class Correction:
    """The instruction `verb` `side` `part` `direction` by `amount` `unit`.

    priority: ranks it, in weighted degrees. moved_joints: the indices of the joints that it moves.
    is_significant: the difference exceeds the uncertainty of the two poses.
    """

    verb: str
    part: str
    direction: str
    amount: float
    priority: float
    moved_joints: tuple[int, ...]
    is_significant: bool
    side: str = ""
    unit: str = "degrees"

    @property
    def instruction(self) -> str:
        """The text without the amount."""
        part = f"both {self.part}s" if self.side == "both" else self.part and f"your {self.side} {self.part}"
        return " ".join(f"{self.verb} {part} {self.direction}".split())

    def __str__(self) -> str:
        return f"{self.instruction} by about {round(self.amount / 5) * 5} {self.unit}"


def _measure_angle(a: np.ndarray, b: np.ndarray) -> float:
    """Return the degrees between the vectors `a` and `b` [3]."""
    return float(np.degrees(np.arccos(np.clip(geometry.unit(a) @ geometry.unit(b), -1, 1))))


def _correct_hips(pair: AlignedPosePair) -> Iterator[Correction]:
    """Yield a change of the hips' height. With both feet on the floor, that determines how the legs bend."""
    if not (pair.grounded[joints("ankle")].all() and pair.visible[HIPS].all()):
        return
    people = pair.query, pair.reference
    own, other = (person.heights[HIPS].mean() - person.heights[joints("ankle")].mean() for person in people)
    knees = np.array([geometry.bend(p.pose, *skeleton.LEGS[side::2]) for side in (0, 1) for p in people])
    stance = max(np.linalg.norm(np.subtract(*person.pose[joints("ankle")])) for person in people)
    if knees.max() < STRAIGHT_KNEE_DEGREES and stance > WIDE_SUPPORT:
        return  # between straight legs, only a step changes the hips' height
    threshold = MIN_HIP_HEIGHT
    if pair.grounded[SHOULDERS].any():  # a bridge is judged against the line from the shoulders to the knees
        own, other = (p.heights[HIPS].mean() - p.heights[joints("shoulder", "knee")].mean() for p in people)
        threshold = MIN_BRIDGE_HEIGHT
    own_leg, other_leg = (np.linalg.norm(geometry.bones(person.pose)[4:8], axis=1).sum() for person in people)
    other *= own_leg / (other_leg + geometry.TINY)  # longer legs are not a difference in pose
    if (metres := abs(other - own)) >= threshold:
        is_significant = metres >= max(person.detection_uncertainty[skeleton.LEGS].mean() for person in people)
        priority, moved = TRUNK_WEIGHT * np.degrees(metres / THIGH_LENGTH), tuple(joints("hip", "knee"))
        yield Correction(
            "lift" if other > own else "lower", "hips", "", 100 * metres, priority, moved, is_significant, unit="cm"
        )


def _correct_lean(pair: AlignedPosePair) -> Iterator[Correction]:
    """Yield a change of the spine's direction."""
    poses = pair.query.pose, pair.reference.pose, pair.level_reference
    spine, tilted, level = (-geometry.torso_frame(pose)[1] for pose in poses)
    if (degrees := _measure_angle(spine, level)) < MIN_DEGREES:
        return
    uncertainty = max(person.uncertainty[SHOULDERS].mean() for person in (pair.query, pair.reference)) / TORSO_LENGTH
    # What the cameras' tilt can explain is not significant. The amount assumes level cameras, as the most likely.
    is_significant = min(degrees, _measure_angle(spine, tilted)) >= max(MIN_LEAN_DEGREES, np.degrees(uncertainty))
    rise, (left, _, back) = _measure_angle(spine, _UP) - _measure_angle(level, _UP), pair.query.frame @ level
    if _measure_angle(spine, _UP) > UPRIGHT_DEGREES and abs(rise) > 0.6 * degrees:
        verb, part, direction = "lift" if rise > 0 else "lower", "chest", ""
    elif abs(back) > abs(left):
        verb, part, direction = "lean", "", "back" if back > 0 else "forward"
    else:
        verb, part, direction = "lean", "", "to your left" if left > 0 else "to your right"
    yield Correction(verb, part, direction, degrees, TRUNK_WEIGHT * degrees, tuple(SHOULDERS), is_significant)


def _correct_twist(pair: AlignedPosePair) -> Iterator[Correction]:
    """Yield a rotation of the shoulders against the hips."""
    people, twists = (pair.query, pair.reference), []
    for person in people:
        shoulders, hips = (person.frame @ person.get_direction(right, left) for left, right in (SHOULDERS, HIPS))
        twists.append(np.degrees(np.arctan2(shoulders[2], shoulders[0]) - np.arctan2(hips[2], hips[0])))
    if (degrees := abs(twists[1] - twists[0])) >= MIN_TWIST_DEGREES:
        direction = "to your left" if twists[1] > twists[0] else "to your right"
        is_significant = all(person.uncertainty[SHOULDERS].max() < 0.1 for person in people)
        yield Correction(
            "turn", "shoulders", direction, degrees, LOWER_BONE_WEIGHT * degrees, tuple(SHOULDERS), is_significant
        )


def _describe_displacement(change: np.ndarray, frame: np.ndarray, side: str, on_floor: bool = False) -> tuple[str, str]:
    """Return the verb and the direction for a displacement `change` [3] of a limb on `side` of the torso `frame`.

    Up and down follow gravity, and the horizontal directions follow the torso. A limb `on_floor` is not raised.
    """
    horizontal = frame @ (change * (1, 0, 1)) * (1 if side == "left" else -1, 1, 1)
    axis = int(np.abs(horizontal).argmax())
    verb, direction = _DIRECTIONS[axis][int(horizontal[axis] < 0)]
    if on_floor or abs(change[1]) < 0.7 * abs(horizontal[axis]):
        return verb, direction
    is_diagonal = axis != 1 and abs(horizontal[axis]) > 0.9 * abs(change[1])
    return "raise" if change[1] < 0 else "lower", direction if is_diagonal else ""


def _describe_free_limb(pair: AlignedPosePair, change: LimbChange, limb: str, side: str) -> Iterator[Correction]:
    """Yield the swing, the bend and the turn of the lower bone that make up `change`, for a limb off the floor."""
    _, middle, end = joints(*(f"{side}_{name}" for name in _CHAINS[limb]))
    (upper, lower), (target_upper, target_lower), frame = change.query, change.reference, pair.reference.frame
    if change.swings:
        # A limb cannot be raised to a pose in which it is on the floor.
        ends_on_floor = pair.has_floor and pair.reference.clearances[end] < FLOOR_DISTANCE
        on_floor = pair.grounded[middle] or (ends_on_floor and target_upper[1] < upper[1])
        verb, direction = _describe_displacement(target_upper - upper, frame, side, on_floor)
        degrees = _measure_angle(upper, target_upper)
        yield Correction(verb, limb, direction, degrees, degrees, (middle, end), True, side)
    if not pair.visible[end]:
        return
    bend = _measure_angle(target_upper, target_lower) - _measure_angle(upper, lower)
    verb = "bend" if bend > 0 else "straighten"
    yield Correction(verb, _CHAINS[limb][1], "", abs(bend), LOWER_BONE_WEIGHT * abs(bend), (end,), True, side)
    # What the swing and the bend leave unexplained is a rotation of the lower bone about the upper one.
    carried = geometry.rotate_between(lower, upper, target_upper)
    turn = min(_measure_angle(carried, target_lower) - abs(bend), _measure_angle(lower, target_lower))
    if turn > max(1.5 * MIN_DEGREES, abs(bend)):
        verb, direction = _describe_displacement(target_lower - carried, frame, side)
        part = "forearm" if limb == "arm" else "shin"
        yield Correction(verb, part, direction, turn, LOWER_BONE_WEIGHT * turn, (end,), True, side)


def _describe_planted_limb(pair: AlignedPosePair, change: LimbChange, limb: str, side: str) -> Iterator[Correction]:
    """Yield the bend and the step or slide that make up `change`, for a limb that ends on the floor in both poses."""
    chain = joints(*(f"{side}_{name}" for name in _CHAINS[limb]))
    bend = _measure_angle(*change.reference) - _measure_angle(*change.query)
    verb = "bend" if bend > 0 else "straighten"
    yield Correction(verb, _CHAINS[limb][1], "", abs(bend), abs(bend), (chain[2],), True, side)
    lengths = np.linalg.norm(np.diff(pair.query.pose[chain], axis=0), axis=1)
    step = lengths @ (change.reference - change.query) * (1, 0, 1)
    metres, frame = float(np.linalg.norm(step)), pair.reference.frame
    if (degrees := np.degrees(metres / lengths.sum())) >= MIN_DEGREES and change.swings:
        # On the floor, forward is where the chest faces, or where the head is for somebody who is horizontal.
        left = geometry.unit(frame[0] * (1, 0, 1))
        is_on_side = abs(frame[0, 1]) > 0.7
        back = np.cross(left, -_UP) * (np.sign(np.cross(left, -_UP) @ frame[1]) if abs(frame[1, 1]) < 0.85 else 1)
        floor_frame = np.array([0 * left, frame[1], frame[2]] if is_on_side else [left, 0 * left, back])
        _, direction = _describe_displacement(step, floor_frame, side, on_floor=True)
        verb = "step" if limb == "leg" else "slide"
        yield Correction(verb, limb, direction, 100 * metres, degrees, tuple(chain[1:]), True, side, "cm")


def _correct_limb(pair: AlignedPosePair, limb: str, side: str, min_log_odds: float) -> Iterator[Correction]:
    """Yield the corrections of `limb` ("arm" or "leg") on `side`, which are significant above `min_log_odds`."""
    chain = joints(*(f"{side}_{name}" for name in _CHAINS[limb]))
    if not pair.visible[chain[:2]].all():
        return
    # When the torso moves, a limb may move with it or keep its direction in the room. Either is correct.
    versions, (spine, target_spine) = [pair.query], (pair.query.frame[1], pair.reference.frame[1])
    if _measure_angle(spine, target_spine) > MIN_DEGREES / 2:
        versions.append(pair.query.rotate(geometry.rotate_between(np.eye(3), spine, target_spine)))
    changes = (estimate_limb_change(query, pair.reference, chain) for query in versions)
    change = min(changes, key=lambda change: change.log_odds)
    describe = _describe_planted_limb if pair.grounded[chain[2]] else _describe_free_limb
    if (max_priority := PRIORITY_PER_LOG_ODDS * (change.log_odds - ZERO_PRIORITY_LOG_ODDS)) <= 0:
        return
    corrections = [c for c in describe(pair, change, limb, side) if c.unit == "cm" or c.amount >= MIN_DEGREES]
    for correction in corrections:
        weight = min(1, max_priority / max(other.priority for other in corrections))
        yield replace(correction, priority=correction.priority * weight, is_significant=change.log_odds > min_log_odds)


def _merge_sides(corrections: list[Correction]) -> list[Correction]:
    """Merge a left and a right correction with the same words and a similar size into one for both sides."""
    groups: dict[tuple[str, str, bool], list[Correction]] = {}
    for correction in corrections:
        words = correction.verb if correction.verb in ("raise", "lower") else correction.verb + correction.direction
        groups.setdefault((words, correction.part, correction.is_significant), []).append(correction)

    def merge_pair(left: Correction, right: Correction) -> Correction:
        return replace(
            left,
            side="both",
            direction=left.direction if left.direction == right.direction else "",
            amount=(left.amount + right.amount) / 2,
            priority=1.2 * max(left.priority, right.priority),
            moved_joints=left.moved_joints + right.moved_joints,
        )

    merged = []
    for group in groups.values():
        sizes = np.array([(correction.priority, correction.amount) for correction in group])
        merged += [merge_pair(*group)] if len(group) == 2 and (2 * sizes.min(0) > sizes.max(0)).all() else group
    return merged


def _list_differences(pair: AlignedPosePair, min_log_odds: float) -> list[Correction]:
    """Return the corrections for `pair` by priority, significant or not, but none that an earlier one implies."""
    corrections = list(_correct_hips(pair))
    hips_move = any(correction.is_significant for correction in corrections)
    if pair.visible[SHOULDERS + HIPS].all():
        # Somebody who rests on their shoulders or hands tilts their torso by moving their hips.
        if not (hips_move and pair.grounded[skeleton.ARMS].any()):
            corrections += _correct_lean(pair)
        corrections += _correct_twist(pair)
    corrections = [
        c if c.is_significant else replace(c, priority=UNCERTAIN_TRUNK_WEIGHT * c.priority) for c in corrections
    ]
    for limb in ("arm",) if hips_move else _CHAINS:
        corrections += [c for side in skeleton.SIDES for c in _correct_limb(pair, limb, side, min_log_odds)]
    return sorted(_merge_sides(corrections), key=lambda correction: -correction.priority)


def compute_corrections(pair: AlignedPosePair, score: float, is_known_to_differ: bool = False) -> list[Correction]:
    """Return the first MAX_CORRECTIONS significant corrections for `pair`, which the matcher gave `score`.

    If there are none, but the pair `is_known_to_differ`, return the most probable difference, unless the
    detection of either person is ambiguous.
    """
    differences = _list_differences(pair, float(np.interp(score, SCORES, MIN_LOG_ODDS)))
    significant = [correction for correction in differences if correction.is_significant]
    may_guess = is_known_to_differ and not (pair.query.is_ambiguous or pair.reference.is_ambiguous)
    return significant[:MAX_CORRECTIONS] or differences[:may_guess]
