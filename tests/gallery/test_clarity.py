from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageFilter

import mannequins
import posehub
from posehub import synthetic
from posehub.formats.thumbnails import create_thumbnail
from posehub.methods import registry
from posehub.retrieval.clarity import BLUR_RANGE, measure_blur, measure_blurs, measure_size
from posehub.retrieval.scores import apply_clarity
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto, StoredKeyframe, StoredVideo, VideoState
from posehub.storage.store import Store

FIGURE = synthetic.get_pose(601)
IMAGE = mannequins.render(FIGURE, 601, 320)
MATCHERS = list(registry.get_registry().methods["matcher"])


def blur_image(image, person, fraction):
    return image.filter(ImageFilter.GaussianBlur(float(fraction * measure_size(person)[0])))


def pack_person(person, image=None):
    return records.pack(person), create_thumbnail(posehub.read_photo(image), person) if image else b""


@pytest.fixture(scope="module")
def person():
    return posehub.detect(IMAGE)[:1]


@pytest.fixture(scope="module")
def gallery(tmp_path_factory, person):
    """The same keypoints in every photo. The unclear ones come first, so that a tie would favour them."""
    other = synthetic.get_pose(1).to_keypoints()
    other = other.scale_and_translate(measure_size(person)[0] / measure_size(other)[0])
    photos = {
        "small": [pack_person(other.scale_and_translate(4)), pack_person(person, IMAGE)],
        "blurred": [pack_person(person, blur_image(IMAGE, person, 0.02))],
        "unsure": [pack_person(replace(person, sharpness=person.sharpness * 0.25), IMAGE)],
        "second": [pack_person(other.scale_and_translate(1.3)), pack_person(person, IMAGE)],
        "clear": [pack_person(person, IMAGE)],
    }
    store = Store(path := tmp_path_factory.mktemp("clarity") / "g.posehub", create=True)
    store.write_photos("", "", [IndexedPhoto(name, "-", Caption("hip"), people=each) for name, each in photos.items()])
    return posehub.open_gallery(path)


@pytest.mark.parametrize("matcher", MATCHERS)
def test_an_unclear_person_ranks_below_an_equally_near_clear_one(gallery, person, matcher):
    matches = {match.photo: match for match in gallery.search(person, matcher=matcher, keep_copies=True)}
    assert set(list(matches)[:2]) == {"clear", "second"}
    assert matches["second"].score == pytest.approx(matches["clear"].score, abs=2e-4) and matches["second"].person == 1
    assert all(matches[name].score < matches["clear"].score - 0.02 for name in ("small", "blurred", "unsure"))


def test_only_the_main_person_has_the_label(gallery, person):
    labels = {match.photo: match.label for match in gallery.search(person, keep_copies=True)}
    assert labels == {"clear": "hip", "blurred": "hip", "unsure": "hip", "second": "", "small": ""}
    arrays = gallery.arrays()
    assert arrays.labels.tolist() == np.where(arrays.person == 0, "hip", "").tolist()


def test_a_keyframe_is_compared_with_the_latest_main_person(tmp_path):
    store = Store(tmp_path / "g.posehub", create=True)
    rows = [(0, 0, b"first"), (0, 1, b"a"), (1, 1, b"b"), (2, 0, b"second"), (2, 1, b"c")]
    keyframes = [StoredKeyframe(*row, b"") for row in rows]
    store.write_video("", "", IndexedPhoto("v", "-", Caption()), StoredVideo(3, VideoState.FINISHED), keyframes, True)
    assert store.get_main_person_records(store.get_state().ids) == {2: b"first", 3: b"first", 5: b"second"}


def test_blur_depends_on_the_person_and_not_on_contrast_or_resolution(person):
    assert measure_blur(IMAGE, person) < BLUR_RANGE[0]
    blurred = blur_image(IMAGE, person, 0.015)
    assert (sigma := measure_blur(blurred, person)) > BLUR_RANGE[1]
    assert measure_blur(blurred.point(lambda value: value // 2), person) == pytest.approx(sigma, rel=0.2)
    enlarged = blurred.resize((2 * blurred.width, 2 * blurred.height))
    assert measure_blur(enlarged, person.scale_and_translate(2)) == pytest.approx(sigma, rel=0.2)


def test_sampling_skips_only_people_who_are_sharp(person):
    images = [blur_image(IMAGE, person, fraction).convert("L") for fraction in (0, 0.004, 0.006, 0.008, 0.02, 0.05)]
    exact = np.array([measure_blur(image, person) for image in images])
    sampled = measure_blurs(images, person[[0] * len(images)])
    assert sampled[0] == 0 < exact[0]
    np.testing.assert_allclose(sampled.clip(BLUR_RANGE[0]), exact.clip(BLUR_RANGE[0]), atol=0.02)


@given(st.floats(0.001, 1), st.floats(0.001, 0.99))
def test_clarity_only_lowers_a_score_and_keeps_the_order_of_scores(score, clarity):
    scores = np.array([score, score / 2])
    assert apply_clarity(scores, np.ones(2)).tolist() == scores.tolist()
    lowered = apply_clarity(scores, np.full(2, clarity))
    assert 0 < lowered[1] < lowered[0] < score
