"""Every command and function takes the same kinds of query, and writes its files whole."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import posehub
import video_fixtures
from conftest import parse_json_lines, run_cli
from keypoint_files import arrange_points, build_openpose_frame, write_json
from posehub.formats.openpose import draw_openpose

KINDS = ["photo.png", "clip.mp4", "pose.json", "skeleton.png", "labels.txt", "poses.json#second"]
PERSON = video_fixtures.make_dance_pose(1).to_keypoints().scale_and_translate(240 / 256)
SIZE = ["--size", "240x240"]


@pytest.fixture(scope="module")
def queries(tmp_path_factory):
    """One pose as each of KINDS."""
    directory = tmp_path_factory.mktemp("queries")
    video_fixtures.render_dance_frame(1).save(directory / "photo.png")
    video_fixtures.write_test_video(directory / "clip.mp4", [video_fixtures.render_dance_frame(1)] * 3, [0, 0.1, 0.2])
    draw_openpose(PERSON.scale_and_translate(3), (720, 720)).save(directory / "skeleton.png")
    write_json(directory / "pose.json", frame := build_openpose_frame(arrange_points(PERSON, "body25")))
    write_json(directory / "poses.json", {"first": {"people": []}, "second": frame})
    fractions = arrange_points(PERSON, "coco").ravel() / ((240, 240, 1) * 17)
    (directory / "labels.txt").write_text(" ".join(map(str, [0, 0.5, 0.5, 0.9, 0.9, *fractions])))
    return directory


@pytest.mark.parametrize("kind", KINDS)
def test_commands_take_every_kind(queries, shared_photo_directory, tmp_path, kind):
    query, output = queries / kind, tmp_path / "out.json"
    assert len(parse_json_lines(run_cli("estimate", query, *SIZE, "--json"))[0]["people"]) == 1
    assert (
        len(
            parse_json_lines(run_cli("search", query, *SIZE, "-g", shared_photo_directory, "--top", 2, "--json"))[0][
                "matches"
            ]
        )
        == 2
    )
    assert parse_json_lines(run_cli("compare", query, queries / "pose.json", *SIZE, "--json"))[0]["score"] > 0.8
    assert run_cli("export", query, *SIZE, "-o", output).exit_code == 0
    exported = json.loads(output.read_text())
    found = posehub.detect(output).scale_and_translate(240 / exported["canvas_width"])
    assert np.median(np.linalg.norm(found.xy - PERSON.xy, axis=-1)) < 5


@pytest.mark.parametrize("kind", KINDS)
def test_functions_take_every_kind(queries, tmp_path, kind):
    assert posehub.compare(queries / "photo.png", queries / kind, size=(240, 240)).score > 0.8
    posehub.export(queries / kind, tmp_path / "pose.png", size=(240, 240))
    assert len(posehub.detect(tmp_path / "pose.png")) == 1


def test_file_of_several_pictures_names_how_to_choose_one(queries):
    with pytest.raises(posehub.InputError, match=r"2 photos.*poses\.json#first"):
        posehub.compare(queries / "poses.json", queries / "pose.json")
    assert "overwrite" in run_cli("export", queries / "poses.json#second", "-o", queries / "poses.json").stderr


@pytest.mark.parametrize("command", ["estimate", "search"])
def test_bad_files_of_any_kind_do_not_stop_the_others(queries, shared_photo_directory, tmp_path, command):
    (tmp_path / "bad.json").write_text('{"people": [')
    (tmp_path / "bad.mp4").write_text("no video")
    (tmp_path / "binary.json").write_bytes(bytes(range(256)))
    bad = [
        *(tmp_path / name for name in ("bad.json", "bad.mp4", "binary.json", "missing.json")),
        queries / "labels.txt",
    ]
    bad += [queries / "clip.mp4", queries / "poses.json#third"]
    result = run_cli(
        command,
        *bad,
        queries / "pose.json",
        "--time",
        99,
        "--json",
        *["-g", shared_photo_directory] * (command == "search"),
    )
    *errors, good = parse_json_lines(result)
    assert result.exit_code == 1 and "error" not in good
    assert [row["photo"] for row in errors if row["error"]] == list(map(str, bad))


def test_angle_needs_a_lifter_with_3d(queries, shared_photo_directory):
    methods = ["--lifter", "none", "--matcher", "poem", "--angle", "same"]
    assert "needs 3D" in run_cli("search", queries / "pose.json", "-g", shared_photo_directory, *methods).stderr
    assert "needs 3D" in run_cli("evaluate", shared_photo_directory, *methods).stderr
    with pytest.raises(posehub.MethodError, match="angle='other' needs 3D"):
        posehub.open_gallery(shared_photo_directory).search(PERSON, "none", "poem", angle="other")


@pytest.mark.parametrize(
    "arguments",
    [
        ["search", "pose.json", "-g", "ALBUM", "--sheet", "old.jpg"],
        ["compare", "photo.png", "pose.json", "--overlay", "old.png"],
        ["compare", "clip.mp4", "pose.json", "--overlay", "old.mp4"],
        ["export", "pose.json", "-o", "old.glb"],
        ["evaluate", "ALBUM", "--lifter", "mdn", "--matcher", "procrustes", "--table", "old.csv"],
    ],
    ids=lambda arguments: arguments[-1],
)
def test_full_disk_leaves_the_old_file(queries, shared_photo_directory, tmp_path, monkeypatch, arguments):
    def fail_halfway(file):
        Path(file).write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (old := tmp_path / arguments[-1]).write_text("old")
    save, write_bytes = Image.Image.save, Path.write_bytes
    monkeypatch.setattr(
        Image.Image,
        "save",
        lambda image, file, *rest, **options: (
            fail_halfway(file) if isinstance(file, Path) else save(image, file, *rest, **options)
        ),
    )
    monkeypatch.setattr(
        Path,
        "write_bytes",
        lambda file, data: fail_halfway(file) if file.parent == tmp_path else write_bytes(file, data),
    )
    monkeypatch.chdir(queries)
    result = run_cli(*(shared_photo_directory if word == "ALBUM" else word for word in arguments[:-1]), old)
    assert "No space" in result.stderr and old.read_text() == "old" and list(tmp_path.iterdir()) == [old]
