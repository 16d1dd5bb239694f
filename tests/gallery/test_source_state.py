"""An unchanged keypoint source is not parsed again, and every change to it is noticed."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

import posehub
from conftest import dump_gallery
from posehub import synthetic
from posehub.formats import keypoints
from posehub.gallery import photo_indexing
from posehub.storage import records


@pytest.fixture
def parsed_files(monkeypatch):
    """The names of the files that were parsed."""
    names, parse_file = [], keypoints._parse_file
    monkeypatch.setattr(keypoints, "_parse_file", lambda file: names.append(file.name) or parse_file(file))
    return names


@pytest.fixture
def directory(tmp_path):
    (path := tmp_path / "keypoints").mkdir()
    return path


def write_coco(path, **pose_numbers):
    people = {f"{name}.jpg": synthetic.get_pose(number).to_keypoints() for name, number in pose_numbers.items()}
    path.write_text(json.dumps(posehub.write_coco(people)))
    return path


def load_stored_people(gallery):
    return records.unpack(record for *_, record, _ in dump_gallery(gallery))


def test_unchanged_file_is_parsed_again_only_to_open_a_photo(directory, parsed_files):
    file = write_coco(directory / "people.json", a=1, b=601)
    Image.new("RGB", (256, 256)).save(directory / "a.jpg")
    first = posehub.open_gallery(file)
    file.touch()
    (directory / "unrelated.txt").touch()
    second = posehub.open_gallery(file)
    assert parsed_files == ["people.json"] and (first.report.read, second.report.read, len(second)) == (2, 0, 2)
    assert second.open_original(str(directory / "a.jpg")).read() == (directory / "a.jpg").read_bytes()


def test_edit_that_keeps_the_size_and_the_modification_time_is_noticed(directory):
    file = write_coco(directory / "people.json", a=1, b=601)
    posehub.open_gallery(file)
    status = file.stat()
    file.write_text(file.read_text().replace("b.jpg", "c.jpg"))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [os.path.basename(row[0]) for row in dump_gallery(posehub.open_gallery(file))] == ["a.jpg", "c.jpg"]


def test_directory_keeps_its_errors_and_notices_new_and_deleted_files(directory, parsed_files):
    write_coco(directory / "one.json", a=1)
    (directory / "invalid.json").write_text("{")
    first, second = (posehub.open_gallery(directory).report for _ in range(2))
    assert len(parsed_files) == 2 and second.skipped == first.skipped and len(first.skipped) == 1
    write_coco(directory / "two.json", b=2, c=3)
    assert len(posehub.open_gallery(directory)) == 3
    (directory / "one.json").unlink()
    assert len(posehub.open_gallery(directory)) == 2


def test_fractions_follow_the_size_option_and_the_photo(directory):
    person = synthetic.get_pose(601).to_keypoints()
    points = " ".join(f"{x / 256:.4f} {y / 256:.4f} 2" for x, y in person.xy[0, :17])
    (file := directory / "a.txt").write_text(f"0 0.5 0.5 0.5 1 {points}")

    def get_image_height(side):
        return load_stored_people(posehub.open_gallery(file, size=(side, side))).box[0, 3]

    assert [get_image_height(100), get_image_height(200)] == [100, 200]
    for side in (300, 400):
        Image.new("RGB", (side, side)).save(directory / "a.png")
        assert get_image_height(200) == side


def test_changed_gallery_or_corrupt_state_causes_parsing(directory, tmp_path):
    file, output, cache = write_coco(directory / "people.json", a=1, b=2), tmp_path / "g.posehub", tmp_path / "cache"
    posehub.open_gallery(file, output, cache=cache).store.remove_photos([str(directory / "a.jpg")])
    assert posehub.open_gallery(file, output, cache=cache).report.read == 1
    [state_file] = cache.glob("*.source")
    state_file.write_text("[")
    assert len(posehub.open_gallery(file, output, cache=cache)) == 2


def test_large_source_stores_placeholders_and_gives_the_same_thumbnails(directory, tmp_path, monkeypatch):
    file = write_coco(directory / "people.json", a=1, b=601)
    expected = dump_gallery(posehub.open_gallery(file))
    monkeypatch.setattr(photo_indexing, "MAX_STICK_FIGURE_ITEM_COUNT", 1)
    output = tmp_path / "g.posehub"
    assert dump_gallery(posehub.open_gallery(file, output)) == expected
    with closing(sqlite3.connect(output)) as db:
        assert db.execute("SELECT count(DISTINCT jpeg) FROM thumbnails").fetchall() == [(1,)]
