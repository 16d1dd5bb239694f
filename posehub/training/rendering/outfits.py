"""Dressed meshes for `renderer.render_people`."""

from dataclasses import replace

import numpy as np
import torch

from posehub.skeleton import Joint
from posehub.training.rendering import props
from posehub.training.rendering.clothes import ClothingGenerator, Outfit
from posehub.training.rendering.renderer import Meshes
from posehub.training.rendering.rig import BodyMeshes

POCKET_FRACTION = 0.03  # of outfits, whose hands are hidden
FULL_RESOLUTION_VERTICES = 5000  # a mesh with more has details that the cloth must be smoothed over


def _sample_outfit(clothing: ClothingGenerator, rng: np.random.Generator) -> Outfit:
    outfit = clothing.sample_outfit(rng)
    if len(outfit.vertices) > FULL_RESOLUTION_VERTICES:
        outfit = clothing.smooth_clothes(outfit, iterations=int(rng.integers(3, 16)))
    looseness = ((outfit.coverage[:, [0, 2]] / 0.02).clip(0, 1) * rng.random(2) ** 3 * 0.04).max(1)
    waves = np.sin(outfit.vertices @ rng.normal(0, 14, (3, 6)) + rng.uniform(0, 6, 6)).mean(1)
    offsets = (looseness * (0.6 + waves))[:, None] * clothing.compute_normals(outfit.vertices)
    outfit = replace(outfit, vertices=outfit.vertices + offsets)
    return clothing.hide_hands(outfit) if rng.random() < POCKET_FRACTION else outfit


def build_outfits(bodies: BodyMeshes, count: int, device: str = "cpu") -> tuple[Meshes, np.ndarray]:
    """Return `count` dressed meshes on `device`, always the same, and each one's index [count] in `bodies`."""
    clothing, rows = ClothingGenerator(bodies), []
    for index in range(count):
        outfit = _sample_outfit(clothing, np.random.default_rng(index))
        normals = clothing.compute_normals(outfit.vertices)
        face_points = bodies.keypoints[outfit.body_index, [Joint.LEFT_EYE, Joint.NOSE]]
        vertex_data = outfit.vertices.astype("f4"), normals.astype("f2"), outfit.coverage.astype("f2")
        rows.append((*vertex_data, outfit.is_drawn.astype(bool), face_points.astype("f4"), outfit.body_index))
    *arrays, body_indices = map(np.array, zip(*rows))
    faces = np.vstack([clothing.faces, props.build_faces() + len(clothing.skinning)]).astype(np.int64)
    tensors = (torch.from_numpy(array).to(device) for array in (*arrays, faces, clothing.skinning.astype("f4")))
    return Meshes(*tensors), body_indices
