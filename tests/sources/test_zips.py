import zipfile

import pytest

import posehub
from conftest import render_figure
from posehub.sources import zips


def test_zip_is_indexed_without_extraction_and_within_limits(shared_photo_directory, tmp_path, monkeypatch):
    with zipfile.ZipFile(file := tmp_path / "inner.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for photo in shared_photo_directory.glob("*/*"):
            archive.write(photo, photo.relative_to(shared_photo_directory.parent))
        archive.writestr("__MACOSX/album/._1.jpg", b"junk")
        archive.write(shared_photo_directory / "hip/601.jpg", "../escaped.jpg")
    gallery = posehub.open_gallery(file)
    assert gallery.report.photos == 12 and gallery.search(render_figure(601))[0].label == "hip"
    assert list(tmp_path.iterdir()) == [file] and not (tmp_path.parent / "escaped.jpg").exists()
    for limit in ("MAX_ZIP_FILES", "MAX_ZIP_BYTES"):
        with monkeypatch.context() as patch, pytest.raises(posehub.GalleryError, match="limit"):
            patch.setattr(zips, limit, 5)
            posehub.open_gallery(file)


def test_oversized_central_directory_is_rejected_before_parsing(tmp_path, monkeypatch):
    with zipfile.ZipFile(file := tmp_path / "crowded.zip", "w") as archive:
        for index in range(100):
            archive.writestr(f"{index}.jpg", b"")
    monkeypatch.setattr(zips, "MAX_ZIP_FILES", 10)
    monkeypatch.setattr(zipfile, "ZipInfo", None)
    with pytest.raises(posehub.GalleryError, match="limit of 10 files"):
        zips.list_zip(file)


def list_zip_labels(tmp_path, names):
    with zipfile.ZipFile(file := tmp_path / "photos.zip", "w") as archive:
        for name in names:
            archive.writestr(name, b"")
    return [item.caption.to_row()[0] for item in zips.list_zip(file).items]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["README", "set/README.md", "set/a/1.jpg", "set/b/1.jpg"], ["", "a", "b"]),
        (["cover.jpg", "set/stray.jpg", "set/a/1.jpg", "set/b/deep/1.jpg"], ["", "", "a", "b"]),
        (["set/train/a/1.jpg", "set/test/a/1.jpg", "set/test/b/1.jpg"], ["a", "a", "b"]),
        (["stray.jpg", "a/1.jpg"], ["", "a"]),
        (["holiday/1.jpg", "holiday/2.jpg"], ["", ""]),
    ],
)
def test_labels_come_from_class_directories(tmp_path, names, expected):
    assert list_zip_labels(tmp_path, names) == expected


@pytest.mark.parametrize(("written", "encoding"), [("plie\u0301", "utf-8"), ("plié", "utf-8"), ("plié", "cp437")])
def test_names_without_the_utf8_flag(tmp_path, written, encoding):
    raw = written.encode(encoding)
    list_zip_labels(tmp_path, ["Q" * len(raw) + "/1.jpg", "other/1.jpg"])
    file = tmp_path / "photos.zip"
    file.write_bytes(file.read_bytes().replace(b"Q" * len(raw), raw))
    assert zips.list_zip(file).items[0].caption.to_row()[0] == "plié"
