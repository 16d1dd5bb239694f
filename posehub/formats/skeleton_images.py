"""Reading OpenPose skeleton images, coloured limbs on black, by their colours.

A point's candidate positions are the dots of its hue and the ends of its links. From each candidate of the root,
dynamic programming over the tree of links chooses the positions whose links are best drawn. That is done for each
palette, and the one that explains the most of the image is taken.
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image

from posehub.formats.detections import Detection, build_keypoints, reorder_points
from posehub.formats.layouts import LIMB_NAMES
from posehub.formats.palettes import HUE_COUNT, PALETTES, Palette
from posehub.structures import Keypoints

MAX_BACKGROUND_BRIGHTNESS = 60  # of 255
DOT_BRIGHTNESS = 1.3  # times the links'
MAX_BLOBS = 24  # of one hue
MIN_LIMB_JOINTS = 4
MIN_RELATIVE_SCORE = 0.25  # of a further person, beside the first
SAMPLE_POSITIONS = np.linspace(0.1, 0.9, 24)  # along a link


def looks_like_skeleton(image: Image.Image) -> bool:
    """Whether nearly all of an RGB image is black, and what is not has pure colours. It takes microseconds."""
    pixels = np.asarray(image.resize((96, 96), Image.Resampling.NEAREST)).reshape(-1, 3)
    if np.count_nonzero(pixels > 24) > 0.15 * pixels.size:
        return False
    lit = pixels[pixels.max(1) > MAX_BACKGROUND_BRIGHTNESS]
    return len(lit) > 0 and (lit.min(1) < 0.3 * lit.max(1)).mean() > 0.5


class _Segmentation:
    """An image's pixels by hue. `dots` and `link_ends` have the candidates [K, 3] of each hue: x, y and a score."""

    def __init__(self, image: Image.Image) -> None:
        hue, saturation, value = (np.asarray(channel) for channel in image.convert("HSV").split())
        self._hue, self._is_lit = hue * np.float32(HUE_COUNT / 255), value > MAX_BACKGROUND_BRIGHTNESS / 2
        self._is_coloured = (value > MAX_BACKGROUND_BRIGHTNESS) & (saturation > 140)
        pixels, brightness = np.argwhere(self._is_coloured), value[self._is_coloured]
        hues = self._hue[self._is_coloured].round() % HUE_COUNT
        is_dot = brightness > DOT_BRIGHTNESS * np.quantile(np.r_[brightness, 0], 0.7).clip(
            MAX_BACKGROUND_BRIGHTNESS, 165
        )
        is_opaque = is_dot.sum() > 0.5 * len(is_dot)  # links as bright as the dots, as OpenPose draws them on a CPU
        self.dots, self.link_ends = [], []
        for index in range(HUE_COUNT):
            links = _find_blobs(pixels[(hues == index) & (~is_dot | is_opaque)])
            if is_opaque:
                dots = [dot for link in links for dot in _find_bulges(link)]
            else:
                dots = _find_blobs(pixels[(hues == index) & is_dot])
            self.dots.append(np.reshape([(*dot.mean(0), 2 * math.sqrt(len(dot))) for dot in dots], (-1, 3)))
            self.link_ends.append(np.reshape([(*end, 0) for link in links for end in _find_ends(link)], (-1, 3)))

    def score_lines(self, hue: int, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Score the lines from each of `starts` [S, 2] to each of `ends` [E, 2] as links of this `hue`.

        Returns [S, E] twice: the length that has the hue, with black counting against it; and whether the line is lit
        throughout, as by other links that lie over it.
        """
        vectors, (height, width) = ends - starts[:, None], self._hue.shape
        samples = starts[:, None, None] + vectors[:, :, None] * SAMPLE_POSITIONS[:, None]
        x, y = np.moveaxis(samples.round().astype(int).clip(0, (width - 1, height - 1)), -1, 0)
        hue_difference = np.abs((self._hue[y, x] - hue + HUE_COUNT / 2) % HUE_COUNT - HUE_COUNT / 2)
        has_hue, is_lit = self._is_coloured[y, x] & (hue_difference < 0.6), self._is_lit[y, x]
        return (has_hue - 3.0 * ~is_lit).mean(-1) * np.linalg.norm(vectors, axis=-1), is_lit.mean(-1) > 0.9


def _build_mask(pixels: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Return a mask of `pixels` [P, 2] with an empty border, and their indices in it."""
    mask, indices = np.zeros(np.ptp(pixels, axis=0) + 3, bool), tuple((pixels - pixels.min(0) + 1).T)
    mask[indices] = True
    return mask, indices


def _find_blobs(pixels: np.ndarray) -> list[np.ndarray]:
    """Return the largest connected components of `pixels` [P, 2], which are rows and columns, each as x and y."""
    from scipy import ndimage

    if not len(pixels):
        return []
    mask, indices = _build_mask(pixels)
    labels = ndimage.label(mask, np.ones((3, 3)))[0][indices]
    sizes = np.bincount(labels)
    largest = (label for label in np.argsort(-sizes)[:MAX_BLOBS] if sizes[label] >= max(2, 0.04 * sizes.max()))
    return [pixels[labels == label, ::-1] for label in largest]


def _find_bulges(pixels: np.ndarray) -> list[np.ndarray]:
    """Return the centres of the thickest parts of a blob of `pixels` [P, 2], each as a blob."""
    from scipy import ndimage

    mask, indices = _build_mask(pixels)
    radii = ndimage.distance_transform_edt(mask)[indices]
    return _find_blobs(pixels[radii >= radii.max() - 1, ::-1])


def _find_ends(pixels: np.ndarray) -> np.ndarray:
    """Return the two ends [2, 2] of an elongated blob of `pixels` [P, 2]."""
    centered = pixels - pixels.mean(0)
    axis = np.linalg.eigh(centered.T @ centered)[1][:, -1]
    return pixels.mean(0) + np.outer([(centered @ axis).min(), (centered @ axis).max()], axis)


def _list_candidates(segmentation: _Segmentation, palette: Palette, point: int) -> np.ndarray:
    """Return the positions where `point` may be [K, 3]: x, y and the score of its dot there, in pixels."""
    name = palette.joints[point]
    candidates = [segmentation.dots[palette.dot_hues[point]]]
    candidates += [segmentation.link_ends[hue] for link, hue in zip(palette.links, palette.link_hues) if point in link]
    if name.startswith("right"):  # from the side, a dot may lie under its partner, which is drawn later
        partner = palette.joints.index(name.replace("right", "left"))
        candidates.append(np.minimum(segmentation.dots[palette.dot_hues[partner]], (np.inf, np.inf, 0.5)))
    return np.vstack(candidates)


def _fit_trees(segmentation: _Segmentation, palette: Palette) -> Iterator[tuple[float, np.ndarray]]:
    """For each candidate of the root, the best first, yield its score and the palette's points [K, 3] from there."""
    links, root = palette.links, palette.links[0][0]
    candidates = [_list_candidates(segmentation, palette, point) for point in range(len(palette.joints))]

    @cache
    def score_link(index: int) -> np.ndarray:
        """Return the score [S, E] of a link with its subtree; 0 where it is not drawn."""
        starts, ends = (candidates[point] for point in links[index])
        drawn, is_covered = segmentation.score_lines(palette.link_hues[index], starts[:, :2], ends[:, :2])
        return np.where((drawn > 0) | is_covered, drawn.clip(0) + score_subtree(links[index][1]), 0)

    def score_subtree(point: int) -> np.ndarray:
        branches = (score_link(index).max(1, initial=0) for index, (start, _) in enumerate(links) if start == point)
        return sum(branches, candidates[point][:, 2])

    totals = score_subtree(root)
    for root_candidate in np.argsort(-totals):
        chosen, points = {root: root_candidate}, np.zeros((len(palette.joints), 3))
        for index, (start, end) in enumerate(links):
            if start in chosen and score_link(index)[chosen[start]].max(initial=0) > 0:
                chosen[end] = score_link(index)[chosen[start]].argmax()
        for point, candidate in chosen.items():
            points[point] = *candidates[point][candidate, :2], 1
        if sum(palette.joints[point] in LIMB_NAMES for point in chosen) >= MIN_LIMB_JOINTS:
            yield totals[root_candidate], points


def _is_same_skeleton(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether the skeletons `a` and `b` [K, 3] share at least two points."""
    size, visible_in_both = np.ptp(a[a[:, 2] > 0], axis=0).max(), a[:, 2] * b[:, 2] > 0
    return bool((np.linalg.norm(a - b, axis=1)[visible_in_both] < 0.04 * size).sum() >= 2)


def _find_skeletons(segmentation: _Segmentation, palette: Palette) -> tuple[float, list[Detection]]:
    """Return the best person's score under `palette`, and all the people."""
    skeletons, best_score = list[np.ndarray](), 0.0
    for score, points in _fit_trees(segmentation, palette):
        best_score = max(best_score, score)
        if score > MIN_RELATIVE_SCORE * best_score and not any(_is_same_skeleton(other, points) for other in skeletons):
            skeletons.append(points)
    return best_score, [Detection(reorder_points(points, palette.joints)) for points in skeletons]


def read_skeletons(image: Image.Image) -> Keypoints:
    """Return the people in the OpenPose skeleton `image`, largest first; none for any other image."""
    if not looks_like_skeleton(image):
        return Keypoints.nobody()
    segmentation = _Segmentation(image)
    _, people = max(
        (_find_skeletons(segmentation, palette) for palette in PALETTES.values()), key=lambda result: result[0]
    )
    return build_keypoints([people])[0]
