import json
import resource

import pytest

import posehub
from conftest import dump_gallery, parse_json_lines, run_cli
from mock_detector import ColorDetector
from posehub import synthetic
from posehub.sources import redact_urls_in_text
from posehub.sources.listing import Caption
from posehub.storage.publishing import anonymize_photos
from posehub.storage.store import Store


def test_directories_in_a_keypoint_file_are_not_published(tmp_path):
    names = ["/home/someone/clients/x.jpg", "D:\\Private\\y.jpg", "../upstairs/x.jpg", "\\\\nas\\vault\\z.jpg"]
    people = {name: synthetic.get_pose(n).to_keypoints() for n, name in enumerate([*names, "deep/tree/w.jpg"])}
    (file := tmp_path / "people.json").write_text(json.dumps(posehub.write_coco(people)))
    posehub.open_gallery(file).publish(public := tmp_path / "public.posehub")
    for secret in ("someone", "clients", "Private", "upstairs", "vault", "deep", tmp_path.name):
        assert secret.encode() not in public.read_bytes()
    matches = posehub.open_gallery(public).search(synthetic.get_pose(0).to_keypoints())
    assert sorted((match.photo, match.label) for match in matches) == [
        ("1/tree/w.jpg", "tree"),
        ("1/x.jpg", ""),
        ("1/x.jpg#2", ""),
        ("1/y.jpg", ""),
        ("1/z.jpg", ""),
    ]


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://me:p@ss@example.com/a.jpg", "https://example.com/a.jpg"),
        ("https://example.com/a.jpg?X-Amz-Signature=1f&id=2#access_token=3", "https://example.com/a.jpg"),
        ("https://me:p/s#s@example.com/a.jpg", "https://example.com/a.jpg"),
        ("http://[::1]:80/@ann s3://key:secret@bucket/a", "http://[::1]:80/@ann s3://bucket/a"),
        ("https://example.com:8080/@ann/a.jpg", "https://example.com:8080/@ann/a.jpg"),
        ("HTTP://example.com/a;jsessionid=9", "HTTP://example.com/a"),
        ("https://example.com/@ann/photo?id=7", "https://example.com/@ann/photo?id=7"),
        ("Ann, at https://ann:secret@example.com/ since May", "Ann, at https://example.com/ since May"),
    ],
)
def test_url_secrets_are_redacted(url, public):
    assert redact_urls_in_text(url) == public


def test_captions_and_windows_galleries_are_published_without_paths():
    photos = [
        ("C:\\Users\\ann\\poses\\tree\\2019\\a.jpg", "C:\\Users\\ann\\poses", Caption("tree")),
        ("https://a:b@example.com/c?sig=1", "/home/ann/list.csv", Caption("/home/ann", "Ann", "file:///home/ann")),
    ]
    assert list(anonymize_photos(photos)) == [
        ("1/tree/a.jpg", "1", Caption("tree")),
        ("https://example.com/c", "2", Caption("", "Ann", "")),
    ]


@pytest.fixture
def gallery_file(shared_photo_directory, tmp_path):
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "private.posehub", detector=ColorDetector()).close()
    return file


def test_publish_command_writes_a_new_file_in_the_home_directory(
    gallery_file, shared_photo_directory, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    [result] = parse_json_lines(run_cli("publish", gallery_file, "-o", "~/public.posehub", "--json"))
    assert result == {"file": str(tmp_path / "public.posehub"), "photos": 12, "people": 12}
    assert str(shared_photo_directory).encode() not in (tmp_path / "public.posehub").read_bytes()
    assert dump_gallery(posehub.open_gallery(tmp_path / "public.posehub"))[0][0] == "1/crossed/101.jpg"
    before = gallery_file.read_bytes()
    assert "already exists" in run_cli("publish", gallery_file, "-o", gallery_file).stderr
    assert gallery_file.read_bytes() == before
    posehub.open_gallery(gallery_file).publish("~/library.posehub")
    assert (tmp_path / "library.posehub").is_file()


def test_full_disk_leaves_no_partial_file(gallery_file, tmp_path, monkeypatch):
    anonymize, limits = Store._anonymize, resource.getrlimit(resource.RLIMIT_FSIZE)

    def anonymize_then_fill_disk(store):
        anonymize(store)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    monkeypatch.setattr(Store, "_anonymize", anonymize_then_fill_disk)
    try:
        result = run_cli("publish", gallery_file, "-o", tmp_path / "out" / "public.posehub")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"cannot write {tmp_path}/out/public.posehub" in result.stderr and not list((tmp_path / "out").iterdir())
