"""Renders batches of dressed people on any torch device, which must be the default device.

Lengths are in metres, in the camera frame: x right, y down, z away.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub.training.random_ops import sample_bernoulli, sample_uniform
from posehub.training.rendering.rasterizer import (
    EMPTY,
    compute_barycentric,
    compute_occlusion,
    compute_shadow,
    rasterize,
)

IMAGE_SIZE = 256
MIN_TEXTURE_SIZE = 206  # pixels


@dataclass(frozen=True)
class Meshes:
    """N dressed bodies in the rest pose, which share `faces` [F, 3], the props' included, and `skinning` [V, P].

    vertices, normals: [N, V, 3]. coverage: [N, V, 5], above 0 inside each clothing layer.
    enabled: [N, V], false for an unused garment. face_points: [N, 2, 3], the left eye and the nose.
    """

    vertices: Tensor
    normals: Tensor
    coverage: Tensor
    enabled: Tensor
    face_points: Tensor
    faces: Tensor
    skinning: Tensor


def compute_albedo(
    rest: Tensor, coverage: Tensor, face_points: Tensor, materials: Tensor, image: Tensor, textures: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the color [M, 3] and fold strength [M, 1] at the rest-pose points `rest` [M, 3] of each `image` [M]."""
    count, layer_count = materials.shape[:2]
    layer = ((coverage > 0) * torch.arange(1, layer_count)).amax(1)
    slot = image * layer_count + layer
    material = materials.flatten(0, 1)[slot]
    color, print_strength, fold_strength = material[:, :3], material[:, 3:4], material[:, 4:]

    symmetric = torch.cat([rest[:, :1].abs(), rest[:, 1:]], 1)
    eye, nose = face_points[image].unbind(1)
    for center, radii, tint in (
        (eye, (0.016, 0.008, 0.025), (0.3, 0.3, 0.3)),
        (eye + torch.tensor([0.003, -0.02, -0.005]), (0.024, 0.005, 0.03), (0.45, 0.4, 0.4)),
        (nose + torch.tensor([0, 0.035, 0.012]), (0.025, 0.008, 0.03), (0.8, 0.55, 0.55)),
    ):
        inside = (((symmetric - center) / torch.tensor(radii)).norm(dim=1) < 1) & (layer == 0)
        color = torch.where(inside[:, None], color * torch.tensor(tint), color)

    # Each layer has its own crop of a photo, at its own scale, tiled by reflection.
    slot_count, side = count * layer_count, textures.shape[-1]
    scale = sample_uniform(3.5, 6.5, slot_count, 2).exp() * torch.where(sample_bernoulli(0.15, slot_count, 2), 0.02, 1)
    uv = torch.stack([rest[:, 0] + rest[:, 2], rest[:, 1]], 1) * scale[slot]
    texel = (((uv + 1000) % 128 - 64).abs() + sample_uniform(70, side - 135, slot_count, 2)[slot]).long()
    source = torch.randint(len(textures), (slot_count,))[slot]
    printed = textures[source, :, texel[:, 1], texel[:, 0]] / 255
    stripes = ((uv * 0.6).sin() > 0).float().mean(1, keepdim=True) * sample_bernoulli(0.25, slot_count, 1)[slot]
    color = torch.lerp(color, printed * (1 - 0.8 * stripes), print_strength)
    return color * (1 + 0.6 * fold_strength * (printed[:, 1:2] - 0.5)), fold_strength


def render_people(
    meshes: Meshes,
    textures: Tensor,
    outfit: Tensor,
    transforms: Tensor,
    keypoints: Tensor,
    materials: Tensor,
    props: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Render the meshes `outfit` [B] under the bone `transforms` [B, P, 3, 4], with `materials` [B, 6, 5].

    Returns premultiplied RGBA uint8 [B, 4, 256, 256], and `keypoints` [B, 19, 3] projected [B, 19, 2] and the
    boxes [B, 4], both from -1 to 1. `textures` are uint8 photos [T, 3, S, S] with S of at least
    `MIN_TEXTURE_SIZE`, and `props` [B, V, 3] are further vertices in the camera frame.
    """
    count, faces = len(outfit), meshes.faces
    rest = meshes.vertices[outfit].float()
    blended = (meshes.skinning @ transforms.flatten(2)).unflatten(2, (3, 4))
    vertices = (blended[..., :3] * rest[:, :, None]).sum(-1) + blended[..., 3]
    vertices = torch.where(meshes.enabled[outfit, :, None], vertices, vertices[:, :1])
    normals = (blended[..., :3] * meshes.normals[outfit, :, None]).sum(-1)
    body_count, prop_count = vertices.shape[1], props.shape[1]
    vertices, rest = torch.cat([vertices, props], 1), torch.cat([rest, props * 0.3], 1)
    normals = torch.cat([normals, (torch.randn(count, 1, 3) * 0.3 - torch.tensor([0, 0, 1])).expand_as(props)], 1)
    # Props have the material of the shoes.
    layers = torch.cat(
        [meshes.coverage[outfit].float(), torch.tensor([-1.0, 1, -1, -1, -1]).expand(count, prop_count, 5)], 1
    )

    distance = 2.0 * 5 ** torch.rand(count, 1, 1)
    projected = vertices[..., :2] / (vertices[..., 2:] + distance)
    low, high = projected.amin(1, keepdim=True), projected.amax(1, keepdim=True)
    center, half_side = (low + high) / 2, (high - low).amax(2, keepdim=True) * 0.51
    pixels = ((projected - center) / half_side + 1) * IMAGE_SIZE / 2
    points = torch.cat([pixels, vertices[..., 2:] + 3], 2)
    buffer = rasterize(points, faces, IMAGE_SIZE)

    image, y, x = (buffer != EMPTY).nonzero().unbind(1)
    corner = image[:, None] * vertices.shape[1] + faces[buffer[image, y, x] & 0xFFFFFFFF]
    weights = compute_barycentric(points.flatten(0, 1)[corner], x + 0.5, y + 0.5)
    attributes = torch.cat([vertices, normals, rest, layers], 2).flatten(0, 1)
    interpolated = (attributes[corner] * weights[..., None]).sum(1)
    surface, normal, rest, coverage = interpolated.split([3, 3, 3, 5], 1)
    albedo, fold_strength = compute_albedo(rest, coverage, meshes.face_points[outfit], materials, image, textures)

    wave = rest * sample_uniform(0.4, 1.5, count, 3)[image] + torch.randn(count, 3)[image]
    folds = (wave.roll(-1, 1) * torch.tensor([90, 55, 70]) + 3 * (wave * 23 + wave.roll(-1, 1) * 17).sin()).sin()
    normal = F.normalize(F.normalize(normal, dim=-1) + 0.3 * fold_strength * folds, dim=-1)
    normal = torch.where(normal[:, 2:] > 0.35, -normal, normal)  # the inside of a skirt
    to_light = F.normalize(torch.randn(count, 3) * 0.6 + torch.tensor([0, -0.6, -0.6]), dim=-1)
    to_fill = F.normalize(torch.randn(count, 3), dim=-1) * sample_uniform(0, 0.45, count, 1)
    shadow = compute_shadow(vertices, faces, to_light, image, surface + 0.015 * normal)
    shadow = torch.lerp(torch.ones_like(shadow), shadow, sample_uniform(0.3, 1, count)[image])[:, None]
    direct = (normal * to_light[image]).sum(1, keepdim=True).clamp(min=0) * shadow
    fill = (normal * to_fill[image]).sum(1, keepdim=True).clamp(min=0)
    ambient = sample_uniform(0.2, 0.95, count, 1)[image]
    occlusion = 1 - (compute_occlusion(buffer) * sample_uniform(0.1, 0.7, count, 1, 1))[image, y, x, None]
    sky = ambient * (0.7 + 0.3 * normal[:, 2:].abs() - 0.2 * normal[:, 1:2]) * occlusion
    halfway = F.normalize(to_light - torch.tensor([0, 0, 1]), dim=-1)
    is_statue = (materials[:, 0, :3] == materials[:, -1, :3]).all(1, keepdim=True)
    shine = torch.rand(count, 1) ** 2 * torch.where(is_statue, 1.0, 0.25)
    gloss = (normal * halfway[image]).sum(1, keepdim=True).clamp(min=0) ** 14 * shine[image]
    color = (
        albedo * (sky + (1.15 - ambient) * direct * (1 + 0.07 * torch.randn(count, 3))[image] + fill) + gloss * direct
    )

    rgba = torch.zeros(count, 4, IMAGE_SIZE, IMAGE_SIZE)
    rgba[image, :, y, x] = F.pad(color.nan_to_num(0).clamp(0, 1), (0, 1), value=1) * 255
    rgba = (
        torch.lerp(rgba, F.avg_pool2d(rgba, 3, 1, 1), sample_uniform(0.4, 1, count, 1, 1, 1)).round().byte()
    )  # antialiasing
    xy = (keypoints[..., :2] / (keypoints[..., 2:] + distance) - center) / half_side
    low, high = projected[:, :body_count].aminmax(dim=1, keepdim=True)
    return rgba, xy, torch.cat([(low - center) / half_side, (high - center) / half_side], 2)[:, 0]
