"""Finding the people of a video's previous frame again, without running the box head."""

from PIL import Image

from posehub import Keypoints
from posehub_dino.boxes import clip_box, get_longer_side, pad_box
from posehub_dino.detection import SECONDARY_LOGIT_OFFSET, detect_people
from posehub_dino.predictions import PersonPrediction
from posehub_dino.refinement import expand_to_limbs, is_duplicate, is_person
from posehub_dino.scheduler import InferenceTask, predict_in_box

KEYPOINT_BOX_MARGIN = 0.07  # of the box's longer side; how far hands, feet and hair extend past the keypoints
MIN_CONFIDENCE_RATIO = 0.75  # to the previous frame's sum of confidences


def _track_person(image: Image.Image, person: Keypoints, threshold: float) -> InferenceTask[PersonPrediction | None]:
    """Return the prediction in the previous box of `person`, or None if they have left it."""
    box = (person.drop_optional_fields() if person.visible.any() else person).bounds[0].tolist()
    box = clip_box(pad_box(box, KEYPOINT_BOX_MARGIN * get_longer_side(box)), image.size)
    prediction = yield from expand_to_limbs(image, (yield from predict_in_box(box)))
    is_confident = prediction.confidence_sum >= MIN_CONFIDENCE_RATIO * person.confidence.sum()
    return prediction if is_person(prediction, threshold) and is_confident else None


def track_people(image: Image.Image, previous: Keypoints, threshold: float) -> InferenceTask[list[PersonPrediction]]:
    """Return those of `previous` who are still in `image`. If the main person is lost, run a full detection."""
    main = (yield from _track_person(image, previous[0], threshold)) if len(previous) else None
    if main is None:
        return (yield from detect_people(image, None, threshold))
    people = [main]
    for other in previous[1:]:
        person = yield from _track_person(image, other, threshold - SECONDARY_LOGIT_OFFSET)
        if person is not None and not any(is_duplicate(tracked, person) for tracked in people):
            people.append(person)
    return people
