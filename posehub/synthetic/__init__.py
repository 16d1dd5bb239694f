"""Synthetic poses generated from templates, and the rendered images of the built-in gallery."""

import numpy as np

from posehub.synthetic.builtin_gallery import read_example_images
from posehub.synthetic.pose_templates import CLASS_TEMPLATES, OTHER_TEMPLATES
from posehub.synthetic.sampling import SyntheticPose, sample_pose

POSES_PER_CLASS, POSES_PER_OTHER_TEMPLATE = 100, 64
_TEMPLATES = [template for template in CLASS_TEMPLATES.values() for _ in range(POSES_PER_CLASS)]
_TEMPLATES += [template for template in OTHER_TEMPLATES for _ in range(POSES_PER_OTHER_TEMPLATE)]
LABELS = [label for label in CLASS_TEMPLATES for _ in range(POSES_PER_CLASS)] + [""] * (
    POSES_PER_OTHER_TEMPLATE * len(OTHER_TEMPLATES)
)

__all__ = ["LABELS", "SyntheticPose", "get_example_pose", "get_pose", "read_example_images"]


def get_pose(index: int) -> SyntheticPose:
    """Return the synthetic pose at `index`, deterministically. Its class is `LABELS[index]`."""
    return sample_pose(_TEMPLATES[index], np.random.default_rng(index))


def get_example_pose(template_index: int) -> SyntheticPose:
    """Return a pose from the template at `template_index` that differs from every result of `get_pose`."""
    return sample_pose(
        [*CLASS_TEMPLATES.values(), *OTHER_TEMPLATES][template_index], np.random.default_rng([template_index, 1])
    )
