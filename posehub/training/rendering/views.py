"""Rendered photos with true 3D, and a detector's output for them, on which lifters and matchers are trained."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from posehub import geometry, skeleton
from posehub.methods import Detector
from posehub.training.photos import (
    Detections,
    PersonView,
    augment_colors,
    detect_training_views,
    get_sample_weight,
    iter_labelled_photos,
    load_or_detect,
)
from posehub.training.rendering import props
from posehub.training.rendering.clothes import sample_materials
from posehub.training.rendering.outfits import build_outfits
from posehub.training.rendering.poses import PoseSampler, sample_cameras, straighten_limbs
from posehub.training.rendering.renderer import IMAGE_SIZE, render_people
from posehub.training.rendering.rig import load_meshes, pose_bodies

BODY_COUNT, OUTFIT_COUNT, BACKGROUND_COUNT = 200, 400, 1200
IMAGE_MARGIN = 40  # pixels of background around a rendered person
POSES_PER_SCENE = 4
RENDERED_PER_REAL_VIEW = 1.25


class SceneRenderer:
    """Renders people on the CPU, over backgrounds from the training photos in `data_directory`."""

    def __init__(self, data_directory: Path) -> None:
        self.bodies = load_meshes(BODY_COUNT)
        self.meshes, self.body_indices = build_outfits(self.bodies, OUTFIT_COUNT)
        photos = iter_labelled_photos(data_directory / "keypoints" / "coco_train.zip")
        self.backgrounds = [image for image, _ in itertools.islice(photos, BACKGROUND_COUNT)]

    def _sample_background(self, rng: np.random.Generator) -> Image.Image:
        """Return a square crop of a photo; a quarter of them are faded to black or white."""
        image, size = self.backgrounds[rng.integers(len(self.backgrounds))], (IMAGE_SIZE + 2 * IMAGE_MARGIN,) * 2
        side = min(image.size) * rng.uniform(0.02, 0.7)
        left, top = rng.random(2) * np.subtract(image.size, side)
        crop = image.resize(size, Image.Resampling.BILINEAR, (left, top, left + side, top + side))
        plain = Image.new("RGB", size, (int(rng.choice([0, 240])),) * 3)
        return Image.blend(crop, plain, rng.uniform(0.6, 1)) if rng.random() < 0.25 else crop

    def render_scene(
        self, poses: np.ndarray, rng: np.random.Generator
    ) -> list[tuple[Image.Image, np.ndarray, np.ndarray]]:
        """Render one new person, light and background in each of `poses` [B, 19, 3], in the camera's frame.

        Return each image with its `PersonView.box` and `PersonView.truth`, which is the true pose without perspective.
        """
        outfit, seed = rng.integers(len(self.body_indices), size=1), int(rng.integers(2**31))
        background, materials = np.asarray(self._sample_background(rng)), sample_materials(rng)
        texture = torch.tensor(np.asarray(self._sample_background(rng))).permute(2, 0, 1)[None]
        results = []
        for transforms, pose in zip(
            *pose_bodies(self.bodies, self.body_indices[outfit].repeat(len(poses)), poses, rng)
        ):
            arrays = transforms, pose, materials, np.zeros((props.VERTEX_COUNT, 3))
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(seed)  # the renderer draws the light and the textures' scales
                tensors = [torch.tensor(array[None], dtype=torch.float32) for array in arrays]
                rgba, xy, box = render_people(self.meshes, texture, torch.tensor(outfit), *tensors)
            layer = np.pad(rgba[0].permute(1, 2, 0).numpy(), [(IMAGE_MARGIN,) * 2] * 2 + [(0, 0)])
            pixels = (layer[..., :3] + background * (1 - layer[..., 3:] / 255)).clip(0, 255).astype(np.uint8)
            image_xy, image_box = ((x[0].numpy() + 1) * IMAGE_SIZE / 2 + IMAGE_MARGIN for x in (xy, box))
            pose = geometry.at_pelvis(pose)
            fitted = geometry.fit_over(pose[:, :2], image_xy, np.ones(skeleton.COUNT))
            depth = pose[:, 2] * fitted.std(0).sum() / pose[:, :2].std(0).sum()
            results.append((Image.fromarray(pixels), image_box, np.c_[fitted, np.full(skeleton.COUNT, 2), depth]))
        return results


def iter_rendered_views(data_directory: Path, photo_poses: np.ndarray, count: int) -> Iterator[PersonView]:
    """Yield about `count` views, always the same. Each two consecutive scenes show the same few poses.

    Views with the same `person` share only the pose. Views with the same `photo` share everything but the pose.
    """
    rng, renderer = np.random.default_rng(1), SceneRenderer(data_directory)
    group_count = max(1, count // (2 * POSES_PER_SCENE))
    pool = PoseSampler(data_directory, photo_poses).sample(group_count * POSES_PER_SCENE, rng)
    for group, poses in enumerate(pool.reshape(group_count, POSES_PER_SCENE, skeleton.COUNT, 3)):
        poses = np.array([geometry.turn_towards(pose, poses[0], np.ones(skeleton.COUNT)) for pose in poses])
        for scene, camera in enumerate(sample_cameras(2, rng), 2 * group):
            rendered = renderer.render_scene(poses @ camera, rng)
            for person, (image, box, truth) in enumerate(rendered, group * POSES_PER_SCENE):
                image = augment_colors(image, rng) if rng.random() < 0.5 else image
                box = box + rng.normal(0, 0.025, 4) * (box[2:] - box[:2]).max()
                yield PersonView(image, box, truth, person, False, f"rendered/{scene}")


def detect_rendered_views(data_directory: Path, detector: Detector) -> Detections:
    """Run `detector` on `iter_rendered_views`, some in the poses that it finds in the photos. The result is cached."""
    real = detect_training_views(data_directory, detector)
    people, repeats = real.people, np.array([get_sample_weight(photo) for photo in real.photo])
    assert people.depth is not None
    poses = geometry.at_pelvis(np.dstack([people.xy, people.depth]))
    poses = straighten_limbs(poses * skeleton.ADULT_BONES / geometry.bone_total(poses), people.xy)
    photo_poses = poses.repeat(repeats * people.visible[:, skeleton.LIMB_JOINTS].all(1), 0)
    views = partial(iter_rendered_views, data_directory, photo_poses, int(len(people) * RENDERED_PER_REAL_VIEW))
    return load_or_detect("rendered-torch", data_directory, detector, views)
