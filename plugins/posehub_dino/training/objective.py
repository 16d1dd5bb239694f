"""The losses of one training step: boxes, keypoints, 3D pose, token pruning, and distillation of the features."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from posehub.skeleton import LIMB_JOINTS
from posehub.training.loop import Losses, TrainingConfig
from posehub_dino.network import Network, gather_rows
from posehub_dino.training import batches, losses
from posehub_dino.training.augmentation import Shape
from posehub_dino.training.datasets import PersonDataset, SceneDataset
from posehub_dino.windows import PATCH, get_position_indices, split_into_patches

# Window shapes, with their relative frequencies.
PERSON_SHAPES = {(16, 8): 19, (16, 10): 22, (16, 12): 15, (16, 14): 10, (16, 16): 10}
PERSON_SHAPES |= {(14, 16): 8, (12, 16): 7, (10, 16): 6, (8, 16): 3}
SCENE_SHAPES = {(8, 8): 6, (8, 6): 10, (6, 8): 10, (8, 4): 1, (4, 8): 2}
SCENE_SHAPES |= {(12, 12): 4, (12, 8): 4, (8, 12): 6, (12, 10): 2, (10, 12): 4, (6, 12): 2}
SCENE_SHAPES |= {(16, 16): 3, (16, 12): 2, (12, 16): 4, (10, 16): 2}
MIN_SCENE_COUNT = 24  # per step; a smaller batch would lack some kinds of scene
BATCH_UNIT = 16  # windows, of which 9 are rendered people, 6 are real people and 1 is a negative
RENDERED_PER_UNIT, REAL_PER_UNIT = 9, 6
UNPRUNED_FRACTION = 0.06  # of steps
MIN_PERSON_LOGIT, MAX_EMPTY_LOGIT = 3, -5
WEAK_LOSS_WEIGHTS = {"projection": 0.7, "depth": 0.3}  # the other terms have 1


def _sample_shape(frequencies: dict[Shape, int]) -> Shape:
    return list(frequencies)[int(torch.multinomial(torch.tensor(list(frequencies.values())).float(), 1))]


def to_network_inputs(images: Tensor) -> tuple[Tensor, Tensor]:
    """Return the `patches` and `positions` of `images` [B, 3, H, W] in 0..1."""
    positions = get_position_indices(images.shape[2] // PATCH, images.shape[3] // PATCH)
    return split_into_patches(images.permute(0, 2, 3, 1) * 255), torch.from_numpy(positions).to(images.device)


def _compute_distillation_losses(
    outputs: dict[str, Tensor], reference: dict[str, Tensor], labels: Tensor, is_empty: Tensor
) -> Losses:
    """Keep the features and the person logit near those of `reference`, for the people `labels`, then the negatives."""
    count = len(labels)
    is_located = (labels[..., 2] > 0) & ((reference["xy"][:count] - labels[..., :2]).norm(dim=-1) < 0.05)
    features, targets = (source["features"][:count, LIMB_JOINTS] for source in (outputs, reference))
    relative_errors = (features - targets).square().sum(-1) / targets.square().sum(-1).mean()
    person_logits, other_logits = reference["person"][:count], reference["person"][count:]
    other_logits = torch.where(is_empty, other_logits.clamp(max=MAX_EMPTY_LOGIT), other_logits)
    logits = torch.cat([person_logits.clamp(min=MIN_PERSON_LOGIT), other_logits])
    return {
        "features": 6 * (relative_errors * is_located[:, LIMB_JOINTS]).mean(),
        "person": 0.1 * F.smooth_l1_loss(outputs["person"], logits),
    }


@dataclass(frozen=True)
class Objective:
    """Samples batches of `batch_size` windows from the datasets and computes their losses.

    reference: the initial network. Its feature space is kept, so that stored galleries and fitted matchers stay valid.
    """

    config: TrainingConfig
    reference: Network
    real: PersonDataset
    rendered: PersonDataset
    scenes: SceneDataset
    batch_size: int

    def compute_box_losses(self, network: Network) -> Losses:
        """Return the box head's loss on a new batch of scenes."""
        shape, count = _sample_shape(SCENE_SHAPES), max(MIN_SCENE_COUNT, self.batch_size // 4)
        with torch.no_grad(), torch.device(self.config.device):
            images, boxes, mask = batches.sample_scenes(self.scenes, self.rendered, shape, count)
        with self.config.autocast():
            outputs = network.detect_boxes(*to_network_inputs(images))
        with torch.device(self.config.device):
            return {"boxes": 0.7 * losses.compute_box_loss(outputs["logits"], outputs["boxes"], boxes, mask)}

    def compute_person_losses(self, network: Network, pseudo_label_weight: float) -> Losses:
        """Return the person heads' losses on a new batch. `pseudo_label_weight` scales the real people's 3D loss."""
        shape, unit_count = _sample_shape(PERSON_SHAPES), self.batch_size // BATCH_UNIT
        rendered_count, real_count = unit_count * RENDERED_PER_UNIT, unit_count * REAL_PER_UNIT
        # The reference network sees the real people, the negatives, and the last few rendered people.
        distilled = slice(rendered_count - unit_count, None)
        with torch.no_grad(), torch.device(self.config.device):
            rendered = batches.sample_people(self.rendered, self.rendered, self.scenes, shape, rendered_count)
            real = batches.sample_people(self.real, self.rendered, self.scenes, shape, real_count)
            negatives, is_empty = batches.sample_negatives(self.scenes, shape, unit_count)
            patches, positions = to_network_inputs(torch.cat([rendered.images, real.images, negatives]))
            with self.config.autocast():
                reference = self.reference.heads(self.reference.encode(patches[distilled], positions), positions)
        pruning_logits: list[tuple[Tensor, Tensor]] = []
        with self.config.autocast():
            prune = float(torch.rand(())) > UNPRUNED_FRACTION
            outputs = network.heads(network.encode(patches, positions, prune, pruning_logits), positions)

        labels = torch.cat([rendered.labels, real.labels])
        distilled_outputs = {name: outputs[name][distilled] for name in ("features", "person")}
        terms = _compute_distillation_losses(distilled_outputs, reference, labels[distilled], is_empty)
        terms["rendered_person"] = 0.03 * (MIN_PERSON_LOGIT - outputs["person"][: distilled.start]).relu().mean()
        real_rows = slice(rendered_count, len(labels))
        for name, batch, rows, weight_2d, weight_3d in (
            ("rendered", rendered, slice(rendered_count), 0.5, 1),
            ("real", real, real_rows, 0.8, pseudo_label_weight),
        ):
            xy, codes = batch.labels[..., :2], batch.labels[..., 2]
            loss = losses.compute_keypoint_loss(outputs["logits"][rows], xy, codes > 0, codes >= 0, shape[0])
            pose_terms = losses.compute_pose_losses(outputs["pose"][rows], batch.poses, codes != 0, batch.pose_weights)
            terms |= {
                f"{name}_2d": weight_2d * loss,
                f"{name}_3d": weight_3d * torch.stack([*pose_terms.values()]).sum(),
            }
        weak_terms = losses.compute_weak_pose_losses(outputs["pose"][real_rows], real.labels)
        terms["weak"] = torch.stack([WEAK_LOSS_WEIGHTS.get(name, 1) * x for name, x in weak_terms.items()]).sum()
        targets = losses.compute_pruning_targets(labels[..., :2], labels[..., 2] > 0, *shape)
        for stage, (indices, logits) in enumerate(pruning_logits):
            stage_targets = gather_rows(targets, indices[: len(labels)])
            terms[f"pruning_{stage}"] = F.binary_cross_entropy_with_logits(logits[: len(labels)], stage_targets)
        return terms
