"""The geometric rule of each pose code: a function from `BodyMeasurements` to a degree of truth [N] in 0..1.

The approach follows PoseScript (Delmas et al. 2022). A rule is a product of soft thresholds on angles, distances and
heights. A rule for one limb tests the left one. `codes.toml` names the rules, so their names are data.
"""

from collections.abc import Callable

import numpy as np

from posehub.geometry import sigmoid
from posehub.retrieval.measurements import BodyMeasurements as Bodies
from posehub.retrieval.views import MAX_BELOW_PITCH, MIN_ABOVE_PITCH, YAW_LIMITS

Rule = Callable[[Bodies], np.ndarray]
# The widths of the soft thresholds, which are about a third of the lifter's error.
LENGTH_WIDTH, ANGLE_WIDTH = 0.025, 5.0  # metres, degrees
FLOOR_CONTACT_HEIGHT = 0.17  # metres above the lowest joint


def _length_above(length: np.ndarray, threshold: float, width: float = LENGTH_WIDTH) -> np.ndarray:
    return sigmoid((length - threshold) / width)


def _length_below(length: np.ndarray, threshold: float, width: float = LENGTH_WIDTH) -> np.ndarray:
    return sigmoid((threshold - length) / width)


def _length_between(length: np.ndarray, low: float, high: float, width: float = LENGTH_WIDTH) -> np.ndarray:
    return _length_above(length, low, width) * _length_below(length, high, width)


def _angle_above(angle: np.ndarray, threshold: float) -> np.ndarray:
    return sigmoid((angle - threshold) / ANGLE_WIDTH)


def _angle_below(angle: np.ndarray, threshold: float) -> np.ndarray:
    return sigmoid((threshold - angle) / ANGLE_WIDTH)


def _angle_between(angle: np.ndarray, low: float, high: float) -> np.ndarray:
    return _angle_above(angle, low) * _angle_below(angle, high)


def _on_both_sides(rule: Rule, bodies: Bodies) -> np.ndarray:
    return rule(bodies) * rule(bodies.mirrored)


def _on_either_side(rule: Rule, bodies: Bodies) -> np.ndarray:
    return np.maximum(rule(bodies), rule(bodies.mirrored))


def _touches_floor(bodies: Bodies, name: str) -> np.ndarray:
    return _length_below(bodies.get_height(name), FLOOR_CONTACT_HEIGHT, 0.035)


def _is_off_floor(bodies: Bodies, name: str, height: float = 0.25) -> np.ndarray:
    return _length_above(bodies.get_height(name), height, 0.035)


def _get_spine_slope(bodies: Bodies) -> np.ndarray:
    return bodies.get_axis_slope("up")


def _get_nearer_distance(bodies: Bodies, name: str, target: str) -> np.ndarray:
    """Return the distance from the left joint `name` to the nearer of the left and the right `target`."""
    return np.minimum(bodies.get_distance(name, target), bodies.get_distance(name, f"right_{target}"))


# Postures


def _has_supporting_leg(bodies: Bodies) -> np.ndarray:
    is_extended = _length_above(bodies.get_height("hip", "ankle"), 0.66, 0.03)
    return is_extended * _angle_below(bodies.get_flexion("knee"), 50) * _touches_floor(bodies, "ankle")


def is_standing(bodies: Bodies) -> np.ndarray:
    def is_vertical_support(side: Bodies) -> np.ndarray:
        return _has_supporting_leg(side) * _angle_below(side.get_slope("hip", "ankle"), -55)

    return _on_either_side(is_vertical_support, bodies) * (0.7 + 0.3 * _angle_above(_get_spine_slope(bodies), 35))


def is_upright(bodies: Bodies) -> np.ndarray:
    return _angle_above(_get_spine_slope(bodies), 70)


def is_horizontal(bodies: Bodies) -> np.ndarray:
    return _angle_between(_get_spine_slope(bodies), -30, 30)


def is_standing_on_leg(bodies: Bodies) -> np.ndarray:
    return _has_supporting_leg(bodies) * _is_off_floor(bodies.mirrored, "ankle", 0.22)


def is_sitting_on_floor(bodies: Bodies) -> np.ndarray:
    def is_foot_under_hips(side: Bodies) -> np.ndarray:
        is_near = _length_below(side.get_horizontal_distance("ankle", "hip"), 0.3, 0.035)
        return is_near * _length_above(side.get_height("knee", "ankle"), 0.25)

    is_low = _length_below(bodies.get_height("pelvis"), 0.29, 0.035) * _angle_above(_get_spine_slope(bodies), 35)
    is_hip_flexed = _on_both_sides(lambda side: _length_above(side.get_offset("knee", "heading"), -0.24, 0.035), bodies)
    return (
        is_low
        * is_hip_flexed
        * (1 - _on_both_sides(is_foot_under_hips, bodies))
        * (1 - 0.4 * is_sitting_on_heels(bodies))
    )


def is_sitting_on_heels(bodies: Bodies) -> np.ndarray:
    def is_folded_under(side: Bodies) -> np.ndarray:
        is_knee_ahead = _length_above(side.get_offset("knee", "heading", "ankle"), 0.22, 0.04)
        is_shin_flat = _angle_between(side.get_slope("knee", "ankle"), -28, 18)
        return is_knee_ahead * is_shin_flat * _angle_above(side.get_flexion("knee"), 122)

    return _on_both_sides(is_folded_under, bodies) * _angle_above(_get_spine_slope(bodies), 35)


def _has_seated_leg(bodies: Bodies) -> np.ndarray:
    is_thigh_level = _angle_between(bodies.get_slope("hip", "knee"), -38, 30)
    is_knee_forward = _length_above(bodies.get_offset("knee", "heading"), 0.15)
    is_foot_forward = 0.4 + 0.6 * _length_above(bodies.get_offset("ankle", "heading"), 0.18)
    return is_thigh_level * is_knee_forward * is_foot_forward * _angle_below(bodies.get_slope("knee", "ankle"), -30)


def is_sitting_on_chair(bodies: Bodies) -> np.ndarray:
    is_raised = _length_between(bodies.get_height("pelvis"), 0.26, 0.68, 0.035)
    return is_raised * _on_both_sides(_has_seated_leg, bodies) * _angle_above(_get_spine_slope(bodies), 52)


def is_sitting(bodies: Bodies) -> np.ndarray:
    return np.maximum(is_sitting_on_floor(bodies), is_sitting_on_chair(bodies))


def _has_folded_leg(bodies: Bodies) -> np.ndarray:
    is_ankle_inward = _length_above(bodies.get_offset("knee", "out", "ankle"), 0.15, 0.04)
    return is_ankle_inward * _angle_above(bodies.get_flexion("knee"), 90)


def is_sitting_cross_legged(bodies: Bodies) -> np.ndarray:
    return is_sitting_on_floor(bodies) * _on_both_sides(_has_folded_leg, bodies)


def is_kneeling(bodies: Bodies) -> np.ndarray:
    is_shin_flat = _angle_between(bodies.get_slope("knee", "ankle"), -22, 16) * _touches_floor(bodies, "knee")
    is_foot_behind = _length_above(bodies.get_offset("knee", "heading", "ankle"), 0.2, 0.04)
    is_hip_above_knee = _length_above(bodies.get_height("hip", "knee"), 0.1)
    is_chest_raised = _angle_above(_get_spine_slope(bodies), 15)
    return is_shin_flat * is_foot_behind * is_hip_above_knee * is_chest_raised * is_knee_bent(bodies)


def _has_squatting_leg(bodies: Bodies) -> np.ndarray:
    is_foot_under_body = _length_below(np.abs(bodies.get_offset("ankle", "heading")), 0.28, 0.035)
    is_knee_raised = _length_above(bodies.get_height("knee", "ankle"), 0.18)
    is_bent = _angle_above(bodies.get_flexion("knee"), 65) * _angle_above(bodies.get_flexion("hip"), 65)
    return is_bent * is_foot_under_body * is_knee_raised * _touches_floor(bodies, "ankle")


def is_squatting(bodies: Bodies) -> np.ndarray:
    is_supported = _is_off_floor(bodies, "pelvis", 0.08) * _angle_above(_get_spine_slope(bodies), 15)
    is_on_feet = 1 - 0.3 * _on_both_sides(is_hand_on_floor, bodies)
    return _on_both_sides(_has_squatting_leg, bodies) * is_supported * is_on_feet


def is_lunging(bodies: Bodies) -> np.ndarray:
    is_front_bent = _angle_between(bodies.get_flexion("knee"), 45, 130) * _touches_floor(bodies, "ankle")
    is_shin_upright = _angle_below(bodies.get_slope("knee", "ankle"), -45)
    is_stride_long = _length_above(bodies.get_horizontal_distance("ankle", "right_ankle"), 0.7, 0.05)
    is_rear_trailing = _length_above(bodies.get_horizontal_distance("knee", "right_knee"), 0.45, 0.04)
    is_raised = _is_off_floor(bodies, "pelvis") * _angle_above(_get_spine_slope(bodies), 15)
    is_rear_low = _length_below(bodies.get_height("right_ankle"), 0.25, 0.035)
    return is_front_bent * is_shin_upright * is_stride_long * is_rear_trailing * is_raised * is_rear_low


def is_lying(bodies: Bodies) -> np.ndarray:
    is_flat = _angle_between(_get_spine_slope(bodies), -25, 32) * _length_below(bodies.get_height("pelvis"), 0.27, 0.04)
    return is_flat * _length_below(bodies.get_height("thorax"), 0.34, 0.04)


def is_lying_on_back(bodies: Bodies) -> np.ndarray:
    return is_lying(bodies) * _angle_above(bodies.get_axis_slope("forward"), 35)


def is_lying_on_front(bodies: Bodies) -> np.ndarray:
    are_hips_extended = _on_either_side(lambda side: _angle_below(side.get_flexion("hip"), 60), bodies)
    return is_lying(bodies) * _angle_below(bodies.get_axis_slope("forward"), -35) * are_hips_extended


def is_lying_on_side(bodies: Bodies) -> np.ndarray:
    return is_lying(bodies) * _angle_below(bodies.get_axis_slope("out"), -40)


def _faces_floor_on_hands(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_axis_slope("forward"), -35) * _on_either_side(is_hand_on_floor, bodies)


def is_on_all_fours(bodies: Bodies) -> np.ndarray:
    def has_knee_down(side: Bodies) -> np.ndarray:
        return _touches_floor(side, "knee") * _angle_below(side.get_slope("hip", "knee"), -45)

    is_raised = _is_off_floor(bodies, "thorax", 0.3)
    return _faces_floor_on_hands(bodies) * _on_either_side(has_knee_down, bodies) * is_raised


def is_in_plank(bodies: Bodies) -> np.ndarray:
    is_straight = _on_both_sides(lambda side: is_leg_straight(side) * _angle_below(side.get_flexion("hip"), 38), bodies)
    is_raised = _is_off_floor(bodies, "pelvis", 0.13) * _length_below(bodies.get_height("ankle", "pelvis"), 0.02)
    return _faces_floor_on_hands(bodies) * is_straight * is_raised * _angle_between(_get_spine_slope(bodies), -15, 35)


def is_in_side_plank(bodies: Bodies) -> np.ndarray:
    is_propped = is_hand_on_floor(bodies) * _angle_below(bodies.get_axis_slope("out"), -40)
    is_straight = is_leg_straight(bodies) * _angle_between(bodies.get_slope("ankle", "hip"), 5, 42)
    return is_propped * is_straight * _length_above(bodies.get_horizontal_distance("wrist", "ankle"), 0.85, 0.05)


def is_balancing_on_hands(bodies: Bodies) -> np.ndarray:
    def is_leg_lifted(side: Bodies) -> np.ndarray:
        return _is_off_floor(side, "ankle", 0.14) * _is_off_floor(side, "knee", 0.14)

    is_on_hands = _on_both_sides(is_hand_on_floor, bodies) * _is_off_floor(bodies, "pelvis")
    return is_on_hands * _on_both_sides(is_leg_lifted, bodies) * (1 - is_in_plank(bodies))


def is_in_downward_dog(bodies: Bodies) -> np.ndarray:
    is_inverted_v = _angle_below(_get_spine_slope(bodies), -25) * _is_off_floor(bodies, "pelvis", 0.5)
    is_long = _length_above(bodies.get_horizontal_distance("wrist", "ankle"), 0.7, 0.05)
    are_feet_down = _on_both_sides(is_foot_on_floor, bodies)
    return is_inverted_v * is_long * are_feet_down * _faces_floor_on_hands(bodies)


def is_in_bridge(bodies: Bodies) -> np.ndarray:
    faces_up = _angle_above(bodies.get_axis_slope("forward"), 30) * _angle_below(_get_spine_slope(bodies), 5)
    return faces_up * _is_off_floor(bodies, "pelvis") * _on_either_side(is_foot_on_floor, bodies)


def is_upside_down(bodies: Bodies) -> np.ndarray:
    is_foot_up = _on_either_side(lambda side: _length_above(side.get_height("ankle", "thorax"), 0.45, 0.05), bodies)
    return _angle_below(_get_spine_slope(bodies), -45) * is_foot_up


def is_in_handstand(bodies: Bodies) -> np.ndarray:
    are_feet_up = _on_both_sides(lambda side: _is_off_floor(side, "ankle", 0.6), bodies)
    is_on_hands = _on_either_side(is_hand_on_floor, bodies) * _on_both_sides(is_arm_straight, bodies)
    return is_upside_down(bodies) * are_feet_up * is_on_hands * _is_off_floor(bodies, "thorax", 0.36)


def is_in_headstand(bodies: Bodies) -> np.ndarray:
    is_head_lowest = _touches_floor(bodies, "head_top") * _length_above(bodies.get_height("thorax", "head_top"), 0.14)
    return is_upside_down(bodies) * is_head_lowest * _on_both_sides(is_elbow_bent, bodies)


def is_jumping(bodies: Bodies) -> np.ndarray:
    """The floor is not observed, so this tests for an upright body whose legs could not be supporting it."""

    def is_standing_leg(side: Bodies) -> np.ndarray:
        return _length_above(side.get_height("hip", "ankle"), 0.74, 0.03) * _angle_below(side.get_flexion("knee"), 32)

    def is_foot_lifted(side: Bodies) -> np.ndarray:
        return _angle_above(side.get_slope("knee", "ankle"), -45) * is_knee_bent(side)

    def is_arm_swinging(side: Bodies) -> np.ndarray:
        is_hand_high = _length_above(side.get_height("wrist", "pelvis"), 0.2, 0.08)
        return is_hand_high * _length_above(side.get_distance("wrist", "thorax"), 0.42, 0.05)

    is_grounded = np.maximum.reduce(
        [
            _on_either_side(is_standing_leg, bodies),
            _on_either_side(is_hand_on_floor, bodies),
            is_sitting_on_floor(bodies),
            0.7 * _on_either_side(is_kneeling, bodies),
            0.8 * _on_either_side(is_lunging, bodies),
        ]
    )
    is_dynamic = (0.4 + 0.6 * _on_either_side(is_foot_lifted, bodies)) * _on_either_side(is_arm_swinging, bodies)
    return (1 - is_grounded) * is_dynamic * _angle_above(_get_spine_slope(bodies), 45)


def _get_stride(bodies: Bodies, joint: str) -> np.ndarray:
    return np.abs(bodies.get_offset(joint, "heading", f"right_{joint}"))


def is_walking(bodies: Bodies) -> np.ndarray:
    are_feet_low = _on_both_sides(lambda side: _length_below(side.get_height("ankle"), 0.24), bodies)
    is_narrow = _length_below(np.abs(bodies.get_offset("ankle", "out", "right_ankle")), 0.33, 0.04)
    is_striding = _length_between(_get_stride(bodies, "ankle"), 0.27, 0.85, 0.04)
    are_hands_low = _on_either_side(lambda side: _length_below(side.get_offset("wrist", "up"), 0.25, 0.05), bodies)
    return is_standing(bodies) * is_upright(bodies) * is_striding * is_narrow * are_feet_low * are_hands_low


def is_running(bodies: Bodies) -> np.ndarray:
    def is_arm_pumping(side: Bodies) -> np.ndarray:
        return _angle_above(side.get_flexion("elbow"), 45) * _length_below(side.get_offset("wrist", "up"), 0.55, 0.04)

    is_striding = _length_above(np.maximum(_get_stride(bodies, "knee") * 1.5, _get_stride(bodies, "ankle")), 0.38, 0.05)
    is_tall = _is_off_floor(bodies, "pelvis", 0.6) * _angle_above(_get_spine_slope(bodies), 50)
    return is_striding * is_tall * _on_either_side(is_knee_bent, bodies) * _on_both_sides(is_arm_pumping, bodies)


def is_doing_splits(bodies: Bodies) -> np.ndarray:
    is_wide = _length_above(bodies.get_distance("ankle", "right_ankle"), 1.35, 0.05)
    is_on_floor = 1 - 0.55 * _is_off_floor(bodies, "pelvis", 0.35)
    return is_wide * is_on_floor * _on_both_sides(lambda side: _angle_below(side.get_flexion("knee"), 45), bodies)


def is_curled_up(bodies: Bodies) -> np.ndarray:
    def is_tucked(side: Bodies) -> np.ndarray:
        is_knee_at_chest = _length_below(side.get_distance("knee", "shoulder"), 0.42, 0.04)
        return is_knee_at_chest * _angle_above(side.get_flexion("knee"), 90)

    return _on_both_sides(is_tucked, bodies) * _length_below(bodies.get_distance("knee", "right_knee"), 0.42, 0.04)


# The torso and the head


def is_bending_forward(bodies: Bodies) -> np.ndarray:
    is_tilted = np.maximum(_angle_below(bodies.get_axis_slope("forward"), -28), _is_folded_over_legs(bodies))
    is_hinged = _on_either_side(lambda side: _angle_above(side.get_flexion("hip"), 40), bodies)
    is_on_feet = 0.7 + 0.15 * (_has_supporting_leg(bodies) + _has_supporting_leg(bodies.mirrored))
    return is_tilted * is_hinged * is_on_feet


def _is_folded_over_legs(bodies: Bodies) -> np.ndarray:
    return _angle_below(_get_spine_slope(bodies), -20) * _on_either_side(_has_supporting_leg, bodies)


def is_leaning_back(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_axis_slope("forward"), 20) * _angle_above(_get_spine_slope(bodies), 15)


def is_arching_back(bodies: Bodies) -> np.ndarray:
    return _on_both_sides(lambda side: _length_below(side.get_offset("knee", "forward", "hip"), -0.14, 0.035), bodies)


def is_leaning_sideways(bodies: Bodies) -> np.ndarray:
    is_not_horizontal = 0.7 + 0.3 * _angle_above(_get_spine_slope(bodies), 25)
    return _angle_below(bodies.get_axis_slope("out"), -18) * _is_off_floor(bodies, "thorax", 0.4) * is_not_horizontal


def is_twisting(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_spine_twist(), 22)


def is_head_turned(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_head_yaw(), 28)


def is_looking_over_shoulder(bodies: Bodies) -> np.ndarray:
    is_body_turned_away = 0.4 + 0.6 * _angle_above(bodies.get_camera_yaw(), 55)
    return _angle_above(bodies.get_head_yaw(), 40) * is_body_turned_away * _angle_above(_get_spine_slope(bodies), 50)


def is_looking_up(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_slope("head", "nose"), 20) * _angle_above(_get_spine_slope(bodies), 15)


def is_looking_down(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_slope("head", "nose"), -32) * _angle_above(_get_spine_slope(bodies), 15)


def is_head_tilted(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_slope("right_ear", "ear"), -16) * is_upright(bodies)


# Arms


def is_arm_raised(bodies: Bodies) -> np.ndarray:
    is_above_shoulder = _length_above(bodies.get_height("wrist", "shoulder"), 0.2, 0.06)
    return is_above_shoulder * _length_above(bodies.get_height("elbow", "shoulder"), -0.08, 0.04)


def is_arm_overhead(bodies: Bodies) -> np.ndarray:
    is_beyond_head = _length_above(bodies.get_offset("wrist", "up", "shoulder"), 0.3, 0.045)
    return is_beyond_head * (0.5 + 0.5 * is_arm_raised(bodies))


def is_arm_at_side(bodies: Bodies) -> np.ndarray:
    is_low = _length_below(bodies.get_offset("wrist", "up", "shoulder"), -0.44)
    is_beside = _length_between(bodies.get_offset("wrist", "out"), 0.13, 0.38)
    flexion = bodies.get_flexion("elbow")
    return is_low * is_beside * _angle_below(flexion, 36) * (0.7 + 0.3 * _angle_below(flexion, 17))


def is_arm_lowered(bodies: Bodies) -> np.ndarray:
    return _length_below(bodies.get_height("wrist", "shoulder"), -0.3, 0.04) * (0.7 + 0.3 * is_arm_at_side(bodies))


def is_arm_out(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_offset("wrist", "out", "shoulder"), 0.37, 0.04)


def is_in_t_pose(bodies: Bodies) -> np.ndarray:
    return _on_both_sides(is_arm_out, bodies) * _on_both_sides(is_arm_straight, bodies)


def is_arm_forward(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_offset("wrist", "forward", "shoulder"), 0.37, 0.04) * _is_off_floor(bodies, "wrist")


def is_arm_back(bodies: Bodies) -> np.ndarray:
    return _length_below(bodies.get_offset("wrist", "forward", "shoulder"), -0.2, 0.04)


def is_arm_straight(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_flexion("elbow"), 38)


def is_arm_extended(bodies: Bodies) -> np.ndarray:
    is_away_from_body = _length_above(bodies.get_distance("wrist", "hip"), 0.42, 0.05)
    return is_arm_straight(bodies) * is_away_from_body * _is_off_floor(bodies, "wrist")


def is_pointing(bodies: Bodies) -> np.ndarray:
    return is_arm_extended(bodies) * (1 - is_arm_extended(bodies.mirrored))


def is_elbow_bent(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_flexion("elbow"), 60)


def is_hand_higher(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_height("wrist", "right_wrist"), 0.15, 0.05)


def is_elbow_out(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_offset("elbow", "out", "shoulder"), 0.1) * is_elbow_bent(bodies)


def is_waving(bodies: Bodies) -> np.ndarray:
    is_hand_up = _length_above(bodies.get_height("wrist", "shoulder"), 0.03, 0.04)
    is_forearm_up = _angle_above(bodies.get_slope("elbow", "wrist"), 40)
    is_beside_head = _length_above(bodies.get_distance("wrist", "head"), 0.26)
    return is_hand_up * is_forearm_up * is_beside_head * (1 - is_arm_raised(bodies.mirrored)) * is_upright(bodies)


def is_flexing_arm(bodies: Bodies) -> np.ndarray:
    is_elbow_out = _length_above(bodies.get_offset("elbow", "out", "shoulder"), 0.17)
    is_forearm_up = _angle_above(bodies.get_slope("elbow", "wrist"), 40)
    return is_elbow_out * is_forearm_up * _angle_above(bodies.get_flexion("elbow"), 70)


def is_fist_in_guard(bodies: Bodies) -> np.ndarray:
    is_at_chin_height = _length_between(bodies.get_offset("wrist", "up", "shoulder"), -0.14, 0.22, 0.035)
    is_in_front = _length_above(bodies.get_offset("wrist", "forward", "shoulder"), 0.1)
    is_apart = _length_above(bodies.get_distance("wrist", "right_wrist"), 0.14)
    return is_at_chin_height * is_in_front * is_apart * _angle_above(bodies.get_flexion("elbow"), 80)


def _is_elbow_akimbo(bodies: Bodies) -> np.ndarray:
    """Test that the elbow projects sideways or backwards from the wrist."""
    outward, forward = (bodies.get_offset("elbow", axis, "wrist") for axis in ("out", "forward"))
    is_winged = _length_above(np.hypot(bodies.get_offset("elbow", "out", "shoulder"), forward.clip(max=0) / 2), 0.12)
    return is_winged * _length_above(outward, 0.03) * _angle_above(bodies.get_flexion("elbow"), 62)


def is_hand_on_hip(bodies: Bodies) -> np.ndarray:
    is_at_waist = _length_between(bodies.get_offset("wrist", "up"), 0.07, 0.36)
    is_at_side = _length_between(bodies.get_offset("wrist", "out"), 0.07, 0.33)
    is_on_body = _length_between(bodies.get_offset("wrist", "forward"), -0.13, 0.2)
    return is_at_waist * is_at_side * is_on_body * _is_elbow_akimbo(bodies)


def is_hand_in_pocket(bodies: Bodies) -> np.ndarray:
    is_at_hip = _length_between(bodies.get_offset("wrist", "up"), 0.025, 0.2, 0.015)
    is_at_side = _length_between(bodies.get_offset("wrist", "out"), 0.11, 0.29, 0.015)
    is_on_body = _length_between(bodies.get_offset("wrist", "forward"), 0, 0.22)
    is_elbow_back = _length_below(bodies.get_offset("elbow", "forward"), 0.07)
    is_bent = _angle_between(bodies.get_flexion("elbow"), 17, 85) * (1 - _is_elbow_akimbo(bodies))
    return is_at_hip * is_at_side * is_on_body * is_elbow_back * is_bent * _angle_above(_get_spine_slope(bodies), 55)


def is_hand_on_head(bodies: Bodies) -> np.ndarray:
    is_near = _length_below(bodies.get_distance("wrist", "head"), 0.23)
    return (
        is_near
        * _length_above(bodies.get_offset("wrist", "up", "shoulder"), 0.08)
        * _is_off_floor(bodies, "elbow", 0.1)
    )


def is_hand_behind_head(bodies: Bodies) -> np.ndarray:
    is_behind = _length_below(bodies.get_offset("wrist", "forward", "head"), 0.04)
    return is_hand_on_head(bodies) * is_behind * _length_above(bodies.get_offset("elbow", "up", "shoulder"), 0)


def is_hand_at_face(bodies: Bodies) -> np.ndarray:
    is_near = _length_below(bodies.get_distance("wrist", "nose"), 0.22)
    return is_near * _length_below(bodies.get_offset("wrist", "up", "head"), 0.06) * is_elbow_bent(bodies)


def is_hand_on_chest(bodies: Bodies) -> np.ndarray:
    is_at_chest = _length_between(bodies.get_offset("wrist", "up", "thorax"), -0.22, 0)
    is_central = _length_between(bodies.get_offset("wrist", "out"), -0.12, 0.14)
    is_on_body = _length_between(bodies.get_offset("wrist", "forward"), 0.04, 0.25)
    return is_at_chest * is_central * is_on_body * _angle_above(bodies.get_flexion("elbow"), 105)


def is_hand_on_shoulder(bodies: Bodies) -> np.ndarray:
    return _length_below(_get_nearer_distance(bodies, "wrist", "shoulder"), 0.17)


def is_hand_behind_back(bodies: Bodies) -> np.ndarray:
    is_behind = _length_below(bodies.get_offset("wrist", "forward"), -0.04)
    is_central = _length_below(bodies.get_offset("wrist", "out"), 0.18)
    return is_behind * is_central * _length_between(bodies.get_offset("wrist", "up"), -0.15, 0.45)


def is_hand_on_knee(bodies: Bodies) -> np.ndarray:
    return _length_below(_get_nearer_distance(bodies, "wrist", "knee"), 0.2)


def is_hand_on_foot(bodies: Bodies) -> np.ndarray:
    return _length_below(_get_nearer_distance(bodies, "wrist", "ankle"), 0.2)


def is_hand_in_lap(bodies: Bodies) -> np.ndarray:
    is_over_thigh = _length_between(bodies.get_offset("wrist", "forward"), 0.08, 0.35)
    is_low = _length_below(bodies.get_offset("wrist", "up"), 0.2)
    return is_sitting(bodies) * is_over_thigh * is_low * _length_below(np.abs(bodies.get_offset("wrist", "out")), 0.2)


def is_hand_on_floor(bodies: Bodies) -> np.ndarray:
    return _touches_floor(bodies, "wrist") * _length_above(bodies.get_height("shoulder", "wrist"), 0.08)


def _has_crossed_arm(bodies: Bodies) -> np.ndarray:
    is_at_chest = _length_between(bodies.get_offset("wrist", "up", "thorax"), -0.36, -0.08)
    is_at_other_arm = _length_below(bodies.get_distance("wrist", "right_elbow"), 0.28)
    is_forearm_level = _length_below(np.abs(bodies.get_offset("wrist", "up", "elbow")), 0.16)
    return is_at_chest * is_at_other_arm * is_forearm_level * _angle_above(bodies.get_flexion("elbow"), 60)


def are_arms_crossed(bodies: Bodies) -> np.ndarray:
    are_wrists_crossed = _length_below(bodies.get_offset("wrist", "out", "right_wrist"), 0.1)
    return _on_both_sides(_has_crossed_arm, bodies) * are_wrists_crossed


def are_hands_together(bodies: Bodies) -> np.ndarray:
    return _length_below(bodies.get_distance("wrist", "right_wrist"), 0.25, 0.03) * (1 - are_arms_crossed(bodies))


def are_hands_clasped(bodies: Bodies) -> np.ndarray:
    def is_low_in_front(side: Bodies) -> np.ndarray:
        is_low = _length_below(side.get_offset("wrist", "up", "thorax"), -0.25, 0.035)
        return is_low * _length_above(side.get_offset("wrist", "forward"), 0.06)

    is_hands_free = _on_both_sides(lambda side: _is_off_floor(side, "wrist", 0.12), bodies)
    return are_hands_together(bodies) * _on_both_sides(is_low_in_front, bodies) * is_hands_free


def is_praying(bodies: Bodies) -> np.ndarray:
    def is_raised_in_front(side: Bodies) -> np.ndarray:
        is_at_chest = _length_between(side.get_offset("wrist", "up", "thorax"), -0.27, 0.15)
        is_in_front = _length_above(side.get_offset("wrist", "forward"), 0.08)
        return is_at_chest * is_in_front * _angle_above(side.get_flexion("elbow"), 88)

    are_palms_together = _length_below(bodies.get_distance("wrist", "right_wrist"), 0.19)
    return are_palms_together * _on_both_sides(is_raised_in_front, bodies) * (1 - are_arms_crossed(bodies))


def are_hands_apart(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_distance("wrist", "right_wrist"), 0.8, 0.08)


# Legs


def is_knee_bent(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_flexion("knee"), 48)


def is_leg_straight(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_flexion("knee"), 32)


def is_foot_on_floor(bodies: Bodies) -> np.ndarray:
    return _touches_floor(bodies, "ankle")


def is_leg_raised(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_height("ankle"), 0.33, 0.06)


def is_knee_raised(bodies: Bodies) -> np.ndarray:
    is_thigh_up = _angle_above(bodies.get_slope("hip", "knee"), -25) * _angle_above(bodies.get_flexion("hip"), 55)
    return is_thigh_up * is_knee_bent(bodies) * _is_off_floor(bodies, "knee")


def is_leg_forward(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_offset("ankle", "heading"), 0.25, 0.06) * _angle_above(
        _get_spine_slope(bodies), -15
    )


def is_leg_back(bodies: Bodies) -> np.ndarray:
    is_behind_other = _length_below(bodies.get_offset("ankle", "heading", "right_ankle"), -0.3, 0.06)
    return is_behind_other * _length_below(bodies.get_offset("ankle", "heading"), -0.25, 0.06)


def is_leg_out(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_offset("ankle", "out", "hip"), 0.42, 0.06)


def is_leg_extended(bodies: Bodies) -> np.ndarray:
    return is_leg_straight(bodies) * (0.5 + 0.5 * _angle_above(bodies.get_slope("hip", "ankle"), -50))


def is_kicking(bodies: Bodies) -> np.ndarray:
    is_extended = _angle_below(bodies.get_flexion("knee"), 55) * _is_off_floor(bodies, "ankle", 0.4)
    is_not_behind = _length_above(bodies.get_offset("ankle", "heading"), -0.25, 0.06)
    is_hand_free = _length_above(bodies.get_distance("wrist", "ankle"), 0.28, 0.04)
    is_standing_tall = _has_supporting_leg(bodies.mirrored) * _angle_above(_get_spine_slope(bodies), 20)
    return is_extended * is_not_behind * is_hand_free * is_standing_tall


def is_in_tree_pose(bodies: Bodies) -> np.ndarray:
    is_foot_on_leg = _length_below(bodies.get_horizontal_distance("right_ankle", "knee"), 0.22, 0.035)
    is_knee_out = _length_below(bodies.get_offset("right_knee", "out"), -0.25, 0.035)
    return is_standing_on_leg(bodies) * is_foot_on_leg * is_knee_out * is_upright(bodies)


def are_legs_apart(bodies: Bodies) -> np.ndarray:
    return _length_above(bodies.get_distance("ankle", "right_ankle"), 0.5, 0.07) * _length_above(
        bodies.get_distance("knee", "right_knee"), 0.33, 0.04
    )


def are_legs_together(bodies: Bodies) -> np.ndarray:
    are_ankles_close = _length_below(bodies.get_distance("ankle", "right_ankle"), 0.22)
    return are_ankles_close * _length_below(bodies.get_distance("knee", "right_knee"), 0.28)


def are_legs_crossed(bodies: Bodies) -> np.ndarray:
    are_ankles_crossed = _length_below(bodies.get_offset("ankle", "out", "right_ankle"), -0.02)
    is_compact = _length_below(bodies.get_distance("ankle", "right_ankle"), 0.45, 0.04)
    return np.maximum(are_ankles_crossed * is_compact, is_sitting_cross_legged(bodies))


# Views


def _is_camera_level(bodies: Bodies) -> np.ndarray:
    return _angle_between(bodies.pitch, MAX_BELOW_PITCH, MIN_ABOVE_PITCH)


def is_seen_from_front(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.get_camera_yaw(), YAW_LIMITS[0]) * _is_camera_level(bodies)


def is_seen_in_three_quarter_view(bodies: Bodies) -> np.ndarray:
    return _angle_between(bodies.get_camera_yaw(), *YAW_LIMITS[:2]) * _is_camera_level(bodies)


def is_seen_from_side(bodies: Bodies) -> np.ndarray:
    return _angle_between(bodies.get_camera_yaw(), *YAW_LIMITS[1:]) * _is_camera_level(bodies)


def is_seen_from_behind(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_camera_yaw(), YAW_LIMITS[2]) * _is_camera_level(bodies)


def is_turned_away(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.get_camera_yaw(), 80)


def is_seen_from_above(bodies: Bodies) -> np.ndarray:
    return _angle_above(bodies.pitch, MIN_ABOVE_PITCH)


def is_seen_from_below(bodies: Bodies) -> np.ndarray:
    return _angle_below(bodies.pitch, MAX_BELOW_PITCH)
