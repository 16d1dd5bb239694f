import ctypes.util
import io
import json
import os
import subprocess
import sys
import sysconfig
import threading
import zipfile
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

import mannequins
from posehub import synthetic
from posehub.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
DATA_DIRECTORY = Path(os.environ.get("POSEHUB_DATA", ROOT.parent / "shared" / "data"))
# Indices of synthetic poses in three classes.
CLASS_POSE_INDICES = {"raised": (1, 2, 3, 4), "hip": (601, 602, 603, 604), "crossed": (101, 102, 103, 104)}


def pytest_addoption(parser):
    parser.addoption("--record-results", action="store_true", help="Record the built-ins' results in test_versions.py.")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run each file's tests in one worker. Tests that need the data share a worker and run first, being slow."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("data" if "data_directory" in item.fixturenames else item.path.stem))
    items.sort(key=lambda item: "data_directory" not in item.fixturenames)


@pytest.fixture(scope="session", autouse=True)
def cache_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POSEHUB_CACHE", str(directory))
        yield directory


@pytest.fixture(scope="session")
def data_directory():
    if not DATA_DIRECTORY.is_dir():
        assert "POSEHUB_DATA" not in os.environ, f"POSEHUB_DATA names {DATA_DIRECTORY}, which is not a directory"
        pytest.skip("needs the photos and motion capture, which are not part of the project; set POSEHUB_DATA")
    return DATA_DIRECTORY


def render_figure(index, side=320):
    """Render the synthetic pose at `index` as a mannequin, in a square image of `side` pixels."""
    return mannequins.render(synthetic.get_pose(index), index, side)


def write_test_photos(directory):
    """Write the poses in `CLASS_POSE_INDICES` as JPEG files into class subdirectories of `directory`."""
    for label, indices in CLASS_POSE_INDICES.items():
        (directory / label).mkdir(parents=True)
        for index in indices:
            render_figure(index).save(directory / label / f"{index}.jpg", quality=92)
    return directory


@pytest.fixture(scope="session")
def shared_photo_directory(tmp_path_factory):
    """Twelve images in class directories. Tests must not modify it."""
    return write_test_photos(tmp_path_factory.mktemp("shared") / "album")


@pytest.fixture
def photo_directory(tmp_path):
    """The same images in a new directory, which the test may modify."""
    return write_test_photos(tmp_path / "photos")


def run_cli(*arguments):
    """Run the `posehub` command with `arguments` in this process."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def parse_json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def build_cli_command(*arguments):
    return [sys.executable, "-m", "posehub", *map(str, arguments)]


def spawn_cli(*arguments, env=None, **options):
    """Run the `posehub` command with `arguments` in a subprocess, with the extra environment variables `env`."""
    return subprocess.run(
        build_cli_command(*arguments), capture_output=True, text=True, env=os.environ | (env or {}), **options
    )


class VirtualEnvironment:
    """A new venv that links to this one's third-party packages, but not to its PoseHub. Call it with a shell script."""

    def __init__(self, directory):
        self.directory = directory
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", directory / "venv"], check=True)
        [self.packages] = (directory / "venv").glob("lib/*/site-packages")
        (borrowed := directory / "borrowed").mkdir()
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            if "posehub" not in entry.name:
                (borrowed / entry.name).symlink_to(entry)
        (self.packages / "borrowed.pth").write_text(str(borrowed))
        (pip := directory / "venv" / "bin" / "pip").write_text('#!/bin/sh\nexec python -m pip "$@"\n')
        pip.chmod(0o755)
        self.variables = os.environ | {"PATH": f"{directory}/venv/bin{os.pathsep}{os.environ['PATH']}"}

    def __call__(self, script):
        result = subprocess.run(
            ["bash", "-ec", script], cwd=self.directory, env=self.variables, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@contextmanager
def start_http_server(handler):
    """Serve the request `handler` class on loopback, and yield the server's URL."""
    quiet = type("Quiet", (handler,), {"log_message": lambda *_: None})
    with ThreadingHTTPServer(("127.0.0.1", 0), quiet) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def dump_gallery(gallery):
    """Return the complete contents of `gallery`, sorted and without row ids."""
    entries = gallery.store.get_entries(gallery.store.get_state().ids)
    return sorted((e.photo, e.person, e.caption.to_row(), e.record, e.thumbnail) for e in entries.values())


@pytest.fixture(scope="session")
def training_data_directory(tmp_path_factory):
    """A minimal training data directory, built from synthetic poses."""
    from posehub.training.photos import VIEW_COUNTS

    directory = tmp_path_factory.mktemp("data")
    (directory / "mocap").mkdir()
    (directory / "keypoints").mkdir()
    joints = np.array([synthetic.get_pose(n).pose * (1000, -1000, -1000) for n in range(0, 2000, 5)], np.int16)
    np.savez(directory / "mocap" / "cmu_train.npz", joints=joints, clip=np.arange(len(joints)))
    for offset, name in enumerate(VIEW_COUNTS):
        with zipfile.ZipFile(directory / "keypoints" / name, "w") as archive:
            rows = []
            for index in range(offset, 2000, 500):
                figure = synthetic.get_pose(index)
                mannequins.render(figure, index).save(file := io.BytesIO(), "JPEG")
                archive.writestr(f"{index}.jpg", file.getvalue())
                person = figure.to_keypoints()
                box, points = (
                    (person.bounds[0] + (-15, -15, 15, 15)).tolist(),
                    np.c_[person.xy[0], person.seen[0] * 2].tolist(),
                )
                label = {"box": box, "keypoints": points, "depth": person.depth[0].tolist()}
                rows.append({"file": f"{index}.jpg", "model_people": [label], "boxes": [box]})
            mannequins.render(figure, 0).crop((0, 100, 256, 170)).resize((200, 200)).save(file := io.BytesIO(), "JPEG")
            archive.writestr("empty.jpg", file.getvalue())
            rows.append({"file": "empty.jpg", "model_people": [], "boxes": []})
            archive.writestr("labels.jsonl", "\n".join(map(json.dumps, rows)))
    return directory


@pytest.fixture(scope="session")
def opengl():
    pytest.importorskip("anny", reason="needs the extra `training`")
    if not ctypes.util.find_library("EGL"):
        pytest.skip("needs OpenGL through EGL; see docs/training.md")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With the data present, a quality test that is skipped or expected to fail counts as failed."""
    report = yield
    if report.skipped and item.path.name == "test_quality.py" and DATA_DIRECTORY.is_dir():
        report.outcome, report.longrepr = "failed", f"a quality test must run when the data is present: {call.excinfo}"
        vars(report).pop("wasxfail", None)
    return report
