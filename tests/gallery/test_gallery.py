from dataclasses import replace

import numpy as np
import pytest

import posehub
from conftest import render_figure
from posehub import geometry, synthetic
from posehub.methods import registry
from posehub.storage.store import Store


@pytest.mark.parametrize(("lifter", "matcher"), registry.list_combinations())
def test_a_photo_finds_itself(shared_photo_directory, lifter, matcher):
    gallery, photo = posehub.open_gallery(shared_photo_directory), shared_photo_directory / "hip" / "602.jpg"
    matches = gallery.search(photo, lifter, matcher, top=5)
    assert (matches[0].photo, matches[0].person, matches[0].mirrored) == (str(photo), 0, False)
    assert matches[0].advice == []
    scores = [match.score for match in matches]
    assert 1 >= scores[0] > 0.8 and scores == sorted(scores, reverse=True) and scores[-1] >= 0
    assert matches == gallery.search(photo, lifter, matcher, top=5)


def test_an_empty_gallery_has_no_matches(tmp_path):
    Store(file := tmp_path / "empty.posehub", create=True).close()
    assert posehub.open_gallery(file).search(synthetic.get_pose(1).to_keypoints()) == []


def test_features_from_another_space_are_ignored(shared_photo_directory, tmp_path):
    posehub.open_gallery(shared_photo_directory, tmp_path / "g.posehub").store.set_feature_space("another detector")
    gallery, person = posehub.open_gallery(tmp_path / "g.posehub"), posehub.detect(render_figure(602))
    altered = replace(person, features=np.ones_like(person.features))
    assert gallery.search(altered) == gallery.search(person)
    assert gallery.search(person)[0].photo.endswith("602.jpg")


def test_a_mirrored_match_advises_towards_the_mirror_image(shared_photo_directory):
    gallery, person = (
        posehub.open_gallery(shared_photo_directory),
        posehub.detect(shared_photo_directory / "hip" / "602.jpg"),
    )
    [match] = gallery.search(person.mirrored(), top=1)
    assert match.mirrored and match.advice == []
    assert geometry.mpjpe(*(poses.best for poses in match.poses)) < 0.01


def test_cached_embeddings_are_not_reused_after_the_feature_space_changes(shared_photo_directory, tmp_path):
    gallery, person = (
        posehub.open_gallery(shared_photo_directory, tmp_path / "g.posehub"),
        posehub.detect(render_figure(602)),
    )
    with_features = gallery.arrays().codes
    gallery.store.set_feature_space("another detector")
    assert not np.array_equal(gallery.arrays().codes, with_features)
    assert gallery.search(person)[0].distance < 0.005
