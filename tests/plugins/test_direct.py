from dataclasses import replace

import numpy as np

import posehub
from posehub import testing


def test_direct_returns_the_detector_pose():
    people, poses = testing.sample_people()
    lifted = posehub.lifter("direct").lift(replace(people, pose=0.8 * poses.best))
    np.testing.assert_allclose(lifted.best, poses.best, atol=1e-5)


def test_direct_uses_the_default_lifter_for_people_without_a_pose():
    people, _ = testing.sample_people()
    lifted = posehub.lifter("direct").lift(people)
    np.testing.assert_allclose(lifted.best, posehub.lifter().lift(people).best, atol=1e-5)
    assert lifted.hypotheses.shape[1] == 1  # as with a pose, so that a gallery can hold both kinds of people


def test_reopened_gallery_keeps_the_detector_pose(shared_photo_directory, tmp_path):
    people, poses = testing.sample_people()

    class Fixed(posehub.Detector):
        name = "fixed"

        def detect(self, image, most=None):
            return replace(people[3], pose=poses.best[3:4])

    posehub.open_gallery(shared_photo_directory / "hip", tmp_path / "fixed.posehub", detector=Fixed())
    arrays = posehub.open_gallery(tmp_path / "fixed.posehub").arrays(lifter="direct", matcher="procrustes")
    np.testing.assert_allclose(arrays.poses.best, poses.best[[3] * 4], atol=1e-3)
