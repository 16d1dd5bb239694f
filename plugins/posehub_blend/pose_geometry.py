"""Geometric distances between poses, which weight errors along either camera's line of sight least."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from posehub import Keypoints, Poses, geometry
from posehub.skeleton import BODY, BODY_NAMES, BONE_NAMES, BONES, COUNT, joints

_IDENTITY = np.eye(COUNT, dtype=np.float32)
_GAZE = _IDENTITY[joints("nose")] - _IDENTITY[joints("ear")].mean(0)
_DIRECTIONS = np.vstack([BONES, _GAZE])
JOINT_COUNT, VECTOR_COUNT = len(BODY), len(BODY) + len(_DIRECTIONS)
DIRECTION_LENGTH = 0.3  # metres
# By the joint at which a bone ends. Short bones are mostly noise.
_BONE_WEIGHTS = {
    "elbow": 4,
    "wrist": 4,
    "knee": 2,
    "ankle": 2,
    "thorax": 2,
    "neck": 0,
    "top": 0.6,
    "hip": 0.4,
    "shoulder": 0.4,
}
_BONE_ENDS = [name.rpartition("_")[2] for name in BONE_NAMES]
VECTOR_WEIGHTS = np.array([1] * JOINT_COUNT + [_BONE_WEIGHTS[end] for end in _BONE_ENDS] + [1], np.float32)
_VECTOR_MASKS = np.array(
    [
        [name.endswith(ends) for name in (*BODY_NAMES, *BONE_NAMES, "gaze")]
        for ends in ("", ("elbow", "wrist"), ("knee", "ankle"))
    ],
    np.float32,
)  # [3, 32]: the whole body, the arms, the legs
MIN_CONFIDENCE = 0.15  # the weight of a joint that is not visible
DEPTH_VARIANCE = 4.0  # the extra variance of an estimate along the line of sight, relative to that across it
MAX_TILT = 0.44  # radians between the two cameras' vertical axes


def _list_pairs(same_side: list[tuple[str, str]], opposite_side: list[tuple[str, str]]) -> list[tuple[int, int]]:
    pairs = [(a, b) for first, second in same_side for a, b in zip(joints(first), joints(second) * 2)]
    pairs += [(a, b) for first, second in opposite_side for a, b in zip(joints(first), joints(second)[::-1])]
    return sorted({(min(pair), max(pair)) for pair in pairs})


# Pairs of joints that often touch, for which a few centimetres change the pose.
_HAND_CONTACTS = _list_pairs(
    [("wrist", "hip"), ("wrist", "nose"), ("wrist", "shoulder"), ("elbow", "hip")],
    [("wrist", "wrist"), ("wrist", "hip"), ("wrist", "elbow"), ("elbow", "elbow")],
)
_LEG_CONTACTS = _list_pairs(
    [("wrist", "knee"), ("wrist", "ankle")], [("ankle", "ankle"), ("knee", "knee"), ("ankle", "hip"), ("ankle", "knee")]
)
_CONTACTS = np.array(_HAND_CONTACTS + _LEG_CONTACTS)
_CONTACT_MASKS = np.array([np.ones(len(_CONTACTS)), np.arange(len(_CONTACTS)) < len(_HAND_CONTACTS)], np.float32)
CONTACT_OFFSET = 0.1  # metres, added before the logarithm
_FIELD_WIDTHS = (3 * VECTOR_COUNT, VECTOR_COUNT, 3, 3, len(_CONTACTS))
ROW_WIDTH = sum(_FIELD_WIDTHS)
_FIELD_COLUMNS = [slice(*bounds) for bounds in pairwise(accumulate(_FIELD_WIDTHS, initial=0))]
# [4, 32]: the keypoints on which each vector depends, repeated to fill the column. The gaze has the nose's weight.
_VECTOR_KEYPOINTS = np.column_stack(
    [np.resize(np.flatnonzero(row), 4) for row in (*BODY, *BONES, *_IDENTITY[joints("nose")])]
)
_IS_JOINT = (np.arange(VECTOR_COUNT) < JOINT_COUNT).astype(np.float32)
_UPRIGHT_SIGNS = np.array([{"knee": 1, "ankle": 1, "thorax": -1}.get(end, 0) for end in _BONE_ENDS], np.float32)
_LOG_OFFSETS = np.array([[1e-6]] * 3 + [[1e-4]] * 2, np.float32)  # added to the pose and the contact mean squares
MAX_BLOCK_PAIRS = 1024  # compared at once, so that the arrays stay in the CPU's cache


def _to_vector_weights(weights: np.ndarray) -> np.ndarray:
    """Return [..., 32]: for each vector, the minimum of its keypoints' `weights` [..., 19]."""
    return weights.take(_VECTOR_KEYPOINTS, -1).min(-2)


@dataclass(frozen=True)
class PoseGeometry:
    """The geometric embedding of N poses.

    vectors: [N, 3, 32] in metres in the camera's frame: the 16 body joints, then 15 bone directions and the gaze.
    confidence: [N, 32] in 0..1.
    facing: [N, 3], the direction of the torso's back in the camera's frame.
    gaze: [N, 3], the direction of the face in the torso's frame.
    contacts: [N, 24], the log distances between joints that often touch.
    """

    vectors: np.ndarray
    confidence: np.ndarray
    facing: np.ndarray
    gaze: np.ndarray
    contacts: np.ndarray

    @classmethod
    def from_poses(cls, people: Keypoints, poses: Poses) -> "PoseGeometry":
        """Embed `poses`, with the confidences of `people`."""
        pose, frame = poses.best, geometry.torso_frame(poses.best)
        directions = geometry.unit(_DIRECTIONS @ pose)
        separations = np.linalg.norm(pose[:, _CONTACTS[:, 0]] - pose[:, _CONTACTS[:, 1]], axis=-1)
        return cls(
            vectors=np.hstack([geometry.body(pose), directions * DIRECTION_LENGTH]).mT,
            confidence=_to_vector_weights(people.confidence).clip(MIN_CONFIDENCE),
            facing=frame[:, 2],
            gaze=np.einsum("nij,nj->ni", frame, directions[:, -1]),
            contacts=np.log(separations + CONTACT_OFFSET),
        )

    def to_rows(self) -> np.ndarray:
        """Return the fields concatenated as [N, ROW_WIDTH]."""
        vectors = self.vectors.reshape(-1, 3 * VECTOR_COUNT)
        return np.hstack([vectors, self.confidence, self.facing, self.gaze, self.contacts])

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "PoseGeometry":
        """Invert `to_rows`."""
        vectors, *other_fields = (rows[:, columns] for columns in _FIELD_COLUMNS)
        return cls(vectors.reshape(-1, 3, VECTOR_COUNT), *other_fields)

    def compute_uprightness(self) -> np.ndarray:
        """Return [N] in -1..1: the mean cosine of the thighs, the shins and the spine with the vertical."""
        return self.vectors[:, 1, JOINT_COUNT:-1] @ _UPRIGHT_SIGNS / DIRECTION_LENGTH / np.abs(_UPRIGHT_SIGNS).sum()


# Below, the gallery is the last axis of every array, which makes numpy several times faster.


def _align_vectors(
    queries: np.ndarray, query_weights: np.ndarray, gallery: np.ndarray, gallery_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Align each of `queries` [Q, 3, 32] to each of `gallery` [3, 32, G] by Procrustes, up to `MAX_TILT`.

    A vector's weight is the product of `query_weights` [Q, 32] and `gallery_weights` [32, G]. Return the residuals
    [3, Q, 32, G] and the queries' lines of sight [3, Q, G], both in the gallery's frames.
    """
    query_count, gallery_count = len(queries), gallery.shape[-1]
    # Joints are centered on their weighted mean, and directions are not. A fourth coordinate tells them apart.
    homogeneous = np.empty((4, query_count, VECTOR_COUNT), np.float32)
    homogeneous[:3], homogeneous[3] = queries.swapaxes(0, 1), _IS_JOINT
    weighted = (homogeneous * query_weights).reshape(-1, VECTOR_COUNT)
    moments = (weighted @ (gallery * gallery_weights)).reshape(3, 4, query_count, gallery_count)
    query_sums = ((weighted * _IS_JOINT) @ gallery_weights).reshape(4, query_count, gallery_count)
    total = query_sums[3] + geometry.TINY
    query_center, gallery_sum = query_sums[:3] / total, moments[:, 3]
    # The columns are the cross-covariance, the identity and the negated centre. All are rotated together, so that the
    # last four become the transform of a homogeneous vector.
    augmented = np.empty((3, 7, query_count, gallery_count), np.float32)
    augmented[:, :3] = moments[:, :3].swapaxes(0, 1) - query_center[:, None] * gallery_sum
    augmented[:, 3:6], augmented[:, 6] = _IDENTITY[:3, :3, None, None], -query_center
    geometry.turn_upright(augmented, MAX_TILT)
    augmented[:, 6] += gallery_sum / total
    residuals = homogeneous.transpose(1, 2, 0) @ augmented[:, 3:].swapaxes(1, 2)
    residuals -= gallery[:, None]
    return residuals, augmented[:, 5]


def _compute_squared_mahalanobis(residuals: np.ndarray, line_of_sight: np.ndarray) -> np.ndarray:
    """Return [Q, 32, G]: r' inv(S) r for the `residuals` r, with the covariance S = I + k (u u' + v v').

    u is the query's `line_of_sight` [3, Q, G], v is the gallery's (the z axis), and k is `DEPTH_VARIANCE`. S has the
    eigenvectors u + v and u - v, with the eigenvalues 1 + k (1 + u.v) and 1 + k (1 - u.v), which give its inverse.
    """
    query_depth, gallery_depth = np.einsum("cqjg,cqg->qjg", residuals, line_of_sight), residuals[2]
    squares = np.einsum("cqjg,cqjg->qjg", residuals, residuals)
    for combine in (np.add, np.subtract):
        eigenvalue = 1 + DEPTH_VARIANCE * combine(1, line_of_sight[2, :, None])
        term = combine(query_depth, gallery_depth)
        term *= term
        term *= DEPTH_VARIANCE / 2 / eigenvalue
        squares -= term
    return squares


def _compute_log_rms(sums: np.ndarray, totals: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Return the log of the root of `sums` / `totals` + `offset`; NaN where the total weight is 0."""
    return np.where(totals > 0, np.log(np.maximum(sums, 0) / np.maximum(totals, geometry.TINY) + offset) / 2, np.nan)


def compare_poses(
    queries: PoseGeometry, gallery: PoseGeometry, part_weights: np.ndarray | None
) -> dict[str, np.ndarray]:
    """Return the ranker's geometric and context inputs [Q, G] by name, over the joints in `part_weights` [19]."""
    part_weights = np.ones(COUNT, np.float32) if part_weights is None else part_weights
    query_weights = queries.confidence * (VECTOR_WEIGHTS * _to_vector_weights(part_weights))
    query_masks, contact_masks = _VECTOR_MASKS * query_weights[:, None], _CONTACT_MASKS * part_weights[_CONTACTS].min(1)
    shape = len(queries.vectors), len(gallery.vectors)
    sums, totals = np.empty((2, shape[0], 5, shape[1]), np.float32)
    totals[:, 3:] = contact_masks.sum(1, keepdims=True)
    column_count = max(1, min(shape[1], MAX_BLOCK_PAIRS // 2))
    row_count = MAX_BLOCK_PAIRS // column_count
    for start in range(0, shape[1], column_count):
        columns = slice(start, start + column_count)
        vectors = gallery.vectors[columns].transpose(1, 2, 0).copy()
        confidence, contacts = gallery.confidence[columns].T.copy(), gallery.contacts[columns].T.copy()
        totals[:, :3, columns] = query_masks @ confidence
        for rows in (slice(first, first + row_count) for first in range(0, shape[0], row_count)):
            aligned = _align_vectors(queries.vectors[rows], query_weights[rows], vectors, confidence)
            sums[rows, :3, columns] = query_masks[rows] @ (_compute_squared_mahalanobis(*aligned) * confidence)
            sums[rows, 3:, columns] = contact_masks @ np.square(contacts - queries.contacts[rows, :, None])
    distances = _compute_log_rms(sums, totals, _LOG_OFFSETS).swapaxes(0, 1)
    gaze = np.sqrt(geometry.squared_distances(queries.gaze, gallery.gaze))
    return dict(zip(("pose", "arm_pose", "leg_pose", "contacts", "hand_contacts"), distances)) | {
        "gaze": gaze if part_weights[joints("nose")].all() else np.full(shape, np.nan),
        "view_angle": np.arccos((queries.facing @ gallery.facing.T).clip(-1, 1)),
        "uprightness": np.broadcast_to(queries.compute_uprightness()[:, None], shape),
    }
