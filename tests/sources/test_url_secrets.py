import base64
import hashlib
import sqlite3
from contextlib import closing
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs, urlsplit

import pytest

import posehub
from conftest import dump_gallery, start_http_server
from mock_detector import ColorDetector, create_photo
from posehub.sources import web

PASSWORD, TOKEN = "hunter2-password", "signed-token"


@pytest.fixture(scope="module")
def photo_server():
    """The server's host and port, and the paths requested. It gives the photo that `file` or the path numbers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            url = urlsplit(self.path)
            credentials = base64.b64decode(self.headers.get("Authorization", "").partition(" ")[2]).decode()
            [name] = parse_qs(url.query).get("file", [url.path[1:].partition(".")[0]])
            self.send_response(200 if credentials == f"ann:{PASSWORD}" or TOKEN in url.query else 403)
            self.end_headers()
            self.wfile.write(create_photo(int(name)) if name.isdecimal() else b"not a photo")

    with start_http_server(Handler) as base_url:
        yield base_url.removeprefix("http://"), requests


def index_urls(directory, rows, name="urls.csv"):
    (directory / name).write_text("url,label,credit,link\n" + "\n".join(rows))
    return posehub.open_gallery(directory / name, directory / "g.posehub", detector=ColorDetector())


def assert_no_secrets(data):
    assert PASSWORD.encode() not in data and TOKEN.encode() not in data


def get_records_by_label(gallery):
    return {caption[0]: record for _, _, caption, record, _ in dump_gallery(gallery)}


def test_no_secret_is_stored_or_reported(photo_server, tmp_path):
    host, requests = photo_server
    secret_link = f"https://ann:{PASSWORD}@example.com/my page?token={TOKEN}"
    rows = [
        f"http://ann:{PASSWORD}@{host}/1.png,one,Ann at https://example.com/?key={TOKEN},{secret_link}",
        f"http://{host}/2.png?signature={TOKEN},two",
        f"http://{host}/a login page?signature={TOKEN}",
        f"http://ann:{PASSWORD}/x@{host}/4.png",
        f"ftp://ann:{PASSWORD}@{host}/5.png",
    ]
    gallery = index_urls(tmp_path, rows)
    assert [(name, caption) for name, _, caption, *_ in dump_gallery(gallery)] == [
        (f"http://{host}/1.png", ("one", "Ann at https://example.com/", "https://example.com/my page")),
        (f"http://{host}/2.png", ("two", "", "")),
    ]
    assert len(gallery.report.skipped) == 3
    assert_no_secrets((tmp_path / "g.posehub").read_bytes() + repr(gallery.report).encode())
    assert gallery.open_original(f"http://{host}/1.png").read() == create_photo(1)
    requests.clear()
    assert index_urls(tmp_path, rows[:2]).report.read == 0 and not requests


def test_urls_that_differ_only_in_their_query_stay_distinct(photo_server, tmp_path):
    rows = [f"http://{photo_server[0]}/get?file={number}&token={TOKEN},{number}" for number in range(4)]
    index_urls(tmp_path, rows[:1])
    index_urls(tmp_path, rows[:3])
    gallery = index_urls(tmp_path, rows[3:], "other.csv")
    expected = get_records_by_label(gallery)
    assert len(set(expected.values())) == 4 and gallery.open_original(
        gallery.listing.items[0].name
    ).read() == create_photo(3)
    gallery = index_urls(tmp_path, rows[2::-1])
    assert gallery.report.read == 0 and get_records_by_label(gallery) == expected
    signed_again = index_urls(tmp_path, [row.replace(TOKEN, f"{TOKEN}-2") for row in rows[2::-1]])
    assert signed_again.report.photos == 4 and get_records_by_label(signed_again) == expected


@pytest.mark.parametrize("template", ["https://ann:{}@example.com/a.jpg", "https://example.com/a?user=ann&password={}"])
def test_fingerprint_cannot_confirm_a_guessed_password(template):
    first, second = template.format("one"), template.format("two")
    assert web.compute_url_fingerprint(first) == web.compute_url_fingerprint(second)
    assert web.compute_url_fingerprint(first) != web.compute_url_fingerprint(first.replace("ann", "bob"))


@pytest.mark.parametrize("is_same_source", [True, False])
def test_secrets_of_a_released_file_are_erased_at_its_next_index(photo_server, tmp_path, is_same_source):
    host, requests = photo_server
    urls = [f"http://ann:{PASSWORD}@{host}/1.png"]
    urls += [f"http://{host}/get?file={number}&token={TOKEN}" for number in range(2, 200)]
    rows = [f"{url},{number},,https://example.com/?token={TOKEN}" for number, url in enumerate(urls)]
    expected = dump_gallery(index_urls(tmp_path, rows))
    with closing(sqlite3.connect(tmp_path / "g.posehub")) as database, database:  # as PoseHub 0.2 wrote them
        for number, url in enumerate(urls):
            values = url.encode(), hashlib.sha256(url.encode()).hexdigest()[:8], rows[number].rpartition(",")[2]
            database.execute("UPDATE photos SET name = ?, stamp = ?, link = ? WHERE label = ?", [*values, str(number)])
    requests.clear()
    gallery = index_urls(tmp_path, rows) if is_same_source else index_urls(tmp_path, rows[:1], "other.csv")
    assert dump_gallery(gallery) == expected and not requests
    assert_no_secrets((tmp_path / "g.posehub").read_bytes())
