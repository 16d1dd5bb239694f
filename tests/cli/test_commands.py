import numpy as np
import pytest
from PIL import Image

import posehub
from conftest import parse_json_lines, run_cli
from posehub import geometry


def test_search_continues_after_invalid_photo(shared_photo_directory, tmp_path):
    Image.new("RGB", (200, 200)).save(blank := tmp_path / "blank.png")
    result = run_cli(
        "search",
        "missing.jpg",
        blank,
        shared_photo_directory / "hip/601.jpg",
        "--gallery",
        shared_photo_directory,
        "--top",
        3,
        "--json",
    )
    missing, no_person, valid = parse_json_lines(result)
    assert result.exit_code == 1
    assert missing["photo"] == "missing.jpg" and "cannot be read" in missing["error"]
    assert "nobody" in no_person["error"]
    assert [match["label"] for match in valid["matches"]] == ["hip"] * 3
    assert (
        "601.jpg"
        in run_cli(
            "search",
            shared_photo_directory / "hip/601.jpg",
            "-g",
            shared_photo_directory,
            "--part",
            "arms",
            "--no-mirror",
        ).stdout
    )


def test_estimate_prints_keypoints_and_pose(shared_photo_directory, tmp_path):
    Image.new("RGB", (200, 200)).save(blank := tmp_path / "blank.png")
    result = run_cli("estimate", blank, shared_photo_directory / "hip/601.jpg", "--json")
    no_person, detected = parse_json_lines(result)
    assert result.exit_code == 0 and no_person["people"] == []
    assert [np.shape(detected["people"][0][key]) for key in ("box", "keypoints", "pose")] == [(4,), (19, 3), (19, 3)]
    assert "left_wrist" in run_cli("estimate", shared_photo_directory / "hip/601.jpg").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--matcher", "nope"], "choose from: blend, icp"),
        (["--lifter", "none", "--matcher", "icp"], "needs 3D"),
        (["--device", "tpu"], "not available"),
        (["--set", "icp.nope=1"], "icp.rigid"),
        (["--matcher", "icp", "--set", "icp.rounds=-1"], "rounds"),
        (["--lifter", "mdn@./nowhere/at/all"], "no weights at"),
    ],
)
def test_invalid_method_options_are_reported(shared_photo_directory, arguments, message):
    result = run_cli("search", shared_photo_directory / "hip/601.jpg", "--gallery", shared_photo_directory, *arguments)
    assert result.exit_code == 1 and message in result.stderr and not result.stdout


def test_angle_other_excludes_similar_views(shared_photo_directory):
    photo, options = (
        shared_photo_directory / "hip/601.jpg",
        ["--gallery", "figures", "--no-mirror", "--top", 20, "--json"],
    )
    [found] = parse_json_lines(run_cli("search", photo, "--angle", "other", *options))
    matches = posehub.open_gallery("figures").search(photo, top=20, mirror=False, angle="other")
    assert [row["photo"] for row in found["matches"]] == [match.photo for match in matches]
    for match in matches:
        query_facing, match_facing = (geometry.torso_frame(poses.best[0])[2] for poses in match.poses)
        assert query_facing @ match_facing < np.cos(np.radians(44))
