"""Regression floors on real photos and motion capture.

The bundled ranker was fitted on these class sets and takes, so its floors here are in sample. The published figures
are out of fold, and come from benchmarks/cameras.py.
"""

from functools import cache

import pytest

import cameras
import photos
import posehub
import views


def test_keypoint_accuracy(data_directory):
    pck = photos.measure_pck(data_directory, posehub.detector(), map(posehub.lifter, ("mdn", "diffpose")))
    assert pck["detector"] >= 0.9
    assert min(pck.values()) >= pck["detector"] - 0.02


def test_detection_and_false_positive_rates(data_directory):
    rates = photos.measure_detection_rates(data_directory, posehub.detector())
    assert rates["yoga82"] >= 0.985 and rates["nobody"] <= 0.02


@cache
def evaluate_default(directory):
    [result] = posehub.evaluate(directory, [("mdn", "blend")])
    return result.as_dict()


@pytest.mark.parametrize(("name", "floor"), [("everyday", 0.88), ("yoga82", 0.85)])
def test_class_accuracy(data_directory, name, floor):
    assert evaluate_default(data_directory / "photos" / name)["accuracy"] >= floor


@pytest.mark.parametrize("name", ["everyday", "yoga82"])
def test_most_first_matches_are_confident_and_those_are_correct(data_directory, name):
    metrics = evaluate_default(data_directory / "photos" / name)
    assert metrics["confident"] > 0.5 and metrics["confident_accuracy"] >= 0.9


def test_accuracy_across_cameras(data_directory):
    [result] = posehub.evaluate_cameras(data_directory / "cameras", [("mdn", "blend")])
    assert result.is_correct.mean() >= 0.56 and result.gap_mm < 79


def test_standing_legs_are_straight_even_when_cropped(data_directory):
    assert max(cameras.measure_knee_flexion(data_directory, posehub.detector(), posehub.lifter()).values()) < 7


def test_altered_copies_find_their_original(data_directory):
    recall = photos.measure_copy_recall(data_directory / "photos" / "everyday", posehub.detector(), count=50)
    assert min(recall.values()) >= 0.9


def test_photos_find_their_class_among_figures(data_directory):
    assert photos.measure_figure_accuracy(data_directory / "photos" / "everyday", posehub.detector())["all"] >= 0.72


@pytest.mark.parametrize("name", ["mdn", "diffpose"])
def test_lifting_and_matching_across_views(data_directory, name):
    test_set = views.Views(data_directory)
    poses = [posehub.lifter(name).lift(people) for people in test_set.people]
    errors = test_set.compute_errors(poses)
    assert errors["MPJPE"] < 62 and 85 <= errors["calibration"] <= 95
    assert test_set.compute_hit_rates(posehub.matcher(), poses)["Hit@1"] >= 55
    if name == "mdn":
        assert test_set.compute_best_of_n(posehub.lifter(name), 200)["PA-MPJPE, best of 200"] < 0.8 * errors["PA-MPJPE"]
