"""Temporal smoothing of one person's poses, and repair of left/right swaps."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np

from posehub import skeleton
from posehub.inference.people import lift_people
from posehub.methods import Lifter
from posehub.structures import Keypoints, Poses

SWAP_COST = 0.06  # for each frame in which the detector's sides are swapped, as a fraction of the person's size
MAX_SWAP_INTERVAL = 0.25  # seconds; between frames further apart, the person may really have turned round
SPEED_WINDOW, SPEED_TOLERANCE = 3, 2  # a jump is free up to this multiple of the speed in so many frames around it
ACCELERATION_SCALE = 2.5  # m/s², of the prior on each coordinate
MIN_UNCERTAINTY = 0.02  # metres
OUTLIER_SCALE = 2.5  # standard deviations
REWEIGHTING_ITERATIONS = 4


def _build_swap_permutation(joints: list[int]) -> np.ndarray:
    """Return the joint order [19] in which `joints` are exchanged with their counterparts on the other side."""
    return np.where(np.isin(np.arange(skeleton.COUNT), joints), skeleton.MIRROR, np.arange(skeleton.COUNT))


# The left/right swaps that a detector makes: none, the legs, the upper body, and the whole body.
_PERMUTATIONS = np.array(
    [_build_swap_permutation(joints) for joints in ([], skeleton.LEGS, skeleton.ARMS + skeleton.FACE)]
    + [skeleton.MIRROR]
)


def fix_left_right_swaps(times: np.ndarray, people: Keypoints) -> Keypoints:
    """Return one person's keypoints at `times` [T], with sides swapped where that reduces the motion (Viterbi)."""
    from scipy.ndimage import maximum_filter1d

    size = np.median((people.bounds[:, 2:] - people.bounds[:, :2]).max(1)).clip(1)
    xy, visible = (array[:, _PERMUTATIONS][:, :, skeleton.LIMB_JOINTS] for array in (people.xy / size, people.visible))
    # [T - 1, 4, 4]: the distance that the joints move from each permutation of one frame to each of the next.
    distances = np.linalg.norm(xy[1:, None] - xy[:-1, :, None], axis=-1)
    distances = (distances * (visible[1:, None] & visible[:-1, :, None])).sum(-1)
    distances *= (np.diff(times) <= MAX_SWAP_INTERVAL)[:, None, None]
    # Limbs that move fast under any permutation, as in running, really do change sides between two frames.
    speeds = maximum_filter1d(distances.min((1, 2)), SPEED_WINDOW)
    transition_costs = (distances - SPEED_TOLERANCE * speeds[:, None, None]).clip(0)
    state_costs = SWAP_COST * np.array([0, 1, 1, 1.5])
    totals, backpointers = state_costs, []
    for costs in transition_costs:
        backpointers.append((totals[:, None] + costs).argmin(0))
        totals = (totals[:, None] + costs).min(0) + state_costs
    path = [int(totals.argmin())]
    for pointers in reversed(backpointers):
        path.append(pointers[path[-1]])
    rows, orders = np.arange(len(people))[:, None], _PERMUTATIONS[path[::-1]]
    permuted: dict[str, Any] = {name: x[rows, orders] for name, x in people.arrays().items() if name != "box"}
    return replace(people, **permuted)


def _compute_second_differences(times: np.ndarray) -> np.ndarray:
    """Return [3, T - 2]: the weights of three consecutive frames that give acceleration / ACCELERATION_SCALE."""
    before, after = np.diff(times)[:-1], np.diff(times)[1:]
    return np.array([1 / before, -1 / before - 1 / after, 1 / after]) * 2 / (before + after) / ACCELERATION_SCALE


def _solve_whittaker(
    differences: np.ndarray, values: np.ndarray, precisions: np.ndarray, stiffness: np.ndarray
) -> np.ndarray:
    """Return the most likely trajectories [T, 19, 3] under a Gaussian prior on acceleration. They do not lag.

    differences: from `_compute_second_differences`. values, precisions: [T, 19, 3], the measurements.
    stiffness: [T - 2, 19], the precision of the prior.
    """
    from scipy.linalg import solveh_banded

    smoothed = np.empty_like(values)
    for joint, axis in np.ndindex(values.shape[1:]):
        weights = precisions[:, joint, axis]
        bands = np.outer([1, 0, 0], weights)  # the diagonal, and the two below it
        for i, j in itertools.combinations_with_replacement(range(3), 2):
            bands[j - i, i : i + len(stiffness)] += differences[i] * differences[j] * stiffness[:, joint]
        smoothed[:, joint, axis] = solveh_banded(bands, weights * values[:, joint, axis], lower=True)
    return smoothed


def _smooth_robustly(times: np.ndarray, values: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """Run `_solve_whittaker` with Cauchy losses, by iteratively reweighted least squares.

    The loss on the measurements rejects outliers. That on acceleration keeps fast movements from being flattened.
    """
    differences = _compute_second_differences(times)
    smoothed = _solve_whittaker(differences, values, precisions, np.ones((len(times) - 2, skeleton.COUNT)))
    for _ in range(REWEIGHTING_ITERATIONS):
        residuals = (np.square(values - smoothed) * precisions).sum(2, keepdims=True)
        accelerations = np.einsum("kt,ktjc->tjc", differences, [smoothed[:-2], smoothed[1:-1], smoothed[2:]])
        stiffness = 1 / (1 + np.square(accelerations).sum(2))
        smoothed = _solve_whittaker(differences, values, precisions / (1 + residuals / OUTLIER_SCALE**2), stiffness)
    return smoothed


def smooth_poses(times: np.ndarray, people: Keypoints, lifter: Lifter) -> tuple[Keypoints, Poses]:
    """Lift one person's keypoints at ascending `times` [T]. Return them without swaps, and the smoothed poses.

    Each frame is weighted by the inverse variance of the hypotheses that `lifter` gives for it.
    """
    people = fix_left_right_swaps(times, people)
    poses = lift_people(people, lifter)
    if len(times) < 3:
        return people, poses
    errors = poses.hypotheses - poses.best[:, None]
    best = _smooth_robustly(times, poses.best.astype(float), 1 / (np.square(errors).mean(1) + MIN_UNCERTAINTY**2))
    return people, Poses.of(people, best, best[:, None].astype(np.float32) + errors)
