"""Fitting the appearance projections, by canonical correlation analysis in closed form."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import torch

import posehub
from posehub import geometry, skeleton
from posehub.skeleton import joints
from posehub.training.photos import Detections, detect_training_views, get_sample_weight
from posehub.training.rendering.views import detect_rendered_views
from posehub_blend.appearance import gather_features


class GroupSpec(NamedTuple):
    """A `JointGroupProjection` to fit, of `width` components. Its other fields are described there.

    pose_joints: two people form a positive pair if these joints are in similar positions.
    exponent: a direction is weighted by its correlation across positive pairs, to this power.
    """

    joints: list[int]
    pose_joints: list[int]
    exponent: float
    width: int
    shortlist_width: int
    shortlist_weights: list[float]


_TORSO = joints("shoulder", "hip")
_LEFT, _RIGHT = (joints("elbow", "wrist", "hip")[side::2] for side in (0, 1))
# Standing people differ by their arms, and their legs' features depend more on clothes than on pose.
GROUPS = {
    "left_arm": GroupSpec(_LEFT, _LEFT[:2] + _TORSO, 0.5, 224, 64, [0.25, 1]),
    "right_arm": GroupSpec(_RIGHT, _RIGHT[:2] + _TORSO, 0.5, 224, 64, [0.25, 1]),
    "legs": GroupSpec(skeleton.LEGS, joints("knee", "ankle") + _TORSO, 0.4, 320, 74, [1.5, 0.2]),
    "body": GroupSpec(skeleton.LIMB_JOINTS, skeleton.LIMB_JOINTS, 0.1, 576, 120, [4, 1]),
}
NEIGHBOR_COUNT = 9
RIDGE = 0.4  # of the mean variance; it keeps whitening from amplifying noise
SAME_PERSON_WEIGHT = 0.1  # of pairs that show one person in other colors, against pairs of people in similar poses
SAME_POSE_WEIGHT, SAME_SCENE_WEIGHT = 0.5, 2  # of rendered pairs that share only the pose, and all but the pose


def find_similar_poses(
    people: posehub.Keypoints, rows: np.ndarray, person_ids: np.ndarray, pose_joints: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each of `rows` that shows all `pose_joints` with the other people whose positions of them are nearest."""
    rows = rows[people.visible[rows][:, pose_joints].all(1)]
    points = (people.xy if people.depth is None else np.dstack([people.xy, people.depth]))[rows][:, pose_joints]
    vectors = torch.tensor(geometry.unit((points - points.mean(1, keepdims=True)).reshape(len(rows), -1)))
    count = min(NEIGHBOR_COUNT + 1, len(rows))
    nearest = torch.cat([(chunk @ vectors.T).topk(count).indices for chunk in vectors.split(1024)])
    a, b = rows.repeat(count), rows[nearest.numpy().ravel()]
    return a[person_ids[a] != person_ids[b]], b[person_ids[a] != person_ids[b]]


def compute_covariance(x: np.ndarray, weights: np.ndarray, a: np.ndarray | slice, b: np.ndarray | slice) -> np.ndarray:
    """Return the symmetrized cross-covariance [C, C] of the rows `a` and `b` of centered `x` [N, C], by `weights`."""
    product = (x[a] * weights[a, None]).T @ x[b] / weights[a].sum()
    return (product + product.T) / 2


def compute_rendered_covariances(rendered: Detections, group_joints: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the features' covariances [C, C] across pairs with the same pose, and across pairs with the same scene."""
    same_pose = np.argsort(rendered.person, kind="stable").reshape(-1, 2).T
    same_scene = np.flatnonzero(rendered.photo[1:] == rendered.photo[:-1]) + np.array([[0], [1]])
    x = gather_features(posehub.Keypoints.join([rendered.people, rendered.people.mirrored()]), group_joints)
    x, weights, count = x - x.mean(0), np.ones(len(x), np.float32), len(rendered.person)
    pose_covariance, scene_covariance = (
        compute_covariance(x, weights, *np.hstack([rows, rows + count])) for rows in (same_pose, same_scene)
    )
    values, vectors = np.linalg.eigh(scene_covariance)
    return pose_covariance, vectors * values.clip(0) @ vectors.T


def solve_projection(total: np.ndarray, signal: np.ndarray, nuisance: np.ndarray, exponent: float) -> np.ndarray:
    """Return the matrix [C, C] that whitens the covariance `total`, and favors that of `signal` over `nuisance`.

    Its columns are in order of decreasing variance, so that the leading ones serve the shortlist.
    """
    ridge = RIDGE * total.diagonal().mean() * np.eye(len(total))
    correlations, directions = scipy.linalg.eigh(signal, total + nuisance + ridge)
    directions *= correlations.clip(1e-3) ** exponent
    return directions @ np.linalg.eigh(directions.T @ total @ directions)[1][:, ::-1]


def fit_projections(data_directory: Path, detector: posehub.Detector) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Fit each group to the features of `detector`, and return the tensors and the config of a weights directory."""
    real, rendered = detect_training_views(data_directory, detector), detect_rendered_views(data_directory, detector)
    count = len(real.person)
    people = posehub.Keypoints(real.people.xy, real.people.seen, depth=real.people.depth, features=real.people.features)
    people = posehub.Keypoints.join([people, people.mirrored()])
    person_ids = np.tile(real.person, 2)
    weights = np.tile([get_sample_weight(photo) for photo in real.photo], 2).astype(np.float32)
    # For each view, the row of the same person without augmentation, mirrored if the view is.
    originals = np.searchsorted(real.person, person_ids) + count * np.r_[real.mirrored, ~real.mirrored]
    augmented = np.flatnonzero(originals != np.arange(2 * count))
    tensors, groups = dict[str, torch.Tensor](), {}
    for name, spec in GROUPS.items():
        x = gather_features(people, spec.joints)
        x -= (mean := np.average(x, 0, weights))
        similar_poses = find_similar_poses(people, np.unique(originals), person_ids, spec.pose_joints)
        same_pose, same_scene = compute_rendered_covariances(rendered, spec.joints)
        signal = (1 - SAME_PERSON_WEIGHT) * compute_covariance(
            x, weights, *similar_poses
        ) + SAME_POSE_WEIGHT * same_pose
        signal += SAME_PERSON_WEIGHT * compute_covariance(x, weights, augmented, originals[augmented])
        total = compute_covariance(x, weights, slice(None), slice(None))
        matrix = solve_projection(total, signal, SAME_SCENE_WEIGHT * same_scene, spec.exponent)
        tensors |= {f"{name}.mean": torch.tensor(mean), f"{name}.metric": torch.tensor(matrix[:, : spec.width])}
        groups[name] = {"joints": spec.joints, "shares": spec.shortlist_weights, "short": spec.shortlist_width}
    return tensors, {"groups": groups, "training": {"views": count}}
