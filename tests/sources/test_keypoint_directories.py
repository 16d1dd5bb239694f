import shutil

import pytest

import posehub
from conftest import parse_json_lines, run_cli
from keypoint_files import arrange_points, build_openpose_frame, write_json
from posehub import synthetic


def write_frame(file, number):
    return write_json(file, build_openpose_frame(arrange_points(synthetic.get_pose(number).to_keypoints(), "body25")))


def write_results(file, number):
    points = arrange_points(synthetic.get_pose(number).to_keypoints(), "coco").ravel().tolist()
    return write_json(file, [{"image_id": 1, "keypoints": points}])


def test_directory_of_frames_goes_on_past_a_bad_file(tmp_path):
    root = tmp_path / "frames"
    raised = write_frame(root / "raised" / "clip_000000000000_keypoints.json", 1)
    write_frame(root / "hip" / "clip_000000000000_keypoints.json", 601)
    write_json(root / "hip" / "clip_000000000001_keypoints.json", {"people": []})
    (bad := root / "hip" / "clip_000000000002_keypoints.json").write_text('{"people": [')
    [report] = parse_json_lines(run_cli("index", root, "--json"))
    assert report["people"] == 2 and [row["photo"] for row in report["skipped"]] == [str(bad)]
    match = posehub.open_gallery(root).search(synthetic.get_pose(2).to_keypoints())[0]
    assert (match.photo, match.label) == (str(raised), "raised")
    assert parse_json_lines(run_cli("index", root, "--json"))[0]["read"] == 0


def test_keypoint_files_beside_their_photos_are_not_indexed_again(tmp_path, shared_photo_directory):
    for name in ("a.jpg", "clip_000000000000_rendered.jpg"):
        shutil.copy(shared_photo_directory / "hip" / "601.jpg", tmp_path / name)
    for name in ("a.json", "clip_000000000000_keypoints.json", "clip_000000000001_keypoints.json"):
        write_frame(tmp_path / name, 1)
    names = {photo.rpartition("/")[2] for photo in posehub.open_gallery(tmp_path).arrays().photos}
    assert names == {"a.jpg", "clip_000000000000_rendered.jpg", "clip_000000000001_keypoints.json"}


def test_stray_text_files_do_not_fill_an_empty_directory(tmp_path):
    (tmp_path / "notes.txt").touch()
    write_json(tmp_path / "settings.json", {"theme": "dark"})
    with pytest.raises(posehub.GalleryError, match="has no photos"):
        posehub.open_gallery(tmp_path)


def test_equal_image_ids_in_two_files_are_two_entries(tmp_path):
    files = [write_results(tmp_path / "results" / f"{number}.json", number) for number in (1, 601)]
    for file in files:
        [report] = parse_json_lines(run_cli("index", file, "-o", tmp_path / "both.posehub", "--json"))
    assert report["people"] == 2 == len(posehub.open_gallery(tmp_path / "results"))
    assert len(posehub.read_keypoints(tmp_path / "results")) == 2
    assert len(parse_json_lines(run_cli("estimate", *files, "--coco"))[0]["images"]) == 2


def test_layout_and_size_reach_a_gallery_and_its_query(tmp_path):
    person = synthetic.get_pose(601).to_keypoints().mask_joints(range(5, 9))
    points = arrange_points(person, "coco").ravel() / ((256, 256, 1) * 17)
    (file := tmp_path / "labels.txt").write_text(" ".join(map(str, [0, 0.5, 0.5, 0.9, 0.9, *points])))
    assert (
        "--size" in run_cli("index", file).stderr and "--layout" in run_cli("index", file, "--size", "256x256").stderr
    )
    for source in (file, tmp_path):
        assert (
            parse_json_lines(run_cli("index", source, "--size", "256x256", "--layout", "coco", "--json"))[0]["people"]
            == 1
        )
    options = {"layout": "coco", "size": (256, 256)}
    [match] = posehub.open_gallery(file, **options).search(file, **options)
    assert match.keypoints.xy[0, 5:9] == pytest.approx(person.xy[0, 5:9], abs=0.1)
