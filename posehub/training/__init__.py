"""Shared training code: motion capture poses, simulated cameras, real and rendered photos, and the training loop.

The classes and functions exported here are the API for plugin authors; docs/plugins.md describes them.
"""

from posehub.training import batches, cameras, loop, mixing, mocap, photos, random_ops, rendering, tuning, validation
from posehub.training.cameras import (
    project_with_random_camera,
    simulate_annotated_keypoints,
    simulate_detected_keypoints,
)
from posehub.training.plugin_api import PoseSampler, train_network

__all__ = [
    "PoseSampler",
    "batches",
    "cameras",
    "loop",
    "mixing",
    "mocap",
    "photos",
    "project_with_random_camera",
    "random_ops",
    "rendering",
    "simulate_annotated_keypoints",
    "simulate_detected_keypoints",
    "train_network",
    "tuning",
    "validation",
]
