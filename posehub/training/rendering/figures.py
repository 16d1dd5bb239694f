"""Renders the built-in gallery and runs the bundled detector on it: python -m posehub.training.rendering.figures"""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from tqdm import tqdm

from posehub import geometry
from posehub.media import read_photo
from posehub.methods import registry
from posehub.methods.validation import detect_in_boxes
from posehub.structures import Keypoints
from posehub.synthetic import builtin_gallery
from posehub.synthetic.pose_templates import CLASS_TEMPLATES, OTHER_TEMPLATES
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation, sample_pose
from posehub.training.rendering.clothes import ClothingGenerator
from posehub.training.rendering.rig import load_meshes, pose_bodies
from posehub.training.rendering.shading import TEXTURE_SIZE, Appearance, Renderer

IMAGE_SIZE, RENDER_SIZE = 512, 768  # pixels; rendered larger and downscaled, for antialiasing
BODY_COUNT, CAMERA_DISTANCE = 60, 5.5  # the distance is in metres
POSES_PER_CLASS, POSES_PER_OTHER_TEMPLATE = 36, 10
CAMERA_YAWS = (0, 45, -75)  # degrees, relative to the pose's own camera
STEEP_POSES_PER_TEMPLATE = 2
STEEP_CAMERA_PITCHES = {"camera_above": 55, "camera_below": -35}  # degrees
TAKES = CLASS_TEMPLATES | {f"other_{n:02}": template for n, template in enumerate(OTHER_TEMPLATES)}
EXAMPLE_TEMPLATE_INDICES = (14, 6, 4, 15, 1, 16)  # indices into the pose templates
BACKGROUND_COLORS = ("#e9edf4", "#f3ece2", "#e6f0ea", "#f1e9ef", "#dfe6ee")
SHIRT_COLORS = (
    np.array([[217, 95, 75], [63, 136, 197], [233, 180, 76], [79, 157, 105], [142, 107, 191], [58, 167, 163]]) / 255
)


class GalleryRenderer:
    """Renders people against plain, bright backgrounds."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.meshes = rng, load_meshes(BODY_COUNT, full_resolution=True)
        self.clothing = ClothingGenerator(self.meshes)
        self.renderer = Renderer(self.clothing, RENDER_SIZE)

    def _sample_appearance(self) -> Appearance:
        rng, outfit = self.rng, self.clothing.smooth_clothes(self.clothing.sample_outfit(self.rng, simple=True))
        outfit.materials[:, 3:] *= (0, 0.35)  # no texture, and soft folds
        outfit.materials[3, :3] = rng.choice(SHIRT_COLORS) * rng.uniform(0.75, 1.05)
        outfit.materials[1, :3] = rng.uniform(0.16, 0.4) * rng.choice([(0.8, 0.95, 1.35), (1, 1, 1), (1.2, 1, 0.8)])
        outfit.materials[2, :3] = rng.choice([0.12, 0.2, 0.85])
        light_direction = geometry.unit(rng.normal((-0.35, -0.55, -0.8), 0.1))
        return Appearance(outfit, Image.new("RGB", (TEXTURE_SIZE, TEXTURE_SIZE), "grey"), light_direction, ambient=0.68)

    def _render_background(self, shadows: np.ndarray, heights: np.ndarray, radius: float) -> Image.Image:
        """Render a background with a soft shadow of `radius` at each of `shadows` [19, 2], in image fractions.

        A shadow fades with its joint's entry in `heights` [19], in metres above the ground.
        """
        mask = Image.new("L", (100, 100))
        for (x, y), height in sorted(zip((shadows * 100).tolist(), heights), key=lambda spot: -spot[1]):
            box = [x - 100 * radius, y - 25 * radius, x + 100 * radius, y + 25 * radius]
            ImageDraw.Draw(mask).ellipse(box, int(25 + 70 * np.exp(-2.5 * height)))
        image = Image.new("RGB", mask.size, str(self.rng.choice(BACKGROUND_COLORS)))
        image.paste("#39404d", mask=mask.filter(ImageFilter.GaussianBlur(1.8)))
        return image.resize((IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.BICUBIC)

    def render_person(
        self, figure: SyntheticPose, yaw: float, hands_in_pockets: bool = False
    ) -> tuple[bytes, np.ndarray]:
        """Render a new person in the pose `figure`, from `yaw` degrees. Return the WebP file and the box [4]."""
        appearance, camera = self._sample_appearance(), build_axis_rotation("y", yaw) @ figure.camera
        if hands_in_pockets:
            appearance = replace(appearance, outfit=self.clothing.hide_hands(appearance.outfit))
        body_indices, poses = np.array([appearance.outfit.body_index]), (figure.pose @ camera)[None]
        [transforms], [points] = pose_bodies(self.meshes, body_indices, poses, self.rng, extremity_noise=0.25)
        transforms[:, 2, 3] += CAMERA_DISTANCE
        upright = points @ camera.T
        ground = upright[:, 1].max() + 0.08 + figure.height
        points_and_shadows = np.array([points, np.where([0, 1, 0], ground, upright) @ camera])
        projected, shadows = points_and_shadows[..., :2] / (points_and_shadows[..., 2:] + CAMERA_DISTANCE)
        extent = np.vstack([projected, shadows[upright[:, 1].argmax()]])
        center, side = (
            (extent.min(0) + extent.max(0)) / 2,
            max(np.ptp(extent, axis=0).max() + 0.48 / CAMERA_DISTANCE, 0.24),
        )
        person = self.renderer.render(appearance, transforms, center, side).resize(
            (IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.LANCZOS
        )
        image = self._render_background(
            (shadows - center) / side + 0.5, ground - upright[:, 1], 0.2 / CAMERA_DISTANCE / side
        )
        image.paste(person, mask=person)
        image.save(buffer := io.BytesIO(), "WEBP", quality=78)
        return buffer.getvalue(), np.array(person.getbbox(), float)


def render_takes(renderer: GalleryRenderer) -> Iterator[tuple[str, bytes, np.ndarray]]:
    """Yield each gallery image's name, file and box. Every camera sees another person, so only the pose can match."""
    for take, template in TAKES.items():
        for instant in range(POSES_PER_CLASS if take in CLASS_TEMPLATES else POSES_PER_OTHER_TEMPLATE):
            figure = sample_pose(template, renderer.rng)
            for camera, yaw in enumerate(CAMERA_YAWS, 1):
                yield (
                    f"{take}/camera_{camera}/{instant:02}.webp",
                    *renderer.render_person(figure, yaw, take == "hands_in_pockets"),
                )


def render_steep_takes(renderer: GalleryRenderer) -> Iterator[tuple[str, bytes, np.ndarray]]:
    """Yield further instants of each take, as `render_takes` does, from cameras above and below the person."""
    for take, template in TAKES.items():
        for instant in range(POSES_PER_CLASS, POSES_PER_CLASS + STEEP_POSES_PER_TEMPLATE):
            figure = sample_pose(template, renderer.rng)
            for camera, pitch in STEEP_CAMERA_PITCHES.items():
                rotation = build_axis_rotation("y", renderer.rng.uniform(-60, 60)) @ build_axis_rotation("x", pitch)
                image = renderer.render_person(replace(figure, camera=rotation), 0, take == "hands_in_pockets")
                yield f"{take}/{camera}/{instant:02}.webp", *image


def _pack_keypoints(people: Keypoints) -> bytes:
    """Serialize `people` as an .npz file, without heatmap samples and with the features quantized to int8."""
    assert people.features is not None
    step = np.abs(people.features).max((1, 2), keepdims=True) / 63
    arrays: dict[str, Any] = replace(people, samples=None).arrays()
    arrays |= {"features": (people.features / step).round().astype(np.int8), "features_step": step}
    np.savez_compressed(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _render_images() -> list[tuple[str, bytes, np.ndarray]]:
    renderer, templates = GalleryRenderer(np.random.default_rng(0)), [*CLASS_TEMPLATES.values(), *OTHER_TEMPLATES]
    examples = (
        sample_pose(replace(templates[index], view=(15, 35)), renderer.rng) for index in EXAMPLE_TEMPLATE_INDICES
    )
    images = [
        (f"{builtin_gallery.EXAMPLES_PREFIX}{n}.webp", *renderer.render_person(figure, 0))
        for n, figure in enumerate(examples)
    ]
    images += tqdm(render_takes(renderer), unit=" pictures", mininterval=5)
    return images + list(render_steep_takes(GalleryRenderer(np.random.default_rng(1))))


def _load_bundled_images() -> list[tuple[str, bytes, np.ndarray]]:
    images = [
        (f"{builtin_gallery.EXAMPLES_PREFIX}{n}.webp", file, np.zeros(4))
        for n, file in enumerate(builtin_gallery.read_example_images())
    ]
    return images + [
        (name, builtin_gallery.read_image(name), person.bounds[0])
        for name, person in builtin_gallery.load_keypoints().items()
    ]


@click.command()
@click.option("--keep-pictures", is_flag=True, help="Only run the detector again, for example after retraining it.")
def main(keep_pictures: bool) -> None:
    """Write `people.zip`."""
    images, detector = _load_bundled_images() if keep_pictures else _render_images(), registry.detector(device="cpu")
    in_gallery = images[len(EXAMPLE_TEMPLATE_INDICES) :]
    people = [detect_in_boxes(detector, read_photo(webp).image, box[None]) for _, webp, box in in_gallery]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in [
            *(image_entry[:2] for image_entry in images),
            (builtin_gallery.KEYPOINTS_MEMBER, _pack_keypoints(Keypoints.join(people))),
        ]:
            archive.writestr(zipfile.ZipInfo(name), content)
        archive.comment = detector.weights.digest.encode()
    builtin_gallery.ARCHIVE_PATH.write_bytes(buffer.getvalue())


if __name__ == "__main__":
    main()
