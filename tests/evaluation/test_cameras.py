import json

import pytest

import posehub
from conftest import parse_json_lines, run_cli
from posehub import synthetic
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation


def test_hit_rates_and_chance_levels(tmp_path):
    poses = [synthetic.get_example_pose(kind).pose for kind in (0, 6, 12, 14, 15, 17)]
    people = {
        f"take/{camera}/{instant}.jpg": SyntheticPose(pose, build_axis_rotation("y", yaw)).to_keypoints()
        for camera, yaw in (("a", 0), ("b", 40))
        for instant, pose in enumerate(poses)
    }
    people["take/b/5.jpg"] = posehub.Keypoints.nobody()  # a miss as a query and as a target
    people["take/a/alone.jpg"] = people["take/a/0.jpg"]  # neither a query nor a candidate
    (file := tmp_path / "takes.json").write_text(json.dumps(posehub.write_coco(people)))
    [row] = parse_json_lines(run_cli("evaluate", file, "--cameras", "--lifter", "mdn", "--matcher", "blend", "--json"))
    assert [row[name] for name in ("hit1", "hit5", "chance1", "chance5")] == pytest.approx([5 / 6, 5 / 6, 1 / 6, 5 / 6])
    assert row["default"] and row["queries"] == 12 and 0 < row["gap_mm"] < 80


def test_class_directories_are_rejected(shared_photo_directory):
    assert "TAKE/CAMERA/INSTANT" in run_cli("evaluate", shared_photo_directory, "--cameras").stderr


def test_builtin_gallery_supports_camera_evaluation():
    [result] = posehub.evaluate_cameras("figures", [("mdn", "blend")])
    assert result.as_dict()["hit1"] > 5 * result.as_dict()["chance1"]
