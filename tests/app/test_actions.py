"""The page's protocol and actions, without a browser."""

import base64
import io
import json
import socket
import threading
import zipfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from PIL import Image

import posehub
from conftest import ROOT, render_figure
from pages import FAST_COMBINATIONS, HTTP_CLIENT, ActionClient, build_search, wait_until
from posehub.synthetic.pose_templates import OTHER_TEMPLATES
from posehub_demo.sessions import galleries
from posehub_demo.tabs import evaluation
from posehub_demo.tabs.figure_names import UNLABELLED_TEMPLATE_NAMES

pytestmark = pytest.mark.usefixtures("server_errors")


@pytest.fixture
def client(app_url):
    return ActionClient(app_url)


def decode_data_url(url):
    return base64.b64decode(url.partition(",")[2])


def write_zip(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.read_bytes() if isinstance(content, Path) else content)
    return path


def encode_empty_photo():
    Image.new("RGB", (300, 200), "tan").save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def list_session_files(app, client):
    return {path.name for path in app.sessions.find(client.session_id).directory.rglob("*") if path.is_file()}


def search_names(client, **arguments):
    return [match["name"] for match in client.run("show_matches", **build_search(**arguments))["matches"]]


def test_search_equals_library_and_times_each_stage(client, app, shared_photo_directory):
    photo = shared_photo_directory / "hip" / "602.jpg"
    result = client.run("show_matches", **build_search(client.upload(photo), top=5))
    expected = app.get_gallery("album").search(photo, top=5)
    assert [match["name"] for match in result["matches"]] == [Path(match.photo).name for match in expected]
    assert [match["score"] for match in result["matches"]] == pytest.approx([m.score for m in expected], abs=1e-3)
    assert list(result["stages"]) == ["detector", "lifter", "matcher"]
    assert all(stage["milliseconds"] > 0 and stage["device"] for stage in result["stages"].values())


def test_missing_upload_is_requested_and_uploads_are_private(client, app_url, shared_photo_directory):
    upload_id = client.upload(shared_photo_directory / "hip" / "602.jpg")
    reply = ActionClient(app_url).request("show_matches", **build_search(upload_id))
    assert (reply["status"], reply["uploads"]) == ("missing", [upload_id])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"top": None}, "top"),
        ({"gallery": {"name": "/etc"}}, "no gallery"),
        ({"lifter": {"name": "mdn@example/weights"}}, "no lifter"),
        ({"lifter": {"name": "mdn", "settings": [["weights", "example/weights"]]}}, "no setting"),
        ({"detector": {"name": "dino", "settings": [["threshold", ""]]}}, "threshold"),
        ({"figure": {"pose": [[0, 0, 0]], "visible": [True]}}, "figure.pose"),
        ({"part": "tail"}, "tail"),
        ({"source": {"id": "example-9"}}, "no example"),
    ],
)
def test_invalid_arguments_are_named(client, arguments, expected):
    assert expected in client.request("show_matches", **build_search() | arguments)["error"]


@pytest.mark.parametrize(
    ("originals", "headers", "is_original"),
    [
        ("local", {}, True),
        ("local", {"X-Forwarded-For": "203.0.113.9"}, False),
        ("local", {"Host": "photos.example"}, False),
        ("nobody", {}, False),
        ("everyone", {"X-Forwarded-For": "203.0.113.9"}, True),
    ],
)
def test_originals_follow_the_policy(app, app_url, monkeypatch, originals, headers, is_original):
    monkeypatch.setattr(app, "originals", originals)
    client, search = ActionClient(app_url, headers), build_search(top=1)
    [match] = client.run("show_matches", **search)["matches"]
    details = client.run("show_match", search=search, match_id=match["id"])
    assert (Image.open(io.BytesIO(decode_data_url(details["image"]))).size == (320, 320)) == is_original
    sample = client.run("show_query", **build_search("gallery-sample"))
    assert is_original or max(sample["size"]) <= 256


@pytest.mark.parametrize(("headers", "has_paths"), [({}, True), ({"X-Forwarded-For": "203.0.113.9"}, False)])
def test_downloads_have_paths_only_for_local_requests(app, app_url, monkeypatch, headers, has_paths):
    monkeypatch.setattr(app, "show_paths", True)
    file = ActionClient(app_url, headers).run("download_matches", search=build_search(), suffix="json")
    assert {Path(row["photo"]).is_absolute() for row in json.loads(decode_data_url(file["url"]))} == {has_paths}


def test_own_photos_accumulate_and_every_omission_is_named(
    client, app, app_url, shared_photo_directory, dance_video, tmp_path
):
    render_figure(605).save(first := tmp_path / "first.jpg", comment="at home")
    members = {
        "2.jpg": shared_photo_directory / "raised/2.jpg",
        "broken.jpg": "text",
        "raw/a.cr2": "raw",
        ".DS_Store": "",
    }
    archive = write_zip(tmp_path / "more.zip", members | {"wall.png": encode_empty_photo()})
    (notes := tmp_path / "notes.txt").write_text("text")
    client.change_gallery("my photos", first)
    summary = client.change_gallery("my photos", archive, first, notes, dance_video)["result"]["summary"]
    assert (summary["photo_count"], summary["video_count"]) == (2, 1)
    reasons = dict(summary["skipped"])
    assert reasons.keys() == {"broken.jpg", "more.zip/raw/a.cr2", "notes.txt", "wall.png"}
    assert "No person" in reasons["wall.png"] and "Not an image" in reasons["broken.jpg"]

    search = build_search(client.upload(first), "my photos")
    match = client.run("show_matches", **search)["matches"][0]
    image = decode_data_url(client.run("show_match", search=search, match_id=match["id"])["image"])
    assert match["name"] == "first.jpg" and b"at home" not in image
    assert (
        "Add your photos" in ActionClient(app_url).request("show_matches", **build_search(gallery="my photos"))["error"]
    )
    client.change_gallery("my photos", clear=True)
    wait_until(lambda: list_session_files(app, client) == {"first.jpg"})  # the query's own upload


def test_upload_past_the_limit_changes_nothing(client, app, shared_photo_directory, monkeypatch):
    monkeypatch.setattr(galleries, "MAX_PHOTOS", 2)
    first, *others = sorted((shared_photo_directory / "hip").iterdir())
    client.change_gallery("my photos", first)
    assert "at most 2 photos" in client.change_gallery("my photos", *others)["error"]
    assert search_names(client, gallery="my photos") == [first.name]
    wait_until(lambda: not list_session_files(app, client) & {path.name for path in others})


@pytest.mark.usefixtures("fast_evaluation")
def test_zip_gives_the_library_metrics_and_survives_a_bad_successor(client, shared_photo_directory, tmp_path):
    members = {
        f"set/train/{path.relative_to(shared_photo_directory)}": path
        for path in shared_photo_directory.glob("*/*[12].jpg")
    }
    members |= {
        "set/test/hip/601.jpg": shared_photo_directory / "hip/601.jpg",
        "set/stray.jpg": shared_photo_directory / "hip/603.jpg",
    }
    archive = write_zip(tmp_path / "classes.zip", members)
    summary = client.change_gallery("my zip", archive)["result"]["summary"]
    assert summary["name"] == "classes.zip" and summary["skipped"] == [
        ["set/stray.jpg", "It is not in a class directory"]
    ]
    (broken := tmp_path / "broken.zip").write_text("text")
    assert "broken.zip is not a readable zip" in client.change_gallery("my zip", broken)["error"]
    rows = client.run("evaluate_gallery", gallery={"name": "my zip"}, test="classes")["rows"]
    expected = json.loads(json.dumps([result.as_dict() for result in posehub.evaluate(archive, FAST_COMBINATIONS)]))
    assert [row | {"ms_per_query": 0} for row in rows] == [row | {"ms_per_query": 0} for row in expected]
    assert rows[0]["photos"] == 7


@pytest.mark.usefixtures("fast_evaluation")
def test_gallery_stays_open_for_a_running_evaluation(client, shared_photo_directory, tmp_path, monkeypatch):
    may_continue = threading.Event()

    def evaluate_later(gallery, pairs, progress):
        progress("Held", 0, 0)
        may_continue.wait(180)
        return posehub.evaluate(gallery, pairs)

    monkeypatch.setitem(evaluation.EVALUATORS, "classes", evaluate_later)
    members = {
        str(path.relative_to(shared_photo_directory)): path for path in shared_photo_directory.glob("*/*[12].jpg")
    }
    client.change_gallery("my photos", write_zip(tmp_path / "a.zip", members))
    poll = client.start("evaluate_gallery", gallery={"name": "my photos"}, test="classes")
    wait_until(lambda: poll()["progress"]["task"] == "Held")
    client.change_gallery("my photos", shared_photo_directory / "hip/603.jpg")
    assert len(search_names(client, gallery="my photos")) == 7
    client.change_gallery("my photos", clear=True)
    may_continue.set()
    assert wait_until(lambda: poll().get("result"))["rows"][0]["photos"] == 6


@pytest.mark.usefixtures("fast_evaluation")
def test_unexpected_failure_shows_its_cause_and_is_not_cached(client, monkeypatch, server_errors):
    def fail_after_one_row(gallery, pairs, progress):
        yield next(posehub.evaluate(gallery, pairs))
        raise ZeroDivisionError("in /home/ann/plugin.py")

    with monkeypatch.context() as patch:
        patch.setitem(evaluation.EVALUATORS, "classes", fail_after_one_row)
        reply = client.request("evaluate_gallery", gallery={"name": "album"}, test="classes")
    assert reply["error"] == "Unexpected ZeroDivisionError: in plugin.py" and "result" not in reply
    assert "ZeroDivisionError" in server_errors.pop()
    assert len(client.run("evaluate_gallery", gallery={"name": "album"}, test="classes")["rows"]) == 3


def test_full_video_queue_does_not_delay_photos_or_searches(client, app, app_url, shared_photo_directory, dance_video):
    with app.queues.video.acquire(), app.queues.video.acquire(), app.queues.evaluation.acquire():
        poll = client.start("show_subject", source={"id": client.upload(dance_video)})
        wait_until(lambda: "number 1 in the queue" in poll()["progress"]["task"])
        other = ActionClient(app_url)
        subject = {"source": {"id": other.upload(shared_photo_directory / "hip/601.jpg")}}
        assert other.run("compare_subjects", attempt=subject, reference=subject)["score"] > 0.9
        assert search_names(other)
        client.post("cancel", slot="show_subject", version=99)
        wait_until(lambda: not app.sessions.find(client.session_id).leases.is_in_use)


def test_figures_are_named_by_pose_and_view(client):
    assert len(UNLABELLED_TEMPLATE_NAMES) == len(OTHER_TEMPLATES)
    names = search_names(client, source_id="example-4", gallery="figures", top=40)
    assert all(", " in name and ".webp" not in name for name in names)
    assert "crossed arms, from the front" in names and len(set(names)) > 1


def test_only_the_main_person_carries_the_label(client, tmp_path):
    both = Image.new("RGB", (720, 400), "#eef1f6")
    both.paste(render_figure(602, 400), (0, 0))
    both.paste(render_figure(3, 280), (420, 80))
    both.save(path := tmp_path / "both.png")
    client.change_gallery("my photos", write_zip(tmp_path / "a.zip", {"hip/both.png": path, "other/a.txt.jpg": "text"}))
    source_id = client.upload(path)
    for person, expected in enumerate(["hip", ""]):
        [match] = client.run("show_matches", **build_search(source_id, "my photos", person=person))["matches"]
        assert (match["person"], match["label"]) == (person, expected)


def test_aborted_upload_is_deleted(client, app, app_url):
    head = f"PUT /posehub/uploads/{'0' * 32}?name=private.jpg HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n"
    client.upload(Path(__file__))
    with socket.create_connection(("127.0.0.1", urlsplit(app_url).port)) as connection:
        connection.sendall(f"{head}X-PoseHub-Session: {client.session_id}\r\n\r\npartial".encode())
        wait_until(lambda: "private.jpg" in list_session_files(app, client))
    wait_until(lambda: "private.jpg" not in list_session_files(app, client))


@pytest.mark.parametrize(("name", "source"), [("preact", "preact/dist/preact.mjs"), ("htm", "htm/dist/htm.mjs")])
def test_vendored_library_is_the_npm_release(app_url, name, source):
    if not (path := ROOT / "node_modules" / source).exists():
        pytest.skip("needs `npm install`")
    served = HTTP_CLIENT.get(f"{app_url}posehub/static/vendor/{name}.js").text
    assert served.strip() == path.read_text("utf-8").partition("//# sourceMappingURL")[0].strip()


def test_search_waits_while_another_user_opens_the_gallery(client, app, monkeypatch):
    with app._opening_locks["unsplash"]:
        poll = client.start("show_matches", **build_search(gallery="unsplash"))
        wait_until(lambda: poll()["progress"]["task"] == "Waiting for the gallery unsplash")
        monkeypatch.setitem(app._galleries, "unsplash", app.get_gallery("album"))
    assert wait_until(lambda: poll().get("result"))["matches"]
