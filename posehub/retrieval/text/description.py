"""A sentence that describes a pose, built from the pose codes that hold for it."""

import numpy as np

from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.text.codes import PoseCode, load_pose_codes
from posehub.retrieval.views import VIEWS, classify_views
from posehub.skeleton import SIDES

MIN_TRUTH = 0.5
MIN_UPRIGHT_SLOPE = 60  # degrees
# The regions that a posture already describes.
_IMPLIED_REGIONS = {
    "is_standing": (),
    "is_walking": ("legs",),
    "is_sitting_on_floor": (),
    "is_kneeling": (),
    "is_standing_on_leg": (),
    "is_jumping": (),
    "is_running": ("legs",),
    "is_lunging": ("legs",),
    "is_squatting": ("legs",),
    "is_doing_splits": ("legs",),
    "is_sitting_on_chair": ("legs",),
    "is_sitting_cross_legged": ("legs",),
    "is_sitting_on_heels": ("legs",),
    "is_balancing_on_hands": ("torso", "head", "arms"),
    "is_in_handstand": ("torso", "head", "arms"),
    "is_on_all_fours": ("torso", "head", "arms", "legs"),
    "is_in_downward_dog": ("torso", "head", "arms", "legs"),
    "is_lying_on_back": ("torso", "head"),
    "is_lying_on_front": ("torso", "head"),
    "is_lying_on_side": ("torso", "head"),
    "is_lying": ("torso", "head"),
    "is_upside_down": ("torso", "head"),
}
_DEFAULT_IMPLIED_REGIONS = ("torso", "head", "legs")
_VIEW_PHRASES = dict(
    zip(VIEWS, ("from the front", "in three-quarter view", "from the side", "from behind", "from above", "from below"))
)


def _select_codes(region: str, bodies: BodyMeasurements) -> list[tuple[PoseCode, str]]:
    """Return the first true code of `region` for each side, with its wording. A code is true by majority."""
    selected, free_sides = [], np.ones(2, bool)
    for code in load_pose_codes().values():
        if code.region != region or not code.description or not free_sides.any():
            continue
        truth = code.evaluate(bodies)
        if code.sides == "direction":  # mirror images in a group agree on the code, but not on its side
            holds = (np.arange(2) == truth.mean(1).argmax()) & (np.median(truth.max(0)) > MIN_TRUTH)
        else:
            holds = (np.median(truth, 1) > MIN_TRUTH) & free_sides
        if not holds.any() or (code.sides is None and not holds.all()):
            continue
        wording = code.both_description if holds.all() and code.sides else code.description
        selected.append((code, wording.format(side=SIDES[holds.argmax()])))
        free_sides &= ~holds if code.sides == "limb" and region != "posture" else False
    return selected


def describe_pose(bodies: BodyMeasurements, include_view: bool = True) -> str:
    """Describe in a sentence what is true of most of `bodies`: one person, or a group that is mirrored alike.

    `include_view` adds the camera view of the first person.
    """
    postures = _select_codes("posture", bodies)
    implied = _IMPLIED_REGIONS.get(postures[0][0].name, _DEFAULT_IMPLIED_REGIONS) if postures else ()
    wordings = {
        region: [] if region in implied else [wording for _, wording in _select_codes(region, bodies)]
        for region in ("torso", "arms", "legs", "head")
    }
    parts = [wording for _, wording in postures] + wordings["torso"]
    if not parts:
        spine_slope = np.median(bodies.get_axis_slope("up"))
        parts = ["upright" if spine_slope > MIN_UPRIGHT_SLOPE else "leaning" if spine_slope > 0 else "inverted"]
    noun_phrases = [wording for wording in wordings["head"] if wording.startswith("the ")]
    if limbs := wordings["arms"] + wordings["legs"] + noun_phrases:
        parts.append("with " + " and ".join(filter(None, [", ".join(limbs[:-1]), limbs[-1]])))
    parts += [] if noun_phrases else wordings["head"]
    if include_view:
        parts.append(f"seen {_VIEW_PHRASES[VIEWS[classify_views(bodies)[0]]]}")
    return ", ".join(parts).capitalize() + "."
