"""Copies, labels and pair thumbnails, which need a gallery of pictures."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

import posehub
from conftest import parse_json_lines, render_figure, run_cli
from posehub.formats.pair_thumbnails import merge_thumbnails
from posehub.formats.thumbnails import create_thumbnail, map_to_thumbnail
from posehub.gallery import matching


@pytest.fixture(scope="module")
def directory_with_copies(shared_photo_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("copies")
    for name in ("hip/601.jpg", "hip/602.jpg", "crossed/101.jpg"):
        shutil.copy(shared_photo_directory / name, directory)
    original = Image.open(directory / "601.jpg")
    shutil.copy(directory / "601.jpg", directory / "copy_exact.jpg")
    ImageOps.mirror(original).save(directory / "copy_mirrored.jpg")
    original.resize((240, 240)).save(directory / "copy_small.png")
    return directory


def get_stems(photos):
    return sorted(photo.rpartition("/")[2].partition(".")[0] for photo in photos)


COPY_STEMS = ["601", "copy_exact", "copy_mirrored", "copy_small"]


@pytest.mark.parametrize("lookahead", [1, matching.COPY_LOOKAHEAD])
def test_copies_are_folded_into_one_match(directory_with_copies, monkeypatch, lookahead):
    monkeypatch.setattr(matching, "COPY_LOOKAHEAD", lookahead)
    first, second = posehub.open_gallery(directory_with_copies).search(directory_with_copies / "601.jpg", top=2)
    assert get_stems([first.photo, *first.copies]) == COPY_STEMS
    assert second.copies == () and get_stems([second.photo])[0] not in COPY_STEMS


def test_keep_copies_lists_each_copy(directory_with_copies):
    arguments = "search", directory_with_copies / "601.jpg", "-g", directory_with_copies
    [result] = parse_json_lines(run_cli(*arguments, "--keep-copies", "--json"))
    assert [match["copies"] for match in result["matches"]] == [[]] * 6
    assert run_cli(*arguments).stdout.count("copy: ") == 3


def test_pose_map_lists_copies(directory_with_copies, tmp_path):
    pose_map = posehub.cluster(posehub.open_gallery(directory_with_copies))
    assert [get_stems(pose_map.photos[index] for index in group) for group in pose_map.copies] == [COPY_STEMS]
    assert run_cli("cluster", directory_with_copies, "--sheet", tmp_path / "sheet.jpg").exit_code == 0
    assert posehub.read_photo(tmp_path / "sheet.jpg").image.height > 400


def test_describe_names_known_pose_and_rejects_unknown_pose(shared_photo_directory, tmp_path):
    numbers = 5, 6, 7, 8, 701
    for number in numbers:
        render_figure(number).save(tmp_path / f"{number}.jpg")
    photos = [tmp_path / f"{number}.jpg" for number in numbers]
    photos += [shared_photo_directory / "crossed" / "101.jpg", tmp_path / "missing.jpg"]
    result = run_cli("describe", *photos, "--gallery", shared_photo_directory, "--json")
    *raised, sitting, crossed, missing = parse_json_lines(result)
    assert list(raised[0]) == ["photo", "description", "label", "confidence"]
    assert "arms raised" in raised[0]["description"]
    labels = [row["label"] for row in raised]
    assert labels.count("raised") >= 3 and set(labels) <= {"raised", None}  # with four photos a class, it may abstain
    assert [sitting["label"], crossed["label"]] == [None, "crossed"]
    assert all(sitting["confidence"] < row["confidence"] <= 1 for row in raised)
    assert "error" in missing and result.exit_code == 1


def test_pair_thumbnail_keeps_each_person_in_place():
    image = Image.new("RGB", (900, 500), "grey")
    people = posehub.Keypoints(
        np.array([100, 650])[:, None, None] * (1, 0.4) + np.linspace(0, 150, 19)[:, None], np.ones((2, 19))
    )
    for box, colour in zip(people.bounds.astype(int).tolist(), ("red", "blue")):
        image.paste(colour, box)
    merged = merge_thumbnails([create_thumbnail(posehub.Photo(image), person) for person in people], people)
    x, y = map_to_thumbnail(merged, people).xy[:, 9].astype(int).T
    np.testing.assert_allclose(np.asarray(posehub.read_photo(merged).image)[y, x], [(255, 0, 0), (0, 0, 255)], atol=12)
