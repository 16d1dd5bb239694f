"""Renders test images with known keypoints, at any size and without OpenGL, as a mannequin made of ellipsoids."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter

from posehub import geometry, skeleton
from posehub.skeleton import Joint, joints
from posehub.synthetic.sampling import IMAGE_SIZE, SyntheticPose

SKIN_COLORS = ("#e8bb94", "#d9a273", "#b97f52", "#8f5d3c", "#efc9a8")
SHIRT_COLORS = ("#d95f4b", "#3f88c5", "#e9b44c", "#4f9d69", "#8e6bbf", "#e58fa5", "#3aa7a3")
TROUSER_COLORS = ("#34435e", "#4a4e57", "#5b4a3f", "#2f5560")
BACKGROUND_COLORS = ("#eef1f6", "#f6f0e8", "#ebf3ee", "#f4edf2")
SKIN, SHIRT, LOWER, DARK = range(4)
_LIGHT = geometry.unit(np.array([-0.5, -0.65, -0.6], np.float32))
_HALFWAY = geometry.unit(_LIGHT - np.array([0, 0, 1], np.float32))
# A centre [3], semi-axes as rows [3, 3], and a material.
Ellipsoid = tuple[np.ndarray, np.ndarray, int]


def _make_limb(
    start: np.ndarray, end: np.ndarray, radius: float, material: int, length_scale: float = 0.62
) -> Ellipsoid:
    along = geometry.unit(end - start)
    across = geometry.unit(np.array([-along[1], along[0], 0]) + np.array([1e-6, 0, 0]))
    return (
        (start + end) / 2,
        np.array([(end - start) * length_scale, across * radius, np.cross(along, across) * radius]),
        material,
    )


def _make_sphere(center: np.ndarray, radius: float, material: int) -> Ellipsoid:
    return center, np.eye(3) * radius, material


def _build_frame(down: np.ndarray, left: np.ndarray) -> np.ndarray:
    back = geometry.unit(np.cross(left, down))
    return np.array([np.cross(geometry.unit(down), back), geometry.unit(down), back])


def _iter_ellipsoids(pose: np.ndarray) -> Iterator[Ellipsoid]:
    shoulders, hips, ears = pose[skeleton.SHOULDERS], pose[skeleton.HIPS], pose[joints("ear")]
    thorax, pelvis, top = shoulders.mean(0), hips.mean(0), pose[Joint.HEAD_TOP]
    chest_frame = _build_frame(pelvis - thorax, shoulders[0] - shoulders[1])
    hip_frame = _build_frame(pelvis - thorax, hips[0] - hips[1])
    head_frame, skull = _build_frame(pose[Joint.NECK] - top, ears[0] - ears[1]), ears.mean(0)
    yield thorax + chest_frame[1] * 0.13, chest_frame * [[0.165], [0.205], [0.115]], SHIRT
    yield thorax + chest_frame[1] * 0.02, chest_frame * [[0.2], [0.07], [0.075]], SHIRT
    yield pelvis - chest_frame[1] * 0.19, chest_frame * [[0.132], [0.2], [0.098]], SHIRT
    yield pelvis - hip_frame[1] * 0.01, hip_frame * [[0.168], [0.125], [0.112]], LOWER
    yield _make_limb(thorax, skull, 0.047, SKIN)
    yield skull + head_frame[1] * 0.005 - head_frame[2] * 0.008, head_frame * [[0.078], [0.115], [0.092]], SKIN
    yield skull - head_frame[1] * 0.03 + head_frame[2] * 0.014, head_frame * [[0.085], [0.095], [0.097]], DARK
    yield _make_sphere(pose[Joint.NOSE] + head_frame[2] * 0.005, 0.016, SKIN)
    for eye in pose[joints("eye")]:
        yield _make_sphere(eye - head_frame[2] * 0.003, 0.01, DARK)
    for shoulder, elbow, wrist in zip(shoulders, pose[joints("elbow")], pose[joints("wrist")]):
        yield _make_sphere(shoulder, 0.058, SHIRT)
        yield _make_limb(shoulder, elbow * 0.8 + shoulder * 0.2, 0.054, SHIRT)
        yield _make_limb(shoulder * 0.8 + elbow * 0.2, elbow, 0.044, SKIN)
        yield _make_sphere(elbow, 0.037, SKIN)
        yield _make_limb(elbow, wrist, 0.039, SKIN, 0.6)
        yield _make_limb(wrist, wrist + geometry.unit(wrist - elbow) * 0.12, 0.033, SKIN)
    for hip, knee, ankle in zip(hips, pose[joints("knee")], pose[joints("ankle")]):
        yield _make_limb(hip, knee, 0.08, LOWER, 0.64)
        yield _make_sphere(knee, 0.056, LOWER)
        yield _make_limb(knee, ankle, 0.058, LOWER, 0.6)
        # The foot points where the knee does, at right angles to the shin.
        shin = geometry.unit(ankle - knee)
        foot_direction = np.cross(shin, hip_frame[0]) * 0.5 + geometry.unit(knee - hip) - shin
        foot_direction = geometry.unit(foot_direction - shin * (foot_direction @ shin))
        yield _make_limb(
            ankle + shin * 0.035 - foot_direction * 0.04, ankle + shin * 0.055 + foot_direction * 0.15, 0.043, DARK
        )


def _render_background(figure: SyntheticPose, color: str, scale: float, shift: np.ndarray, size: int) -> Image.Image:
    """Render a plain background of `size` pixels with a soft shadow under `figure`."""
    shadow, shrink = Image.new("L", (64, 64)), 64 / size
    draw, ground = ImageDraw.Draw(shadow), figure.pose[:, 1].max() + 0.08 + figure.height
    shadow_points = (np.where([0, 1, 0], ground, figure.pose) @ figure.camera * scale + shift)[:, :2] * shrink
    for (x, y), height in sorted(zip(shadow_points.tolist(), ground - figure.pose[:, 1]), key=lambda spot: -spot[1]):
        radius = 0.2 * scale * shrink
        draw.ellipse([x - radius, y - radius / 4, x + radius, y + radius / 4], int(30 + 70 * np.exp(-2.5 * height)))
    image = Image.new("RGB", shadow.size, color)
    image.paste("#39404d", mask=shadow.filter(ImageFilter.GaussianBlur(1.2)))
    return image.resize((size, size), Image.Resampling.BILINEAR)


def render(figure: SyntheticPose, style: int = 0, side: int = IMAGE_SIZE) -> Image.Image:
    """Render `figure` to a square image of `side` pixels, with colours seeded by `style`.

    At the default size, the image matches `figure.to_keypoints()`.
    """
    size = side * 3 // 2  # rendered larger, for antialiasing
    points, scale = figure.project()
    points, scale = points * size / IMAGE_SIZE, scale * size / IMAGE_SIZE
    pose = figure.pose @ figure.camera
    shift = points[0] - pose[0] * scale
    depth, part_indices = np.full((size, size), np.inf, np.float32), np.zeros((size, size), np.uint8)
    ellipsoids, grid = list(_iter_ellipsoids(pose)), np.arange(size, dtype=np.float32) + 0.5
    centers = (np.array([center for center, _, _ in ellipsoids]) * scale + shift).astype(np.float32)
    axes = np.array([semi for _, semi, _ in ellipsoids]) * scale
    quadrics = np.linalg.inv(axes.transpose(0, 2, 1) @ axes).astype(np.float32)  # the surface is p @ form @ p = 1
    for n, (center, q, extent) in enumerate(zip(centers, quadrics, np.linalg.norm(axes, axis=1))):
        columns, rows = (slice(max(0, int(c - r)), max(0, int(c + r) + 1)) for c, r in zip(center[:2], extent))
        x, y = grid[columns] - center[0], grid[rows, None] - center[1]
        middle = (q[0, 2] * x + q[1, 2] * y) / q[2, 2]
        inside = middle * middle - (q[0, 0] * x * x + 2 * q[0, 1] * x * y + (q[1, 1] * y * y - 1)) / q[2, 2]
        z = center[2] - middle - np.sqrt(np.abs(inside))
        nearer = (inside > 0) & (z < depth[rows, columns])
        np.copyto(depth[rows, columns], z, where=nearer)
        np.copyto(part_indices[rows, columns], n, where=nearer)

    ys, xs = np.nonzero(depth < np.inf)
    hit_parts = part_indices[ys, xs]
    surface = np.stack([grid[xs], grid[ys], depth[ys, xs]], 1) - centers[hit_parts]
    normal = geometry.unit(np.einsum("ni,nij->nj", surface, quadrics[hit_parts]))
    # Screen-space shadows: a nearer surface towards the light darkens a point, which separates an arm from the chest.
    depth_step = depth[ys, xs] - depth[(ys - size // 70).clip(0), (xs - size // 90).clip(0)]
    diffuse = (normal @ _LIGHT * 0.6 + 0.4).clip(0) * (1 - 0.45 * (depth_step / scale * 14 - 0.4).clip(0, 1))
    specular = (normal @ _HALFWAY).clip(0) ** 20 * 30 + (1 + normal[:, 2]) ** 3 * 22
    rng = np.random.default_rng(style)
    skin, shirt, lower, background = (
        str(rng.choice(table)) for table in (SKIN_COLORS, SHIRT_COLORS, TROUSER_COLORS, BACKGROUND_COLORS)
    )
    colors = np.array([ImageColor.getrgb(color) for color in (skin, shirt, lower, "#3a2e2a")], np.float32)
    albedo = colors[[material for _, _, material in ellipsoids]][hit_parts]
    pixels = np.array(_render_background(figure, background, float(scale), shift, size))
    pixels[ys, xs] = (albedo * (0.4 + 0.7 * diffuse[:, None]) + specular[:, None]).clip(0, 255)
    return Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR)
