from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

import posehub
from exercises import make_exercise_pose
from posehub import skeleton
from posehub.comparison import verification
from posehub.skeleton import Joint
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation

PHOTO = posehub.Photo(Image.new("RGB", (256, 256)), name="me.jpg")


def make_straddle():
    """Return the keypoints of a person whose legs are far apart."""
    pose = make_exercise_pose("jumping_jack", 1)
    for outward, (hip, *leg) in zip((1, -1), (skeleton.LEGS[::2], skeleton.LEGS[1::2])):
        pose[leg] = pose[hip] + np.outer((0.42, 0.84), (0.7 * outward, 0.7, 0))
    return SyntheticPose(pose, build_axis_rotation("y", 0)).to_keypoints()


def move_joints(person, joints, positions):
    xy = person.xy.copy()
    xy[0, joints] = positions
    return replace(person, xy=xy)


def verify_against(monkeypatch, person, mirrored, retries):
    """Verify `person`, given the detection in the `mirrored` crop and those in the `retries`."""
    answers = iter([[mirrored], retries])
    monkeypatch.setattr(verification, "_detect_in_crops", lambda *arguments: next(answers))
    return verification.verify_person(PHOTO, person, posehub.detector(), posehub.lifter())


def test_consistent_detection_is_kept_without_retries(monkeypatch):
    person = make_straddle()
    verified = verify_against(monkeypatch, person, person.scale_and_translate(1, (2, 0)), retries=None)
    assert verified.problem is None and np.array_equal(verified.person.xy, person.xy)


def test_two_knees_on_one_leg_are_outvoted(monkeypatch):
    person = make_straddle()
    merged = move_joints(person, [Joint.LEFT_KNEE], person.xy[0, Joint.RIGHT_KNEE])
    verified = verify_against(monkeypatch, merged, merged, [person, merged, person, merged])
    assert verified.problem is None and np.array_equal(verified.person.xy, person.xy)


def test_disagreeing_detections_are_unreliable_and_get_no_advice(monkeypatch):
    person, wrists = make_straddle(), skeleton.joints("wrist")
    first, second, *retries = (
        move_joints(person, wrists, person.xy[0, wrists] + np.array([0, 30 * i])) for i in range(6)
    )
    verified = verify_against(monkeypatch, first, second, retries)
    assert "disagree on the left wrist and the right wrist" in verified.problem
    monkeypatch.setattr("posehub.comparison.api.detect", lambda query, detector: query.people or first)
    monkeypatch.setattr("posehub.comparison.api.verify_person", lambda *arguments: verified)
    result = posehub.compare(
        SyntheticPose(make_exercise_pose("squat", 1), np.eye(3)).to_keypoints(), PHOTO.image
    ).as_dict()
    assert (result["reliable"], result["advice"]) == (False, [])
    assert result["reason"].startswith("the reference could not be read well")


class MarkerDetector(posehub.Detector):
    """Puts every left joint on the red marker and every other on the green one, but swaps them in a mirror image."""

    name = "marker"

    def detect(self, image, most=None):
        pixels = np.asarray(image)
        red, green = (np.argwhere(pixels[..., channel] > 200).mean(0)[::-1] + 0.5 for channel in (0, 1))
        left, right = (red, green) if red[0] > green[0] else (green, red)
        xy = np.where([[name.startswith("left")] for name in skeleton.NAMES], left, right)
        return posehub.Keypoints(xy[None], np.ones((1, 19)))


@pytest.mark.parametrize("scale", [1, 3])
def test_detections_in_crops_map_back_to_the_photo(scale):
    pen = ImageDraw.Draw(image := Image.new("RGB", (1600, 1200)))
    pen.circle((1300, 620), 30, "#ff0000")
    pen.circle((400, 560), 30, "#00ff00")
    person = MarkerDetector().detect(image).scale_and_translate(scale)
    crops = [verification.MIRRORED_CROP, *verification.RETRY_CROPS]
    detections = verification._detect_in_crops(posehub.Photo(image, scale), person, MarkerDetector(), crops)
    assert len(detections) == len(crops)
    for detection in detections:
        np.testing.assert_allclose(
            detection.xy[0, skeleton.LIMB_JOINTS], person.xy[0, skeleton.LIMB_JOINTS], atol=3 * scale
        )


def test_low_score_from_unseen_limbs_names_the_cause():
    person = make_straddle()
    result = posehub.compare(
        person, person.mask_joints([j for j in range(19) if j not in skeleton.joints("knee", "ankle")])
    )
    assert (
        result.score < 0.5
        and result.reason == "the reference could not be read well: it does not show each knee and ankle"
    )
