import io
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import ExifTags, Image

import posehub
from conftest import ROOT, render_figure, run_cli


def test_a_file_is_portable_and_takes_several_sources(photo_directory, shared_photo_directory, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitudeRef] = "N"
    render_figure(605).save(photo_directory / "placed.jpg", exif=exif, comment="at home")
    for source in (photo_directory, shared_photo_directory):
        posehub.open_gallery(source, tmp_path / "g.posehub").close()
    shutil.rmtree(photo_directory)
    file = (tmp_path / "g.posehub").rename(tmp_path / "moved #1?.posehub")
    before, gallery = file.read_bytes(), posehub.open_gallery(file)
    match = gallery.search(render_figure(605))[0]
    assert gallery.report.photos == 25 and match.photo.endswith("placed.jpg") and max(match.thumbnail.size) == 256
    assert not Image.open(io.BytesIO(match.jpeg)).getexif() and b"at home" not in match.jpeg
    assert file.read_bytes() == before
    gallery.publish(public := tmp_path / "public.posehub")
    assert str(tmp_path.parent).encode() not in public.read_bytes()
    assert posehub.open_gallery(public).search(render_figure(605))[0].photo.endswith("placed.jpg")


def test_format_1_still_opens():
    gallery = posehub.open_gallery(ROOT / "tests" / "fixtures" / "format1.posehub")
    match = gallery.search(render_figure(601))[0]
    assert (gallery.report.photos, match.photo, match.label) == (3, "1/hip/601.jpg", "hip")
    assert match.keypoints.samples.shape == (1, 19, 32, 3) and match.keypoints.features is not None
    assert (match.get_thumbnail_keypoints().xy < 256).all()
    assert gallery.feature_space and gallery.search(match.thumbnail)[0].score > 0.8


def execute_script(file, script):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(script)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda file: file.write_bytes(b"my thesis"), "not a PoseHub gallery"),
        (lambda file: file.write_bytes(b""), "not a PoseHub gallery"),
        (lambda file: execute_script(file, "PRAGMA application_id = 7"), "not a PoseHub gallery"),
        (lambda file: execute_script(file, "PRAGMA user_version = 3"), "newer"),
        (lambda file: os.truncate(file, file.stat().st_size // 2), "damaged"),
        (lambda file: execute_script(file, "CREATE TRIGGER t AFTER INSERT ON meta BEGIN SELECT 1; END"), "damaged"),
    ],
    ids=["text", "empty", "another program's", "newer", "truncated", "with a trigger"],
)
def test_an_invalid_file_is_rejected_and_not_modified(shared_photo_directory, tmp_path, corrupt, message):
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub").close()
    corrupt(file)
    before = file.read_bytes()
    for arguments in (
        ["index", shared_photo_directory, "-o", file],
        ["search", shared_photo_directory / "hip/601.jpg", "--gallery", file],
    ):
        result = run_cli(*arguments)
        assert result.exit_code == 1 and message in result.stderr
    assert file.read_bytes() == before


def test_a_corrupt_record_is_detected(shared_photo_directory, tmp_path):
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub").close()
    execute_script(file, "UPDATE records SET record = zeroblob(99) WHERE id = 3")
    with pytest.raises(posehub.GalleryError, match="damaged"):
        posehub.open_gallery(file).search(render_figure(1))


def test_an_untrusted_gallery_reads_no_local_file(shared_photo_directory, tmp_path, monkeypatch):
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub").close()
    opened, read = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: opened.append(path) or read(path))
    gallery = posehub.open_gallery(file)
    assert [match.thumbnail and match.advice for match in gallery.search(render_figure(1))]
    assert "directory" in run_cli("evaluate", file, "--greyscale").stderr
    assert not [path for path in opened if shared_photo_directory in path.parents]


def test_a_valid_record_under_the_wrong_id_fails_its_checksum(shared_photo_directory, tmp_path):
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub").close()
    execute_script(file, "UPDATE records SET record = (SELECT record FROM records WHERE id = 4) WHERE id = 3")
    with pytest.raises(posehub.GalleryError, match="checksum"):
        posehub.open_gallery(file).search(render_figure(1))
