"""Random skin, hair and clothes.

Clothes are coloured regions of the body mesh, offset along its normals. Skirts and long hair are separate tubes.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse

from posehub.geometry import unit
from posehub.skeleton import Joint
from posehub.training.rendering.rig import PART_INDICES, PARTS, BodyMeshes

LAYERS = ("skin", "bottom", "shoes", "top", "front", "hair")  # later layers cover earlier ones
TUBE_RINGS, TUBE_SEGMENTS = 5, 14  # the vertex grid of a tube
DARK_SKIN, LIGHT_SKIN = np.array([0.27, 0.17, 0.12]), np.array([0.96, 0.78, 0.68])
PALM_LENGTH = 0.09  # metres from the wrist to the knuckles
_TUBE_POSITION = np.linspace(0, 1, TUBE_RINGS).repeat(TUBE_SEGMENTS)
_TUBE_ANGLE = np.tile(np.arange(TUBE_SEGMENTS) * 2 * np.pi / TUBE_SEGMENTS, TUBE_RINGS)


@dataclass(frozen=True)
class Outfit:
    """The dressed mesh, in the rest pose, of the body at `body_index`.

    vertices: [V, 3].
    coverage: [V, 5], positive where each of `LAYERS` after the skin covers the vertex.
    materials: [6, 5], each layer's RGB in 0..1, texture strength and fold strength.
    is_drawn: [V] booleans, false for the vertices of an unused tube.
    """

    body_index: int
    vertices: np.ndarray
    coverage: np.ndarray
    materials: np.ndarray
    is_drawn: np.ndarray


def _build_tube_faces(first_vertex: int) -> np.ndarray:
    grid = first_vertex + np.arange(TUBE_RINGS * TUBE_SEGMENTS).reshape(TUBE_RINGS, TUBE_SEGMENTS)
    next_segment = np.roll(grid, -1, 1)
    return np.dstack([grid[:-1], next_segment[:-1], grid[1:], next_segment[:-1], next_segment[1:], grid[1:]]).reshape(
        -1, 3
    )


def _build_tube_skinning(**part_weights: np.ndarray) -> np.ndarray:
    weights = np.zeros((TUBE_RINGS * TUBE_SEGMENTS, len(PARTS)))
    for name, weight in part_weights.items():
        weights[:, PART_INDICES[name]] = weight
    return weights


def _sample_fabric(rng: np.random.Generator) -> np.ndarray:
    saturation = rng.random() ** 2
    color = rng.random(3) * saturation + rng.random() ** 1.8 * (1 - saturation)
    return np.r_[color, rng.random() * (rng.random() < 0.3), rng.random()]


def sample_materials(rng: np.random.Generator) -> np.ndarray:
    """Return random `Outfit.materials` [6, 5]."""
    skin = np.r_[DARK_SKIN + (LIGHT_SKIN - DARK_SKIN) * rng.random() ** 0.6, 0, 0.05]
    hair = np.r_[np.array([0.75, 0.58, 0.38]) * (0.06 + rng.random() ** 4), 0, 1]
    top = _sample_fabric(rng)
    bottom = (
        top if rng.random() < 0.15 else _sample_fabric(rng) * ([0.4, 0.4, 0.5, 0.3, 1] if rng.random() < 0.4 else 1)
    )
    return np.array([skin, bottom, _sample_fabric(rng), top, _sample_fabric(rng), hair])


class ClothingGenerator:
    """Generates outfits for `meshes`. `faces` and `skinning` cover the body, then the skirt, then the long hair."""

    def __init__(self, meshes: BodyMeshes) -> None:
        self.meshes, count = meshes, len(meshes.skinning)
        self.faces = np.vstack(
            [meshes.faces, _build_tube_faces(count), _build_tube_faces(count + TUBE_RINGS * TUBE_SEGMENTS)]
        )
        legs, left = (_TUBE_POSITION * 2.5).clip(0, 1), (0.5 + np.cos(_TUBE_ANGLE)).clip(0, 1)
        skirt = _build_tube_skinning(**{"pelvis": 1 - legs, "thigh.L": legs * left, "thigh.R": legs * (1 - left)})
        self.skinning = np.vstack(
            [meshes.skinning, skirt, _build_tube_skinning(head=1 - _TUBE_POSITION, chest=_TUBE_POSITION)]
        )
        corners = self.faces.ravel(), np.arange(len(self.faces)).repeat(3)
        self._vertex_faces = scipy.sparse.csr_array((np.ones(self.faces.size), corners))
        self._arm_weights, self._hand_weights = (
            self._sum_skinning_weights("arm", "forearm", "hand"),
            self._sum_skinning_weights("hand"),
        )
        self._head_weights = self._sum_skinning_weights("head", "neck")
        tubes = np.zeros((2 * TUBE_RINGS * TUBE_SEGMENTS, 3))
        self._rest_normals = [self.compute_normals(np.vstack([body, tubes]))[:count] for body in meshes.vertices]

    def _sum_skinning_weights(self, *parts: str) -> np.ndarray:
        """Return each body vertex's total skinning weight [V] for the named `parts`, on both sides."""
        return self.meshes.skinning[
            :, [index for name, index in PART_INDICES.items() if name.partition(".")[0] in parts]
        ].sum(1)

    def compute_normals(self, vertices: np.ndarray) -> np.ndarray:
        """Compute the unit normals [V, 3] of a dressed body's `vertices`."""
        a, b, c = (vertices.take(corner, 0) for corner in self.faces.T)
        return unit(self._vertex_faces @ np.cross(b - a, c - a) * 1e4)

    def hide_hands(self, outfit: Outfit) -> Outfit:
        """Return `outfit` with the hands collapsed towards the wrists, as if they were in pockets."""
        vertices, wrists = (
            outfit.vertices.copy(),
            self.meshes.keypoints[outfit.body_index, [Joint.LEFT_WRIST, Joint.RIGHT_WRIST]],
        )
        body = vertices[: len(self._hand_weights)]
        body += (np.where(body[:, :1] > 0, *wrists) - body) * (self._hand_weights[:, None] > 0.5) * 0.85
        return replace(outfit, vertices=vertices)

    def _smooth_shirt_front(self, outfit: Outfit) -> np.ndarray:
        """Return the vertices of `outfit` with the shirt's front on a polynomial surface fitted to the torso."""
        vertices, count = outfit.vertices.copy(), len(self._arm_weights)
        (x, y, z), keypoints = vertices[:count].T, self.meshes.keypoints[outfit.body_index]
        shoulder, hip = keypoints[[Joint.LEFT_SHOULDER, Joint.LEFT_HIP]]
        down, across = (y - shoulder[1]) / (hip[1] - shoulder[1]), x / shoulder[0]
        blend_weights = np.interp(down, (-0.05, 0.1, 0.7, 0.95), (0, 1, 1, 0)) * (1 - 2 * self._arm_weights).clip(0)
        blend_weights *= np.interp(z - shoulder[2], (-0.07, -0.02), (1, 0))
        terms = np.stack([down**i * across ** (2 * j) for i in range(3) for j in range(3)], 1)
        surface = terms @ np.linalg.lstsq(terms[blend_weights > 0.5], z[blend_weights > 0.5])[0]
        z += blend_weights * (surface - z)
        return vertices

    def smooth_clothes(self, outfit: Outfit, iterations: int = 14) -> Outfit:
        """Apply `iterations` of Laplacian smoothing to the clothes of `outfit`, hiding details such as toes."""
        adjacency = self._vertex_faces @ self._vertex_faces.T
        averaging = scipy.sparse.diags_array(1 / adjacency.sum(1).clip(1)) @ adjacency
        covered = (outfit.coverage[:, :3].max(1, keepdims=True) / 0.03).clip(0, 1)
        vertices = self._smooth_shirt_front(outfit)
        for _ in range(iterations):
            vertices = vertices + covered * (averaging @ vertices - vertices)
        # undo the shrinkage
        return replace(outfit, vertices=vertices + self.compute_normals(vertices) * covered * 0.012)

    def _sample_coverage(self, body_index: int, waist: float, rng: np.random.Generator, simple: bool) -> np.ndarray:
        """Sample `Outfit.coverage` for the body's own vertices, as the approximate distance in metres from each hem."""
        (x, y, z), keypoints = self.meshes.vertices[body_index].T, self.meshes.keypoints[body_index]
        hip, ankle, eye = keypoints[[Joint.LEFT_HIP, Joint.LEFT_ANKLE, Joint.LEFT_EYE]]
        shoulder, wrist, neck = keypoints[[Joint.LEFT_SHOULDER, Joint.LEFT_WRIST, Joint.NECK]]
        is_arm = self._arm_weights > 0.5
        trouser_hem = hip[1] + (ankle[1] - hip[1]) * rng.choice(
            [0.4, 1, 1] if simple else [0.15, 0.4, 0.75, 1, 1, 1, 1]
        )
        bottom = np.where(is_arm, -1, np.minimum(y - waist, trouser_hem - y))
        shoes = y - ankle[1] + rng.uniform(-0.02, 0.07) if rng.random() < 0.75 or simple else np.full_like(y, -1)
        sleeve = np.linalg.norm(wrist - shoulder) * rng.choice([0, 0.35, 0.35, 0.7, 0.98, 0.98])
        along_arm = np.linalg.norm(np.c_[abs(x), y, z] - shoulder, axis=1)
        neckline = np.linalg.norm(np.c_[x, (y - neck[1]).clip(0), z - neck[2] + 0.02], axis=1) - rng.uniform(0.07, 0.12)
        shirt_hem = waist + (0.07 if simple else rng.choice([-0.17, 0, 0.05, 0.1, 0.15, 0.2]))
        trunk = np.minimum(np.minimum(shirt_hem - y, neckline), y - neck[1])
        top = np.where(is_arm, sleeve - along_arm, trunk) - (rng.random() < 0.05 and not simple)
        open_front = np.minimum(np.minimum(rng.uniform(0.01, 0.08) - abs(x), -z), top) - (rng.random() > 0.3 or simple)
        hairline = eye[1] - 0.05 + (z - eye[2] - 0.04).clip(0) * rng.uniform(0.9, 2.5)
        hair = np.minimum(hairline - y, self._head_weights - 0.5)
        return np.c_[bottom, shoes, top, open_front, hair]

    def _curl_fingers(self, body_index: int, rng: np.random.Generator) -> np.ndarray:
        """Return the body's vertices with the fingers shortened by a random amount, up to a fist."""
        vertices, keypoints = self.meshes.vertices[body_index], self.meshes.keypoints[body_index]
        wrist = np.where(vertices[:, :1] > 0, keypoints[Joint.LEFT_WRIST], keypoints[Joint.RIGHT_WRIST])
        finger_length = (np.linalg.norm(vertices - wrist, axis=1) - PALM_LENGTH).clip(0) * (self._hand_weights > 0.5)
        return vertices - unit(vertices - wrist) * finger_length[:, None] * rng.uniform(0, 0.9)

    def sample_outfit(self, rng: np.random.Generator, simple: bool = False) -> Outfit:
        """Sample a body and an outfit. A `simple` outfit is a smooth shirt, trousers or shorts, and shoes."""
        body_index = int(rng.integers(len(self.meshes.vertices)))
        hip, ankle, ear = self.meshes.keypoints[body_index, [Joint.LEFT_HIP, Joint.LEFT_ANKLE, Joint.LEFT_EAR]]
        waist = hip[1] - rng.uniform(0.02, 0.16)
        coverage = self._sample_coverage(body_index, waist, rng, simple)
        looseness = [rng.random() ** 1.5 * 0.03, 0.012, rng.random() ** 1.5 * 0.035, 0, rng.uniform(0.003, 0.025)]
        thickness = ((coverage > 0) * looseness).max(1) * (0.4 if simple else rng.uniform(0.7, 1.3, len(coverage)))
        vertices = self._curl_fingers(body_index, rng) + self._rest_normals[body_index] * thickness[:, None]

        flare = (
            _TUBE_POSITION**0.5 * rng.uniform(0.06, 0.15) + rng.normal(0, 0.01, len(_TUBE_POSITION)) * _TUBE_POSITION
        )
        radius, length = hip[0] + 0.055 + flare, (ankle[1] - hip[1]) * rng.uniform(0.3, 0.85)
        skirt = np.c_[
            radius * np.cos(_TUBE_ANGLE), waist + _TUBE_POSITION * length, radius * np.sin(_TUBE_ANGLE) * 0.8 - 0.02
        ]
        radius, length = 0.085 + 0.02 * np.sin(3 * _TUBE_POSITION), rng.uniform(0.15, 0.42)
        behind = ear[2] + 0.04 + 0.22 * length * _TUBE_POSITION
        hair = np.c_[
            radius * np.cos(_TUBE_ANGLE),
            ear[1] - 0.06 + _TUBE_POSITION * length,
            behind + radius * np.sin(_TUBE_ANGLE) * 0.7,
        ]
        layers = [rng.choice(["top", "bottom"])] * len(skirt) + ["hair"] * len(hair)
        tube_coverage = np.where(np.array(layers)[:, None] == LAYERS[1:], 1, -1)
        is_drawn = np.repeat(
            [True, *(rng.random(2) < (0.12, 0.3)) * (not simple)], [len(vertices), len(skirt), len(hair)]
        )
        vertices, coverage = np.vstack([vertices, skirt, hair]), np.vstack([coverage, tube_coverage])
        return Outfit(body_index, vertices, coverage, sample_materials(rng), is_drawn)
