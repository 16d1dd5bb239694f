import runpy
import sys

import pytest
from click.testing import CliRunner

from conftest import run_cli as run_command
from posehub import testing, weights


@pytest.mark.parametrize(("options", "kind"), [([], "lifter"), (["--kind", "matcher"], "matcher")])
def test_generated_package_trains_and_passes_its_tests(options, kind, tmp_path, monkeypatch):
    directory = tmp_path / f"small-{kind}"
    assert "train.py" in run_command("plugins", "new", directory, "--trainable", *options).stdout
    monkeypatch.syspath_prepend(directory)
    generated = runpy.run_path(directory / "tests" / f"test_small_{kind}.py")
    train_module = sys.modules.pop("train")
    assert CliRunner().invoke(train_module.main, ["--steps", "100", "--device", "cpu"]).exit_code == 0
    method = generated[f"Small{kind.title()}{kind.title()}"](device="cpu")
    assert {file.name for file in method.default_weights.iterdir()} == {weights.CARD, weights.CONFIG, weights.MODEL}
    for check in set(testing.checks(kind)) - {testing.speed}:
        generated["test_plugin_checks"](method, check)
    generated["test_training_reduces_the_loss"](method)


def test_trainable_detector_is_refused(tmp_path):
    result = run_command("plugins", "new", tmp_path / "mine", "--trainable", "--kind", "detector")
    assert "must be a lifter or a matcher" in result.stderr and not list(tmp_path.iterdir())
