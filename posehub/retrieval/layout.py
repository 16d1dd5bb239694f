"""The 3D pose of each person in a gallery and their position in the photo, whatever the matcher."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from posehub import geometry, skeleton
from posehub.retrieval.gravity import estimate_pitch
from posehub.retrieval.measurements import BodyMeasurements
from posehub.skeleton import COUNT
from posehub.structures import Keypoints, Poses

_COLUMN_WIDTHS = (3 * COUNT, COUNT, 1, 2, 1)
ROW_WIDTH = sum(_COLUMN_WIDTHS)


@dataclass(frozen=True)
class PersonLayouts:
    """Of N people.

    pose: [N, 19, 3] in metres, in the camera frame.
    confidence: [N, 19], as `Keypoints.confidence`.
    pitch: [N], the estimated camera pitch in degrees.
    pelvis_xy: [N, 2] in photo pixels.
    pixels_per_metre: [N].
    """

    pose: np.ndarray
    confidence: np.ndarray
    pitch: np.ndarray
    pelvis_xy: np.ndarray
    pixels_per_metre: np.ndarray

    @classmethod
    def from_people(cls, people: Keypoints, poses: Poses) -> "PersonLayouts":
        """Build from `people` and their `poses`."""
        pixel_extent, metre_extent = (points.std(1).sum(1) for points in (poses.xy, poses.best[..., :2]))
        return cls(
            pose=poses.best,
            confidence=people.confidence,
            pitch=estimate_pitch(poses.best),
            pelvis_xy=poses.xy[:, skeleton.HIPS].mean(1),
            pixels_per_metre=(pixel_extent + geometry.TINY) / (metre_extent + geometry.TINY),
        )

    def to_rows(self) -> np.ndarray:
        """Return the fields side by side, as float32 [N, ROW_WIDTH]."""
        fields = self.pose, self.confidence, self.pitch, self.pelvis_xy, self.pixels_per_metre
        return np.hstack([field.reshape(-1, width) for field, width in zip(fields, _COLUMN_WIDTHS)], dtype=np.float32)

    @classmethod
    def from_rows(cls, rows: np.ndarray) -> "PersonLayouts":
        """Invert `to_rows`."""
        pose, confidence, pitch, xy, scale = np.split(rows.reshape(-1, ROW_WIDTH), np.cumsum(_COLUMN_WIDTHS)[:-1], 1)
        return cls(pose.reshape(-1, COUNT, 3), confidence, pitch[:, 0], xy, scale[:, 0])

    def __len__(self) -> int:
        return len(self.pose)

    def __getitem__(self, indices: np.ndarray | slice | list[int]) -> "PersonLayouts":
        fields = self.pose, self.confidence, self.pitch, self.pelvis_xy, self.pixels_per_metre
        return PersonLayouts(*(field[indices] for field in fields))

    def project_keypoints(self) -> Keypoints:
        """Return the poses projected into their photos, with `confidence` deciding which joints are seen."""
        xy = self.pose[..., :2] * self.pixels_per_metre[:, None, None] + self.pelvis_xy[:, None]
        return Keypoints(xy, self.confidence > 0)

    @cached_property
    def bodies(self) -> BodyMeasurements:
        """The people in a level frame."""
        return BodyMeasurements.from_poses(self.pose, self.confidence > 0, self.pitch)
