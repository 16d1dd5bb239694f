"""Detecting the people in one photo: the main person first, then the others."""

import itertools
import math

from PIL import Image

from posehub import skeleton
from posehub_dino.boxes import Box, compute_area, compute_intersection, compute_iou, get_longer_side
from posehub_dino.predictions import PersonPrediction, build_joint_mask
from posehub_dino.proposals import NmsOptions, Proposals
from posehub_dino.refinement import expand_to_limbs, is_duplicate, is_person, merge_split_boxes, rescale_legs
from posehub_dino.scheduler import InferenceTask, predict_in_box, propose_boxes
from posehub_dino.windows import GRID, Window

COARSE_PATCH_COUNT = 12  # on the longer side of the first pass, which suits people who fill much of the photo
PEAK_NMS = NmsOptions(min_peak_score=0.3, min_other_score=math.inf, max_iou=0.6, min_best_score=0.1)  # the main person
OTHER_PERSON_NMS = NmsOptions(min_peak_score=0.3, min_other_score=0.4, max_iou=0.5)  # whether there are others
CROWD_NMS = NmsOptions(min_peak_score=0.25, min_other_score=0.25, max_iou=0.5)  # in a photo of several people
SMALL_BOX_FRACTION = 0.25  # of the photo's longer side; a smaller main box causes a tiled pass
PANORAMA_ASPECT_RATIO = 2.4
MIN_TILE_SIZE = 240  # pixels; smaller tiles add no detail
MIN_RELATIVE_SIZE = 0.27  # of the main person's size
MAX_PEOPLE, MAX_BOXES = 12, 24
RETRY_LOGIT_OFFSET = 2.0  # added to the threshold after a box was rejected, since each try adds false positives
SECONDARY_LOGIT_OFFSET = 1.45  # subtracted from the threshold once a person was found
MIN_PRUNED_CERTAINTY = 0.77  # a main person whose limb joints are less certain is predicted again without pruning
MIN_CONFIDENCE_SUM = 2.5  # over the joints; less is typical of a box that holds a bed with a person at its edge
_ELBOW_AND_KNEE_MASK = build_joint_mask(skeleton.joints("elbow", "knee"))


def _make_photo_window(image: Image.Image, patch_count: int) -> Window:
    return Window.from_region((0, 0, *image.size), patch_count)


def _make_tiles(image: Image.Image) -> list[Window]:
    """Return the whole photo at full resolution, and overlapping square tiles that cover it."""
    longer_side = max(image.size)
    side = max(min(*image.size, longer_side / 2), longer_side / 12)
    if side < min(MIN_TILE_SIZE, longer_side / PANORAMA_ASPECT_RATIO):
        return [_make_photo_window(image, GRID)]

    def compute_offsets(length: int) -> list[float]:
        span = max(0, length - side)
        step_count = math.ceil(span / (0.7 * side))
        return [span * step / max(step_count, 1) for step in range(step_count + 1)]

    corners = itertools.product(compute_offsets(image.width), compute_offsets(image.height))
    tiles = [(x, y, min(x + side, image.width), min(y + side, image.height)) for x, y in corners]
    return [_make_photo_window(image, GRID), *(Window.from_region(tile, GRID) for tile in tiles)]


def _needs_tiles(image: Image.Image, boxes: list[Box]) -> bool:
    fraction = get_longer_side(boxes[0]) / max(image.size) if boxes else 0
    if image.width > PANORAMA_ASPECT_RATIO * image.height:
        return fraction < 2 * SMALL_BOX_FRACTION
    return 0 < fraction < SMALL_BOX_FRACTION


def _is_explained_by(box: Box, person: PersonPrediction, joint_fraction: float) -> bool:
    """Return whether `box` matches the box of `person`, or lies in it and has over `joint_fraction` of their joints."""
    if compute_iou(box, person.box) > 0.6:
        return True
    if compute_intersection(box, person.box) <= 0.9 * compute_area(box):
        return False
    (left, top, right, bottom), points = box, person.list_visible_points()
    return sum(left < x < right and top < y < bottom for x, y in points) > joint_fraction * len(points)


def _detect_main_person(
    image: Image.Image, boxes: list[Box], threshold: float
) -> InferenceTask[PersonPrediction | None]:
    """Return the person in the first of `boxes` that has one, preferring one with an elbow or a knee visible."""
    portrait = None
    for rank, box in enumerate(boxes[:MAX_BOXES]):
        min_logit = threshold + RETRY_LOGIT_OFFSET if rank and portrait is None else threshold
        prediction = yield from predict_in_box(box)
        if prediction.logit > min_logit - RETRY_LOGIT_OFFSET:
            prediction = yield from expand_to_limbs(image, prediction)
            prediction = yield from merge_split_boxes(prediction, boxes)
        if not is_person(prediction, min_logit):
            continue
        if prediction.visible_mask & _ELBOW_AND_KNEE_MASK:
            if prediction.certainty < MIN_PRUNED_CERTAINTY:
                prediction = yield from predict_in_box(prediction.box, prune=False)
            return (yield from rescale_legs(prediction))
        portrait = prediction if portrait is None else portrait
    return portrait


def _select_most_confident(
    main: PersonPrediction, boxes: list[Box], threshold: float
) -> InferenceTask[PersonPrediction]:
    """Return `main`, or a more confident prediction in one of the `boxes` that overlap its box."""
    people = [main]
    overlapping = [box for box in boxes if compute_intersection(main.box, box) > 0.3 * compute_area(box)]
    for box in overlapping[: MAX_BOXES // 4]:
        prediction = yield from predict_in_box(box)
        if is_person(prediction, threshold):
            people.append(prediction)
    return max(people, key=lambda person: person.confidence_sum)


def _filter_by_size(boxes: list[Box], main: PersonPrediction) -> list[Box]:
    min_area = MIN_RELATIVE_SIZE**2 * compute_area(main.box)
    return [box for box in boxes if compute_area(box) > min_area]


def _detect_other_people(
    image: Image.Image, main: PersonPrediction, boxes: list[Box], max_people: int, threshold: float
) -> InferenceTask[list[PersonPrediction]]:
    """Return `main`, then the other people in `boxes`, up to `max_people` in all."""
    people = [main]

    def is_new(candidate: PersonPrediction) -> bool:
        return not any(is_duplicate(person, candidate) for person in people)

    for box in _filter_by_size(boxes, main)[:MAX_BOXES]:
        if len(people) == max_people:
            break
        if any(_is_explained_by(box, person, joint_fraction=0.5) for person in people):
            continue
        first = yield from predict_in_box(box)
        if not is_person(first, threshold - RETRY_LOGIT_OFFSET) or not is_new(first):
            continue
        prediction = yield from expand_to_limbs(image, first)
        is_confident = is_person(prediction, threshold) and prediction.confidence_sum >= MIN_CONFIDENCE_SUM
        if is_confident and (prediction is first or is_new(prediction)):
            people.append(prediction)
    return people


def _has_other_proposals(main: PersonPrediction, proposals: Proposals) -> bool:
    boxes = _filter_by_size(proposals.apply_nms(OTHER_PERSON_NMS), main)
    return not all(_is_explained_by(box, main, joint_fraction=0.25) for box in boxes)


def detect_people(
    image: Image.Image, max_people: int | None, threshold: float
) -> InferenceTask[list[PersonPrediction]]:
    """Return the prominent people in `image` whose logit exceeds `threshold`, the main one first.

    A smaller `max_people` gives a prefix of the same list in less time.
    """
    proposals = yield from propose_boxes([_make_photo_window(image, COARSE_PATCH_COUNT)])
    if is_tiled := _needs_tiles(image, proposals.apply_nms(PEAK_NMS)):
        proposals = yield from propose_boxes(_make_tiles(image))
    main = yield from _detect_main_person(image, proposals.apply_nms(PEAK_NMS), threshold)
    if main is None and not is_tiled:
        proposals, is_tiled = (yield from propose_boxes(_make_tiles(image))), True
        main = yield from _detect_main_person(image, proposals.apply_nms(PEAK_NMS)[:3], threshold + RETRY_LOGIT_OFFSET)
    if main is None:
        return []
    if main.confidence_sum < MIN_CONFIDENCE_SUM:
        main = yield from _select_most_confident(main, proposals.apply_nms(CROWD_NMS), threshold)
    if max_people == 1 or not _has_other_proposals(main, proposals):
        return [main]
    if not is_tiled:
        proposals = yield from propose_boxes([_make_photo_window(image, GRID)])
    boxes, limit = proposals.apply_nms(CROWD_NMS), min(max_people or MAX_PEOPLE, MAX_PEOPLE)
    return (yield from _detect_other_people(image, main, boxes, limit, threshold - SECONDARY_LOGIT_OFFSET))
