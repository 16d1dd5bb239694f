import os
import shutil
from pathlib import Path

import pytest

import posehub
from conftest import dump_gallery, parse_json_lines, render_figure, run_cli


def list_file_names(gallery):
    return sorted({Path(photo).name for photo, *_ in dump_gallery(gallery)})


def test_only_changed_photos_are_indexed(photo_directory, monkeypatch):
    before = {path: path.stat().st_mtime_ns for path in photo_directory.rglob("*")}
    assert posehub.open_gallery(photo_directory).report.read == 12
    assert before == {path: path.stat().st_mtime_ns for path in photo_directory.rglob("*")}
    gallery = posehub.open_gallery(photo_directory)
    assert gallery.report.read == 0
    gallery.search(render_figure(1))

    render_figure(605).save(photo_directory / "hip" / "new.png")
    render_figure(606).save(photo_directory / "raised" / "1.jpg")
    (photo_directory / "raised" / "2.jpg").rename(photo_directory / "hip" / "moved.jpg")
    (photo_directory / "raised" / "3.jpg").unlink()
    detector, detected_images = posehub.detector(), []
    detect = detector.detect_many
    monkeypatch.setattr(detector, "detect_many", lambda images: detected_images.extend(images) or detect(images))
    assert posehub.open_gallery(photo_directory, detector=detector).report.photos == 12
    assert len(detected_images) == 2
    # A gallery that was already open sees the changes.
    assert gallery.search(render_figure(606))[0].photo == str(photo_directory / "raised" / "1.jpg")
    assert (gallery.search(render_figure(2))[0].photo, gallery.search(render_figure(2))[0].label) == (
        str(photo_directory / "hip" / "moved.jpg"),
        "hip",
    )
    assert "3.jpg" not in list_file_names(gallery)


def test_odd_names_links_and_corrupt_files_are_handled(photo_directory):
    valid_photo = photo_directory / "hip" / "601.jpg"
    for name in ("été à Paris #1?.JPG", "no extension", os.fsdecode(b"caf\xe9.jpg"), "line\nbreak.jpg"):
        shutil.copy(valid_photo, photo_directory / name)
    for name in ("._601.jpg", "Thumbs.db", "clip.mp4", "broken.jpg"):
        (photo_directory / name).write_bytes(b"junk")
    (photo_directory / "loop").symlink_to(photo_directory)
    (photo_directory / "up").symlink_to(photo_directory.parent)
    (photo_directory / "dangling.jpg").symlink_to(photo_directory / "gone")
    os.mkfifo(photo_directory / "pipe.jpg")
    render_figure(5).save(photo_directory.parent / "outside.jpg")
    for _ in range(2):
        result = run_cli("index", photo_directory, "--json")
        [report] = parse_json_lines(result)
        assert report["photos"] == 16
        assert [Path(entry["photo"]).name for entry in report["skipped"]] == [
            "broken.jpg",
            "clip.mp4",
            "dangling.jpg",
            "pipe.jpg",
        ]
        assert "broken.jpg" in result.stderr
    assert "line\\nbreak.jpg" in run_cli("search", valid_photo, "--gallery", photo_directory).stdout


def test_temporarily_unreadable_photos_keep_their_entries(photo_directory, monkeypatch):
    before, scandir, read = dump_gallery(posehub.open_gallery(photo_directory)), os.scandir, Path.read_bytes

    def deny_access(call, name):
        def call_or_deny(path):
            if Path(path).name == name:
                raise PermissionError(13, "Permission denied")
            return call(path)

        return call_or_deny

    (photo_directory / "raised" / "1.jpg").touch()
    monkeypatch.setattr(os, "scandir", deny_access(scandir, "hip"))
    monkeypatch.setattr(Path, "read_bytes", deny_access(read, "1.jpg"))
    gallery = posehub.open_gallery(photo_directory)
    assert [Path(name).name for name in gallery.report.skipped] == ["hip", "1.jpg"]
    assert dump_gallery(gallery) == before


def test_an_unplugged_disk_keeps_its_index(photo_directory):
    posehub.open_gallery(photo_directory)
    unplugged = photo_directory.rename(photo_directory.with_name("away"))
    with pytest.raises(posehub.GalleryError, match="no directory"):
        posehub.open_gallery(photo_directory)
    photo_directory.mkdir()
    with pytest.raises(posehub.GalleryError, match="index was kept"):
        posehub.open_gallery(photo_directory)
    unplugged.replace(photo_directory)
    assert posehub.open_gallery(photo_directory).report.read == 0


def test_another_detector_reuses_none_of_the_stored_detections(shared_photo_directory, tmp_path):
    assert len(posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub")) == 12
    empty_detector = type(
        "Blind", (posehub.Detector,), {"name": "blind", "detect": lambda *_: posehub.Keypoints.nobody()}
    )()
    assert len(posehub.open_gallery(shared_photo_directory, file, detector=empty_detector)) == 0
