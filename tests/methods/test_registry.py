import subprocess
import sys
from importlib.metadata import entry_points

import pytest

import posehub
from conftest import ROOT, parse_json_lines, render_figure, run_cli
from posehub.methods import registry, scaffold


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Return a function that installs a module's source as a plugin, as pip would."""

    def install(name, text):
        (tmp_path / f"plugin_{name}.py").write_text(text)
        (info := tmp_path / f"plugin_{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: plugin-{name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[posehub]\n{name} = plugin_{name}\n")
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, f"plugin_{name}", raising=False)
        registry.get_registry.cache_clear()

    yield install
    registry.get_registry.cache_clear()


def render_source(name, kind="matcher"):
    return scaffold.render_plugin(name, kind)[f"posehub_{name}/__init__.py"]


def test_listing_plugins_imports_no_slow_library():
    code = (
        "import sys; from posehub.cli import main; main(['plugins'], standalone_mode=False);"
        "assert not {'torch', 'gradio', 'onnxruntime', 'huggingface_hub', 'safetensors'} & set(sys.modules)"
    )
    assert "--set icp.rigid" in subprocess.check_output([sys.executable, "-c", code], text=True)
    assert {entry_point.name for entry_point in entry_points(group="posehub")} >= {"dino", "mdn", "blend"}


@pytest.mark.parametrize("kind", registry.KINDS)
def test_each_template_works(install_plugin, shared_photo_directory, kind):
    install_plugin("mine", render_source("mine", kind))
    assert {"kind": kind, "name": "mine", "package": "plugin-mine"}.items() <= next(
        r for r in parse_json_lines(run_cli("plugins", "--json")) if r["name"] == "mine"
    ).items()
    checked = run_cli("plugins", "check", "mine")
    assert checked.exit_code == 0, checked.stdout
    [result] = parse_json_lines(
        run_cli(
            "search",
            shared_photo_directory / "hip/601.jpg",
            "--gallery",
            shared_photo_directory,
            f"--{kind}",
            "mine",
            "--json",
        )
    )
    assert result["matches"][0]["photo"].endswith("601.jpg")


def test_the_tutorials_plugin_is_what_new_writes(tmp_path):
    assert run_cli("plugins", "new", tmp_path / "limbs").exit_code == 0
    for path in scaffold.render_plugin("limbs", "matcher"):
        assert (tmp_path / "limbs" / path).read_text() == (ROOT / "docs" / "tutorial" / "limbs" / path).read_text()
    for name, message in (("limbs", "already exists"), ("icp", "taken"), ("9 lives", "cannot be")):
        assert message in run_cli("plugins", "new", tmp_path / name).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import numpy as np", "import not_installed", "ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit(3)", "SystemExit"),
        ('name = "bad"', 'name = "icp"', "already has"),
        ("api_version = 1", "api_version = 2", "API 2"),
        ("def register_matchers", "def register_matcher", "unknown hook"),
        ("def register_matchers", "def register_lifters", "subclass of posehub.Lifter"),
    ],
)
def test_a_plugin_that_cannot_load_is_named(install_plugin, old, new, message):
    install_plugin("bad", render_source("bad").replace(old, new))
    result = run_cli("plugins", "--json")
    assert "plugin-bad" in result.stderr and message in result.stderr and result.exit_code == 0
    assert {row["package"] for row in parse_json_lines(result)} == {"posehub"}


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("limbs * np.nan", "NaN"),
        ("limbs[0]", "shape"),
        ("limbs.tolist()", "numpy array"),
    ],
)
def test_a_faulty_plugin_is_named_and_the_others_still_run(install_plugin, shared_photo_directory, body, message):
    install_plugin("bad", render_source("bad").replace("return geometry.unit(limbs)", f"return {body}  #"))
    with pytest.raises(posehub.MethodError, match=f"'bad'.*{message}"):
        posehub.open_gallery(shared_photo_directory).search(render_figure(1), matcher="bad")
    result = run_cli("evaluate", shared_photo_directory, "--lifter", "mdn", "--json")
    assert result.exit_code == 1 and [row["matcher"] for row in parse_json_lines(result) if "error" in row] == ["bad"]
    assert sum("accuracy" in row for row in parse_json_lines(result)) == 5
    assert run_cli("plugins", "check", "bad").exit_code == 1
