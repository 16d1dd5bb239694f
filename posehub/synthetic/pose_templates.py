"""Pose templates, defined by inverse kinematics targets for the wrists and ankles.

Targets are in metres from the pelvis: outward to the limb's own side, down, and backward. Wrist targets move with the
chest. The shoulder is at (0.18, -0.5, 0) with a reach of 0.54; the hip is at (0.1, 0, 0) with a reach of 0.84.
"""

from dataclasses import dataclass

Point = tuple[float, float, float]
Range = tuple[float, float]
# The wrist or ankle target, the direction of the elbow or knee, and the target's standard deviation in metres.
Limb = tuple[Point, Point, float]

ARMS: dict[str, Limb] = {
    "hanging": ((0.24, 0.04, -0.03), (0.3, 0, 1), 0.018),
    "pocket": ((0.19, -0.02, -0.1), (0.6, 0, 0.7), 0.018),
    "coat_pocket": ((0.185, -0.1, -0.16), (0.45, 0.3, 0.7), 0.018),
    "hip": ((0.2, -0.24, -0.08), (1, 0, 0.2), 0.022),
    "clasped": ((0.05, -0.04, -0.18), (0.6, 0.2, 0.6), 0.018),
    "clasped_high": ((0.06, -0.17, -0.22), (0.5, 0.7, 0.4), 0.022),
    "crossed": ((-0.08, -0.27, -0.19), (0.4, 1, -0.2), 0.022),
    "raised": ((0.22, -1.02, -0.04), (1, 0, 0), 0.06),
    "overhead": ((0.06, -1.0, -0.02), (1, 0, 0), 0.035),
    "cheering": ((0.46, -0.92, -0.05), (1, 0.6, 0), 0.07),
    "out": ((0.72, -0.5, -0.02), (0, 0.5, 1), 0.08),
    "low_out": ((0.56, -0.14, -0.03), (0.3, 0, 1), 0.08),
    "forward": ((0.18, -0.5, -0.53), (0.5, 1, 0), 0.06),
    "back": ((0.25, -0.08, 0.3), (0.2, -0.3, 1), 0.05),
    "swinging": ((0.19, -0.03, -0.24), (0.2, 0.3, 1), 0.04),
    "pumping": ((0.14, -0.36, -0.3), (0.2, 1, 0.3), 0.05),
    "pulled_back": ((0.24, -0.14, 0.06), (0.2, -0.2, 1), 0.04),
    "waving": ((0.42, -0.76, -0.1), (0.7, 1, 0), 0.06),
    "guard": ((0.12, -0.56, -0.24), (0.2, 1, 0), 0.04),
    "behind_head": ((0.09, -0.72, 0.08), (1, -0.3, -0.2), 0.02),
    "prayer": ((0.03, -0.33, -0.18), (1, 0.6, 0), 0.015),
    "on_knee": ((0.3, -0.1, -0.3), (0.4, 0.5, 0.7), 0.05),
    "in_lap": ((0.1, -0.08, -0.27), (0.6, 0.4, 0.5), 0.04),
    "propping": ((0.3, 0.06, 0.18), (0.3, 0, 1), 0.04),
}
LEGS: dict[str, Limb] = {
    "straight": ((0.09, 0.85, 0.02), (0.1, 0, -1), 0.022),
    "apart": ((0.19, 0.84, 0.02), (0.2, 0, -1), 0.03),
    "relaxed": ((0.1, 0.81, 0.03), (0, 0, -1), 0.04),
    "crossing": ((-0.06, 0.82, -0.04), (0, 0, -1), 0.03),
    "wide": ((0.52, 0.73, 0), (0.4, 0, -1), 0.05),
    "wide_bent": ((0.52, 0.52, -0.02), (1, -0.5, -0.3), 0.03),
    "wide_long": ((0.76, 0.52, 0), (0.3, -0.3, -1), 0.03),
    "stepping": ((0.08, 0.79, -0.27), (0, 0, -1), 0.04),
    "trailing": ((0.08, 0.75, 0.33), (0, 0, -1), 0.04),
    "lunging": ((0.12, 0.5, -0.42), (0, -0.5, -1), 0.035),
    "stretched_back": ((0.1, 0.5, 0.66), (0, 1, -0.5), 0.035),
    "heel_up": ((0.14, 0.4, 0.36), (0.2, 0.3, -1), 0.09),
    "knee_up": ((0.13, 0.42, -0.16), (0.2, -0.4, -1), 0.09),
    "kicking": ((0.16, 0.0, -0.82), (0, -1, 0), 0.14),
    "side_kick": ((0.9, 0.1, -0.05), (0, -0.5, -1), 0.12),
    "squatting": ((0.2, 0.42, -0.18), (0.3, -0.5, -1), 0.03),
    "seated": ((0.13, 0.44, -0.4), (0.1, -1, -0.6), 0.04),
    "kneeling": ((0.1, 0.42, 0.42), (0, 1, -1), 0.015),
    "tree": ((-0.02, 0.3, -0.04), (1, 0.2, -0.3), 0.025),
    "cross_legged": ((-0.04, 0.1, -0.25), (1, 0, -0.6), 0.035),
    "floor_straight": ((0.16, 0.08, -0.83), (0.1, -1, 0), 0.04),
    "floor_bent": ((0.12, 0.1, -0.45), (0.2, -1, -0.2), 0.06),
}


@dataclass(frozen=True)
class PoseTemplate:
    """A family of poses. Each range is sampled uniformly, and angles are in degrees.

    arms, legs: space-separated choices from `ARMS` and `LEGS`: "a" for both sides, or "a+b" for one side each.
    bend, side_bend, twist: the rotation of the upper body at the hips.
    tip: the forward rotation of the whole body.
    look: the yaw of the head.
    view: the yaw of the camera, from the front.
    height: metres above the ground.
    """

    arms: str
    legs: str
    bend: Range = (-3, 4)
    side_bend: Range = (-3, 3)
    twist: Range = (-8, 8)
    tip: Range = (0, 0)
    look: Range = (-18, 18)
    view: Range = (0, 180)
    height: Range = (0, 0)


_STANDING = "straight straight+relaxed apart apart+relaxed straight+crossing"
_FRONT = (0, 40)
# The labelled templates: the eight classes of Dass and Kansal.
CLASS_TEMPLATES = {
    "arms_raised": PoseTemplate("raised overhead cheering", f"{_STANDING} straight+tree", view=(0, 80)),
    "crossed_arms": PoseTemplate("crossed", _STANDING, view=_FRONT),
    "hands_clasped": PoseTemplate("clasped clasped_high", _STANDING, view=_FRONT),
    "hands_in_pockets": PoseTemplate("pocket coat_pocket", _STANDING, view=_FRONT),
    "jumping": PoseTemplate(
        "cheering out low_out raised+low_out waving pumping+back cheering+out",
        "heel_up knee_up+heel_up wide heel_up+relaxed knee_up knee_up+trailing",
        bend=(-12, 20),
        side_bend=(-8, 8),
        view=(0, 110),
        height=(0.2, 0.45),
    ),
    "looking_over_shoulder": PoseTemplate(
        "hanging hanging+pocket hanging+clasped_high pocket",
        f"{_STANDING} stepping+trailing",
        twist=(5, 25),
        look=(55, 85),
        view=(75, 150),
    ),
    "one_hand_on_hip": PoseTemplate("hip+hanging", _STANDING, view=_FRONT),
    "sitting_on_ground": PoseTemplate(
        "on_knee in_lap propping propping+on_knee prayer",
        "cross_legged cross_legged floor_straight floor_bent floor_bent+floor_straight floor_bent+cross_legged",
        bend=(-15, 20),
        view=(0, 100),
    ),
}
OTHER_TEMPLATES = [
    PoseTemplate("hanging", _STANDING, view=(0, 60)),
    PoseTemplate("waving+hanging forward+hanging out+hip out behind_head hip prayer", _STANDING),
    PoseTemplate("back+swinging", "stepping+trailing"),
    PoseTemplate("pulled_back+pumping", "knee_up+trailing stepping+heel_up", bend=(5, 20), height=(0, 0.1)),
    PoseTemplate("forward prayer behind_head raised guard", "squatting", bend=(15, 45)),
    PoseTemplate("hip raised overhead hanging out", "lunging+stretched_back lunging+kneeling", bend=(-15, 15)),
    PoseTemplate("out overhead prayer waving hip", "wide_bent+wide_long wide_bent", look=(-70, 70)),
    PoseTemplate("out raised+hip raised+hanging", "wide", side_bend=(25, 80), view=(0, 60)),
    PoseTemplate(
        "guard guard+forward low_out", "kicking+straight side_kick+straight stepping+trailing", bend=(-15, 10)
    ),
    PoseTemplate("in_lap on_knee crossed behind_head guard+in_lap", "seated", bend=(-12, 25)),
    PoseTemplate("prayer out hip", "straight+tree straight+knee_up straight+heel_up"),
    PoseTemplate("forward raised hanging", "straight apart", bend=(50, 140), view=(40, 140)),
    PoseTemplate("hanging prayer in_lap raised", "kneeling", bend=(-25, 15)),
    PoseTemplate("forward", "straight", tip=(66, 76), view=(40, 140)),
    PoseTemplate("overhead raised", "straight", bend=(85, 100), tip=(36, 44), view=(50, 130)),
    PoseTemplate(
        "hanging behind_head out", "straight knee_up straight+kicking kicking", tip=(-90, -90), view=(40, 140)
    ),
    PoseTemplate("raised", "straight wide stepping+trailing heel_up", tip=(175, 190)),
    PoseTemplate("out forward+back overhead", "kicking+straight", tip=(75, 95), view=(50, 130)),
    PoseTemplate(
        "raised+out out+guard waving+low_out cheering+hip overhead+out",
        "straight+side_kick wide+relaxed straight+heel_up crossing+wide",
        bend=(-20, 20),
        side_bend=(-25, 25),
        twist=(-35, 35),
    ),
]
