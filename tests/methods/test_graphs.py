import os

import numpy as np
import pytest

import posehub
from conftest import render_figure
from posehub import geometry, nets, testing, weights
from posehub.methods import Graph


def test_bundled_onnx_templates_are_current():
    graphs = [*posehub.detector(device="cpu").engine.graphs.values(), posehub.lifter(device="cpu").graph]
    assert all(graph.template_path.exists() for graph in graphs), "run `make graphs`"
    for graph in graphs:
        content = graph.template_path.read_bytes()
        assert len(content) < 200_000 and b".py" not in content


def test_other_weights_get_their_own_onnx_model(tmp_path):
    original, people = posehub.lifter().weights, testing.sample_people()[0]
    weights.save(tmp_path, {name: tensor * 0.9 for name, tensor in original.tensors().items()}, original.config)
    bundled, other = (posehub.lifter(spec, "cpu").lift(people).best for spec in ("mdn", f"mdn@{tmp_path}"))
    assert np.abs(bundled - other).max() > 0.01


@pytest.mark.parametrize("bare", [False, True])
def test_mdn_onnx_model_matches_torch_network(bare, monkeypatch):
    monkeypatch.setattr("posehub_mdn.MAX_CPU_BATCH", 0)
    people, lifter = posehub.detect(render_figure(601)), posehub.lifter(device="cpu")
    people = people.drop_optional_fields() if bare else people
    in_torch = type(lifter)(device="cpu")
    in_torch.device = "cpu:0"  # any other name takes the path of a GPU
    np.testing.assert_allclose(lifter.lift(people).hypotheses, in_torch.lift(people).hypotheses, atol=1e-3)
    mixture = lifter.network(*lifter.network.build_inputs(nets.to_tensors(people, "cpu")))[1]
    assert geometry.mpjpe(mixture.get_estimate().numpy(), lifter.lift(people).best) < 0.04


def test_onnx_cache_evicts_stale_and_unused_models(tmp_path, monkeypatch):
    monkeypatch.setenv("POSEHUB_CACHE", str(tmp_path / "cache"))
    (source := tmp_path / "network.py").touch()

    def prepare_graph(name, directory, value):
        weights.save(tmp_path / directory, {}, {"network": {}, "value": value})
        loaded = weights.Weights.find(tmp_path / directory)
        return Graph(name, loaded, [source], lambda _, file: file.touch()).prepare()

    earlier, unused, other = (
        prepare_graph("a", "mine", 1),
        prepare_graph("b", "mine", 1),
        prepare_graph("a", "theirs", 1),
    )
    os.utime(unused, (0, 0))
    current = prepare_graph("a", "mine", 2)
    assert set(earlier.parent.glob("*.onnx")) == {current, other}
