"""Installs PoseHub as users do, in environments outside the checkout."""

import json
import re
import shutil
import subprocess

import pytest

from conftest import ROOT, VirtualEnvironment, render_figure


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("posehub", "plugins", "demo", "weights"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    script = "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test"
    subprocess.run(script, shell=True, cwd=copy, check=True)
    return copy


def test_wheel_installs_and_tutorial_runs(repository, shared_photo_directory, tmp_path):
    shell = VirtualEnvironment(tmp_path)
    shell(f"pip wheel -q --no-deps {repository} && pip install -q --no-deps posehub-*.whl")
    assert all(entry.name.startswith(("posehub", "borrowed")) for entry in shell.packages.iterdir())
    shutil.copytree(shared_photo_directory, tmp_path / "photos")
    render_figure(605).save(tmp_path / "me.jpg")
    output = shell("".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)))
    assert "photos/hip/" in output and "mdn + limbs" in output and " passed" in output


def test_install_from_git_url(repository, shared_photo_directory, tmp_path):
    shell = VirtualEnvironment(tmp_path)
    shell(f"pip install -q --no-deps git+file://{repository}")
    result = json.loads(
        shell(
            f"HF_HUB_OFFLINE=1 posehub search {shared_photo_directory}/hip/601.jpg -g {shared_photo_directory} --json"
        )
    )
    assert result["matches"][0]["photo"] == f"{shared_photo_directory}/hip/601.jpg"
