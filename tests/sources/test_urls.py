import json
import socket
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler

import pytest

import posehub
from conftest import dump_gallery, render_figure, start_http_server
from posehub.sources import urls, web


@pytest.fixture(scope="module")
def photo_server(shared_photo_directory):
    request_counts = Counter()

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            request_counts[self.path] += 1
            name, status, headers = self.path.strip("/").partition("?")[0], 200, {}
            body = (shared_photo_directory / "hip" / f"{name if name.isdecimal() else 604}.jpg").read_bytes()
            if name == "photos.json":
                paths = ("601", "602", "missing", "slow", "limited")
                body = json.dumps([[p, 1, 1, "", f"{base_url}/{p}?u", "A. <Name>", "user", 0] for p in paths]).encode()
            elif name == "missing":
                status = 404
            elif name == "login" and request_counts[self.path] == 1:
                body = b"<html>Please sign in</html>"
            elif name == "slow":
                return time.sleep(1)
            elif name == "limited" and request_counts[self.path] < 3:
                status, headers = 429, {"Retry-After": "0"}
            self.send_response(status)
            for key, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(body)

    with start_http_server(Site) as base_url:
        yield base_url, request_counts


def get_closed_port_url():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{probe.getsockname()[1]}"


def test_unsplash_gallery_handles_errors_and_is_cached(photo_server, tmp_path, monkeypatch):
    base_url, request_counts = photo_server
    monkeypatch.setattr(web, "READ_TIMEOUT_SECONDS", 0.4)
    monkeypatch.setattr(urls, "UNSPLASH_LIST", get_closed_port_url())
    with pytest.raises(posehub.GalleryError, match="not available"):
        posehub.open_gallery("unsplash", cache=tmp_path)
    monkeypatch.setattr(urls, "UNSPLASH_LIST", f"{base_url}/photos.json")
    for _ in range(2):
        gallery = posehub.open_gallery("unsplash", cache=tmp_path)
    assert list(gallery.report.skipped.values()) == ["the server answered 404 Not Found", "the server is too slow"]
    assert (
        gallery.report.photos,
        request_counts["/601?u"],
        request_counts["/limited?u"],
        request_counts["/missing?u"],
    ) == (3, 1, 3, 2)
    match = gallery.search(render_figure(602))[0]
    assert (match.credit, match.link) == ("A. <Name> on Unsplash", "https://unsplash.com/photos/602")
    monkeypatch.setattr(urls, "UNSPLASH_LIST", get_closed_port_url())
    assert len(posehub.open_gallery("unsplash", cache=tmp_path)) == 3


def test_url_that_returned_login_page_is_retried(photo_server, tmp_path):
    (file := tmp_path / "list.csv").write_text(f"url\n{photo_server[0]}/601\n{photo_server[0]}/login\n")
    reports = [posehub.open_gallery(file).report for _ in range(3)]
    assert [(report.photos, report.read) for report in reports] == [(1, 2), (2, 1), (2, 0)]


CLEAN = 'url,label,credit\n{0}/601,hip,"Café, Ltd"\n{0}/602,=1+1,Zoë\n'


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("list.csv", "URL;Label; Credit \r\n{0}/601;hip;Café, Ltd\r\n;;\r\n\r\n {0}/602 ;=1+1;Zoë\r\n", "utf-8-sig"),
        ("list.CSV", "sep=,\nMy photos,,\n" + CLEAN, "cp1252"),
        ("list.txt", "Credit\tnote\tUrl\tlabel\rCafé, Ltd\tx\t{0}/601\thip\rZoë\t\t{0}/602\t=1+1", "utf-16"),
        (
            "list.jsonl",
            '{{"URL": "{0}/601", "label": "hip", "credit": "Café, Ltd"}}\n\n'
            '{{"url": "{0}/602", "label": "=1+1", "credit": "Zoë"}}',
            "utf-8-sig",
        ),
    ],
)
def test_url_list_dialects_give_same_gallery(photo_server, tmp_path, name, text, encoding):
    (clean := tmp_path / "clean.csv").write_bytes(CLEAN.format(photo_server[0]).encode())
    (other := tmp_path / name).write_bytes(text.format(photo_server[0]).encode(encoding))
    expected = dump_gallery(posehub.open_gallery(clean))
    assert [caption for _, _, caption, *_ in expected] == [("hip", "Café, Ltd", ""), ("=1+1", "Zoë", "")]
    assert dump_gallery(posehub.open_gallery(other)) == expected


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("list.txt", "{0}/601\n{0}/602?crop=1,2\n", "utf-8"),
        ("list.TXT", "# My photos\r\n\r\n {0}/601 \r\n{0}/602?crop=1,2", "utf-16"),
        ("list.csv", '{0}/601,,\n"{0}/602?crop=1,2",,\n,,\n', "utf-8-sig"),
    ],
)
def test_list_of_bare_urls_needs_no_header(photo_server, tmp_path, name, text, encoding):
    (file := tmp_path / name).write_bytes(text.format(photo_server[0]).encode(encoding))
    gallery = posehub.open_gallery(file)
    assert [photo for photo, *_ in dump_gallery(gallery)] == [f"{photo_server[0]}/601", f"{photo_server[0]}/602"]
    assert not gallery.report.skipped and photo_server[1]["/602?crop=1,2"]


@pytest.mark.parametrize("separator", ["\t", ",", " ", "; "])
def test_text_file_with_labels_needs_a_header(tmp_path, separator):
    (file := tmp_path / "list.txt").write_text(f"http://127.0.0.1/1.jpg{separator}tree\n")
    with pytest.raises(posehub.InputError, match="add a header row"):
        posehub.open_gallery(file)


def test_url_list_cannot_reference_local_files(photo_server, shared_photo_directory, tmp_path):
    (file := tmp_path / "list.csv").write_text(
        f"url\n{photo_server[0]}/601\nfile://{shared_photo_directory}/hip/602.jpg\n{shared_photo_directory}/hip/603.jpg\n"
    )
    report = posehub.open_gallery(file).report
    assert report.photos == 1 and [name[-6:] for name in report.skipped] == ["line 3", "line 4"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("photo,label\nx,y\n", "column called url"),
        ("url,credit\nx,Café, Ltd\n", "line 2: more cells"),
        ("url,URL\n", "two columns"),
        ("http://127.0.0.1/601,hip\n", "line 1: there is more than a URL"),
    ],
)
def test_ambiguous_url_list_is_reported(tmp_path, text, message):
    (file := tmp_path / "list.csv").write_text(text, "utf-8")
    with pytest.raises(posehub.InputError, match=message):
        posehub.open_gallery(file)
