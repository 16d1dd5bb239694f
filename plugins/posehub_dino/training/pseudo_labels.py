"""Labelling the real photos with a network's 3D poses."""

import numpy as np
import torch

from posehub import skeleton
from posehub.training.loop import TrainingConfig
from posehub.training.rendering.poses import straighten_limbs
from posehub_dino.heads import center_and_weight, estimate_image_scale
from posehub_dino.network import Network
from posehub_dino.training.augmentation import PADDING, build_grid, build_rotation, warp_images
from posehub_dino.training.datasets import CONTEXT_SCALE, PersonDataset
from posehub_dino.training.objective import to_network_inputs
from posehub_dino.windows import BOX_SCALE, GRID

VIEWS = (False, 1, 0), (True, 1, 0), (False, 0.92, 0.15), (True, 1.08, 0.15)  # flip, zoom, radians
MAX_CPU_LABELS = 2500
PHOTO_POSE_COUNT = 40_000
MAX_ERROR, ERROR_RANGE = 0.2, 0.12  # metres; a label's weight falls from 1 to 0 over this range


def _is_fully_visible(people: PersonDataset) -> torch.Tensor:
    return (people.labels[:, skeleton.LIMB_JOINTS, 2] > 0).all(1)


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def label_photos(config: TrainingConfig, network: Network, people: PersonDataset) -> None:
    """Set `people.poses` to the mean over `VIEWS`, and `pose_weights` by their spread and their 2D error.

    A CPU labels only one view of a sample of the fully visible people.
    """
    is_cpu, shape, estimates = config.device == "cpu", (GRID, GRID), []
    with torch.device(config.device):
        rows, grid = torch.arange(len(people.pixels)), build_grid(shape)
        if is_cpu:
            weights = people.sample_weights * _is_fully_visible(people) + 1e-9
            rows = torch.multinomial(weights, min(len(rows), MAX_CPU_LABELS))
        for flip, zoom, angle in VIEWS[: 1 if is_cpu else None]:
            rotation, poses = build_rotation(torch.tensor([angle]).float(), torch.tensor([flip])), []
            for chunk in rows.split(16 if is_cpu else 512):
                linear = (rotation.mT * zoom * BOX_SCALE / CONTEXT_SCALE).expand(len(chunk), 2, 2)
                images = warp_images(people.pixels[chunk], grid, linear, torch.zeros(len(chunk), 2), PADDING)
                patches, positions = to_network_inputs(images)
                with config.autocast():
                    poses.append(network.heads(network.encode(patches, positions, is_cpu), positions)["pose"].float())
            pose = torch.zeros_like(people.poses).index_copy(0, rows, torch.cat(poses))
            pose = torch.cat([pose[..., :2] @ rotation.mT, pose[..., 2:]], 2)
            estimates.append(pose[:, skeleton.MIRROR] if flip else pose)
    people.poses = torch.stack(estimates).mean(0)
    xy, visible = people.labels[..., :2], (people.labels[..., 2:3] > 0).float()
    spread = (torch.stack(estimates) - people.poses).norm(dim=-1).mean(0) * visible[..., 0]
    residuals = center_and_weight(people.poses[..., :2] - xy / estimate_image_scale(people.poses, xy, visible), visible)
    error = (spread + residuals.norm(dim=-1)).sum(1) / visible.sum((1, 2)).clamp(min=1)
    people.pose_weights = ((MAX_ERROR - error) / ERROR_RANGE).clamp(0, 1).nan_to_num(0) * people.poses.any((1, 2))


def sample_photo_poses(people: PersonDataset) -> np.ndarray:
    """Return poses [N, 19, 3] to render: those of fully visible `people`, drawn by the weight of their labels."""
    weights = people.sample_weights * people.pose_weights**2 * _is_fully_visible(people)
    if not weights.any():
        return np.zeros((0, skeleton.COUNT, 3))
    rows = torch.multinomial(weights, PHOTO_POSE_COUNT, replacement=True)
    return straighten_limbs(people.poses[rows].cpu().numpy(), people.labels[rows, :, :2].cpu().numpy())
