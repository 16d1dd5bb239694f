"""Train the network that estimates camera pitch from a 3D pose: python -m posehub.training.pitch DATA --out DIR"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from posehub import geometry
from posehub.methods import Lifter, registry
from posehub.retrieval.gravity import PITCH_BIN_EDGES, compute_pitch_features, remove_pitch
from posehub.structures import Keypoints
from posehub.synthetic import LABELS, get_pose
from posehub.training import cameras, loop
from posehub.training.mocap import MocapPoseSampler
from posehub.training.photos import iter_encoded_people
from posehub.training.random_ops import build_axis_rotation, sample_bernoulli, sample_uniform

HIDDEN_WIDTH, BATCH_SIZE, LEARNING_RATE = 192, 512, 3e-3
SAMPLES_PER_STEP = 40  # the size of the training set, as a multiple of the step count
PHOTO_FRACTION, TEMPLATE_FRACTION = 0.45, 0.08  # of the poses; the remainder is motion capture
LIFTED_FRACTION = 0.75  # of the samples pass through a camera and the lifter; the remainder is exact 3D
ORDINARY_PITCH_MEAN, ORDINARY_PITCH_STD = 5, 9  # degrees
STEEP_FRACTION, STEEP_PITCH_RANGE = 0.3, (-55, 88)


def load_photo_poses(data_directory: Path, lifter: Lifter) -> Tensor:
    """Lift the people in `data_directory` that have depth labels to poses [N, 19, 3], assuming an ordinary pitch.

    They supply the yoga and sports poses that motion capture lacks.
    """
    labels = np.array(
        [person.truth for person in iter_encoded_people(data_directory) if np.isfinite(person.truth).all()]
    )
    people = Keypoints(labels[..., :2], labels[..., 2] > 0, depth=labels[..., 3])
    pose = remove_pitch(lifter.lift(people, hypotheses=2).best, np.full(len(people), ORDINARY_PITCH_MEAN))
    return torch.tensor(np.concatenate([pose, geometry.mirror(pose)]))


def sample_level_poses(data_directory: Path, lifter: Lifter, count: int) -> Tensor:
    """Sample `count` poses [count, 19, 3] in which up is -y, from motion capture, photos and pose templates."""
    poses, source_draw = (
        MocapPoseSampler(data_directory).sample(count, contorted_fraction=0.02, straightened_fraction=0.5),
        torch.rand(count),
    )
    template_poses = torch.tensor(np.array([get_pose(index).pose for index in range(len(LABELS))], np.float32))
    for mask, source in (
        (source_draw < PHOTO_FRACTION, load_photo_poses(data_directory, lifter)),
        (source_draw > 1 - TEMPLATE_FRACTION, template_poses),
    ):
        poses[mask] = source[torch.randint(len(source), (int(mask.sum()),))]
    return poses


def simulate_views(poses: Tensor, lifter: Lifter) -> tuple[np.ndarray, Tensor]:
    """View level `poses` [N, 19, 3] with random cameras. Return the poses [N, 19, 3] and each pitch [N] in degrees."""
    count = len(poses)
    ordinary_pitch = ORDINARY_PITCH_MEAN + ORDINARY_PITCH_STD * torch.randn(count)
    pitch = torch.where(
        sample_bernoulli(STEEP_FRACTION, count), sample_uniform(*STEEP_PITCH_RANGE, count), ordinary_pitch
    )
    roll = torch.randn(count) * (0.06 + 0.25 * pitch.deg2rad().sin().square())  # an overhead camera has no horizon
    poses = (
        poses
        @ build_axis_rotation("y", sample_uniform(-np.pi, np.pi, count))
        @ build_axis_rotation("x", pitch.deg2rad())
        @ build_axis_rotation("z", roll)
    )
    xy = poses[..., :2] / (1 + poses[..., 2:] / sample_uniform(2.5, 9, count, 1, 1))
    estimated, lifted_count = poses.numpy().copy(), int(count * LIFTED_FRACTION)
    for batch_index, indices in enumerate(torch.arange(lifted_count).split(1024)):
        simulate_keypoints = (
            cameras.simulate_detected_keypoints if batch_index % 3 else cameras.simulate_annotated_keypoints
        )
        arrays = {name: value.numpy() for name, value in simulate_keypoints(poses[indices], xy[indices]).items()}
        estimated[indices.numpy()] = lifter.lift(Keypoints(**arrays), hypotheses=2).best
    return estimated, pitch


@loop.training_command(steps=6000)
def main(config: loop.TrainingConfig) -> None:
    """Train a classifier over pitch bins, and write it to --out."""
    lifter = registry.lifter(device="cpu")
    sample_count = max(BATCH_SIZE, config.steps * SAMPLES_PER_STEP)
    poses, pitch = simulate_views(sample_level_poses(config.data_directory, lifter, sample_count), lifter)
    features = torch.tensor(compute_pitch_features(poses), device=config.device)
    target_bins = torch.bucketize(pitch, torch.tensor(PITCH_BIN_EDGES[1:-1])).to(config.device)
    network = nn.Sequential(
        nn.Linear(features.shape[1], HIDDEN_WIDTH),
        nn.ReLU(),
        nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH),
        nn.ReLU(),
        nn.Linear(HIDDEN_WIDTH, len(PITCH_BIN_EDGES) - 1),
    )

    def compute_losses() -> loop.Losses:
        indices = torch.randint(sample_count, (BATCH_SIZE,))
        return {"cross_entropy": nn.functional.cross_entropy(network(features[indices]), target_bins[indices])}

    optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=0.05)
    loop.run_training(config, network, compute_losses, lambda: [optimizer])
    config.save_weights(network, {"hidden_width": HIDDEN_WIDTH})


if __name__ == "__main__":
    main()
