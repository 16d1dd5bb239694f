import numpy as np
import pytest
import torch
from PIL import Image, ImageFilter

import posehub
from conftest import render_figure
from posehub import skeleton, synthetic
from posehub.synthetic import builtin_gallery
from posehub_dino.heatmaps import find_distinct_peaks
from posehub_dino.torch_engine import TorchEngine
from posehub_dino.weight_deltas import load_network
from samples import SAMPLE_IMAGE, compute_median_error


def test_the_batched_torch_engine_agrees_and_survives_running_out_of_memory():
    quantized, exact = posehub.detector(device="cpu"), type(posehub.detector())(device="cpu", int8=False)
    network = load_network(exact.weights)
    detect_boxes = network.detect_boxes

    def detect_with_little_memory(patches, positions):
        if len(patches) > 2:
            raise torch.OutOfMemoryError
        return detect_boxes(patches, positions)

    network.detect_boxes, exact.engine = detect_with_little_memory, TorchEngine(network, "cpu")
    images = [render_figure(number) for number in (1, 2, 101, 601, 602)]
    for a, b in zip(quantized.detect_many(images), exact.detect_many(images), strict=True):
        assert np.linalg.norm(a.xy - b.xy, axis=-1)[:, skeleton.LIMB_JOINTS].mean() < 2
    assert exact.engine.batch_size <= 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_the_gpu_agrees_with_the_cpu(shared_photo_directory):
    cpu, gpu = (posehub.open_gallery(shared_photo_directory, device=device) for device in ("cpu", "cuda"))
    for photo in shared_photo_directory.glob("*/*"):
        assert cpu.search(photo)[0].photo == gpu.search(photo)[0].photo


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3), (640, 480)])
def test_blank_image_has_no_people(size):
    assert len(posehub.detect(Image.new("RGB", size, "tan"))) == 0


def compose_scene(size, *placements):
    image = Image.new("RGB", size, "#eef1f6")
    for number, side, corner in placements:
        image.paste(render_figure(number, side), corner)
    return image


def get_true_keypoints(number, side, corner):
    return synthetic.get_pose(number).to_keypoints().xy[0] * side / 256 + corner


def test_two_people_at_different_distances_the_nearer_first():
    far, near = (1, 220, (20, 60)), (601, 420, (260, 20))
    people = posehub.detect(compose_scene((700, 460), far, near))
    assert len(people) == 2
    assert compute_median_error(people[0], get_true_keypoints(*near)) < 0.04
    assert compute_median_error(people[1], get_true_keypoints(*far)) < 0.04


@pytest.mark.parametrize(
    ("size", "placements"), [((3000, 600), (601, 300, (2100, 250))), ((1800, 1200), (601, 230, (1200, 700)))]
)
def test_a_small_person_in_a_wide_photo(size, placements):
    people = posehub.detect(compose_scene(size, placements))
    assert len(people) == 1
    assert compute_median_error(people, get_true_keypoints(*placements)) < 0.04


@pytest.mark.parametrize("degrees", [90, 180])
def test_lying_and_upside_down(degrees):
    pose = posehub.lifter().lift(posehub.detect(render_figure(601).rotate(degrees))).best[0]
    up = pose[skeleton.SHOULDERS].mean(0)
    assert up[:2] @ ((-1, 0) if degrees == 90 else (0, 1)) > 0.35


def test_motion_blur():
    smeared = SAMPLE_IMAGE.filter(ImageFilter.BoxBlur((5, 0)))
    assert compute_median_error(posehub.detect(smeared), posehub.detect(SAMPLE_IMAGE).xy[0]) < 0.03


def test_a_portrait_has_no_legs():
    people = posehub.detect(render_figure(101, 640).crop((140, 20, 500, 310)))
    assert people.visible[0, skeleton.SHOULDERS].all()
    assert not people.visible[0, skeleton.joints("knee", "ankle")].any()


def test_legs_alone_get_no_invented_arms():
    people = posehub.detect(render_figure(601, 640).crop((140, 290, 500, 640)))
    assert not people.visible[:, skeleton.joints("shoulder", "elbow") + skeleton.HEAD].any()


def test_builtin_gallery_was_detected_with_bundled_weights():
    assert builtin_gallery.get_detector_digest() == posehub.detector().weights.digest


@pytest.mark.parametrize(("second_peak_mass", "expected_column"), [(0.4, 40), (0.05, 10)])
def test_ambiguous_ankles_take_different_peaks(second_peak_mass, expected_column):
    left, right = skeleton.joints("ankle")
    heatmaps = torch.zeros(1, skeleton.COUNT, 64, 48)
    heatmaps[..., 30, 10] = 1
    heatmaps[0, right, 30, [10, 40]] = torch.tensor([1 - second_peak_mass, second_peak_mass])
    peaks, _ = find_distinct_peaks(heatmaps)
    assert (peaks[0, [left, right], 0] * 64 - 0.5).tolist() == pytest.approx([10, expected_column], abs=1e-3)
