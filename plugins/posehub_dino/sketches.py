"""Recognizing line drawings, which may be photos of paper, and giving their figures a body's proportions."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from posehub import Keypoints, skeleton

PROBE_SIZE = 160  # pixels on the longer side
STROKE_WIDTH = 7  # pixels of the probe; a morphological closing of this size erases a stroke
MIN_PAPER_LEVEL, MIN_INK_CONTRAST, MAX_PAPER_NOISE = 110, 18, 8  # grey levels
MIN_INK_FRACTION, MIN_PAPER_FRACTION = 0.003, 0.7  # of the image
MAX_SHADING_RANGE = 70  # grey levels, across the paper
# In torso lengths: an adult's widths, and the offset of both elbows from the spine at which a figure faces the viewer.
SHOULDER_WIDTH, HIP_WIDTH, FRONTAL_ELBOW_OFFSET = 0.68, 0.42, 0.15


def is_line_drawing(image: Image.Image) -> bool:
    """Return whether `image` has thin dark strokes on an even, light background, and little else."""
    if min(image.size) * PROBE_SIZE < STROKE_WIDTH * max(image.size):
        return False
    probe = ImageOps.contain(image.convert("L"), (PROBE_SIZE, PROBE_SIZE), Image.Resampling.BOX)
    closed = probe.filter(ImageFilter.MaxFilter(STROKE_WIDTH)).filter(ImageFilter.MinFilter(STROKE_WIDTH))
    paper = np.asarray(closed, np.int16)
    contrast, (darkest, lightest) = paper - np.asarray(probe), np.quantile(paper, [0.04, 0.96])
    has_paper = darkest > MIN_PAPER_LEVEL and lightest - darkest < MAX_SHADING_RANGE
    is_sparse = (contrast < MAX_PAPER_NOISE).mean() > MIN_PAPER_FRACTION
    return bool(has_paper and is_sparse and (contrast > MIN_INK_CONTRAST).mean() > MIN_INK_FRACTION)


def restore_torso_width(figures: Keypoints) -> Keypoints:
    """Return `figures` as bare keypoints, with an adult's shoulders and hips if they have an arm on each side.

    A stick figure's torso is one line, which a lifter would take for a profile. Its image features match no photo's.
    """
    if not len(figures):
        return figures
    xy = figures.xy.copy()
    thorax = xy[:, skeleton.SHOULDERS].mean(1, keepdims=True)
    spine = xy[:, skeleton.HIPS].mean(1) - thorax[:, 0]
    left = spine[:, ::-1] * (1, -1)  # as long as the torso
    offsets = np.einsum("njk,nk->nj", xy - thorax, left) / (np.square(left).sum(1, keepdims=True) + 1e-6)
    frontality = ((offsets[:, skeleton.joints("elbow")] * (1, -1)).min(1) / FRONTAL_ELBOW_OFFSET).clip(0, 1)
    for pair, width in ((skeleton.SHOULDERS, SHOULDER_WIDTH), (skeleton.HIPS, HIP_WIDTH)):
        missing_width = (width * frontality - offsets[:, pair] @ (1, -1)).clip(0)
        xy[:, pair] += np.outer(missing_width, (0.5, -0.5))[..., None] * left[:, None]
    return Keypoints(xy, figures.seen, figures.box)
