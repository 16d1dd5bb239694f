import ast
import subprocess
import sys
from importlib import import_module

import pytest

import posehub
from conftest import ROOT


def test_plugins_and_the_app_import_only_public_names():
    private = []
    for file in [*(ROOT / "plugins").rglob("*.py"), *(ROOT / "demo").rglob("*.py")]:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "posehub":
                private += [
                    (file.name, node.module, name.name)
                    for name in node.names
                    if not is_public_name(node.module, name.name)
                ]
    assert not private


def is_public_name(module, name):
    if module.startswith("posehub.training."):
        return module.split(".")[2] in import_module("posehub.training").__all__ and not name.startswith("_")
    if module == "posehub" and name not in posehub.__all__:
        return hasattr(import_module(f"posehub.{name}"), "__all__")
    return name in getattr(import_module(module), "__all__", ())


@pytest.mark.parametrize("name", ["geometry", "skeleton", "weights", "devices", "nets", "testing", "training"])
def test_plugin_modules_define_all(name):
    module = import_module(f"posehub.{name}")
    assert module.__all__ and all(hasattr(module, exported) for exported in module.__all__)


def test_cold_search_does_not_import_torch(shared_photo_directory):
    photo = shared_photo_directory / "hip" / "601.jpg"
    posehub.open_gallery(shared_photo_directory, device="cpu").search(photo)
    code = (
        "import sys; from posehub import cli, devices; devices._may_have_gpu = lambda: False;"
        "cli.main(['search', sys.argv[1], '--gallery', sys.argv[2]], standalone_mode=False);"
        "assert not {'torch', 'huggingface_hub', 'scipy'} & set(sys.modules)"
    )
    assert "1.00" in subprocess.check_output([sys.executable, "-c", code, photo, shared_photo_directory], text=True)
