"""Evaluation across cameras: each image of a take searches another camera's images for the same instant."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import PureWindowsPath

import numpy as np

from posehub import geometry, skeleton
from posehub.errors import InputError, NobodyError
from posehub.evaluation.protocol import MAX_PHOTOS, EvaluationProtocol, GalleryLike, MethodPair
from posehub.evaluation.results import CameraEvaluation, Failure, Result
from posehub.gallery import Progress
from posehub.methods import Lifter, Matcher
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people

POSE_NORM_MM = 1750  # mm: the Frobenius norm that poses are scaled to for the camera gap
Camera = dict[str, str]  # the names of its images, by instant


def compute_camera_gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the limb joints' PA-MPJPE [...] in mm between poses `a` and `b` [..., 19, 3], scaled to POSE_NORM_MM."""
    a, b = (p[..., skeleton.LIMB_JOINTS, :] for p in (a, b))
    a, b = (p - p.mean(-2, keepdims=True) for p in (a, b))
    a, b = (p / np.linalg.norm(p, axis=(-1, -2), keepdims=True) for p in (a, b))
    return POSE_NORM_MM * geometry.compute_aligned_error(a, b)


def _group_takes(names: Sequence[str]) -> list[list[Camera]]:
    """Return the cameras of each take, from `names` that end in TAKE/CAMERA/INSTANT."""
    takes: dict[PureWindowsPath, dict[str, Camera]] = defaultdict(lambda: defaultdict(dict))
    for name in names:
        path = PureWindowsPath(name)  # it splits at both kinds of slash
        camera = takes[path.parent.parent][path.parent.name]
        if path.stem in camera:
            raise InputError(f"{camera[path.stem]} and {name} show the same instant from the same camera; remove one")
        camera[path.stem] = name
    return [list(cameras.values()) for cameras in takes.values()]


class _CameraProtocol(EvaluationProtocol[CameraEvaluation]):
    def __init__(self, gallery: GalleryLike, options: Options, progress: Progress | None) -> None:
        super().__init__(gallery, replace(options, mirror=False), progress)
        rows = self.gallery.store.list_main_people()
        if len(rows) > MAX_PHOTOS:
            raise InputError(f"evaluation takes at most {MAX_PHOTOS:,} images, not {len(rows):,}")
        # For each ordered pair of a take's cameras: the take's index, and both cameras' images of shared instants.
        self.camera_pairs = [
            (take, [first[instant] for instant in shared], [second[instant] for instant in shared])
            for take, cameras in enumerate(_group_takes([name for name, _, _ in rows]))
            for first, second in itertools.permutations(cameras, 2)
            if len(shared := sorted(first.keys() & second.keys())) > 1
        ]
        if not self.camera_pairs:
            raise InputError("this evaluation needs images in TAKE/CAMERA/INSTANT, of instants that two cameras share")
        found = sorted((key, name) for name, _, key in rows if key is not None)
        self.ids, self.names = np.array([key for key, _ in found], int), [name for _, name in found]
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.queries = self.load_people(self.ids)

    def run(self, lifter: Lifter, matcher: Matcher) -> CameraEvaluation:
        pipeline = self.gallery.create_pipeline(lifter, matcher)
        get_embeddings = cache(partial(self.load_embeddings, self.ids, lifter, matcher))

        @cache
        def get_query(name: str) -> Query | None:
            with suppress(NobodyError):
                if name in self.rows:
                    return Query(self.queries[self.rows[name]], pipeline, self.options)
            return None

        def rank_candidates(name: str, candidates: list[str]) -> list[str]:
            rows = np.array([self.rows[other] for other in candidates if other in self.rows], int)
            if (query := get_query(name)) is None or not len(rows):
                return []
            embeddings, descriptors = get_embeddings(query.metric.part)
            return [self.names[row] for row in rows[rank_people(query, embeddings[rows], descriptors[rows]).indices]]

        queries, takes, matches, ranks, candidate_counts, gaps = [], [], [], [], [], []
        for done, (take, query_names, candidates) in enumerate(self.camera_pairs, 1):
            for name, expected in zip(query_names, candidates):
                order = rank_candidates(name, candidates)
                queries.append(name)
                takes.append(take)
                candidate_counts.append(len(candidates))
                matches.append(next(iter(order), None))
                ranks.append(order.index(expected) + 1 if expected in order else np.inf)
                if (query := get_query(name)) and (counterpart := get_query(expected)) and lifter.gives_3d:
                    gaps.append(compute_camera_gap(query.poses.best[0], counterpart.poses.best[0]))
            self.progress(f"Evaluating {lifter.name} + {matcher.name}", done, len(self.camera_pairs))
        return CameraEvaluation(
            methods=(self.gallery.detector, lifter, matcher),
            options=self.options,
            queries=queries,
            groups=np.array(takes),
            matches=matches,
            ranks=np.array(ranks),
            candidate_counts=np.array(candidate_counts),
            gap_mm=round(float(np.mean(gaps)), 1) if gaps else None,
        )


def evaluate_cameras(
    gallery: GalleryLike,
    pairs: Sequence[MethodPair] | None = None,
    options: Options | None = None,
    *,
    baseline: Result | None = None,
    progress: Progress | None = None,
) -> Iterator[CameraEvaluation | Failure]:
    """Like `evaluate`, for a `gallery` of images in TAKE/CAMERA/INSTANT. Mirror images never match."""
    return _CameraProtocol(gallery, options or Options(), progress).run_pairs(pairs, baseline)
