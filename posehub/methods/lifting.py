"""Steps that learned lifters share: mirror averaging, deterministic noise and calibrated hypotheses."""

from collections.abc import Callable

import numpy as np

from posehub import geometry
from posehub.errors import InputError
from posehub.methods.base import Lifter
from posehub.skeleton import COUNT
from posehub.structures import Keypoints, Poses

MAX_HYPOTHESES = 10_000
CALIBRATED_COUNTS = (200, 20)  # few hypotheses understate their own spread, and need more widening than many
MAX_HYPOTHESES_PER_BATCH = 4096


def make_fixed_noise(count: int, *shape: int) -> np.ndarray:
    """Return normal noise [count, *shape] in antithetic pairs. It is seeded, so results ignore batch and order."""
    half = np.random.default_rng(0).standard_normal(((count + 1) // 2, *shape), np.float32)
    return np.stack([half, -half], 1).reshape(-1, *shape)[:count]


def lift_with_mirror(
    lifter: Lifter, run: Callable[[Keypoints, int], tuple[np.ndarray, np.ndarray]], people: Keypoints, count: int
) -> Poses:
    """Lift `people` with `count` hypotheses each, averaged with their mirror images to lower the error.

    run: `run(people, count)` returns estimates [B, 19, 3] and hypotheses [B, count, 19, 3], in any unit.

    The original and the mirror image each give half of the hypotheses. Their spread about the estimate is multiplied
    by the `widening` that training recorded in the weights of `lifter`.
    """
    if not 1 <= count <= MAX_HYPOTHESES:
        raise InputError(f"hypotheses must be between 1 and {MAX_HYPOTHESES}, not {count}")
    if not len(people):
        return Poses.of(people, np.zeros((0, COUNT, 3)), np.zeros((0, count, COUNT, 3)))
    half, with_mirrored = (count + 1) // 2, Keypoints.join([people, people.mirrored()])
    batch_size = max(1, MAX_HYPOTHESES_PER_BATCH // half)
    batches = [
        run(with_mirrored[start : start + batch_size], half) for start in range(0, len(with_mirrored), batch_size)
    ]
    estimates, samples = (geometry.at_pelvis(np.concatenate(column)) for column in zip(*batches))
    original, mirrored = slice(len(people)), slice(len(people), None)
    best = (estimates[original] + geometry.mirror(estimates[mirrored])) / 2
    hypotheses = np.hstack([samples[original], geometry.mirror(samples[mirrored])])[:, :count]
    factors = np.broadcast_to(lifter.weights.config["widening"], len(CALIBRATED_COUNTS))
    widening = float(np.interp(1 / count, 1 / np.array(CALIBRATED_COUNTS), factors))
    return Poses.of(people, best, best[:, None] + (hypotheses - best[:, None]) * widening)
