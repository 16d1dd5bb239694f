"""The ranker's training data: queries with candidate matches, from class directories and multi-camera takes."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import posehub
from posehub import skeleton
from posehub_blend import Blend
from posehub_blend.ranker import APPEARANCE_ROWS

NEAR_COUNT, RANDOM_COUNT = 28, 6  # candidates per query
FOLD_COUNT = 4
MAX_QUERIES = 2000  # per task
UPPER_BODY = np.isin(np.arange(skeleton.COUNT), skeleton.PARTS["upper"]).astype(np.float32)


@dataclass(frozen=True)
class People:
    """The main person of N photos: `paths` [N], `labels` [N], and their `keypoints`."""

    paths: list[Path]
    labels: np.ndarray
    keypoints: posehub.Keypoints

    @classmethod
    def from_gallery(cls, gallery: posehub.Gallery) -> "People":
        """Read the main people of `gallery`."""
        arrays = gallery.arrays()
        rows = np.flatnonzero(arrays.person == 0)
        return cls([Path(photo) for photo in arrays.photos[rows]], arrays.labels[rows], arrays.keypoints[rows])


@dataclass(frozen=True)
class Task:
    """Q queries with K candidates each: the ranker's `inputs` [11, Q, K], and `is_match` and `is_valid` [Q, K].

    folds: [Q], the cross-validation fold of each query's class or take; -1 for a query that is in every training set.
    """

    inputs: np.ndarray
    is_match: np.ndarray
    is_valid: np.ndarray
    folds: np.ndarray


def assign_folds(groups: Iterable[str]) -> np.ndarray:
    """Return the fold [N] of each of the class or take names `groups`."""
    return np.unique(list(groups), return_inverse=True)[1] % FOLD_COUNT


def _select_candidates(inputs: np.ndarray, is_valid: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return indices into `inputs` [11, G]: the nearest by geometry or by appearance, then some at random."""
    appearance = np.nan_to_num(inputs[APPEARANCE_ROWS]).sum(0)
    costs = np.where(is_valid, [inputs[0] + 0.3 * appearance, inputs[0] + 3 * appearance], np.inf)
    order = np.argsort(costs.argsort(1).argsort(1).min(0))
    return np.concatenate([order[:NEAR_COUNT], rng.permutation(order[NEAR_COUNT:])[:RANDOM_COUNT]])


def _stack_queries(queries: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray, int]]) -> Task:
    """Build a task from each query's inputs [11, G], `is_match` [G], `is_valid` [G] and fold."""
    rng, rows = np.random.default_rng(0), []
    for inputs, is_match, is_valid, fold in queries:
        indices = np.resize(_select_candidates(inputs, is_valid, rng), NEAR_COUNT + RANDOM_COUNT)
        is_valid = is_valid[indices] & (np.arange(len(indices)) < len(is_valid))
        rows.append((inputs[:, indices], is_match[indices] & is_valid, is_valid, fold))
    inputs, is_match, is_valid, folds = map(np.array, zip(*rows))
    return Task(inputs.swapaxes(0, 1), is_match, is_valid, folds)


class TaskBuilder:
    """Computes the ranker's inputs with `lifter` and the projections of `matcher`."""

    def __init__(self, lifter: posehub.Lifter, matcher: Blend) -> None:
        self.lifter, self.matcher = lifter, matcher

    def _embed(self, people: posehub.Keypoints) -> np.ndarray:
        """Return [N, 2, C]: the embeddings of `people` and of their mirror images."""
        poses = self.lifter.lift(people, 1)
        return np.stack([self.matcher.embed(people, poses), self.matcher.embed(people.mirrored(), poses.mirrored())], 1)

    def build_class_task(
        self,
        queries: People,
        gallery: People,
        bare: bool = False,
        part_weights: np.ndarray | None = None,
        max_queries: int = MAX_QUERIES,
    ) -> Task:
        """Match `queries`, mirrored or not, with the other photos of `gallery` that have the same label.

        bare: reduce the queries to 2D keypoints.
        """
        rows = np.sort(np.random.default_rng(0).permutation(len(queries.paths))[:max_queries])
        embeddings = self._embed(queries.keypoints[rows].drop_optional_fields() if bare else queries.keypoints[rows])
        gallery_embeddings = np.ascontiguousarray(self._embed(gallery.keypoints)[:, 0])
        paths, labels = np.array(gallery.paths * 2, str), np.tile(gallery.labels, 2)
        return _stack_queries(
            (
                self.matcher.compute_pair_inputs(versions, gallery_embeddings, part_weights).reshape(-1, len(paths)),
                labels == queries.labels[row],
                paths != str(queries.paths[row]),
                fold,
            )
            for row, versions, fold in zip(rows, embeddings, assign_folds(queries.labels)[rows])
        )

    def build_camera_task(self, people: People, bare: bool = False) -> Task:
        """Match each picture in TAKE/CAMERA/INSTANT with the same instant among another camera's pictures."""
        gallery = self._embed(people.keypoints)[:, 0]
        queries = self._embed(people.keypoints.drop_optional_fields())[:, 0] if bare else gallery
        folds = assign_folds(path.parent.parent.name for path in people.paths)
        cameras: dict[Path, dict[str, int]] = defaultdict(dict)
        for row, path in enumerate(people.paths):
            cameras[path.parent][path.stem] = row

        def iterate_queries() -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
            for pair in itertools.permutations(cameras, 2):
                instants = sorted(cameras[pair[0]].keys() & cameras[pair[1]].keys())
                if pair[0].parent == pair[1].parent and instants:
                    query_rows, rows = ([cameras[camera][instant] for instant in instants] for camera in pair)
                    inputs = self.matcher.compute_pair_inputs(queries[query_rows], gallery[rows], None)
                    for index, is_match in enumerate(np.eye(len(rows), dtype=bool)):
                        yield inputs[:, index], is_match, np.ones_like(is_match), folds[rows[0]]

        return _stack_queries(iterate_queries())
