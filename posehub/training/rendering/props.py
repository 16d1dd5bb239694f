"""Wheelchairs and barbells: four rings and three quads, placed around a pose. Metres, y down."""

import numpy as np

from posehub import geometry, skeleton
from posehub.skeleton import Joint

WHEELCHAIR_FRACTION, BARBELL_FRACTION = 0.03, 0.04  # of upright poses
SEGMENTS = 20
_ANGLES = np.arange(SEGMENTS) * 2 * np.pi / SEGMENTS
RING_COUNT, QUAD_COUNT = 4, 3  # each wheel or plate has a face and a rim
VERTEX_COUNT = RING_COUNT * 2 * SEGMENTS + QUAD_COUNT * 4


def build_faces() -> np.ndarray:
    """Return the triangles [F, 3] of a prop's `VERTEX_COUNT` vertices."""
    a = np.arange(SEGMENTS)
    b = np.roll(a, -1)
    ring = np.c_[a, b, a + SEGMENTS, b, b + SEGMENTS, a + SEGMENTS].reshape(-1, 3)
    rings = [ring + index * 2 * SEGMENTS for index in range(RING_COUNT)]
    quads = [np.array([[0, 1, 2], [1, 3, 2]]) + RING_COUNT * 2 * SEGMENTS + 4 * index for index in range(QUAD_COUNT)]
    return np.vstack(rings + quads)


def _build_wheels(half_track: float, inner: float, outer: float, thickness: float) -> np.ndarray:
    parts = []
    for side in (1, -1):
        for x, radius in ((0, inner), (0, outer), (0, outer), (thickness, outer)):
            parts.append(
                np.c_[np.full(SEGMENTS, side * (half_track + x)), radius * np.cos(_ANGLES), radius * np.sin(_ANGLES)]
            )
    return np.vstack(parts)


def _build_quad(half_width: float, start: tuple[float, float], end: tuple[float, float]) -> np.ndarray:
    return np.array([[x, *yz] for yz in (start, end) for x in (-half_width, half_width)])


def _build_wheelchair(rng: np.random.Generator) -> np.ndarray:
    radius, half_width = rng.uniform(0.26, 0.32), rng.uniform(0.19, 0.25)
    wheels = _build_wheels(half_width + 0.04, radius - rng.uniform(0.03, 0.08), radius, 0.04) + np.array(
        [0, 0.28, 0.05]
    )
    backrest = _build_quad(half_width, (rng.uniform(0.1, 0.35), 0.15), (-rng.uniform(0.15, 0.45), 0.21))
    seat = _build_quad(half_width, (0.11, 0.16), (0.11, -0.3))
    footrest = _build_quad(half_width * 0.8, (0.56, -0.35), (0.56, -0.55))
    return np.vstack([wheels, backrest, seat, footrest])


def _build_barbell(rng: np.random.Generator) -> np.ndarray:
    half_length = rng.uniform(0.45, 0.7)
    plates = _build_wheels(half_length, 0.025, rng.uniform(0.15, 0.26), rng.uniform(0.03, 0.15))
    bars = [_build_quad(half_length + 0.3, (-y, -z), (y, z)) for y, z in ((0.015, 0), (0, 0.015), (0.01, 0.01))]
    return np.vstack([plates, *bars])


def add_props(poses: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Give a few of the upright `poses` [B, 19, 3] a barbell, or a wheelchair, in which they are seated in place.

    Return the vertices [B, V, 3], zero for no prop, and the keypoint weights [B, 19] of the point they are relative to.
    """
    vertices, anchors = np.zeros((len(poses), VERTEX_COUNT, 3)), np.zeros((len(poses), skeleton.COUNT))
    anchors[:, skeleton.HIPS] = 0.5
    frames, uniform = geometry.torso_frame(poses), rng.random(len(poses))
    for row in np.flatnonzero((uniform < WHEELCHAIR_FRACTION + BARBELL_FRACTION) & (frames[:, 1, 1] > 0.6)):
        left = geometry.unit(frames[row, 0] * (1, 0, 1))
        frame = np.array([left, (0, 1, 0), np.cross(left, (0, 1, 0))])
        if uniform[row] < WHEELCHAIR_FRACTION:
            for hip, knee, ankle in (skeleton.joints("hip", "knee", "ankle")[side::2] for side in (0, 1)):
                poses[row, knee] = poses[row, hip] + 0.42 * geometry.unit(rng.normal((0, 0.05, -1), 0.08)) @ frame
                poses[row, ankle] = poses[row, knee] + 0.42 * geometry.unit(rng.normal((0, 1, -0.1), 0.12)) @ frame
            vertices[row] = _build_wheelchair(rng) @ frame
        else:
            vertices[row], anchors[row] = _build_barbell(rng) @ frame, 0
            anchors[row, skeleton.SHOULDERS if rng.random() < 0.6 else [Joint.LEFT_WRIST, Joint.RIGHT_WRIST]] = 0.5
    return vertices, anchors
