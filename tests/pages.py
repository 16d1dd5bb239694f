"""Fixtures for the running app and a browser, and helpers that act on it as a user does."""

import itertools
import logging
import os
import secrets
import shutil
import time
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

import posehub
import video_fixtures

MARKUP = "=cmd|<img src=x onerror=alert(1)>{{7*7}}${7*7}"
TIMEOUT_SECONDS = int(os.environ.get("POSEHUB_TEST_TIMEOUT", 180))  # only a failing test waits this long
FAST_COMBINATIONS = [("mdn", "blend"), ("mdn", "procrustes"), ("mdn", "interjoint")]
NETWORK_SIMULATOR = Path(__file__).parent / "app" / "network_simulator.js"
IS_BUSY = "Boolean(document.querySelector('#posehub [aria-busy=true], #posehub .progress'))"

expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@pytest.fixture(scope="session")
def app(tmp_path_factory, shared_photo_directory):
    """An app with the galleries "album", in which one class and one file are called MARKUP, and "videos"."""
    from posehub_demo.context import AppContext

    root = tmp_path_factory.mktemp("app")
    photo_directory, video_directory = shutil.copytree(shared_photo_directory, root / "album"), root / "videos"
    (photo_directory / "crossed" / "101.jpg").rename(photo_directory / "crossed" / f"{MARKUP}.jpg")
    (photo_directory / "crossed").rename(photo_directory / MARKUP)
    video_directory.mkdir()
    video_fixtures.write_dance_video(video_directory / "dance.mp4")
    galleries = {str(source): posehub.open_gallery(source) for source in (photo_directory, video_directory)}
    return AppContext(galleries, posehub.detector(), posehub.lifter(), posehub.matcher())


@pytest.fixture(scope="session")
def dance_video(app):
    return Path(app.get_gallery("videos").listing.items[0].name)


@pytest.fixture(scope="session")
def app_url(app):
    from posehub_demo.hosting import server

    blocks, url = server.launch(app, "127.0.0.1")
    yield url
    blocks.close(verbose=False)


@pytest.fixture
def fast_evaluation(app, monkeypatch):
    """Limit the Leaderboard to the combinations that load no further network."""
    from posehub_demo.tabs import evaluation

    monkeypatch.setattr(evaluation, "list_combinations", lambda: FAST_COMBINATIONS)
    for test in evaluation.EVALUATORS:
        app.shared_results.pop(("album", test), None)


@pytest.fixture
def server_errors():
    """The errors that the server logs during the test. Any that the test does not remove fails it."""
    records, handler = [], logging.Handler(logging.ERROR)
    handler.emit = lambda record: records.append(handler.format(record))
    loggers = [logging.getLogger(name) for name in ("posehub_demo", "uvicorn.error", "asyncio")]
    for logger in loggers:
        logger.addHandler(handler)
    yield records
    for logger in loggers:
        logger.removeHandler(handler)
    assert not records


@pytest.fixture(scope="module")
def browser_context(tmp_path_factory):
    """One context for a module's pages, which share its HTTP cache but not their sessions. Its camera shows a dance."""
    chromium = os.environ.get("POSEHUB_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on PATH, or its path in POSEHUB_CHROMIUM")
    clip = video_fixtures.write_dance_video(tmp_path_factory.mktemp("camera") / "camera.y4m", rate=2, codec="rawvideo")
    flags = ["--disable-gpu", "--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*flags, f"--use-file-for-fake-video-capture={clip}"]
        )
        context = browser.new_context(viewport={"width": 1280, "height": 800})
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.add_init_script(path=NETWORK_SIMULATOR)
        yield context


@pytest.fixture
def open_page(browser_context, app_url, server_errors):
    """Open the app in a new session. A script error, an alert or a request to another host fails the test."""
    problems, pages = [], []

    def check_console(message):
        if message.type == "error" and "ERR_INTERNET_DISCONNECTED" not in message.text:
            problems.append(message.text)

    def create_page(query="", size=None):
        pages.append(page := browser_context.new_page())
        page.on("console", check_console)
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("request", lambda r: r.url.startswith((app_url, "data:", "blob:")) or problems.append(r.url))
        if size:
            page.set_viewport_size({"width": size[0], "height": size[1]})
        page.goto(app_url + query)
        expect(get_first_match(page)).to_be_visible()
        return page

    yield create_page
    problems_before_closing = list(problems)
    for page in pages:
        page.close()
    assert not problems_before_closing


class ActionClient:
    """A page without a browser: speaks the protocol of routes/actions.py in a session of its own."""

    def __init__(self, app_url, headers=None):
        self.url, self.headers = f"{app_url}posehub", headers or {}
        self.session_id, self.page_id, self._versions = secrets.token_hex(16), secrets.token_hex(16), itertools.count(1)

    def post(self, path, **fields):
        envelope = {"session": self.session_id, "page": self.page_id} | fields
        return HTTP_CLIENT.post(f"{self.url}/{path}", json=envelope, headers=self.headers).json()

    def start(self, action, slot=None, **arguments):
        """Return a function that sends, and then polls, one request."""
        fields = {"slot": slot or action, "version": next(self._versions), "arguments": arguments}
        return lambda: self.post(f"actions/{action}", **fields)

    def request(self, action, **arguments):
        """Return the final reply."""
        poll = self.start(action, **arguments)
        return wait_until(lambda: (reply := poll())["status"] != "running" and reply)

    def run(self, action, **arguments):
        reply = self.request(action, **arguments)
        assert reply["status"] == "done", reply
        return reply["result"]

    def upload(self, path):
        upload_id, headers = secrets.token_hex(16), {"X-PoseHub-Session": self.session_id}
        url = f"{self.url}/uploads/{upload_id}"
        HTTP_CLIENT.put(url, params={"name": path.name}, content=path.read_bytes(), headers=headers).raise_for_status()
        return upload_id

    def change_gallery(self, gallery, *paths, **arguments):
        uploads = list(map(self.upload, paths))
        return self.request("change_gallery", id=secrets.token_hex(4), gallery=gallery, uploads=uploads, **arguments)


# It speaks only plain HTTP to loopback, so it skips loading the certificate store.
HTTP_CLIENT = httpx2.Client(timeout=TIMEOUT_SECONDS, verify=False, headers={"Connection": "close"})


def build_search(source_id="example-1", gallery="album", **arguments):
    """Return the arguments of the action `show_matches`, with the default methods."""
    methods = {"detector": {"name": "dino"}, "lifter": {"name": "mdn"}, "matcher": {"name": "blend"}}
    return {"source": {"id": source_id}, "gallery": {"name": gallery}} | methods | arguments


def wait_until(condition):
    """Return the first truthy result of `condition`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def wait_until_idle(page):
    page.wait_for_function(f"!{IS_BUSY}", polling=100)


def read_state(page):
    return page.evaluate("import('/posehub/static/state/store.js').then((store) => store.state)")


def upload_files(page, paths, container="#query"):
    page.locator(f"{container} input[type=file]").set_input_files(paths)


def get_matches(page):
    """The tiles of the current inputs, without the placeholders that stand while a search loads."""
    return page.locator("#results .tiles:not([inert]) .frame")


def get_first_match(page):
    return get_matches(page).first


def choose_option(page, label, value):
    page.get_by_label(label, exact=True).select_option(value)


def click_button(container, name):
    container.get_by_role("button", name=name, exact=True).click()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def download_file(container, button_name):
    with getattr(container, "page", container).expect_download() as download:
        click_button(container, button_name)
    return download.value.path().read_bytes()


def get_joint_position(page, joint):
    box = page.locator(f"[data-joint={joint}]").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag_joint(page, joint, x, y):
    page.mouse.move(*get_joint_position(page, joint))
    page.mouse.down()
    page.mouse.move(x, y, steps=2)
    page.mouse.up()
