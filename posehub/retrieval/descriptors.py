"""A few numbers for each person that do not depend on the matcher: for filters, and for an approximate shortlist."""

from dataclasses import dataclass

import numpy as np

from posehub import geometry, skeleton
from posehub.skeleton import joints
from posehub.structures import Keypoints, Poses

UPRIGHTNESS_WEIGHT = 3  # relative to the weight of one limb's direction
_LIMB_ENDS = [end for _, end in skeleton.LIMBS]
_JOINT_BITS = 2 ** np.arange(len(skeleton.LIMB_JOINTS), dtype=np.uint16)


def _build_bit_mask(joint_indices: list[int]) -> np.uint16:
    """Return a mask with one bit for each limb joint among `joint_indices`."""
    return _JOINT_BITS[np.isin(skeleton.LIMB_JOINTS, joint_indices)].sum(dtype=np.uint16)


_PART_MASKS = {part: _build_bit_mask(joint_indices) for part, joint_indices in skeleton.PARTS.items()}


@dataclass(frozen=True)
class Descriptors:
    """The descriptors of N people.

    limbs: [N, 24], the unit directions of the 8 `skeleton.LIMBS` in the torso's frame.
    uprightness: [N], the cosine of the angle between the spine and the vertical.
    facing: [N, 3], the unit direction in which the back points, in the camera's frame.
    visibility_bits: [N], a bit for each visible joint of `skeleton.LIMB_JOINTS`.
    has_features: [N], 1 for a person with image features, else 0.
    clarity: [N] in 0..1, a gallery person's `clarity.compute_clarity`; 1 for anybody else.
    """

    limbs: np.ndarray
    uprightness: np.ndarray
    facing: np.ndarray
    visibility_bits: np.ndarray
    has_features: np.ndarray
    clarity: np.ndarray

    @classmethod
    def from_poses(cls, people: Keypoints, poses: Poses) -> "Descriptors":
        """Compute the descriptors of `people`, whose 3D poses are `poses`."""
        frame = geometry.torso_frame(poses.best)
        limbs = geometry.unit(geometry.bones(poses.best)[:, :8]) @ frame.mT
        return cls(
            limbs=limbs.reshape(-1, 24),
            uprightness=frame[:, 1, 1],
            facing=frame[:, 2],
            visibility_bits=people.visible[:, skeleton.LIMB_JOINTS] @ _JOINT_BITS,
            has_features=np.full(len(people), float(people.features is not None)),
            clarity=np.ones(len(people)),
        )

    def to_rows(self) -> np.ndarray:
        """Return all fields but `clarity` concatenated as float32 [N, 30], for the cache."""
        return np.column_stack([array for name, array in vars(self).items() if name != "clarity"]).astype(np.float32)

    @classmethod
    def from_rows(cls, rows: np.ndarray, clarity: np.ndarray) -> "Descriptors":
        """Rebuild descriptors from the `rows` that `to_rows` returned, and `clarity` [N]."""
        rows = rows.reshape(-1, 30)
        return cls(
            rows[:, :24], rows[:, 24], rows[:, 25:28], rows[:, 28].astype(np.uint16), rows[:, 29], clarity.ravel()
        )

    def __len__(self) -> int:
        return len(self.limbs)

    def __getitem__(self, indices: np.ndarray | slice) -> "Descriptors":
        return Descriptors(**{name: array[indices] for name, array in vars(self).items()})

    def shows_part(self, part: str) -> np.ndarray:
        """Return [N] booleans: whether at least half of the limbs that `part` compares are visible."""
        ends = joints("knee", "ankle") if part == "legs" else joints("elbow", "wrist")
        return np.bitwise_count(self.visibility_bits & _build_bit_mask(ends)) >= len(ends) / 2

    def count_hidden_joints(self, others: "Descriptors", part: str) -> np.ndarray:
        """Return [N, G]: the number of limb joints of `part` that are visible here and hidden in `others`."""
        visible = self.visibility_bits & _PART_MASKS[part]
        return np.bitwise_count(visible[:, None] & ~others.visibility_bits)

    def compute_facing_cosines(self, others: "Descriptors") -> np.ndarray:
        """Return [N, G]: the cosine of the angle between each `facing` here and each in `others`."""
        return self.facing @ others.facing.T

    def compute_distances(self, others: "Descriptors", part: str) -> np.ndarray:
        """Return [N, G]: half the squared distance over the limbs of `part` and the uprightness, minus a constant."""
        limbs = self.limbs * np.isin(_LIMB_ENDS, skeleton.PARTS[part]).repeat(3)
        similarities = np.stack([others.limbs @ row for row in limbs.astype(np.float32)])
        return UPRIGHTNESS_WEIGHT / 2 * np.square(self.uprightness[:, None] - others.uprightness) - similarities
