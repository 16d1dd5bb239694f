import importlib
import shutil
import sys

import pytest

import posehub
from posehub import weights
from posehub.methods import origins, registry, scaffold

SOURCE = scaffold.render_plugin("mine", "matcher")["posehub_mine/__init__.py"]


@pytest.fixture
def get_plugin_cache_key(tmp_path, monkeypatch):
    """Installs a module's source as pip would, and returns its matcher's cache key."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def install(source, is_editable, package_version="1.0"):
        (info := tmp_path / "site" / "keyed_plugin.dist-info").mkdir(parents=True, exist_ok=True)
        (directory := tmp_path / ("checkout" if is_editable else "site")).mkdir(exist_ok=True)
        (directory / "keyed_plugin.py").write_text(source)
        (info / "METADATA").write_text(f"Name: keyed-plugin\nVersion: {package_version}\n")
        (info / "entry_points.txt").write_text("[posehub]\nmine = keyed_plugin\n")
        (info / "RECORD").write_text("__editable__.keyed_plugin.pth,,\n" if is_editable else "keyed_plugin.py,,\n")
        monkeypatch.syspath_prepend(info.parent)
        monkeypatch.syspath_prepend(directory)
        sys.modules.pop("keyed_plugin", None)
        importlib.invalidate_caches()
        registry.get_registry.cache_clear()
        return posehub.matcher("mine").cache_key

    yield install
    sys.modules.pop("keyed_plugin", None)
    registry.get_registry.cache_clear()


@pytest.mark.parametrize("is_editable", [False, True])
def test_source_counts_only_in_an_editable_plugin(get_plugin_cache_key, is_editable):
    cache_key = get_plugin_cache_key(SOURCE, is_editable)
    assert get_plugin_cache_key(SOURCE, is_editable) == cache_key
    assert (get_plugin_cache_key(SOURCE + "# A comment.\n", is_editable) != cache_key) == is_editable


def test_versions_and_default_settings_count_in_an_installed_plugin(get_plugin_cache_key):
    def add_attribute(line):
        return SOURCE.replace("api_version = 1", f"api_version = 1\n    {line}")

    lines = ["", "version = '2'", "size = posehub.Setting(1, 'Size.')", "size = posehub.Setting(2, 'Size.')"]
    cache_keys = {get_plugin_cache_key(add_attribute(line), False) for line in lines}
    assert len(cache_keys | {get_plugin_cache_key(SOURCE, False, "1.1")}) == 5


def test_built_ins_ignore_their_source_and_the_package_version(monkeypatch):
    classes = [method for methods in registry.get_registry().methods.values() for method in methods.values()]
    expected = [method().cache_key for method in classes]
    monkeypatch.setattr(origins, "sha256", lambda file: "edited")
    for method in classes:
        monkeypatch.setattr(method, "package", "posehub 99.0")
    assert [method().cache_key for method in classes] == expected


def test_subclass_follows_the_version_of_its_base(monkeypatch):
    base = type(posehub.matcher("interjoint"))
    subclass = type("Mine", (base,), {"name": "mine", "version": "7"})
    before = subclass().cache_key
    monkeypatch.setattr(base, "version", "next")
    assert subclass().cache_key != before


def test_other_weights_and_detectors_do_not_evict_cached_results(shared_photo_directory, tmp_path):
    for name in "mdn", "blend":
        config = shutil.copytree(weights.bundled(name), tmp_path / name) / "config.json"
        config.write_text(config.read_text() + "\n")  # other weights, by their hash
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub").close()
    other_detector = type("Other", (posehub.Detector,), {"name": "other"})()
    runs = [(None, "mdn", "blend"), (None, f"mdn@{tmp_path}/mdn", "blend"), (None, "mdn", f"blend@{tmp_path}/blend")]

    def get_computed_stages(detector, lifter, matcher):
        tasks = set()
        with posehub.open_gallery(file, detector=detector, progress=lambda task, *_: tasks.add(task)) as gallery:
            gallery.prepare(lifter, matcher)
        return tasks

    runs.append((other_detector, "mdn", "blend"))
    assert [len(get_computed_stages(*run)) for run in runs] == [4, 3, 1, 3]
    assert [get_computed_stages(*run) for run in runs] == [set()] * 4


def test_version_may_be_a_property():
    def get_cache_key(version):
        return type("Mine", (posehub.Matcher,), {"name": "mine", "version": property(lambda _: version)})().cache_key

    assert get_cache_key("1") == get_cache_key("1") != get_cache_key("2")
