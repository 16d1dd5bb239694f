"""Frame-by-frame tracking of one person, also while they are partly hidden."""

from dataclasses import replace

import numpy as np

from posehub import skeleton
from posehub.inference.people import detect, detect_photos
from posehub.media.photos import Photo
from posehub.methods import Detector, SupportsBoxes, validation
from posehub.structures import Keypoints

MAX_OCCLUSION_SECONDS = 4.0  # after this long without a detection, a person is no longer followed
MAX_FRAME_INTERVAL = 1.0  # seconds; an older position says nothing about the next frame
# A partly hidden person needs MIN_ANCHOR_JOINTS limb joints with MIN_ANCHOR_CONFIDENCE, which have moved by at most
# MAX_ANCHOR_DISPLACEMENT of the person's size since the previous frame.
MIN_ANCHOR_JOINTS, MIN_ANCHOR_CONFIDENCE, MAX_ANCHOR_DISPLACEMENT = 3, 0.6, 0.15
BOX_MARGIN = 0.12  # around the joints, as a fraction of the person's size


def follow_hidden_person(photo: Photo, previous: Keypoints, detector: Detector) -> Keypoints | None:
    """Predict the keypoints in `photo` where the person of the `previous` frame was, without the person check.

    Return None if `detector` cannot do so, or if too few joints are still found near their previous positions.
    """
    if not isinstance(detector, SupportsBoxes):
        return None
    corners = previous.drop_optional_fields().bounds.reshape(2, 2)
    size = float(np.ptp(previous.bounds.reshape(2, 2), axis=0).max())
    box = (corners + BOX_MARGIN * size * np.array([[-1], [1]])).reshape(1, 4) / photo.scale
    person = validation.detect_in_boxes(detector, photo.image, box).scale_and_translate(photo.scale)
    versions = previous.xy[0], previous.xy[0, skeleton.MIRROR]
    displacements = np.minimum(*(np.linalg.norm(person.xy[0] - xy, axis=1) for xy in versions))
    is_anchor = (person.confidence[0] > MIN_ANCHOR_CONFIDENCE) & (displacements < MAX_ANCHOR_DISPLACEMENT * size)
    if is_anchor[skeleton.LIMB_JOINTS].sum() < MIN_ANCHOR_JOINTS:
        return None
    return replace(person, box=previous.bounds)  # the size of the last real detection must not drift


class PersonTracker:
    """Follows the main person of a live camera. Tracking from the previous frame is cheaper than detection."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self._person = detector, Keypoints.nobody()
        self._frame_time = self._detection_time = -np.inf

    def update(self, photo: Photo, time: float) -> Keypoints:
        """Return the person in `photo`, the frame at `time` seconds, as a batch of one or none."""
        previous = self._person if 0 <= time - self._frame_time < MAX_FRAME_INTERVAL else Keypoints.nobody()
        if len(previous):
            person = detect_photos([photo], self._detector, [previous])[0][:1]
        else:
            person = detect(photo, self._detector, most=1)
        if len(person):
            self._detection_time = time
        elif len(previous) and time - self._detection_time < MAX_OCCLUSION_SECONDS:
            person = follow_hidden_person(photo, previous, self._detector) or person
        self._person, self._frame_time = person, time
        return person
