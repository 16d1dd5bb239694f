"""The shared training loop. Every step is seeded, so a resumed run gives the same weights as an uninterrupted one."""

import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Any

import click
import torch
from torch import Tensor, nn

from posehub import weights
from posehub.devices import choose_device
from posehub.errors import InputError, PoseHubError
from posehub.weights import Weights

Losses = dict[str, Tensor]
CHECKPOINT_INTERVAL_SECONDS = 60


@dataclass(frozen=True)
class TrainingConfig:
    """The options that every training command has. `start_from` names the weights to initialize from."""

    data_directory: Path
    output_directory: Path
    steps: int
    seed: int
    device: str
    start_from: str | None

    def autocast(self) -> torch.autocast:
        """Return a context that runs layers in bfloat16 if the device supports it natively."""
        device_type = torch.device(self.device).type
        return torch.autocast(device_type, torch.bfloat16, enabled=has_native_bfloat16(device_type))

    def save_weights(self, network: nn.Module, network_arguments: dict[str, Any], **extra_config: Any) -> None:
        """Write the weights of `network` to `output_directory`.

        `network_arguments` are its constructor's arguments, and `extra_config` holds further keys for `config.json`.
        """
        config = {"network": network_arguments, "training": {"steps": self.steps, "seed": self.seed}, **extra_config}
        weights.save(self.output_directory, network.state_dict(), config)


def has_native_bfloat16(device_type: str) -> bool:
    """Return whether `device_type` has bfloat16 in hardware. Emulation is twenty times as slow as float32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return (
        device_type == "cpu"
        and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
        and torch.cpu._is_avx512_bf16_supported()
    )


def training_command(steps: int) -> Callable[[Callable[..., None]], click.Command]:
    """Return a decorator that turns `train(config, **extra_options)` into a command. `steps` is the default --steps."""

    def decorate(train: Callable[..., None]) -> click.Command:
        @click.command(context_settings={"show_default": True})
        @click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
        @click.option(
            "--out", type=click.Path(path_type=Path), required=True, help="Weights directory; reuse it to resume."
        )
        @click.option("--steps", type=click.IntRange(0), default=steps)
        @click.option("--seed", default=0)
        @click.option("--device", default="auto")
        @click.option("--start-from", help="Weights to initialize from; tensors are matched by name and shape.")
        @wraps(train)
        def main(
            data: Path, out: Path, steps: int, seed: int, device: str, start_from: str | None, **extra_options: Any
        ) -> None:
            torch.manual_seed(seed)
            try:
                train(TrainingConfig(data, out, steps, seed, choose_device(device), start_from), **extra_options)
            except PoseHubError as error:
                raise click.ClickException(str(error)) from error

        return main

    return decorate


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalized by Newton-Schulz iterations (Jordan et al.). It needs fewer steps than AdamW.

    Unlike `torch.optim.Muon`, it uses bfloat16 only where that is native. Updates are scaled to the magnitude of
    AdamW's, so the same learning rates apply.
    """

    MOMENTUM, ITERATIONS, COEFFICIENTS = 0.9, 4, (3.4445, -4.775, 2.0315)

    def __init__(self, groups: list[dict[str, Any]], weight_decay: float) -> None:
        super().__init__(groups, {"weight_decay": weight_decay})
        self.use_bfloat16 = has_native_bfloat16(groups[0]["params"][0].device.type)

    def _orthogonalize(self, matrix: Tensor) -> Tensor:
        is_tall, (a, b, c) = matrix.shape[0] > matrix.shape[1], self.COEFFICIENTS
        x = (matrix.T if is_tall else matrix) / matrix.norm().clamp(min=1e-7)
        x = x.bfloat16() if self.use_bfloat16 else x
        for _ in range(self.ITERATIONS):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
        return x.T if is_tall else x

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in (matrix for matrix in group["params"] if matrix.grad is not None):
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 1 - self.MOMENTUM)
                update = self._orthogonalize(matrix.grad.lerp(momentum, self.MOMENTUM))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def create_optimizers(network: nn.Module, learning_rate: float) -> list[torch.optim.Optimizer]:
    """Create `Muon` for the encoder and residual-block matrices of `network`, and AdamW for its other parameters.

    Muon's learning rate is twice `learning_rate`.
    """
    parameters = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
    matrices = [
        parameters.pop(name) for name in list(parameters) if name.endswith(("up.weight", "down.weight", "entry.weight"))
    ]
    return [
        Muon([{"params": matrices, "lr": 2 * learning_rate}], 0.02),
        torch.optim.AdamW(parameters.values(), learning_rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]


def run_training(
    config: TrainingConfig,
    network: nn.Module,
    compute_losses: Callable[[], Losses],
    make_optimizers: Callable[[], list[torch.optim.Optimizer]],
    validate: Callable[[], dict[str, float]] = dict,
    auxiliary_module: nn.Module | None = None,
) -> None:
    """Train `network` for `config.steps` steps, resuming from the checkpoint in `config.output_directory`, if any.

    compute_losses: returns one step's loss terms, whose sum is minimized. It may run the backward pass itself and
        return the terms detached.
    make_optimizers: called once the network is on the device. Their learning rates are the schedule's peaks.
    validate: returns metrics to print at each checkpoint.
    auxiliary_module: a second module that is trained and checkpointed with `network`.
    """
    if config.start_from:
        current, initial = network.state_dict(), Weights.find(config.start_from).tensors()
        network.load_state_dict(
            {n: t for n, t in initial.items() if n in current and current[n].shape == t.shape}, strict=False
        )
    if auxiliary_module is not None:
        network = nn.ModuleList([network, auxiliary_module])
    network.to(config.device).train()
    optimizers = make_optimizers()
    peak_rates = [group["lr"] for optimizer in optimizers for group in optimizer.param_groups]
    config.output_directory.mkdir(parents=True, exist_ok=True)
    checkpoint_path, first_step, run_key = config.output_directory / "checkpoint.pt", 0, [config.steps, config.seed]
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, config.device, weights_only=True)
        if checkpoint["plan"] != run_key:
            raise InputError(
                f"{config.output_directory} was trained with --steps and --seed {checkpoint['plan']}; change --out"
            )
        network.load_state_dict(checkpoint["network"])
        for optimizer, state in zip(optimizers, checkpoint["optimisers"]):
            optimizer.load_state_dict(state)
        first_step = checkpoint["step"]
    last_save_time, recent_losses = time.monotonic(), defaultdict(list)
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]  # loading a state replaces them
    for step in range(first_step, config.steps):
        torch.manual_seed(config.seed * 2**20 + step + 1)
        for group, peak_rate in zip(groups, peak_rates):
            group["lr"] = peak_rate * min((step + 1) / 40, 1, (1 - step / config.steps) / 0.8)
        terms = compute_losses()
        if (total := torch.stack(list(terms.values())).sum()).requires_grad:
            total.backward()
        for name, value in terms.items():
            recent_losses[name].append(value.item())
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if time.monotonic() - last_save_time > CHECKPOINT_INTERVAL_SECONDS or step + 1 == config.steps:
            state = {
                "network": network.state_dict(),
                "optimisers": [optimizer.state_dict() for optimizer in optimizers],
            }
            torch.save(
                state | {"plan": run_key, "step": step + 1}, partial_path := checkpoint_path.with_suffix(".partial")
            )
            partial_path.replace(checkpoint_path)
            network.eval()
            with torch.no_grad():
                metrics = {name: statistics.fmean(values) for name, values in recent_losses.items()} | validate()
            recent_losses.clear()
            print(f"step {step + 1}:", *(f"{n} {v:.3f}" for n, v in metrics.items()), file=sys.stderr, flush=True)
            network.train()
            last_save_time = time.monotonic()
    network.eval()
