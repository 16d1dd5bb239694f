"""Checks of one person's prediction, and second predictions in a corrected box."""

import math
import operator

import numpy as np
from PIL import Image

from posehub import skeleton
from posehub_dino.boxes import (
    Box,
    clip_box,
    compute_enclosing_box,
    compute_intersection,
    compute_iou,
    compute_size,
    contains_box,
    get_longer_side,
    pad_box,
)
from posehub_dino.predictions import PersonPrediction, build_joint_mask, build_predictions
from posehub_dino.scheduler import InferenceTask, predict_in_box

BOX_MARGIN = 0.05  # of the box's longer side; a keypoint further outside the box causes a second prediction
HEAD_HEIGHT = 1.05  # above the hips, in leg lengths
DUPLICATE_DISTANCE = 0.09  # of a person's size; two predictions of one joint are closer than this
DUPLICATE_QUANTILE = 0.4  # of the joints' distances, which is compared with DUPLICATE_DISTANCE

_ANKLES = skeleton.joints("ankle")
_swap_sides = operator.itemgetter(*skeleton.MIRROR)
_LIMB_MASK = build_joint_mask(skeleton.LIMB_JOINTS)
_HEAD_MASK = build_joint_mask(skeleton.HEAD)
_KNEE_MASK = build_joint_mask(skeleton.joints("knee"))
_HEAD_AND_SHOULDER_MASK = build_joint_mask(skeleton.HEAD + skeleton.SHOULDERS)
_HIP_AND_ANKLE_MASK = build_joint_mask(skeleton.HIPS + _ANKLES)


def is_person(prediction: PersonPrediction, threshold: float) -> bool:
    """Return whether the logit of `prediction` exceeds `threshold`, and at least two limb joints are visible."""
    return prediction.logit > threshold and (prediction.visible_mask & _LIMB_MASK).bit_count() >= 2


def is_duplicate(a: PersonPrediction, b: PersonPrediction) -> bool:
    """Return whether `b` is the same person as `a`, possibly in part or with left and right swapped."""
    max_distance, in_both = DUPLICATE_DISTANCE * compute_size(a.box), a.visible_mask & b.visible_mask
    if not in_both:
        return False
    a_xy, b_xy = a.xy.tolist(), b.xy.tolist()
    direct, swapped = map(math.dist, a_xy, b_xy), map(math.dist, _swap_sides(a_xy), b_xy)
    distances = sorted([distance for joint, distance in enumerate(map(min, direct, swapped)) if in_both >> joint & 1])
    position = DUPLICATE_QUANTILE * (len(distances) - 1)
    lower, upper = distances[math.floor(position)], distances[math.ceil(position)]
    return lower + (upper - lower) * (position % 1) < max_distance


def expand_to_limbs(image: Image.Image, prediction: PersonPrediction) -> InferenceTask[PersonPrediction]:
    """Return `prediction`, or a new one in a larger box if a visible joint lies outside its box."""
    margin = BOX_MARGIN * get_longer_side(prediction.box)
    if contains_box(pad_box(prediction.box, margin), prediction.keypoint_box):
        return prediction
    expanded = compute_enclosing_box(prediction.box, pad_box(prediction.keypoint_box, margin))
    return (yield from predict_in_box(clip_box(expanded, image.size)))


def merge_split_boxes(prediction: PersonPrediction, boxes: list[Box]) -> InferenceTask[PersonPrediction]:
    """Return `prediction`, or the whole person if an occluder split them and one of `boxes` has the rest."""
    if prediction.visible_mask & _HEAD_MASK and prediction.visible_mask & _KNEE_MASK:
        return prediction
    box, size = prediction.box, compute_size(prediction.box)
    for other in boxes:
        is_adjacent = compute_intersection(pad_box(box, 0.1 * size), other) > 0
        if is_adjacent and compute_iou(box, other) < 0.5 and compute_size(other) > 0.5 * size:
            merged = yield from predict_in_box(compute_enclosing_box(box, other))
            confidence_gain = merged.confidence_sum - prediction.confidence_sum
            return merged if confidence_gain > 1 and is_duplicate(merged, prediction) else prediction
    return prediction


def rescale_legs(person: PersonPrediction) -> InferenceTask[PersonPrediction]:
    """Return `person` or, if only the legs are visible, a new prediction at the scale of a whole body."""
    if person.visible_mask & (_HEAD_AND_SHOULDER_MASK | _HIP_AND_ANKLE_MASK) != _HIP_AND_ANKLE_MASK:
        return person
    pelvis, feet = person.xy[skeleton.HIPS].mean(0), person.xy[_ANKLES].mean(0)
    x, y = (pelvis + HEAD_HEIGHT * (pelvis - feet)).tolist()
    rescaled = yield from predict_in_box(compute_enclosing_box(person.box, (x, y, x, y)))
    # Joints that fall in the padding stay invisible.
    outputs = rescaled.outputs | {"seen": np.minimum(rescaled.outputs["seen"], person.outputs["seen"])}
    return build_predictions([person.box], [rescaled.window], [outputs])[0]
