"""Two people's poses in one coordinate frame, with the floor and the uncertainty of each."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from posehub import geometry, skeleton
from posehub.retrieval.gravity import compute_excess_pitch, estimate_pitch, remove_pitch
from posehub.skeleton import COUNT, LIMB_JOINTS, joints
from posehub.structures import Keypoints, Poses

MAX_TILT = 0.25  # radians by which two cameras may differ in pitch and in roll
OUTLIER_DISTANCE = 0.12  # metres; a joint this far off has half the weight in the alignment
FLOOR_DISTANCE = 0.14  # metres above the lowest joint, within which a joint is on the floor
CAMERA_PITCHES = np.radians([0, 8, 16, 24])  # by which a camera may look down, so that the floor appears to slope
WIDE_SUPPORT = 0.6  # metres between the joints on the floor
BIMODAL_THRESHOLD = 0.62  # of a joint's confidence
MAX_HEATMAP_UNCERTAINTY = 0.2  # metres, for a joint whose heatmap has no peak
BIMODAL_UNCERTAINTY = 0.3  # metres


def solve_camera_rotation(target: np.ndarray, pose: np.ndarray, visible: np.ndarray, max_tilt: float) -> np.ndarray:
    """Return the rotation [3, 3] for which `pose @ rotation` is nearest `target`, both [19, 3].

    It is free about the vertical axis, and at most `max_tilt` radians about the others. The fit is iteratively
    reweighted least squares over the `visible` [19] joints, so that a limb that differs does not bias it.
    """
    is_used = (visible & np.isin(np.arange(COUNT), [*LIMB_JOINTS, *joints("neck")])) + 1e-3
    weights = is_used
    for _ in range(5):
        points, goal = geometry.centred(pose, weights), geometry.centred(target, weights)
        rotation = geometry.fit_upright_rotation(points, goal, weights, max_tilt)
        residuals = np.linalg.norm(geometry.centred(pose @ rotation - target, weights), axis=1)
        weights = is_used / (1 + (residuals / OUTLIER_DISTANCE) ** 2)
    return rotation


def _estimate_detection_uncertainty(person: Keypoints) -> np.ndarray:
    """Return the uncertainty [19] in metres that the heatmaps of a batch of one imply.

    A joint with confidence below BIMODAL_THRESHOLD is treated as having a bimodal heatmap. The second mode is usually
    its left/right counterpart, so both get BIMODAL_UNCERTAINTY.
    """
    if person.sharpness is None:
        return np.zeros(COUNT)
    is_bimodal = person.visible[0] & (person.confidence[0] < BIMODAL_THRESHOLD)
    is_bimodal |= is_bimodal[skeleton.MIRROR]
    return np.where(is_bimodal, BIMODAL_UNCERTAINTY, MAX_HEATMAP_UNCERTAINTY * (1 - person.confidence[0]))


@dataclass(frozen=True)
class UncertainPose:
    """One person in metres, with y down.

    pose: [19, 3]. hypotheses: [H, 19, 3], the lifter's. detection_uncertainty: [19], from the detector's heatmaps.
    camera_axes: rows [3, 3], the x, y and z axes of this person's camera.
    """

    pose: np.ndarray
    hypotheses: np.ndarray
    detection_uncertainty: np.ndarray
    camera_axes: np.ndarray

    @classmethod
    def from_prediction(cls, person: Keypoints, poses: Poses) -> "UncertainPose":
        """Take the keypoints and the poses of a batch of one, in their camera's frame."""
        return cls(poses.best[0], poses.hypotheses[0], _estimate_detection_uncertainty(person), np.eye(3))

    def level(self) -> "UncertainPose":
        """Return the person rotated upright, if the pose suggests that the camera is steep."""
        return self.rotate(remove_pitch(np.eye(3)[None], compute_excess_pitch(estimate_pitch(self.pose[None])))[0])

    def rotate(self, rotation: np.ndarray) -> "UncertainPose":
        """Return the person after `rotation` [3, 3], which multiplies row vectors."""
        pose, hypotheses, axes = (x @ rotation for x in (self.pose, self.hypotheses, self.camera_axes))
        return replace(self, pose=pose, hypotheses=hypotheses, camera_axes=axes)

    @property
    def depth_axis(self) -> np.ndarray:
        """[3]: the direction in which the camera looks."""
        return self.camera_axes[2]

    @cached_property
    def uncertainty(self) -> np.ndarray:
        """[19] in metres, relative to the pelvis: the spread of the hypotheses and `detection_uncertainty` together."""
        return np.hypot(np.sqrt(np.square(self.hypotheses - self.pose).sum(2).mean(0)), self.detection_uncertainty)

    @cached_property
    def heights(self) -> np.ndarray:
        """[19] in metres above the lowest limb joint."""
        return self.pose[LIMB_JOINTS, 1].max() - self.pose[:, 1]

    @cached_property
    def clearances(self) -> np.ndarray:
        """[19] in metres: each joint's smallest height above the floor, under any of CAMERA_PITCHES."""
        down = np.outer(np.cos(CAMERA_PITCHES), (0, 1, 0)) + np.outer(np.sin(CAMERA_PITCHES), self.depth_axis)
        depths = self.pose @ down.T
        return (depths[LIMB_JOINTS].max(0) - depths).min(1)

    @property
    def is_ambiguous(self) -> bool:
        """Whether heatmaps are bimodal in both the arms and the legs, as when front and back are confused."""
        is_bimodal = self.detection_uncertainty >= BIMODAL_UNCERTAINTY
        return bool(is_bimodal[skeleton.ARMS].any() and is_bimodal[skeleton.LEGS].any())

    @cached_property
    def frame(self) -> np.ndarray:
        """Rows [3, 3]: the torso's left, down and back."""
        return geometry.torso_frame(self.pose)

    def get_direction(self, start: int, end: int) -> np.ndarray:
        """Return the unit vector [3] from the joint `start` to the joint `end`."""
        return geometry.unit(self.pose[end] - self.pose[start])


@dataclass(frozen=True)
class AlignedPosePair:
    """The `query` and the `reference` in one upright frame. `visible` [19] marks the joints in both.

    level_reference: the reference's pose [19, 3] with no allowance for the cameras' tilt.
    """

    query: UncertainPose
    reference: UncertainPose
    level_reference: np.ndarray
    visible: np.ndarray

    @classmethod
    def from_predictions(
        cls, query: tuple[Keypoints, Poses], reference: tuple[Keypoints, Poses], part: list[int]
    ) -> "AlignedPosePair":
        """Align two people, each as batches of one. Only the joints in `part` count as visible."""
        visible = query[0].visible[0] & reference[0].visible[0] & np.isin(np.arange(COUNT), part)
        own, other = UncertainPose.from_prediction(*query), UncertainPose.from_prediction(*reference)
        # The estimate of a camera's pitch can be far off, so it is used only where it explains a difference.
        options = (own, other), (own.level(), other.level())
        own, other = min(options, key=lambda pair: abs(pair[0].frame[1, 1] - pair[1].frame[1, 1]))
        level = other.rotate(solve_camera_rotation(own.pose, other.pose, visible, max_tilt=0))
        pair = cls(own, level, level.pose, visible)
        # Supports that lie far apart show that the floor is level in both photos, so no tilt is allowed for.
        if pair.grounded.any() and np.linalg.norm(np.ptp(own.pose[pair.grounded], axis=0)) > WIDE_SUPPORT:
            return pair
        return replace(pair, reference=other.rotate(solve_camera_rotation(own.pose, other.pose, visible, MAX_TILT)))

    @property
    def has_floor(self) -> bool:
        """Whether the floor is known, which needs an ankle that is visible in both."""
        return bool(self.visible[joints("ankle")].any())

    @cached_property
    def grounded(self) -> np.ndarray:
        """[19] booleans: the joints that are on the floor in both poses."""
        lower, higher = np.sort([self.query.clearances, self.reference.clearances], 0)
        # A joint that is on the floor in one pose must be clearly off it in the other to count as lifted.
        is_low = (lower < FLOOR_DISTANCE) & (higher < 2 * FLOOR_DISTANCE)
        return is_low & self.visible & self.has_floor

    def retarget_reference(self) -> np.ndarray:
        """Return the reference's pose [19, 3] with the query's limb lengths, on the query's supports."""
        pose = self.reference.pose.copy()
        for start, end in skeleton.LIMBS:
            length = np.linalg.norm(self.query.pose[end] - self.query.pose[start])
            pose[end] = pose[start] + self.reference.get_direction(start, end) * length
        anchors = self.grounded if self.grounded.any() else np.isin(np.arange(COUNT), skeleton.HIPS)
        return pose + (self.query.pose - pose)[anchors].mean(0)
