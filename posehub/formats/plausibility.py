"""How plausible a set of 2D points is as a human body, given which joint each point is.

A body is modelled as a tree of Gaussian offsets in the image plane. With position, scale and rotation integrated out,
the visible points of a person follow a complex angular Gaussian distribution (Kent 1997), so missing joints need no
special case. The score is the log-likelihood ratio of that model against points that are independent.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from posehub.skeleton import NAMES, SIDES

# Each joint is its parent, plus multiples of three vectors that a person's joints share (up the torso, towards the
# joint's own side, and the way that the face points), plus an offset of its own. Lengths are standard deviations in
# metres for an adult, after projection.
_TREE = {
    # joint: parent, up, sideways, forward, own
    "pelvis": ("", 0, 0, 0, 0),
    "spine": ("pelvis", 0.25, 0, 0, 0.06),
    "thorax": ("pelvis", 0.5, 0, 0, 0),
    "neck": ("thorax", 0.07, 0, 0.01, 0.03),
    "head": ("thorax", 0.16, 0, 0.03, 0.07),
    "head_top": ("head", 0.11, 0, 0.02, 0.07),
    "nose": ("head", -0.01, 0, 0.07, 0.01),
    "*eye": ("head", 0.015, 0.025, 0.06, 0.012),
    "*ear": ("head", 0, 0.06, 0, 0.03),
    "*shoulder": ("thorax", 0, 0.14, 0, 0.03),
    "*elbow": ("*shoulder", -0.15, 0.04, 0, 0.18),
    "*wrist": ("*elbow", -0.05, 0, 0, 0.22),
    "*hip": ("pelvis", 0, 0.09, 0, 0.03),
    "*knee": ("*hip", -0.25, 0.02, 0, 0.25),
    "*ankle": ("*knee", -0.25, 0, 0, 0.25),
    "*foot": ("*ankle", -0.05, 0, 0, 0.08),
}
_NOISE = {"": 0.015, "thorax": 0.04, "pelvis": 0.04, "foot": 0.06}  # of each point about its joint, in metres
AUXILIARY_OUTLIER_COST = 3.0  # nats
# Where the first of a pair is visible, so is the second, as a rule.
_IMPLIED = [("elbow", "shoulder"), ("wrist", "elbow"), ("knee", "hip"), ("ankle", "knee"), ("foot", "ankle")]
_IMPLIED = [(f"{side}_{a}", f"{side}_{b}") for a, b in _IMPLIED for side in SIDES]
_IMPLIED += [(f"{a}_{joint}", f"{b}_{joint}") for joint in ("shoulder", "hip") for a, b in (SIDES, SIDES[::-1])]
_IMPLIED += [(f"{side}_eye", "nose") for side in SIDES] + [("pelvis", f"{side}_hip") for side in SIDES]
VISIBILITY_COST = 1.5  # nats, for each pair that breaks the rule


@cache
def _build_loadings() -> dict[str, np.ndarray]:
    """Return each joint's position as coefficients [L] of independent standard normal vectors."""
    basis = iter(np.eye(3 + 2 * len(_TREE)))
    up, left, forward = next(basis), next(basis), next(basis)
    loadings = {"": 0 * up}
    for joint, (parent, along, sideways, ahead, own) in _TREE.items():
        for prefix, sign in zip([f"{side}_" for side in SIDES] if "*" in joint else [""], (1, -1)):
            offset = along * up + sign * sideways * left + ahead * forward + own * next(basis)
            loadings[joint.replace("*", prefix)] = loadings[parent.replace("*", prefix)] + offset
    return loadings


def _compute_likelihood_ratio(xy: np.ndarray, visible: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """See `score_geometry`. Every point with a name counts."""
    indices = [index for index, joint in enumerate(joints) if joint]
    loadings = np.array([_build_loadings()[joints[index]] for index in indices])
    noise = np.array([_NOISE.get(joints[index].rpartition("_")[2], _NOISE[""]) for index in indices])
    mask = visible[:, indices].astype(float)
    counts = mask.sum(1).clip(1)
    points = np.where(mask[..., None], xy[:, indices], 0)
    points = (points - points.sum(1, keepdims=True) / counts[:, None, None]) * mask[..., None]
    spread = np.square(points).sum((1, 2))
    is_informative = (counts > 2) & (spread > 0)

    # An invisible point gets unit variance and no covariance, which leaves the determinant and the solution unchanged.
    covariance = (loadings @ loadings.T + np.diag(noise**2)) * mask[:, None] * mask[..., None]
    covariance += np.eye(len(indices)) * (1 - mask[:, None])
    columns = np.concatenate([points, mask[..., None]], -1)
    products = columns.swapaxes(1, 2) @ np.linalg.solve(covariance, columns)
    with np.errstate(divide="ignore", invalid="ignore"):
        precision = products[:, 2, 2]  # of the translation, which is integrated out
        distance = products[:, 0, 0] + products[:, 1, 1] - np.square(products[:, 2, :2]).sum(1) / precision
        log_determinant = np.linalg.slogdet(covariance)[1] + np.log(precision / counts)
        return np.where(is_informative, -log_determinant - (counts - 1) * np.log(distance / spread), 0)


def score_geometry(xy: np.ndarray, visible: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """Return the log-likelihood ratio [N] in nats that the `visible` [N, K] points of `xy` [N, K, 2] are `joints` [K].

    Points with an empty name are ignored. Those that PoseHub does not read, such as toes, add evidence, but can lower
    a score by at most AUXILIARY_OUTLIER_COST. A person with fewer than three distinct points scores 0.
    """
    scores = _compute_likelihood_ratio(xy, visible, joints)
    read_joints = [joint if joint in NAMES else "" for joint in joints]
    if read_joints == list(joints):
        return scores
    return np.maximum(scores, _compute_likelihood_ratio(xy, visible, read_joints) - AUXILIARY_OUTLIER_COST)


def score_visibility(visible: np.ndarray, joints: Sequence[str]) -> np.ndarray:
    """Return a penalty [N] <= 0 in nats for an odd pattern of `visible` [N, K], such as a wrist without its elbow."""
    pairs = np.array([(joints.index(a), joints.index(b)) for a, b in _IMPLIED if a in joints and b in joints], int)
    first, second = pairs.reshape(-1, 2).T
    return -VISIBILITY_COST * (visible[:, first] & ~visible[:, second]).sum(1)
