"""The shipped benchmark results, against what the built-in methods give on this machine."""

import numpy as np
import pytest

import builtin_results
from posehub.evaluation.benchmark import Benchmark, build_leaderboard, load_builtin_runs
from posehub.evaluation.benchmark.tasks import TASKS
from posehub.methods import registry
from posehub.methods.scaffold import render_plugin

ADVICE = "the shipped results are out of date; run: python benchmarks/builtin_results.py"
QUERY_COUNT = 48
RUNS = sorted(load_builtin_runs(), key=lambda run: run.methods["lifter"]["name"])


@pytest.fixture(scope="module")
def benchmark():
    return Benchmark(max_queries=QUERY_COUNT)


def test_shipped_results_name_the_installed_weights_and_tasks(benchmark):
    for run in RUNS:
        assert run.dataset_sha256 == benchmark.dataset.digest, ADVICE
        assert {name: task.version for name, task in run.tasks.items()} == {
            name: task.version for name, task in TASKS.items() if name != "lifting" or not run.title.startswith("none")
        }, ADVICE
        for kind, recorded in run.methods.items():
            current = getattr(registry, kind)(recorded["name"]).get_provenance()
            assert all(recorded[key] == current[key] for key in ("version", "weights", "settings")), ADVICE


@pytest.mark.parametrize("shipped", RUNS, ids=lambda run: run.title)
def test_shipped_outcomes_are_reproduced(benchmark, shipped):
    names = [shipped.methods[kind]["name"] for kind in ("detector", "lifter", "matcher")]
    run = benchmark.run(*names, tasks=["lifting", "cameras"], device="cpu")

    def get_values(task, metric):
        assert run.tasks[task].queries == shipped.tasks[task].queries[:QUERY_COUNT]
        return [np.array(each.tasks[task].values[metric][:QUERY_COUNT]) for each in (run, shipped)]

    # int8 kernels round differently on other CPUs, which moves joints by millimetres and reorders near ties.
    assert np.equal(*get_values("cameras", "match")).mean() >= 0.6, ADVICE
    if "lifting" in shipped.tasks:
        assert np.median(np.abs(np.subtract(*get_values("lifting", "mpjpe")))) < 8, ADVICE


def test_readme_shows_the_shipped_results():
    [table] = builtin_results.TABLE.findall(builtin_results.README.read_text("utf-8"))
    assert table == builtin_results.render_readme_table(), f"{ADVICE} --readme-only"


def test_benchmark_separates_the_template_lifter_from_the_default(benchmark):
    namespace = {}
    exec(render_plugin("toy", "lifter")["posehub_toy/__init__.py"], namespace)
    runs = [benchmark.run(lifter=lifter, tasks=["lifting"]) for lifter in (None, namespace["ToyLifter"]())]
    default, toy = build_leaderboard(runs).rows
    assert (default.is_baseline, toy.title) == (True, "toy + blend")
    assert toy.scores["lifting.mpjpe"].difference > 20 and toy.scores["lifting.mpjpe"].p_value < 0.01
