"""The `diffpose` lifter: a conditional diffusion model, after Holmquist and Wandt."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import posehub
from posehub.weights import bundled

if TYPE_CHECKING:
    from posehub_diffpose.network import Network

DEFAULT_HYPOTHESIS_COUNT = 20


class DiffPose(posehub.Lifter):
    """A diffusion model conditioned on heatmap samples; each hypothesis is a whole, coherent pose."""

    name = "diffpose"
    default_weights = bundled("diffpose")
    invariances = ("shift", "scale", "mirror")
    steps = posehub.Setting(5, "Denoising steps; 25 is the full schedule.", low=1, high=25)

    @cached_property
    def network(self) -> "Network":
        """The trained torch network, on `self.device`."""
        from posehub_diffpose.network import Network

        return self.weights.load(Network, self.device)

    def lift(self, people: posehub.Keypoints, hypotheses: int | None = None) -> posehub.Poses:
        from posehub.nets import lift_in_batches

        predict = partial(self.network.sample, steps=self.steps)
        return lift_in_batches(self, predict, people, DEFAULT_HYPOTHESIS_COUNT if hypotheses is None else hypotheses)


@posehub.hookimpl
def register_lifters(register: Callable[[type[posehub.Lifter]], None]) -> None:
    register(DiffPose)
