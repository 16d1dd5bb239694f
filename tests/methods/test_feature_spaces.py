from dataclasses import replace

import numpy as np
import pytest

import posehub
from posehub import synthetic, weights
from posehub.methods import SupportsBoxes, SupportsJpegDecoding, SupportsTuning, validation

IMAGE = np.zeros((32, 32, 3), np.uint8)
FEATURES = np.random.default_rng(0).standard_normal((1, 19, 96))
BARE = synthetic.get_pose(601).to_keypoints()
UNMARKED = replace(BARE, features=FEATURES)


class ForeignDetector(posehub.Detector):
    """Gives features of the same width as dino's."""

    name = "foreign"

    def detect(self, image, most=None):
        return UNMARKED


def run_default_methods(people):
    poses = posehub.lifter().lift(people)
    return poses.best, posehub.matcher().embed(people, posehub.lifter().lift(BARE))


def test_built_in_methods_use_only_the_features_that_they_were_trained_on():
    foreign, own = (
        posehub.detect(IMAGE, ForeignDetector()),
        UNMARKED.assign_feature_space(posehub.detector().feature_space),
    )
    assert foreign.feature_space == "foreign 1"
    for from_bare, from_foreign, from_own, from_unmarked in zip(
        *map(run_default_methods, (BARE, foreign, own, UNMARKED))
    ):
        np.testing.assert_array_equal(from_foreign, from_bare)
        np.testing.assert_array_equal(from_unmarked, from_own)
        assert not np.allclose(from_own, from_bare)


def test_a_users_own_weights_take_the_features_of_a_retrained_detector(tmp_path):
    bundled = posehub.lifter().weights
    weights.save(tmp_path / "own", bundled.tensors(), bundled.config)
    own, retrained = posehub.lifter(f"mdn@{tmp_path / 'own'}"), UNMARKED.assign_feature_space("dino 0123")
    assert own.filter_features(retrained).features is not None
    assert own.filter_features(UNMARKED.assign_feature_space("foreign 1")).features is None
    assert posehub.lifter().filter_features(retrained).features is None


def test_the_feature_space_survives_every_transformation():
    marked = UNMARKED.assign_feature_space("a")
    results = marked[0], marked.mirrored(), marked.scale_and_translate(2), marked.mask_joints([0])
    assert {people.feature_space for people in (*results, posehub.Keypoints.join([marked, marked]))} == {"a"}
    assert posehub.Keypoints.join([marked, UNMARKED.assign_feature_space("b")]).features is None


def test_a_gallery_gives_a_matcher_only_features_of_its_own_space(tmp_path):
    received = []

    class Recording(posehub.Matcher):
        name = "recording"

        def embed(self, people, poses):
            received.append(people.feature_space)
            return poses.best

        def probability(self, distances):
            return np.exp(-distances)

    posehub.read_photo(IMAGE).image.save(tmp_path / "a.png")
    gallery, matcher = posehub.open_gallery(tmp_path, detector=ForeignDetector()), Recording()
    [match] = gallery.search(IMAGE, matcher=matcher)
    gallery.search(UNMARKED.assign_feature_space("another"), matcher=matcher)
    assert received == ["foreign 1", "foreign 1", None] and match.keypoints.feature_space == "foreign 1"


def test_a_detector_has_a_capability_by_defining_its_members():
    class Capable(ForeignDetector):
        decodes_jpeg = True

        def decode(self, jpegs):
            return []

        def in_boxes(self, image, boxes):
            return UNMARKED

    def list_capabilities(detector):
        return [isinstance(detector, protocol) for protocol in (SupportsJpegDecoding, SupportsBoxes, SupportsTuning)]

    assert list_capabilities(posehub.detector()) == [True, True, True]
    assert list_capabilities(Capable()) == [True, True, False]
    assert list_capabilities(ForeignDetector()) == [False, False, False]
    assert validation.detect_in_boxes(Capable(), None, np.zeros((1, 4))).feature_space == "foreign 1"
    with pytest.raises(posehub.MethodError, match="'foreign' cannot predict keypoints in given boxes"):
        validation.detect_in_boxes(ForeignDetector(), None, np.zeros((1, 4)))
