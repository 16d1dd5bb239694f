"""Runs the programs in the docs of the released commit 3ef0f44, which must keep working unchanged."""

import glob
import re
import shlex
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants

import posehub
import video_fixtures
from conftest import ROOT, build_cli_command, render_figure, run_cli
from posehub import sources, synthetic, testing

SERVER_TIMEOUT_SECONDS = 300
# These need an installation, a GPU, a Hub account or a running server.
NOT_RUN = {
    "make ": "CI runs the Makefile",
    "pip install ": "test_installs.py",
    "python benchmarks/gpu.py": "needs a GPU",
    "python my-space/app.py": "the Space's tests",
    "python -m pytest limbs": "test_tutorial_plugin_passes_checks",
    "posehub plugins check limbs": "test_tutorial_plugin_passes_checks",
    "posehub search me.jpg --gallery photos --matcher limbs": "test_installs.py",
    "posehub evaluate photos --matcher limbs": "test_installs.py",
    "posehub search me.jpg --lifter diffpose@ORG": "test_hub.py",
    "posehub weights push": "test_hub.py",
    "posehub space push": "test_hub.py",
    "posehub serve": "test_http_api_program",
}


def load_blocks(language_pattern):
    """Return the code blocks whose language matches `language_pattern`, by the name of their page."""
    sections = (ROOT / "tests" / "fixtures" / "released_docs.md").read_text("utf-8").split("\n## ")[1:]
    pattern = re.compile(rf"^```(?:{language_pattern})\n(.*?)^```", re.DOTALL | re.MULTILINE)
    return {text.partition("\n")[0]: blocks for text in sections if (blocks := pattern.findall(text))}


PROGRAMS = load_blocks("python")
COMMANDS = {
    page: [line.removeprefix("$ ") for block in blocks for line in block.splitlines()]
    for page, blocks in load_blocks("sh|console").items()
}
# For each page: text that its commands print, and files that they write.
EXPECTED = {
    "README.md": ("Pictures/hip/", ["both.jpg"]),
    "docs/app.md": ("my-space", ["my-space/app.py", "my-space/requirements.txt"]),
    "docs/evaluating.md": ("rigid", ["results.md"]),
    "docs/formats.md": ("mdn + blend", ["keypoints.json"]),
    "docs/galleries.md": ("photos/hip/", ["mine.posehub"]),
    "docs/plugins.md": ("figures/", []),
    "docs/tutorial.md": ("mdn + blend", ["limbs/pyproject.toml"]),
    "docs/usage.md": ("", ["both.jpg"]),
    "docs/videos.md": ("mine.mp4", ["both.mp4"]),
}


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory, shared_photo_directory, cache_directory):
    """A home and working directory with the files that the docs name, and a subset of the gallery `figures`."""
    directory = tmp_path_factory.mktemp("home")
    for name in ("photos", "Pictures"):
        shutil.copytree(shared_photo_directory, directory / name, ignore=shutil.ignore_patterns("*3.jpg", "*4.jpg"))
    shutil.copytree(posehub.weights.bundled("diffpose"), directory / "my-weights")
    render_figure(605).save(directory / "me.jpg")
    render_figure(5).save(directory / "teacher.jpg")
    frames = [video_fixtures.render_dance_frame(time) for time in (0, 0.5, 1, 1.5)]
    for name in ("mine.mp4", "teacher.mp4"):
        video_fixtures.write_test_video(directory / name, frames, [0, 0.1, 0.2, 0.3])
    video_fixtures.write_test_video(directory / "clip.mp4", frames, [0, 5, 10, 15])
    (directory / "Videos").mkdir()
    shutil.copy(directory / "mine.mp4", directory / "Videos")

    # The subset gets its own cache, which shares the exported networks with the other tests.
    (directory / "cache").mkdir()
    (cache_directory / "networks").mkdir(exist_ok=True)
    (directory / "cache" / "networks").symlink_to(cache_directory / "networks")
    listing = sources.BUILTIN_SOURCES["figures"]()
    items = [item for item in listing.items if re.search(r"/(arms_raised|jumping)/.*/0[0-2]\.", item.name)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sources.BUILTIN_SOURCES, "figures", lambda: replace(listing, items=list(items)))
        patch.setenv("POSEHUB_CACHE", str(directory / "cache"))
        patch.setenv("HF_HOME", constants.HF_HOME)
        for variable in ("HOME", "USERPROFILE"):
            patch.setenv(variable, str(directory))
        patch.chdir(directory)
        yield directory


def run_command_line(line):
    """Run the shell `line`, a `posehub` command with optional globs and `>`, in this process. Return its output."""
    command, _, output_path = line.partition(" > ")
    program, *words = shlex.split(command, comments=True)
    arguments = [match for word in words for match in (sorted(glob.glob(word)) if "*" in word else [word])]
    assert program == "posehub"
    result = run_cli(*arguments)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if output_path:
        Path(output_path).write_text(result.stdout, "utf-8")
    return result.stdout


def run_program(source):
    """Run the Python `source`, and return its global variables."""
    exec(source, variables := {"__name__": "released_program"})
    return variables


@pytest.mark.parametrize("page", [page for page in COMMANDS if page != "docs/devices.md"])
def test_shell_commands(home_directory, page):
    expected_text, expected_files = EXPECTED[page]
    for name in expected_files:
        Path(name).unlink(missing_ok=True)
    output = "".join(run_command_line(line) for line in COMMANDS[page] if not line.startswith(tuple(NOT_RUN)))
    assert output and expected_text in output.replace("\\", "/")
    assert all(Path(name).stat().st_size for name in expected_files)


def test_readme_program(home_directory, capsys):
    run_program(PROGRAMS["README.md"][0])
    assert Path(capsys.readouterr().out.split()[0]).parent == home_directory / "Pictures" / "hip"


def test_usage_program(home_directory):
    variables = run_program(PROGRAMS["docs/usage.md"][0])
    assert variables["poses"].hypotheses.shape == (1, 200, 19, 3) and variables["poses"].doubt.shape == (1, 19)
    assert variables["result"].as_dict()["accuracy"] > 0.5 and posehub.read_photo("both.jpg").size
    match = variables["match"]
    assert match.thumbnail.width and match.time is None and (match.credit, match.link) == ("", "")
    assert variables["gallery"].search(match.keypoints)[0].label == match.label


def test_evaluation_program(home_directory):
    variables = run_program(PROGRAMS["docs/evaluating.md"][0])
    assert 0 < variables["result"].as_dict()["hit1"] <= 1
    assert len(variables["everybody"].codes) == len(variables["everybody"].photos) == 18


def test_detector_adapter(home_directory):
    detector = run_program(PROGRAMS["docs/plugins.md"][0])["Rcnn"](device="cpu")
    xy = torch.tensor(synthetic.get_pose(601).to_keypoints().xy[:, :17])
    prediction = {  # what torchvision's network returns
        "boxes": torch.cat(xy.aminmax(dim=1), 1),
        "scores": torch.tensor([0.99]),
        "keypoints": torch.nn.functional.pad(xy, (0, 1), value=1),
        "keypoints_scores": torch.full((1, 17), 9.0),
    }
    detector.network = lambda images: [prediction]
    assert posehub.open_gallery("photos").search(posehub.detect("me.jpg", detector))[0].label == "hip"


def test_tutorial_plugin_passes_checks(home_directory):
    plugin = run_program(PROGRAMS["docs/tutorial/limbs/posehub_limbs/__init__.py"][0])
    plugin["register_matchers"]((registered := []).append)
    matcher = registered[0](legs=0.5)
    assert [failure for _, failure in testing.run_checks(matcher) if failure] == []
    assert posehub.open_gallery("photos").search("me.jpg", matcher=matcher)[0].label == "hip"


def wait_for_port(port, process):
    """Return once `process` accepts connections on the loopback `port`."""
    deadline = time.monotonic() + SERVER_TIMEOUT_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.2)
    pytest.fail("the server did not start")


def test_http_api_program(home_directory, capsys, monkeypatch):
    monkeypatch.setenv("GRADIO_ANALYTICS_ENABLED", "False")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen(build_cli_command("serve", "~/Pictures", "--port", port)) as server:
        try:
            wait_for_port(port, server)
            variables = run_program(PROGRAMS["docs/app.md"][0].replace(":7860", f":{port}"))
            variables["client"].close()
        finally:
            server.terminate()
    assert len(variables["result"]["matches"]) == 5
    assert re.fullmatch(r"\[.*\]", capsys.readouterr().out.splitlines()[-1])  # the comparison's advice
