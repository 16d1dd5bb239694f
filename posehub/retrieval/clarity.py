"""How clearly a photo shows a person, from 0 to 1, so that a passer-by ranks below an equally near subject."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from posehub import skeleton
from posehub.structures import Keypoints

# Each measure multiplies the clarity by 1 up to its first value, falling geometrically to MIN_FACTOR at its second.
RELATIVE_SIZE_RANGE = 0.6, 0.3  # of the main person's size
BLUR_RANGE = 0.5, 1.0  # pixels of NORMALIZED_SIZE; about a Gaussian of 0.5% and of 1% of the person's size
CONFIDENCE_RANGE = 0.5, 0.2  # difficult poses are often predicted correctly at a confidence of 0.5 to 0.7
MIN_FACTOR = 0.1

NORMALIZED_SIZE = 128  # pixels; blur is measured with the longer side of the person's box scaled to this
PROBE_SIGMA = 2.0  # pixels of additional blur
MASK_WIDTH = 16  # pixels around the limbs and the torso; the background's focus does not count
MASK_BONES = np.array([*skeleton.LIMBS, *zip(skeleton.SHOULDERS, skeleton.HIPS), skeleton.SHOULDERS])

# `measure_blurs` first samples pixel differences over a short and a long lag, in pixels of NORMALIZED_SIZE.
LAGS, SAMPLES_PER_BONE, MIN_SAMPLED_BONES = (1, 5), 64, 4
MIN_SHARP_SLOPE_RATIO = 3.0  # of the mean squared slope over the short lag to that over the long one
_SAMPLE_FRACTIONS = np.linspace(0, 1, SAMPLES_PER_BONE, dtype=np.float32)  # along the bone
_SAMPLE_OFFSETS = (np.random.default_rng(0).random((2, SAMPLES_PER_BONE), np.float32) - 0.5) * (MASK_WIDTH - 2)


def measure_size(people: Keypoints) -> np.ndarray:
    """Return [N]: the longer side of each person's box, in pixels."""
    return np.ptp(people.bounds.reshape(-1, 2, 2), axis=1).max(1)


def measure_confidence(people: Keypoints) -> np.ndarray:
    """Return [N] in 0..1: the mean confidence of each person's visible limb joints."""
    confidence, visible = (values[:, skeleton.LIMB_JOINTS] for values in (people.confidence, people.visible))
    return confidence.sum(1) / visible.sum(1).clip(1)


def _compute_gradient_energy(image: Image.Image, mask: np.ndarray) -> float:
    pixels = np.asarray(image, np.float32)
    energy = np.square(np.diff(pixels, axis=0)[:, 1:]) + np.square(np.diff(pixels, axis=1)[1:])
    return float(energy[mask[1:, 1:]].sum())


def _compute_scale(person_size: float, image: Image.Image) -> float:
    """Return the pixels of NORMALIZED_SIZE in one pixel of `image`, where the person's size is `person_size`."""
    return min(NORMALIZED_SIZE / max(person_size, 1), 2 * NORMALIZED_SIZE / max(image.size))


def measure_blur(image: Image.Image, person: Keypoints) -> float:
    """Return the Gaussian sigma of the edges on `person`, who is in `image`'s pixels, in pixels of NORMALIZED_SIZE.

    An edge's gradient energy is inversely proportional to its sigma, so the loss under a known blur gives that sigma.
    """
    scale = _compute_scale(measure_size(person)[0], image)
    size = [max(2, round(side * scale)) for side in image.size]
    grey, mask = image.convert("L").resize(size, Image.Resampling.BICUBIC), Image.new("1", size)
    draw = ImageDraw.Draw(mask)
    for line in person.xy[0, MASK_BONES[person.visible[0, MASK_BONES].all(1)]] * scale:
        draw.line(line.ravel().tolist(), 1, MASK_WIDTH)
    before, after = (
        _compute_gradient_energy(version, np.asarray(mask))
        for version in (grey, grey.filter(ImageFilter.GaussianBlur(PROBE_SIGMA)))
    )
    ratio = min(after / max(before, 1e-6), 0.99)
    return PROBE_SIGMA * ratio / (1 - ratio**2) ** 0.5


def _estimate_slope_ratios(images: Sequence[Image.Image], people: Keypoints) -> np.ndarray:
    """Return [N]: the mean squared slope over the shorter of `LAGS`, divided by that over the longer one.

    It is sampled along the limbs of `people` in their greyscale `images`. It is about 1 where all edges are blurred,
    and 0 where too few limbs are visible.
    """
    scales = np.array(list(map(_compute_scale, measure_size(people).tolist(), images)), np.float32)
    sizes, lags = np.array([image.size for image in images], np.int32), (LAGS / scales[:, None]).round().clip(1)
    starts, ends = people.xy[:, MASK_BONES].transpose(2, 0, 3, 1)[..., None]
    points = starts + (ends - starts) * _SAMPLE_FRACTIONS + _SAMPLE_OFFSETS[:, None] / scales[:, None, None, None]
    margins = lags[:, 1:] // 2 + 1
    points = np.minimum(np.maximum(points, margins[..., None, None]), (sizes - margins - 1)[..., None, None])
    x, y = points.astype(np.int32).swapaxes(0, 1)
    centres = x + y * sizes[:, :1, None]
    # [N, 2 ends, 2 lags, 2 axes]: the offsets of each difference's pixels in the flattened image.
    steps = np.stack([-(lags // 2), lags - lags // 2], 1).astype(np.int32)
    offsets = np.stack([steps, steps * sizes[:, :1, None]], -1)
    pixels = np.array(
        [
            np.asarray(image).take(offset[..., None, None] + centre, mode="clip")
            for image, offset, centre in zip(images, offsets, centres)
        ]
    )
    differences, is_visible = pixels[:, 0].astype(np.float32) - pixels[:, 1], people.visible[:, MASK_BONES].all(2)
    energies = (np.einsum("nlabs,nlabs->nlb", differences, differences) * is_visible[:, None]).sum(2) / np.square(lags)
    return energies[:, 0] / (energies[:, 1] + 1e-6) * (is_visible.sum(1) >= MIN_SAMPLED_BONES)


def measure_blurs(images: Sequence[Image.Image], people: Keypoints) -> np.ndarray:
    """Return [N]: the `measure_blur` of `people` in their greyscale `images`, or 0 for one who is clearly sharp.

    About nine in ten people are, and a sample of their pixels shows it at a fraction of the cost.
    """
    blurs = np.zeros(len(people))
    for index in np.flatnonzero(_estimate_slope_ratios(images, people) < MIN_SHARP_SLOPE_RATIO):
        blurs[index] = measure_blur(images[index], people[index])
    return blurs


def _compute_factors(values: np.ndarray, value_range: tuple[float, float]) -> np.ndarray:
    clear, unclear = value_range
    return MIN_FACTOR ** np.clip((values - clear) / (unclear - clear), 0, 1)


def compute_clarity(people: Keypoints, main_sizes: np.ndarray, blurs: np.ndarray) -> np.ndarray:
    """Return the clarity [N] of `people`, from their photos' main people's `main_sizes` [N] and `blurs` [N]."""
    return (
        _compute_factors(measure_size(people).clip(1e-6) / main_sizes.clip(1e-6), RELATIVE_SIZE_RANGE)
        * _compute_factors(blurs, BLUR_RANGE)
        * _compute_factors(measure_confidence(people), CONFIDENCE_RANGE)
    )
