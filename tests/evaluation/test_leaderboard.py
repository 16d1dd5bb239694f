import numpy as np
import pytest
from scipy import stats

import posehub
from conftest import run_cli as run_command
from posehub.evaluation.benchmark import build_leaderboard, load_builtin_runs, load_runs, save_runs
from posehub.evaluation.benchmark.intervals import estimate_mean


@pytest.fixture
def run():
    """A copy of the shipped default run, as if of another matcher."""
    default = next(run for run in load_builtin_runs() if run.is_default)
    default.methods["matcher"]["name"] = "mine"
    return default.model_copy(update={"title": "mdn + mine", "is_default": False})


def test_interval_and_p_value_are_those_of_a_t_test_over_groups():
    values = np.random.default_rng(0).normal(0.2, 1, (30, 4))
    expected = stats.ttest_1samp(values.mean(1), 0)
    mean, interval, p_value = estimate_mean(values.ravel(), np.arange(30).repeat(4) * 7)
    assert (mean, *interval, p_value) == pytest.approx(
        (values.mean(), *expected.confidence_interval(), expected.pvalue)
    )
    assert estimate_mean(values[0], np.zeros(4, int))[1:] == (None, None)


def test_result_file_is_tested_against_the_builtin_default(run, tmp_path):
    values = run.tasks["lifting"].values
    values["mpjpe"] = [error + 10 + index % 2 for index, error in enumerate(values["mpjpe"])]
    save_runs([run, run], tmp_path / "mine.json")
    rows = {row.title: row for row in build_leaderboard(load_builtin_runs() + load_runs(tmp_path / "mine.json")).rows}
    assert rows["mdn + blend"].is_baseline and "mdn + mine (2)" in rows
    scores = rows["mdn + mine"].scores
    assert scores["lifting.mpjpe"].difference == pytest.approx(10.5) and scores["lifting.mpjpe"].p_value < 1e-6
    assert (scores["cameras.hit1"].p_value, scores["speed.cpu_ms"].p_value) == (1, None)
    hits = [row.scores["cameras.hit1"].value for row in rows.values()]
    assert hits == sorted(hits, reverse=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda run: setattr(run.tasks["parts"], "version", 99), "versions of the task 'parts'"),
        (lambda run: setattr(run, "dataset_sha256", "0" * 64), "cannot mix data sets"),
        (lambda run: run.tasks["cameras"].queries.reverse(), "different queries"),
    ],
)
def test_incomparable_runs_are_refused(run, change, message):
    change(run)
    with pytest.raises(posehub.InputError, match=message):
        build_leaderboard([*load_builtin_runs(), run])


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-100],
        lambda text: "[]",
        lambda text: text.replace('"hit1":[', '"hit1":[0,', 1),
        lambda text: text.replace('"hit1":[1.0', '"hit1":[NaN').replace('"hit1":[0.0', '"hit1":[NaN'),
    ],
)
def test_damaged_result_file_is_named(run, damage, tmp_path):
    save_runs([run], file := tmp_path / "upload.json")
    file.write_text(damage(file.read_text()))
    with pytest.raises(posehub.InputError, match=r"^mine.json is not a result file"):
        load_runs(file, "mine.json")


def test_command_keeps_titles_as_text(run, tmp_path):
    run.title = "=1+1 <b>\x1b"
    save_runs([run], file := tmp_path / "mine.json")
    file.write_text(file.read_text(), "utf-16")  # as Windows PowerShell saves `benchmark --json > mine.json`
    for suffix, expected in ((".csv", "'=1+1"), (".md", r"\<b\>")):
        result = run_command("leaderboard", file, "--table", table := tmp_path / f"table{suffix}")
        assert expected in table.read_text("utf-8")
    assert "mdn + blend" in result.stdout and "\x1b" not in result.stdout
    assert "mdn + blend" not in run_command("leaderboard", file, "--no-builtin").stdout
