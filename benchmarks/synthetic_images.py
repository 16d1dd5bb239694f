"""Render the data set of `posehub benchmark`: python benchmarks/synthetic_images.py OUTPUT.npz

It needs the extra `training`. Other images need a new data set name, since results on them are not comparable.
"""

import io
import itertools
import zipfile
from collections import defaultdict
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from posehub import geometry
from posehub.files import atomic_write
from posehub.training.rendering.clothes import LAYERS, ClothingGenerator, Outfit
from posehub.training.rendering.rig import generate_meshes, pose_bodies
from posehub.training.rendering.shading import TEXTURE_SIZE, Appearance, Renderer
from synthetic_poses import ACTIVITIES, sample_pose_block

SEED = 2801  # training uses 0 and 1, so these bodies are new to the built-in methods
BODY_COUNT, BLOCKS_PER_ACTIVITY, CAMERA_COUNT = 48, 2, 3
IMAGE_SIZE, RENDER_SIZE, WEBP_QUALITY = 320, 480, 72


def draw_background(size: int, rng: np.random.Generator) -> Image.Image:
    """Return a square of `size` pixels with a colour gradient and slightly blurred rectangles."""
    colours = rng.uniform(50, 220, (3, 3, 1)) + rng.normal(0, 14, (3, 3, 3))
    image = Image.fromarray(colours.clip(0, 255).astype(np.uint8)).resize((size, size), Image.Resampling.BICUBIC)
    for _ in range(12):
        corner, colour = rng.uniform(-0.2, 1, 2) * size, rng.uniform(30, 230) + rng.normal(0, 22, 3)
        box = [*corner, *(corner + rng.uniform(0.1, 0.8, 2) ** 2 * size)]
        ImageDraw.Draw(image, "RGBA").rectangle(box, (*colour.clip(0, 255).astype(int).tolist(), 150))
    return image.filter(ImageFilter.GaussianBlur(size / 250))


def sample_cameras(rng: np.random.Generator) -> np.ndarray:
    """Return rotations [3, 3, 3] for row vectors, from the body's frame to cameras at least 45 degrees apart in yaw."""
    yaws = rng.uniform(-60, 60) + rng.choice([-1, 1]) * np.cumsum([0, *rng.uniform(45, 110, CAMERA_COUNT - 1)])
    angles = np.c_[rng.permutation(yaws), rng.uniform(-5, 25, CAMERA_COUNT), rng.normal(0, 2, CAMERA_COUNT)]
    return Rotation.from_euler("yxz", angles, degrees=True).inv().as_matrix()


def sample_outfit(clothing: ClothingGenerator, rng: np.random.Generator) -> Outfit:
    """Return a random body in random clothes that include a shirt."""
    while True:
        outfit = clothing.sample_outfit(rng)
        if (outfit.coverage[: len(clothing.meshes.skinning), LAYERS.index("top") - 1] > 0).any():
            return outfit


def render_sample(
    renderer: Renderer, pose: np.ndarray, rng: np.random.Generator
) -> tuple[Image.Image, np.ndarray, np.ndarray]:
    """Render a random person in `pose` [19, 3]. Return the image, the keypoints [19, 2] and the true pose [19, 3]."""
    outfit, light = sample_outfit(renderer.clothing, rng), geometry.unit(rng.normal((0, -0.6, -0.7), 0.35))
    appearance = Appearance(outfit, draw_background(TEXTURE_SIZE, rng), light, rng.uniform(0.5, 0.85))
    [transforms], [joints] = pose_bodies(renderer.clothing.meshes, np.array([outfit.body_index]), pose[None], rng, 0.5)
    distance = rng.uniform(3.5, 7)
    transforms[:, 2, 3] += distance
    projected = joints[:, :2] / (joints[:, 2:] + distance)
    side = np.ptp(projected, axis=0).max() * rng.uniform(1.1, 1.3) + 0.35 / distance
    centre = (projected.min(0) + projected.max(0)) / 2 + rng.uniform(-0.03, 0.03, 2) * side
    person = renderer.render(appearance, transforms, centre, side).resize((IMAGE_SIZE,) * 2, Image.Resampling.LANCZOS)
    image = draw_background(IMAGE_SIZE, rng)
    image.paste(person, mask=person)
    return image, ((projected - centre) / side + 0.5) * IMAGE_SIZE, geometry.at_pelvis(joints)


def write_dataset(renderer: Renderer, labels: list[str], output: Path) -> None:
    """Render the activities `labels` into `output`. Each image has its own body, clothes, light and background."""
    rng, columns, images = np.random.default_rng(SEED), defaultdict(list), {}
    for label, block in tqdm(list(itertools.product(labels, range(BLOCKS_PER_ACTIVITY))), mininterval=10):
        poses, group = sample_pose_block(ACTIVITIES[label], rng), f"{label}-{block}"
        for arms, legs in np.ndindex(2, 2):
            instant = f"{group}-{arms}{legs}"
            for camera, rotation in enumerate(sample_cameras(rng)):
                image, xy, pose = render_sample(renderer, poses[arms, legs] @ rotation, rng)
                image.save(encoded := io.BytesIO(), "WEBP", quality=WEBP_QUALITY)
                images[name := f"{instant}-{camera}.webp"] = encoded.getvalue()
                row = {"image": name, "xy": np.float32(xy), "pose": np.float32(pose), "camera": str(camera)}
                row |= {"instant": instant, "group": group, "label": label}
                for key, value in (row | {"arms": f"{group}-{arms}", "legs": f"{group}-{legs}"}).items():
                    columns[key].append(value)
    with atomic_write(output) as temporary:
        np.savez_compressed(temporary, **columns)
        with zipfile.ZipFile(temporary, "a") as archive:
            for name, content in images.items():
                archive.writestr(zipfile.ZipInfo(name), content)


@click.command()
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
def main(output: Path) -> None:
    clothing = ClothingGenerator(generate_meshes(BODY_COUNT, np.random.default_rng(SEED)))
    write_dataset(Renderer(clothing, RENDER_SIZE), list(ACTIVITIES), output)


if __name__ == "__main__":
    main()
