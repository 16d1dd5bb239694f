"""`Keypoints.pose`: its transforms and its storage in a gallery record."""

import zlib
from dataclasses import replace

import numpy as np
import pytest

import posehub
from posehub import geometry
from posehub.storage import records


@pytest.fixture
def person():
    rng = np.random.default_rng(0)
    pose = geometry.at_pelvis(rng.normal(0, 0.4, (1, 19, 3)))
    return posehub.Keypoints(rng.uniform(0, 500, (1, 19, 2)), np.ones((1, 19)), pose=pose)


def test_pose_is_mirrored_but_not_scaled_with_the_image(person):
    np.testing.assert_array_equal(person.scale_and_translate(3, (10, 20)).pose, person.pose)
    left, right = posehub.Joint.LEFT_WRIST, posehub.Joint.RIGHT_WRIST
    np.testing.assert_array_equal(person.mirrored().pose[0, left], person.pose[0, right] * (-1, 1, 1))


def test_records_with_and_without_pose_form_separate_batches(person):
    without_pose = replace(person, pose=None)
    first, second = records.unpack_batches([records.pack(each) for each in (person, person, without_pose)])
    np.testing.assert_array_equal(first.pose, np.repeat(person.pose, 2, 0))
    assert second.pose is None


def test_pose_follows_the_released_record_layout(person):
    released = records.pack(replace(person, pose=None))
    assert records.pack(person).startswith(released)
    assert len(zlib.decompress(released[7:])) == 19 * 3 * 4


def test_truncated_pose_is_reported(person):
    with pytest.raises(posehub.GalleryError, match="record cannot be read"):
        records.unpack([records.pack(person)[:-4]])
