import os
import pickle
import shutil
import socket
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from gradio_client import Client, handle_file
from spaces.zero import ZeroGPUQuotaExceeded

import posehub
from conftest import render_figure, start_http_server
from pages import HTTP_CLIENT, wait_until
from posehub_demo.context import AppContext
from posehub_demo.hosting import server
from posehub_demo.hosting.zerogpu import ZeroGpuDetector
from posehub_demo.serialization import format_error


def test_api_gives_each_caller_their_own_result(app_url, shared_photo_directory):
    photos = sorted((shared_photo_directory / "hip").iterdir()) * 3
    client = Client(app_url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120})
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(lambda photo: client.predict(handle_file(photo), top=2, api_name="/search"), photos))
    assert [result["matches"][0]["photo"] for result in results] == [photo.name for photo in photos]
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/search", "/compare"]


def test_api_fetches_no_url_and_opens_no_path(app_url, shared_photo_directory, cache_directory):
    calls = []
    handler = type("RecordingHandler", (BaseHTTPRequestHandler,), {"do_GET": lambda self: calls.append(self.path)})
    photo = shared_photo_directory / "hip" / "601.jpg"
    with start_http_server(handler) as other_url:
        for path in (other_url, photo, next(cache_directory.rglob("*.posehub"))):
            reply = HTTP_CLIENT.get(f"{app_url}gradio_api/file={path}")
            assert reply.status_code == 403 and (path != other_url or "does not fetch" in reply.text)
            file = {"path": str(path), "meta": {"_type": "gradio.FileData"}}
            event = HTTP_CLIENT.post(
                f"{app_url}gradio_api/call/search",
                json={"data": [file, "album", "mdn", "blend", 3, 0, True, "whole", "any"]},
            )
            assert "event: error" in HTTP_CLIENT.get(f"{app_url}gradio_api/call/search/{event.json()['event_id']}").text
    assert not calls
    client = Client(app_url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120})
    for choice in ({"gallery": str(shared_photo_directory)}, {"lifter": "mdn@example/weights"}):
        with pytest.raises(Exception, match="not in the list"):
            client.predict(handle_file(photo), api_name="/search", **choice)
    assert not HTTP_CLIENT.get(f"{app_url}config").json()["analytics_enabled"]


def test_full_api_queue_is_reported_and_uploads_are_deleted(app, shared_photo_directory, monkeypatch):
    release, detect = threading.Event(), app.detector.detect
    monkeypatch.setattr(app.detector, "detect", lambda *arguments: release.wait(60) and detect(*arguments))
    for name, value in (("API_QUEUE_SIZE", 1), ("API_WORKER_COUNT", 1), ("API_UPLOAD_SECONDS", 4)):
        monkeypatch.setattr(server, name, value)
    blocks, app_url = server.launch(app, "127.0.0.1")
    client = Client(app_url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120})
    render_figure(606).save(photo := Path(tempfile.mkdtemp()) / "temporary.jpg")
    try:
        jobs = [client.submit(handle_file(photo), api_name="/search") for _ in range(4)]
        while not any(job.done() for job in jobs):
            time.sleep(0.05)
        assert list(Path(os.environ["GRADIO_TEMP_DIR"]).rglob(photo.name))
        release.set()
        assert "Queue is full" in " ".join(str(job.future.exception()) for job in jobs)
        deadline = time.monotonic() + 30
        while list(Path(os.environ["GRADIO_TEMP_DIR"]).rglob(photo.name)):
            assert time.monotonic() < deadline
            time.sleep(0.2)
    finally:
        release.set()
        blocks.close(verbose=False)
        shutil.rmtree(photo.parent)


def test_api_filters_by_angle(app_url, app, shared_photo_directory):
    client, photo = (
        Client(app_url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120}),
        shared_photo_directory / "hip" / "601.jpg",
    )
    names = {}
    for angle in "same", "other":
        result = client.predict(handle_file(photo), angle=angle, mirror=False, api_name="/search")
        expected = app.get_gallery("album").search(photo, angle=angle, mirror=False)
        names[angle] = [row["photo"] for row in result["matches"]]
        assert names[angle] == [Path(match.photo).name for match in expected]
    assert "601.jpg" in names["same"] and set(names["same"]).isdisjoint(names["other"])


def test_api_compares_two_photos(app_url, shared_photo_directory):
    photos = shared_photo_directory / "hip" / "601.jpg", shared_photo_directory / "raised" / "2.jpg"
    result = Client(app_url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120}).predict(
        *map(handle_file, photos), api_name="/compare"
    )
    assert result.pop("overlay").startswith("data:image/jpeg") and result == posehub.compare(*photos).as_dict()


@pytest.mark.parametrize(
    ("headers", "has_paths"),
    [
        ({}, True),
        ({"X-Forwarded-For": "203.0.113.9"}, False),
        ({"Host": "photos.example"}, False),
        ({"Host": "localhost:1"}, False),
        ({"Referer": "https://photos.example/"}, False),
    ],
)
def test_only_a_local_request_gets_absolute_paths(
    app_url, app, shared_photo_directory, monkeypatch, headers, has_paths
):
    monkeypatch.setattr(app, "show_paths", True)
    [path] = HTTP_CLIENT.post(
        f"{app_url}gradio_api/upload", files={"files": (shared_photo_directory / "hip/601.jpg").read_bytes()}
    ).json()
    data = [{"path": path, "meta": {"_type": "gradio.FileData"}}, "album", "mdn", "blend", 1, 0, True, "whole", "any"]
    event = HTTP_CLIENT.post(f"{app_url}gradio_api/call/search", json={"data": data}, headers=headers).json()
    reply = HTTP_CLIENT.get(f"{app_url}gradio_api/call/search/{event['event_id']}").text
    assert ('/album/hip/601.jpg"' if has_paths else '"photo": "601.jpg"') in reply


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("cannot use /home/ann/my photos/g.posehub: locked", "Cannot use g.posehub: locked"),
        ("/srv/a/g.posehub and C:\\Users\\ann\\b.jpg differ", "g.posehub and b.jpg differ"),
        ("org/repo at https://ann:secret@example.com/a/b", "Org/repo at https://example.com/a/b"),
    ],
)
def test_error_messages_have_no_directories(message, expected):
    assert format_error(message) == expected


def test_routes_that_the_app_does_not_need_are_closed(app_url):
    for route in "process_recording", "vibe-edit", "component_server", "stream/1":
        assert HTTP_CLIENT.post(f"{app_url}gradio_api/{route}", files={"video": b"a video"}).status_code == 403
    [path] = HTTP_CLIENT.post(f"{app_url}gradio_api/upload", files={"files": b"another user's"}).json()
    for route in f"gradio_api/file={path}", "gradio_api/deep_link", "gradio_api/dev/reload", "monitoring":
        assert HTTP_CLIENT.get(app_url + route).status_code == 403


def test_incomplete_uploads_are_deleted_without_a_traceback(app, monkeypatch, capfd):
    def list_partial_files():
        return list(Path(os.environ["GRADIO_TEMP_DIR"]).glob("tmp*"))

    monkeypatch.setattr(server, "API_UPLOAD_SECONDS", 4)
    blocks, app_url = server.launch(app, "127.0.0.1")
    body = '--x\r\nContent-Disposition: form-data; name="files"; filename="a.jpg"\r\n\r\n' + "private" * 999
    head = "POST /gradio_api/upload HTTP/1.1\r\nHost: localhost\r\nContent-Type: multipart/form-data; boundary=x\r\n"
    try:
        for ending in "disconnected", "silent", "truncated":
            with socket.create_connection(("127.0.0.1", urlsplit(app_url).port)) as connection:
                connection.sendall(f"{head}Content-Length: {len(body) + 1}\r\n\r\n{body}".encode())
                wait_until(list_partial_files)
                if ending == "disconnected":
                    connection.close()
                elif ending == "truncated":
                    connection.sendall(b".")
                wait_until(lambda: not list_partial_files())
    finally:
        blocks.close(verbose=False)
    assert "Traceback" not in capfd.readouterr().err


def test_zerogpu_detector_charges_the_user_and_falls_back_to_cpu(shared_photo_directory, tmp_path):
    calls, user = [], ContextVar("user", default=None)

    def gpu(duration):
        def wrap(work):
            def call(*arguments):
                calls.append((duration(*arguments), user.get(), arguments[0]))
                if user.get() == "spent":
                    raise ZeroGPUQuotaExceeded("You have exceeded your ZeroGPU quota")
                return pickle.loads(pickle.dumps(work(*pickle.loads(pickle.dumps(arguments)))))

            return call

        return wrap

    detector = ZeroGpuDetector(posehub.detector(), gpu)
    app = AppContext({}, detector, posehub.lifter(), posehub.matcher())
    assert detector.cache_key == posehub.detector().cache_key and app.live_detector.device == "cpu"
    user.set("one")
    assert (
        posehub.open_gallery(shared_photo_directory, detector=detector, cache=tmp_path)
        .search(render_figure(601))[0]
        .photo.endswith("601.jpg")
    )
    assert len(
        posehub.detect(render_figure(601), app.create_method("detector", "dino", {"threshold": 1.0, "int8": True}))
    )
    assert calls == [(4, "one", {}), (4, "one", {}), (4, "one", {"threshold": 1.0})]
    user.set("spent")
    with pytest.warns(UserWarning, match="quota"):
        assert len(posehub.detect(render_figure(601), detector)) == 1
