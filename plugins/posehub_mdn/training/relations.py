"""Selects the joints that are most informative about each joint."""

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from posehub.skeleton import COUNT, FACE


def estimate_mutual_information(a: np.ndarray, b: np.ndarray, neighbor_count: int = 5) -> float:
    """Estimate the mutual information, in nats, between paired rows of `a` and `b` [N, D].

    Uses the k-nearest-neighbour estimator of Kraskov, Stoegbauer and Grassberger with k = `neighbor_count`.
    """
    joint_samples = np.hstack([a, b])
    radii = KDTree(joint_samples).query(joint_samples, neighbor_count + 1, p=np.inf)[0][:, -1] * (1 - 1e-9)
    counts = [KDTree(x).query_ball_point(x, radii, p=np.inf, return_length=True) for x in (a, b)]
    return float(digamma(neighbor_count) + digamma(len(a)) - (digamma(counts[0]) + digamma(counts[1])).mean())


def find_related_joints(poses: np.ndarray, count: int) -> list[list[int]]:
    """For each joint of `poses` [N, 19, 3], find the `count` other joints with the highest mutual information.

    The five face points move together, so they are not candidates for body joints.
    """
    points = ((poses - poses.mean(0)) / poses.std(0).mean(-1, keepdims=True)).astype(float)
    information = np.full((COUNT, COUNT), -np.inf)
    for a, b in zip(*np.triu_indices(COUNT, 1)):
        information[a, b] = information[b, a] = estimate_mutual_information(points[:, a], points[:, b])
    information[np.ix_([joint for joint in range(COUNT) if joint not in FACE], FACE)] = -np.inf
    return np.argsort(-information, 1)[:, :count].tolist()
