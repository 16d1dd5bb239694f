from importlib import import_module

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from scipy.stats import multivariate_t

import posehub
from posehub import geometry, testing
from posehub.nets import Encoder
from posehub.training import loop
from posehub.training.batches import simulate_batch
from posehub.training.mocap import MocapPoseSampler
from posehub.training.validation import ValidationSet
from posehub_dino.weight_deltas import load_network
from posehub_mdn.training.command import DEGREES_OF_FREEDOM, RESIDUAL_SIGMAS, compute_factor_loss
from posehub_mdn.training.relations import estimate_mutual_information


def test_simulated_targets_match_sampled_poses(training_data_directory):
    torch.manual_seed(0)
    poses = MocapPoseSampler(training_data_directory).sample(200)
    batch = simulate_batch(poses)
    assert geometry.pa_mpjpe(batch.target.numpy(), poses.numpy()).max() < 1e-3
    assert np.median(geometry.bone_total(poses.numpy())) == pytest.approx(4.1, abs=0.25)


def test_mutual_information_of_gaussians():
    a, noise = np.random.default_rng(0).normal(size=(2, 2000, 1))
    assert estimate_mutual_information(a, a + noise) == pytest.approx(np.log(2) / 2, abs=0.05)
    assert abs(estimate_mutual_information(a, noise)) < 0.05


def test_resumed_run_equals_uninterrupted_run(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_INTERVAL_SECONDS", 0)

    def train(directory_name, interrupt_at=None):
        torch.manual_seed(0)
        network, steps = Encoder(8, 1), iter(range(99))

        def compute_losses():
            if next(steps) == interrupt_at:
                raise KeyboardInterrupt
            return {"loss": (network(torch.randn(4, network.entry.in_features)) - 1).square().mean()}

        loop.run_training(
            loop.TrainingConfig(tmp_path, tmp_path / directory_name, 6, 0, "cpu", None),
            network,
            compute_losses,
            lambda: loop.create_optimizers(network, 0.1),
        )
        return network.state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("interrupted", interrupt_at=3)
    torch.testing.assert_close(train("interrupted"), train("uninterrupted"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("kind", "name", "options"),
    [
        ("lifter", "mdn", ["--components", "2", "--related", "0", "--rank", "0"]),
        ("lifter", "mdn", ["--related", "1", "--tune-detector", "4"]),
        ("lifter", "diffpose", []),
        ("matcher", "poem", []),
        ("matcher", "blend", []),
    ],
)
def test_training_command_writes_loadable_weights(
    training_data_directory, opengl, tmp_path, monkeypatch, kind, name, options
):
    monkeypatch.setattr(ValidationSet.__init__, "__defaults__", (50,))  # fewer people to calibrate on
    main = import_module(f"posehub_{name}.train").main
    steps = [] if name == "blend" else ["--steps", "2"]
    result = CliRunner().invoke(
        main, [str(training_data_directory), "--out", str(tmp_path), *steps, *options], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    method = getattr(posehub, kind)(f"{name}@{tmp_path}")
    if "--components" in options:
        monkeypatch.setattr("posehub_mdn.MAX_CPU_BATCH", 0)
        method.device = "cpu:0"  # runs in torch, which avoids tracing another architecture
    testing.batched_input(method)


def test_detector_training_keeps_feature_space_and_frozen_layers(
    training_data_directory, opengl, tmp_path, monkeypatch
):
    from posehub_dino.train import main
    from posehub_dino.training import models

    initial = posehub.detector()
    monkeypatch.setattr(models, "TEACHER_BACKBONE", initial.weights.config["backbone"])  # avoids a large download
    monkeypatch.setattr(models, "TEACHER_ARCHITECTURE", "vit_small_patch14_dinov2")
    options = ["--out", str(tmp_path), "--steps", "1", "--teacher-steps", "1", "--batch", "16", "--outfits", "1"]
    assert CliRunner().invoke(main, [str(training_data_directory), *options], catch_exceptions=False).exit_code == 0
    student, teacher = (posehub.detector(f"dino@{path}", int8=False) for path in (tmp_path, tmp_path / "teacher"))
    before, after = (load_network(detector.weights).state_dict() for detector in (initial, student))
    changes = {name: (before[name] - after[name]).abs().max() for name in before}
    assert 0 < changes["backbone.blocks.11.attn.qkv.weight"] < 0.005
    assert not any(change for name, change in changes.items() if name.startswith("backbone.blocks.4."))
    assert changes["box_out.weight"] > 0
    assert student.feature_space == teacher.feature_space == initial.feature_space
    assert teacher.weights.tensors()["backbone.blocks.0.attn.qkv.up"].any()
    testing.finds_a_person(student)


def test_bfloat16_is_unused_without_hardware_support(monkeypatch, tmp_path):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    network = Encoder(8, 1)
    assert not loop.create_optimizers(network, 0.1)[0].use_bfloat16
    with loop.TrainingConfig(tmp_path, tmp_path, 1, 0, "cpu", None).autocast():
        assert network.entry(torch.zeros(1, network.entry.in_features)).dtype == torch.float32


def test_muon_matches_torch_implementation():
    torch.manual_seed(0)
    actual, expected = (torch.nn.Parameter(torch.ones(12, 5)) for _ in range(2))
    options = {"lr": 0.1, "weight_decay": 0.1, "momentum": 0.9, "ns_steps": 4, "adjust_lr_fn": "match_rms_adamw"}
    optimizers = loop.Muon([{"params": [actual], "lr": 0.1}], 0.1), torch.optim.Muon([expected], **options)
    for gradient in torch.randn(3, 12, 5):
        actual.grad, expected.grad = gradient, gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(actual, expected, atol=0.005, rtol=0)


def test_factor_loss_matches_students_t_likelihood():
    factors, errors = torch.randn(4, 57, generator=torch.Generator().manual_seed(0)).split([3, 1])
    scale = (factors.T @ factors + torch.diag(RESIDUAL_SIGMAS**2)).double().numpy()
    expected = multivariate_t(shape=scale, df=DEGREES_OF_FREEDOM).logpdf(torch.cat([errors, errors / 2]))
    actual = compute_factor_loss(factors.expand(2, -1, -1), torch.cat([errors, errors / 2]))
    assert (actual[0] - actual[1]).item() == pytest.approx(expected[1] - expected[0], rel=1e-3)
