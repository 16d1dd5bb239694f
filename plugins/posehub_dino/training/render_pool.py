"""A ring buffer of rendered people on the training device, which is renewed while training draws from it."""

from pathlib import Path

import numpy as np
import torch

from posehub import skeleton
from posehub.training.rendering import props
from posehub.training.rendering.clothes import LAYERS, sample_materials
from posehub.training.rendering.drawings import convert_to_drawings
from posehub.training.rendering.outfits import build_outfits
from posehub.training.rendering.poses import PoseSampler, sample_cameras
from posehub.training.rendering.renderer import IMAGE_SIZE, render_people
from posehub.training.rendering.rig import load_meshes, pose_bodies
from posehub_dino.training.datasets import PersonDataset, SceneDataset

MAX_BODY_COUNT, TEXTURE_COUNT = 96, 64
STATUE_FRACTION = 0.03
# Marble, stone, bronze, gold, verdigris and silver.
STATUE_COLORS = np.array([(88, 86, 80), (55, 53, 50), (30, 22, 14), (85, 65, 25), (30, 48, 42), (70, 72, 78)]) / 100


def _sample_batch_materials(has_prop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return materials [B, 6, 5]. Most props, which use the shoes' material, are dark; a statue has one material."""
    materials = np.array([sample_materials(rng) for _ in has_prop])
    materials[has_prop & (rng.random(len(has_prop)) < 0.7), LAYERS.index("shoes"), :4] *= 0.25
    for row in np.flatnonzero(rng.random(len(has_prop)) < STATUE_FRACTION):
        materials[row, :, :3] = rng.choice(STATUE_COLORS) * rng.uniform(0.7, 1.1)
        materials[row, :, 3] = rng.random() ** 3 * 0.6
    return materials


class RenderPool:
    """Holds `people`: `chunk_count` chunks of `chunk_size` renderings, textured with crops of `scenes`."""

    def __init__(
        self, data_directory: Path, scenes: SceneDataset, outfit_count: int, chunk_size: int, chunk_count: int
    ) -> None:
        self.scenes, self.chunk_size, self.chunk_count, self.next_chunk = scenes, chunk_size, chunk_count, 0
        self.device = scenes.boxes.device
        self.bodies = load_meshes(min(outfit_count, MAX_BODY_COUNT), full_resolution=True)
        self.meshes, self.body_indices = build_outfits(self.bodies, outfit_count, str(self.device))
        self.pose_sampler = PoseSampler(data_directory, np.zeros((0, skeleton.COUNT, 3)))
        size = chunk_size * chunk_count
        with self.device:
            self.pixels = torch.zeros(size, 4, IMAGE_SIZE, IMAGE_SIZE, dtype=torch.uint8)
            labels = torch.tensor([0, 0, 2, torch.nan]).repeat(size, skeleton.COUNT, 1)
            labels[:, skeleton.FACE, 2] = -1  # unknown, since the labels of photos omit a face that is turned away
            poses, ones = torch.zeros(size, skeleton.COUNT, 3), torch.ones(size)
            self.people = PersonDataset(self.pixels, labels, torch.zeros(size, 4), poses, ones, ones, ones == 0)

    @torch.no_grad()
    def render_chunk(self) -> None:
        """Replace the oldest chunk with new people. The randomness comes from torch's global generator."""
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        poses, cameras = self.pose_sampler.sample(self.chunk_size, rng), sample_cameras(self.chunk_size, rng)
        prop_vertices, anchors = props.add_props(poses, rng)
        outfits = rng.integers(len(self.body_indices), size=self.chunk_size)
        transforms, keypoints = pose_bodies(self.bodies, self.body_indices[outfits], poses @ cameras, rng, 1.3)
        materials = _sample_batch_materials(prop_vertices.any((1, 2)), rng)
        arrays = transforms, keypoints, materials, prop_vertices @ cameras + anchors[:, None] @ keypoints
        rows, people = slice(self.next_chunk * self.chunk_size, (self.next_chunk + 1) * self.chunk_size), self.people
        with self.device:
            tensors = [torch.tensor(array, dtype=torch.float32) for array in arrays]
            textures = self.scenes.pixels[torch.randint(len(self.scenes.pixels), (min(TEXTURE_COUNT, len(poses)),))]
            pixels, xy, people.boxes[rows] = render_people(self.meshes, textures, torch.tensor(outfits), *tensors)
            people.poses[rows] = tensors[1] - tensors[1][:, skeleton.HIPS].mean(1, keepdim=True)
            people.is_drawing[rows] = convert_to_drawings(pixels, xy, people.poses[rows])
        self.pixels[rows], people.labels[rows, :, :2] = pixels, xy
        self.next_chunk = (self.next_chunk + 1) % self.chunk_count
