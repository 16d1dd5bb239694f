"""A built Space and a bare checkout, in an environment without PoseHub: that of `make .floors/ready`, if it exists."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import time
import tomllib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from gradio_client import Client, handle_file
from huggingface_hub import SpaceCard

from conftest import ROOT, VirtualEnvironment, run_cli, start_http_server
from pages import ActionClient, build_search
from posehub_demo.hosting.space import CARD


@pytest.fixture(scope="module")
def built_space(tmp_path_factory):
    directory = tmp_path_factory.mktemp("space") / "built"
    assert run_cli("space", "build", directory).exit_code == 0
    return directory


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The repository's sources, without what installing it leaves there."""
    directory = tmp_path_factory.mktemp("checkout")
    for name in ("posehub", "plugins", "demo", "weights"):
        shutil.copytree(ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("app.py", "pyproject.toml"):
        shutil.copy(ROOT / name, directory)
    return directory


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    if (ROOT / ".floors" / "ready").exists():
        return ROOT / ".floors" / "bin" / "python"
    return VirtualEnvironment(tmp_path_factory.mktemp("borrowing")).directory / "venv" / "bin" / "python"


@contextmanager
def start_app(python, script, directory, log, **variables):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    variables = os.environ | variables | {"GRADIO_SERVER_PORT": str(port)}
    with (
        log.open("w") as file,
        subprocess.Popen([python, script], cwd=directory, env=variables, stderr=file) as process,
    ):
        try:
            while "PoseHub is at" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def get_first_label(url, photo, **headers):
    client = Client(url, verbose=False, analytics_enabled=False, httpx_kwargs={"timeout": 120}, headers=headers)
    return client.predict(handle_file(photo), api_name="/search")["matches"][0]["label"]


def test_readme_has_the_front_matter_of_a_built_space():
    metadata = SpaceCard((ROOT / "README.md").read_text("utf-8")).data
    assert metadata.to_dict() == SpaceCard(CARD.format(gradio=metadata.sdk_version)).data.to_dict()
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    assert f"gradio>={metadata.sdk_version.rpartition('.')[0]}" in dependencies


def test_requirements_follow_pyproject(built_space):
    expected = runpy.run_path(ROOT / "demo" / "write_requirements.py")["render_file"]()
    assert (ROOT / "requirements.txt").read_text() == expected, "run: python demo/write_requirements.py"
    for text in (expected, (built_space / "requirements.txt").read_text()):
        assert "\ntorch>=" in text and "\nspaces" not in text


def test_built_space_on_a_cpu(python, built_space, shared_photo_directory, tmp_path):
    with start_app(python, "app.py", built_space, tmp_path / "log") as url:
        assert get_first_label(url, shared_photo_directory / "hip/601.jpg") == "one_hand_on_hip"


def test_bare_checkout_on_zerogpu(python, checkout, shared_photo_directory, tmp_path):
    calls = []

    class Scheduler(BaseHTTPRequestHandler):
        def do_POST(self):
            path, parameters = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
            calls.append((path, parameters))
            status, response = 200, {"idle": True, "nvidiaIndex": 0, "nvidiaUUID": "gpu", "allowToken": "allowed"}
            if parameters.get("token") == "spent":
                status, response = 429, {"left": 1, "wait": 3600}
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(response).encode())

    host, log = Path(__file__).with_name("zerogpu_host.py"), tmp_path / "log"
    variables = {"SPACES_ZERO_GPU": "true", "ZEROGPU_OFFLOAD_DIR": str(tmp_path / "tensors")}
    variables["ZEROGPU_MMAP_AUTOPRUNE_PATTERN"] = str(tmp_path / "*")  # it deletes the Hub's files that it has packed
    with (
        start_http_server(Scheduler) as scheduler,
        start_app(python, host, checkout, log, SPACES_ZERO_DEVICE_API_URL=scheduler, **variables) as url,
    ):
        assert [path for path, _ in calls] == ["/startup-report"]
        for token in ("one", "another", "spent"):
            assert (
                get_first_label(url, shared_photo_directory / "hip/601.jpg", **{"X-IP-Token": token})
                == "one_hand_on_hip"
            )
        # The page's requests do not go through Gradio's queue, so their token takes another path.
        for token, device in ("page", "ZeroGPU"), ("spent", "CPU"):
            client = ActionClient(f"{url}/", {"X-IP-Token": token})
            search = build_search(client.upload(shared_photo_directory / "hip/601.jpg"), "figures")
            reply = client.request("show_matches", **search)
            assert reply["result"]["stages"]["detector"]["device"] == device
            assert ("quota" in str(reply["notices"])) == (token == "spent")
    scheduled = [parameters for path, parameters in calls if path == "/schedule"]
    assert [parameters["token"] for parameters in scheduled] == ["one", "another", "spent", "page", "spent"]
    assert all(int(parameters["durationSeconds"]) <= 6 for parameters in scheduled)
    assert [parameters["fail"] for path, parameters in calls if path == "/release"] == ["false"] * 3
    assert log.read_text().count("A worker has the network") == 1
