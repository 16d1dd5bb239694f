"""A Hugging Face Space: running there, and building and uploading one that has more galleries or plugins."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import posehub
from posehub.files import atomic_write_directory
from posehub.weights import hub_errors

if TYPE_CHECKING:
    from huggingface_hub import HfApi

# The card that the Hub gives a new Space.
NEW_SPACE_TEXT = "Check out the configuration reference at https://huggingface.co/docs/hub/spaces-config-reference"

APP = '''"""The Space's entry point."""

from pathlib import Path

from posehub_demo.hosting.space import run_space

run_space(Path(__file__).parent / "galleries")
'''
# The app.py of every release's `space build` has such a line.
APP_IMPORT = re.compile(r"from posehub_demo(\.hosting)?\.space import run")
CARD = """---
title: PoseHub
emoji: 🤸
colorFrom: indigo
colorTo: blue
sdk: gradio
sdk_version: {gradio}
python_version: "3.12"
app_file: app.py
license: apache-2.0
short_description: Find people in the same 3D pose
preload_from_hub:
  - facebook/dinov2-small model.safetensors
  - Xenova/all-MiniLM-L6-v2 onnx/model_quantized.onnx,tokenizer.json
---

Show it a photo, and it finds people in the same 3D pose. Each model in `posehub_weights` has its own card and terms.
"""


def render_requirements(requirements: Iterable[str], bundled: Collection[str] = ()) -> str:
    """Return a requirements.txt with `requirements`, less the `bundled` distributions and `spaces`.

    A bundled name may belong to somebody else on an index, and a Space installs its own version of `spaces`.
    """
    excluded = {canonicalize_name(name) for name in (*bundled, "spaces")}
    lines = {line for line in requirements if canonicalize_name(Requirement(line).name) not in excluded}
    return "".join(f"{line}\n" for line in sorted(lines))


def _copy_distribution(dist: metadata.Distribution, modules: set[str], directory: Path) -> None:
    """Copy the `modules` of `dist` into `directory`, with a `.dist-info` that provides its entry points."""
    for module in sorted(modules):
        spec = find_spec(module)
        assert spec and spec.origin
        if spec.submodule_search_locations:
            ignore = shutil.ignore_patterns("__pycache__", ".*", "checkpoint.*")
            shutil.copytree(Path(spec.origin).parent, directory / module, ignore=ignore, dirs_exist_ok=True)
        else:
            shutil.copy(spec.origin, directory)
    (info := directory / f"{re.sub(r'[-.]', '_', dist.name)}-{dist.version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {dist.name}\nVersion: {dist.version}\n")
    (info / "entry_points.txt").write_text(dist.read_text("entry_points.txt") or "")


def build_space(directory: Path, galleries: Mapping[str, posehub.Gallery]) -> None:
    """Write a Space into `directory`, with PoseHub, every installed plugin, and public copies of `galleries`."""
    directory = directory.expanduser()
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise posehub.InputError(f"{directory} is not empty; it was left as it is")
    with atomic_write_directory(directory) as temporary:
        modules = {"posehub": {"posehub", "posehub_demo", "posehub_weights"}}
        for entry_point in metadata.entry_points(group="posehub"):
            assert entry_point.dist
            modules.setdefault(entry_point.dist.name, set()).add(entry_point.module.partition(".")[0])
        requirements = set[str]()
        for name, packages in modules.items():
            _copy_distribution(dist := metadata.distribution(name), packages, temporary)
            requirements |= {line for line in dist.requires or () if "extra ==" not in line}
        (temporary / "requirements.txt").write_text(render_requirements(requirements, modules))
        (temporary / "README.md").write_text(CARD.format(gradio=metadata.version("gradio")), "utf-8")
        (temporary / "app.py").write_text(APP)
        for source, gallery in galleries.items():
            gallery.publish(temporary / "galleries" / f"{PurePath(os.path.abspath(source)).stem}.posehub")


def run_space(gallery_directory: Path) -> None:
    """Serve the app, with the gallery files in `gallery_directory`, if any. On ZeroGPU, only detection uses CUDA."""
    is_zerogpu = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
    if is_zerogpu:
        import spaces  # before torch, as ZeroGPU requires

    from posehub_demo.hosting.server import serve
    from posehub_demo.hosting.zerogpu import ZeroGpuDetector

    device = "cpu" if is_zerogpu else None
    detector = posehub.detector(device="cuda" if is_zerogpu else None)
    if is_zerogpu:
        _ = detector.engine  # type: ignore[attr-defined]  # ZeroGPU needs the network on "cuda" before the app starts
        detector = ZeroGpuDetector(detector, spaces.GPU)
    files = sorted(gallery_directory.glob("*.posehub"))
    galleries = {file.stem: posehub.open_gallery(file, detector=detector, device=device) for file in files}
    serve(galleries, detector, posehub.lifter(device=device), posehub.matcher(device=device))


def _check_replaceable(api: "HfApi", repository: str, files: set[str], is_new: bool) -> None:
    """Raise InputError unless the Space with these `files` is one that PoseHub built, or is new and empty."""
    from huggingface_hub import SpaceCard
    from yaml import YAMLError

    def read_file(name: str) -> str:
        with tempfile.TemporaryDirectory() as cache:
            file = api.hf_hub_download(repository, name, repo_type="space", cache_dir=cache)
            return Path(file).read_text("utf-8", "replace")

    if files <= {".gitattributes"}:
        return
    with suppress(ValueError, TypeError, YAMLError):  # PoseHub writes no malformed card
        card = SpaceCard(read_file("README.md") if "README.md" in files else "---\n{}\n---\n")
        if card.data.get("sdk") == "gradio" and card.data.get("app_file") in (None, "app.py"):
            if files <= {".gitattributes", "README.md"} and (is_new or card.text.strip() in ("", NEW_SPACE_TEXT)):
                return
            has_package = any(re.fullmatch(r"posehub-[^/]+\.dist-info/METADATA", name) for name in files)
            if has_package and "app.py" in files and APP_IMPORT.search(read_file("app.py")):
                return
    raise posehub.InputError(f"{repository} holds another app, which this would delete; choose another name")


def push_space(directory: Path, repository: str, private: bool = True, hardware: str = "zero-a10g") -> str:
    """Replace the files and history of the Space `repository` with the built `directory`. Return its URL.

    A Space that does not exist is created, with `private` and `hardware`.
    """
    from huggingface_hub import HfApi

    directory = directory.expanduser()
    if not (directory / "app.py").is_file() or not list(directory.glob("posehub-*.dist-info")):
        raise posehub.InputError(f"{directory} was not written by `posehub space build`")
    with hub_errors(repository, posehub.PoseHubError):
        api = HfApi()
        is_new = "/" in repository and not api.repo_exists(repository, repo_type="space")
        space = api.create_repo(
            repository,
            repo_type="space",
            space_sdk="gradio",
            space_hardware=hardware,  # type: ignore[arg-type]
            private=private,
            exist_ok=True,
        )
        files = set(api.list_repo_files(space.repo_id, repo_type="space"))
        _check_replaceable(api, space.repo_id, files, is_new)
        # A gallery or a plugin that was dropped from the build must not stay online.
        api.upload_folder(
            repo_id=space.repo_id,
            repo_type="space",
            folder_path=directory,
            ignore_patterns=["*__pycache__*", ".*"],
            delete_patterns=["*"],
        )
    if "app.py" in files:
        # An earlier commit may hold a removed photo even if no gallery changed now, as when the last squash failed.
        try:
            with hub_errors(repository, posehub.PoseHubError):
                api.super_squash_history(space.repo_id, repo_type="space")
        except posehub.PoseHubError as error:
            advice = "its history still holds the earlier galleries; push again"
            raise posehub.PoseHubError(f"{repository} was updated, but {advice} ({error})") from error
    return str(space)
