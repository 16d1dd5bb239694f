"""The poses and cameras of rendered people. Poses are [N, 19, 3] in metres, y down, with the pelvis at the origin."""

from pathlib import Path

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from posehub import geometry
from posehub.skeleton import joints
from posehub.synthetic.pose_templates import CLASS_TEMPLATES, OTHER_TEMPLATES
from posehub.synthetic.sampling import sample_pose
from posehub.training.mocap import MocapPoseSampler

# The fractions of CMU motion capture, poses from photos, pose templates, and other motion capture.
SOURCE_FRACTIONS = (0.42, 0.36, 0.06, 0.16)
TEMPLATE_POSE_COUNT = 1500
STEEP_FRACTION, OVERHEAD_FRACTION = 0.16, 0.035  # of cameras
LIMB_CHAINS = [
    joints(*limb)[side::2] for limb in (("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")) for side in (0, 1)
]


def straighten_limbs(poses: np.ndarray, xy: np.ndarray) -> np.ndarray:
    """Return estimated `poses` with slightly bent limbs straightened where the keypoints `xy` show them straight."""
    poses = poses.copy()
    for root, middle, end in LIMB_CHAINS:
        rows = (geometry.bend(xy, root, middle, end) < 12) & (geometry.bend(poses, root, middle, end) < 25)
        poses[rows, middle] += 0.7 * ((poses[rows, root] + poses[rows, end]) / 2 - poses[rows, middle])
    return poses


def jitter_limbs(poses: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rotate each limb of `poses` rigidly about its root, in place: mostly a little, and 5% of them far."""
    strength = rng.random((len(poses), 1)) ** 2
    for (root, *others), std in zip(LIMB_CHAINS, (0.3, 0.3, 0.15, 0.15)):
        angles = rng.normal(size=(len(poses), 3)) * np.where(rng.random((len(poses), 1)) < 0.05, 0.8, std * strength)
        poses[:, others] = poses[:, [root]] + (poses[:, others] - poses[:, [root]]) @ geometry.build_rotation(angles)
    return poses


def sample_cameras(count: int, rng: np.random.Generator) -> np.ndarray:
    """Return rotations [count, 3, 3] for row vectors, from an upright frame to mostly level cameras at any yaw."""
    pitch = np.where(rng.random(count) < STEEP_FRACTION, rng.normal(0.3, 0.5, count), rng.normal(0.1, 0.17, count))
    pitch = np.where(rng.random(count) < OVERHEAD_FRACTION, rng.uniform(0.8, 1.55, count), pitch)
    angles = np.c_[rng.uniform(0, 2 * np.pi, count), pitch, rng.normal(0, 0.04, count)]
    return Rotation.from_euler("yxz", angles).inv().as_matrix()


class PoseSampler:
    """Samples upright poses from the motion capture in `data_directory`, the pose templates, and `photo_poses`."""

    def __init__(self, data_directory: Path, photo_poses: np.ndarray) -> None:
        self.photo_poses, self.mocap = photo_poses, MocapPoseSampler(data_directory, rarity_exponent=1)
        rng, templates = np.random.default_rng(0), [*CLASS_TEMPLATES.values(), *OTHER_TEMPLATES]
        self.template_poses = np.array(
            [sample_pose(templates[index % len(templates)], rng).pose for index in range(TEMPLATE_POSE_COUNT)]
        )
        mixed_path = data_directory / "mocap" / "mixed_train.npz"
        self.mixed_poses = np.load(mixed_path)["joints"] * (0.001, -0.001, -0.001) if mixed_path.exists() else []

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `count` poses. CMU motion capture replaces a source that is empty."""
        with torch.random.fork_rng([]), torch.device("cpu"):
            torch.default_generator.manual_seed(int(rng.integers(2**31)))
            poses = self.mocap.sample(count, contorted_fraction=0.18, straightened_fraction=0.5).numpy()
        sources = rng.choice(len(SOURCE_FRACTIONS), count, p=SOURCE_FRACTIONS)
        for index, pool in enumerate((self.photo_poses, self.template_poses, self.mixed_poses), 1):
            if len(pool) and (rows := sources == index).any():
                selected = jitter_limbs(pool[rng.integers(len(pool), size=rows.sum())], rng)
                poses[rows] = np.where(rng.random((len(selected), 1, 1)) < 0.5, selected, geometry.mirror(selected))
        return poses + rng.normal(0, 0.003, poses.shape)
