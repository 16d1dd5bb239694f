"""The mix of simulated, rendered and photographed people in one training step of a lifter."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from posehub.methods import Detector
from posehub.training.batches import DetectionSampler, TrainingBatch, simulate_batch
from posehub.training.mocap import MocapPoseSampler
from posehub.training.photos import Detections, detect_training_views
from posehub.training.rendering.views import detect_rendered_views

ANNOTATED_BATCH_SIZE, DETECTED_BATCH_SIZE, RENDERED_BATCH_SIZE, PHOTO_BATCH_SIZE = 900, 320, 192, 64
DETECTOR_ONLY_FIELDS = ("samples", "features", "depth", "sharpness")


def _replace_depth_labels(source: Detections, depths: np.ndarray | None) -> Detections:
    """Return `source` with its depth labels set to `depths` [N, 19], or to NaN if that is None."""
    truth = source.truth.copy()
    truth[..., 3] = np.nan if depths is None else depths
    return replace(source, truth=truth)


class MixedBatchSampler:
    """Samples simulated keypoints and, given a `detector`, its detections of rendered people and of photos.

    Only simulated and rendered people have true depths. Photos supply 2D labels. They are also used as plain 2D
    keypoints with the detector's depths as targets, because motion capture lacks many of their poses.
    """

    def __init__(self, data_directory: Path, detector: Detector | None) -> None:
        self.pose_sampler, self.feature_width = MocapPoseSampler(data_directory), 1
        self.detection_samplers: list[tuple[DetectionSampler, int, tuple[str, ...]]] = []
        if detector is not None:
            real = detect_training_views(data_directory, detector)
            self.feature_width = 1 if real.people.features is None else real.people.features.shape[2]
            self.detection_samplers = [
                (DetectionSampler(detect_rendered_views(data_directory, detector)), RENDERED_BATCH_SIZE, ()),
                (DetectionSampler(_replace_depth_labels(real, None)), PHOTO_BATCH_SIZE, ()),
                (
                    DetectionSampler(_replace_depth_labels(real, real.people.depth)),
                    PHOTO_BATCH_SIZE,
                    DETECTOR_ONLY_FIELDS,
                ),
            ]

    def sample(self, excluded_fields: tuple[str, ...]) -> list[TrainingBatch]:
        """Sample one step's batches. `excluded_fields` names fields of `Keypoints` that the lifter does not use."""
        return [
            simulate_batch(
                self.pose_sampler.sample(ANNOTATED_BATCH_SIZE, contorted_fraction=0.06, straightened_fraction=0.15)
            ),
            simulate_batch(
                self.pose_sampler.sample(DETECTED_BATCH_SIZE, contorted_fraction=0.25, straightened_fraction=0.6),
                detected=True,
            ),
            *(
                sampler.sample(count, excluded_fields + also_excluded)
                for sampler, count, also_excluded in self.detection_samplers
            ),
        ]
