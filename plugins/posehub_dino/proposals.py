"""The box head's output, and non-maximum suppression (NMS) on a whole batch of photos at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from posehub_dino.boxes import Box
from posehub_dino.onnx_engine import Job, Outputs

MIN_BOX_SIZE = 4  # pixels


class NmsOptions(NamedTuple):
    """The cells that are candidates in NMS, and the `max_iou` of two boxes that are both kept.

    min_peak_score: of a cell that is a local maximum.
    min_other_score: of any other cell, since two overlapping people often share a peak.
    min_best_score: in a photo with no cell at `min_peak_score`, the best peak is a candidate from this score.
    """

    min_peak_score: float
    min_other_score: float
    max_iou: float
    min_best_score: float = np.inf


def _compute_areas(boxes: np.ndarray) -> np.ndarray:
    """Return the areas [N] of `boxes` [4, N]."""
    width, height = np.maximum(boxes[2:] - boxes[:2], 0)
    return width * height


def _suppress_overlaps(boxes: np.ndarray, photo_indices: np.ndarray, max_iou: float) -> np.ndarray:
    """Return the indices that NMS keeps of `boxes` [4, N], which are sorted by `photo_indices` [N], then by priority.

    Each iteration keeps the first remaining box of every photo.
    """
    remaining, is_kept = np.arange(len(photo_indices)), np.zeros(len(photo_indices), bool)
    columns = np.concatenate([boxes, _compute_areas(boxes)[None]], dtype=np.float32)
    while len(remaining):
        counts = np.bincount(photo_indices[remaining])
        counts = counts[counts > 0]
        first = counts.cumsum() - counts
        is_kept[remaining[first]] = True
        best = columns.take(first, 1).repeat(counts, 1)
        width, height = np.maximum(np.minimum(best[2:4], columns[2:4]) - np.maximum(best[:2], columns[:2]), 0)
        intersections = width * height
        distinct = (intersections < max_iou * (best[4] + columns[4] - intersections)).nonzero()[0]
        remaining, columns = remaining[distinct], columns.take(distinct, 1)
    return is_kept.nonzero()[0]


class ProposalBatch:
    """The `outputs` of `Network.detect_boxes` for `jobs`. `window_counts` is the number of jobs of each photo."""

    def __init__(self, jobs: Sequence[Job], outputs: Sequence[Outputs], window_counts: Sequence[int]) -> None:
        self._scores, peaks, boxes = (
            np.concatenate([output[name] for output in outputs], axis=None) for name in ("scores", "peaks", "boxes")
        )
        self._is_peak, self._boxes = peaks > 0, boxes.reshape(-1, 4)
        # For each window: its side, its corner twice, and the size of its photo twice.
        self._transforms = np.array([(window.side, *window.corner * 2, *image.size * 2) for image, window in jobs]).T
        self._window_offsets = np.array([0, *(output["scores"].size for output in outputs)]).cumsum()
        self._photo_offsets = self._window_offsets[np.array([0, *window_counts]).cumsum()]
        self._results: dict[NmsOptions, list[list[Box]]] = {}

    def _select_cells(self, options: NmsOptions) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices [N] of the cells that are candidates under `options`, and their photos' indices [N]."""
        best_scores = np.maximum.reduceat(self._scores, self._photo_offsets[:-1])
        min_peak_scores = np.minimum(np.maximum(best_scores, options.min_best_score), options.min_peak_score)
        cells = (self._scores >= min(min_peak_scores.min(), options.min_other_score)).nonzero()[0]
        photos = self._photo_offsets.searchsorted(cells, "right") - 1
        min_scores = np.where(self._is_peak[cells], min_peak_scores[photos], options.min_other_score)
        is_candidate = self._scores[cells] >= min_scores
        return cells[is_candidate], photos[is_candidate]

    def _compute_nms(self, options: NmsOptions) -> list[list[Box]]:
        cells, photos = self._select_cells(options)
        transforms = self._transforms.take(self._window_offsets.searchsorted(cells, "right") - 1, 1)
        boxes = transforms[0] * self._boxes.take(cells, 0).T.copy() + transforms[1:5]
        boxes = np.minimum(np.maximum(boxes, 0), transforms[5:])
        scores, is_other, sizes = self._scores[cells], ~self._is_peak[cells], np.sqrt(_compute_areas(boxes))
        order = (4 * photos + 2 * is_other - scores).argsort(stable=True)  # by photo, then peaks first, then by score
        order = order[sizes[order] > MIN_BOX_SIZE]
        kept = order[_suppress_overlaps(boxes.take(order, 1), photos[order], options.max_iou)]
        kept = kept[np.lexsort([-(scores * sizes)[kept], is_other[kept]])]
        results: list[list[Box]] = [[] for _ in range(len(self._photo_offsets) - 1)]
        for photo, box in zip(photos[kept].tolist(), boxes.T[kept].tolist()):
            results[photo].append(box)
        return results

    def apply_nms(self, options: NmsOptions) -> list[list[Box]]:
        """Return each photo's boxes after NMS with `options`, which runs once for the batch."""
        if options not in self._results:
            self._results[options] = self._compute_nms(options)
        return self._results[options]


class Proposals(NamedTuple):
    """The proposals of the photo at `photo_index` in `batch`."""

    batch: ProposalBatch
    photo_index: int

    def apply_nms(self, options: NmsOptions) -> list[Box]:
        """Return the boxes left by NMS with `options`: peaks first, each group by score times size."""
        return self.batch.apply_nms(options)[self.photo_index]
