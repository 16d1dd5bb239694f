"""Hypothesis strategies, keypoints and images that several test files share."""

import numpy as np
from hypothesis import strategies as st

import posehub
from conftest import render_figure
from posehub import skeleton

seeds, pose_indices, degrees = st.integers(0, 2**31), st.integers(0, 1999), st.floats(-180, 180)


def make_random_keypoints(seed, count=1):
    """Return random keypoints for `count` people, with a random subset of the optional fields."""
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, 4000, (count, 19, 2))
    samples = np.concatenate(
        [xy[:, :, None] + rng.normal(0, 20, (count, 19, 32, 2)), rng.random((count, 19, 32, 1))], -1
    )
    optional = {
        "box": rng.uniform(0, 4000, (count, 4)),
        "sharpness": rng.random((count, 19)),
        "samples": samples,
        "depth": rng.normal(0, 300, (count, 19)),
        "features": rng.normal(0, 1, (count, 19, 24)),
        "pose": rng.normal(0, 0.4, (count, 19, 3)),
    }
    return posehub.Keypoints(xy, rng.random((count, 19)), **{k: v for k, v in optional.items() if rng.random() < 0.7})


SAMPLE_IMAGE = render_figure(601).crop((40, 0, 280, 320))


def compute_median_error(people, truth):
    """Return the first person's median limb joint error against `truth`, as a fraction of the person's size."""
    return np.median(np.linalg.norm(people.xy[0] - truth, axis=1)[skeleton.LIMB_JOINTS]) / np.ptp(truth, axis=0).max()


def get_file_names(matches):
    return [match.photo.rpartition("/")[2] for match in matches]
