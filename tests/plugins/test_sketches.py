import numpy as np
import pytest
from PIL import Image, ImageDraw

import posehub
from conftest import render_figure
from posehub import skeleton
from posehub_dino.sketches import is_line_drawing, restore_torso_width
from samples import SAMPLE_IMAGE, compute_median_error
from sketches import draw_sketch

# One hand is on the hip, and the other is raised. Both shoulders, and both hips, are one point.
STICK_FIGURE = {
    "head_top": (200, 40),
    "neck": (200, 110),
    "left_shoulder": (200, 130),
    "right_shoulder": (200, 130),
    "left_elbow": (285, 185),
    "left_wrist": (215, 255),
    "right_elbow": (115, 110),
    "right_wrist": (90, 25),
    "left_hip": (200, 280),
    "right_hip": (200, 280),
    "left_knee": (240, 390),
    "left_ankle": (250, 510),
    "right_knee": (160, 390),
    "right_ankle": (150, 510),
}
XY = np.array([STICK_FIGURE.get(name, (200, 70)) for name in skeleton.NAMES], float)


def get_shoulder_width(figure):
    return np.linalg.norm(np.subtract(*figure.xy[0, skeleton.SHOULDERS]))


def test_stick_figure_is_detected_with_its_pose():
    [figure] = posehub.detect(draw_sketch(XY, np.random.default_rng(0)))
    elbow_heights, wrist_heights = (figure.xy[0, skeleton.joints(name), 1] for name in ("elbow", "wrist"))
    assert np.sign(wrist_heights - elbow_heights).tolist() == [1, -1]
    assert figure.features is None and get_shoulder_width(figure) > 40


def test_sketch_and_photo_are_detected_in_one_batch():
    sketch, photo = posehub.detector().detect_many([draw_sketch(XY, np.random.default_rng(1)), SAMPLE_IMAGE])
    assert len(sketch) == 1 and compute_median_error(photo, posehub.detect(SAMPLE_IMAGE).xy[0]) < 0.01


def test_page_of_text_has_no_people():
    page = Image.new("RGB", (600, 800), "white")
    ImageDraw.Draw(page).text((40, 40), "Pose search finds people\nin the same pose.\n\n" * 6, "black", font_size=32)
    assert is_line_drawing(page) and not len(posehub.detect(page))


@pytest.mark.parametrize("image", [Image.new("RGB", (90, 60), "white"), Image.new("RGB", (900, 3)), render_figure(601)])
def test_blank_image_or_solid_figure_is_no_line_drawing(image):
    assert not is_line_drawing(image)


def test_torso_is_widened_unless_the_figure_is_in_profile():
    frontal = posehub.Keypoints(XY[None], np.ones((1, skeleton.COUNT)))
    assert get_shoulder_width(restore_torso_width(frontal)) == pytest.approx(102, abs=0.1)
    np.testing.assert_allclose(
        restore_torso_width(frontal.mirrored()).xy, restore_torso_width(frontal).mirrored().xy, atol=1e-3
    )
    profile = XY.copy()
    profile[skeleton.joints("right_elbow"), 0] = 260
    assert get_shoulder_width(restore_torso_width(posehub.Keypoints(profile[None], frontal.seen))) == 0


@pytest.mark.parametrize(
    ("name", "joint", "expected_xy"),
    [("openpose/stick_figure.png", "head_top", (0.58, 0.13)), ("reports/drawing.png", "left_wrist", (0.9, 0.38))],
)
def test_real_drawings(data_directory, name, joint, expected_xy):
    photo = posehub.read_photo(data_directory / "cases" / name)
    [figure] = posehub.detect(photo)
    assert figure.visible[0, skeleton.LIMB_JOINTS].all()
    assert figure.xy[0, skeleton.NAMES.index(joint)] / photo.size == pytest.approx(expected_xy, abs=0.08)
