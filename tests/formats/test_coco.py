import json

import numpy as np
import pytest

import posehub
from conftest import parse_json_lines, run_cli
from keypoint_files import arrange_points, write_json
from posehub import synthetic


def test_coco_round_trip(photo_directory, monkeypatch):
    monkeypatch.chdir(photo_directory)
    photos = sorted(str(photo.relative_to(photo_directory)) for photo in photo_directory.glob("*/*"))
    (file := photo_directory / "keypoints.json").write_text(run_cli("estimate", *photos, "--coco").stdout)
    loaded, detected = posehub.read_coco(file)[photos[0]], posehub.detect(photos[0])
    np.testing.assert_allclose(loaded.xy[detected.visible], detected.xy[detected.visible], atol=0.01)
    assert (
        parse_json_lines(run_cli("evaluate", file, "--lifter", "mdn", "--matcher", "procrustes", "--json"))[0][
            "accuracy"
        ]
        > 0.9
    )
    assert parse_json_lines(run_cli("search", file, "--gallery", photo_directory, "--json"))[0]["matches"][0][
        "photo"
    ] == str(photo_directory / photos[0])
    file.write_text('{"images": [], "annotations": [{"keypoints": [1, 2, 3]}]}')
    assert "annotation 0" in run_cli("estimate", file).stderr


def test_bbox_is_xywh_and_people_are_sorted_by_area(tmp_path):
    rows = arrange_points(synthetic.get_pose(601).to_keypoints(), "coco")[0]
    rows[3] = 0
    points = rows.ravel().tolist()
    people = [{"image_id": 7, "keypoints": points, "bbox": box} for box in ([1, 2, 3, 4], [10, 20, 30, 40])]
    (file := tmp_path / "results.json").write_text(json.dumps(people))
    actual = posehub.read_coco(file)["7"]
    assert actual.box.tolist() == [[10, 20, 40, 60], [1, 2, 4, 6]]
    assert actual.xy[0, 16] == pytest.approx(rows[16, :2]) and np.flatnonzero(~actual.visible[0]).tolist() == [3]
    assert posehub.write_coco({"a": actual})["annotations"][0]["bbox"] == [10, 20, 30, 40]


@pytest.mark.parametrize("box", [[None, 1, 2, 3], ["a", "b", "c", "d"], "none", [1, 2], [0, 0, 0, 0], {"w": 1}, 5])
def test_invalid_bbox_is_replaced_by_keypoint_bounds(tmp_path, box):
    person = synthetic.get_pose(601).to_keypoints()
    results = [{"image_id": 7, "keypoints": arrange_points(person, "posehub").ravel().tolist(), "bbox": box}]
    actual = posehub.read_coco(write_json(tmp_path / "results.json", results))["7"]
    np.testing.assert_allclose(actual.box, person.bounds, atol=0.01)


def test_numeric_strings_are_parsed(tmp_path):
    points = list(map(str, arrange_points(synthetic.get_pose(601).to_keypoints(), "coco").ravel()))
    results = [{"image_id": 7.0, "keypoints": points, "bbox": ["1", "2", "30", "40"], "score": "0.9"}]
    assert posehub.read_coco(write_json(tmp_path / "results.json", results))["7"].box.tolist() == [[1, 2, 31, 42]]


def test_photos_outside_the_directory_are_not_loaded(shared_photo_directory, tmp_path):
    photo = shared_photo_directory / "hip" / "601.jpg"
    (file := tmp_path / "people.json").write_text(json.dumps(posehub.write_coco({str(photo): posehub.detect(photo)})))
    [match] = posehub.open_gallery(file).search(photo)
    assert max(match.thumbnail.getpixel((0, 0))) < 80  # a stick figure's dark background
