"""The detector's batched array operations, against plain implementations for one photo."""

import itertools

import numpy as np
import pytest
from PIL import Image

from posehub import skeleton
from posehub_dino.boxes import clip_box, compute_iou, compute_size
from posehub_dino.detection import CROWD_NMS, OTHER_PERSON_NMS, PEAK_NMS
from posehub_dino.predictions import build_joint_mask, build_keypoints, build_predictions
from posehub_dino.proposals import MIN_BOX_SIZE, ProposalBatch
from posehub_dino.refinement import DUPLICATE_DISTANCE, DUPLICATE_QUANTILE, is_duplicate
from posehub_dino.windows import Window


def create_box_outputs(rng):
    shape = rng.integers(2, 7, 2)
    corners = rng.random((*shape, 2), np.float32) - 0.2
    return {
        "scores": rng.random(shape, np.float32) * rng.choice([0.05, 0.2, 1]).item(),
        "peaks": (rng.random(shape) < 0.4).astype(np.float32),
        "boxes": np.dstack([corners, corners + rng.random((*shape, 2), np.float32)]),
    }


def apply_reference_nms(image, windows, outputs, options):
    cells = [
        (not is_peak, score, clip_box((box * np.float64(window.side) + window.corner * 2).tolist(), image.size))
        for window, output in zip(windows, outputs)
        for score, is_peak, box in zip(output["scores"].flat, output["peaks"].flat, output["boxes"].reshape(-1, 4))
    ]
    min_peak_score = min(max(*(score for _, score, _ in cells), options.min_best_score), options.min_peak_score)
    kept = []
    for is_other, score, box in sorted(cells, key=lambda cell: (cell[0], -cell[1])):
        is_candidate = score >= (options.min_other_score if is_other else min_peak_score)
        is_distinct = all(compute_iou(box, other) < options.max_iou for *_, other in kept)
        if is_candidate and is_distinct and compute_size(box) > MIN_BOX_SIZE:
            kept.append((is_other, -score * compute_size(box), box))
    return [box for *_, box in sorted(kept)]


@pytest.mark.parametrize("options", [PEAK_NMS, OTHER_PERSON_NMS, CROWD_NMS])
def test_batched_nms_equals_nms_of_each_photo(options):
    rng, photos = np.random.default_rng(0), []
    for _ in range(40):
        windows = [Window(*rng.uniform(100, 300, 3).tolist(), 12, 16) for _ in range(rng.integers(1, 4))]
        image = Image.new("1", rng.integers(100, 400, 2).tolist())
        photos.append((image, windows, [create_box_outputs(rng) for _ in windows]))
    batch = ProposalBatch(
        [(image, window) for image, windows, _ in photos for window in windows],
        [output for *_, outputs in photos for output in outputs],
        [len(windows) for _, windows, _ in photos],
    )
    results = batch.apply_nms(options)
    assert min(map(len, results)) == 0 and max(map(len, results)) > 5
    for photo, boxes in zip(photos, results, strict=True):
        np.testing.assert_allclose(boxes, apply_reference_nms(*photo, options), atol=1e-3)


def create_predictions(count):
    rng, shapes = np.random.default_rng(0), {"sharpness": (), "samples": (4, 3), "depth": (), "features": (8,)}
    xy = rng.random((skeleton.COUNT, 2), np.float32)
    outputs = [
        {name: rng.random((skeleton.COUNT, *shape), np.float32) for name, shape in shapes.items()}
        | {
            "xy": xy + rng.normal(0, 0.04, xy.shape).astype(np.float32),
            "seen": rng.random(skeleton.COUNT, np.float32) * rng.choice([0.3, 0.7, 1.01]).item(),
            "person": np.float32(1),
        }
        for _ in range(count)
    ]
    boxes = rng.uniform((0, 0, 200, 300), (20, 20, 220, 320), (count, 4)).tolist()
    return build_predictions(boxes, [Window.from_person_box(box) for box in boxes], outputs)


def test_prediction_statistics_equal_those_of_its_keypoints():
    predictions = create_predictions(30)
    for prediction, person in zip(predictions, build_keypoints([[each] for each in predictions]), strict=True):
        expected_xy = prediction.outputs["xy"] * prediction.window.side + prediction.window.corner
        np.testing.assert_allclose([prediction.xy, person.xy[0]], [expected_xy] * 2, atol=1e-3)
        assert prediction.visible_mask == build_joint_mask(np.flatnonzero(person.visible).tolist())
        assert prediction.confidence_sum == pytest.approx(person.confidence.sum())
        if person.visible.any():
            assert prediction.keypoint_box == person.drop_optional_fields().bounds[0].tolist()


def test_keypoints_are_split_by_photo():
    a, b, c = create_predictions(3)
    people = build_keypoints([[], [a, b], [], [c]])
    assert list(map(len, people)) == [0, 2, 0, 1]
    np.testing.assert_array_equal(people[3].features[0], c.outputs["features"])


def test_duplicate_check_uses_quantile_of_joint_distances():
    predictions, outcomes = create_predictions(120), set()
    people = build_keypoints([predictions])[0]
    for index, (a, b) in enumerate(itertools.pairwise(predictions)):
        in_both = people.visible[index : index + 2].all(0)
        distances = np.linalg.norm([a.xy - b.xy, a.xy[skeleton.MIRROR] - b.xy], axis=2).min(0)[in_both]
        max_distance = DUPLICATE_DISTANCE * compute_size(a.box)
        outcomes.add(expected := bool(in_both.any() and np.quantile(distances, DUPLICATE_QUANTILE) < max_distance))
        assert is_duplicate(a, b) == expected
    assert outcomes == {False, True}
