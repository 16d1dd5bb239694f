"""Leave-one-out evaluation: the main person of each labelled photo searches those of all the others."""

import time
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from posehub.errors import InputError, NobodyError
from posehub.evaluation.protocol import MAX_PHOTOS, EvaluationProtocol, GalleryLike, MethodPair
from posehub.evaluation.results import NO_ANSWER, Evaluation, Failure, Result
from posehub.evaluation.statistics import group_near_duplicates
from posehub.formats.thumbnails import is_stick_figure
from posehub.gallery import Progress
from posehub.inference.people import detect
from posehub.media.photos import read_photo
from posehub.methods import Lifter, Matcher
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people


class _ClassProtocol(EvaluationProtocol[Evaluation]):
    def __init__(self, gallery: GalleryLike, options: Options, progress: Progress | None, greyscale: bool) -> None:
        super().__init__(gallery, options, progress)
        if greyscale and not self.gallery.is_directory_source:
            raise InputError("greyscale queries need a gallery that is a directory")
        rows = self.gallery.store.list_labelled_photos()
        self.photos, self.classes = [name for name, _, _ in rows], sorted({label for _, label, _ in rows})
        if len(self.classes) < 2:
            raise InputError("evaluation needs photos in at least two class directories, or with two labels")
        if len(rows) > MAX_PHOTOS:
            raise InputError(f"evaluation takes at most {MAX_PHOTOS:,} labelled photos, not {len(rows):,}")
        self.truth = np.searchsorted(self.classes, [label for _, label, _ in rows])
        self.ids = np.array([NO_ANSWER if key is None else key for _, _, key in rows])
        self.found = np.argsort(self.ids)[(self.ids == NO_ANSWER).sum() :]  # indices in `photos`, by id
        self.queries = self.load_people(self.ids[self.found])
        if greyscale:
            grey_images = (read_photo(self.photos[index]).image.convert("L") for index in self.found)
            self.queries = [
                self.drop_incompatible_features(detect(grey, self.gallery.detector, most=1)) for grey in grey_images
            ]
        self.groups = self._find_duplicate_groups()

    def _find_duplicate_groups(self) -> np.ndarray:
        """Return each photo's near-duplicate group. A stick figure drawn for a missing photo has no duplicates."""
        thumbnails = self.gallery.get_thumbnails(self.ids[self.found].tolist())
        with_image = [index for index in self.found if not is_stick_figure(thumbnails[int(self.ids[index])])]
        groups = len(self.photos) + np.arange(len(self.photos))
        groups[with_image] = group_near_duplicates([thumbnails[int(self.ids[index])] for index in with_image])
        return groups

    def _compute_average_precision(self, photo: int, ranked: np.ndarray) -> float:
        """Return the average precision of the photo indices `ranked` for the query at index `photo`."""
        ranks = np.flatnonzero(self.truth[ranked] == self.truth[photo]) + 1
        relevant_count = int((self.truth == self.truth[photo]).sum()) - 1
        return float((np.arange(1, len(ranks) + 1) / ranks).sum()) / max(1, relevant_count)

    def run(self, lifter: Lifter, matcher: Matcher) -> Evaluation:
        pipeline = self.gallery.create_pipeline(lifter, matcher)
        get_embeddings = cache(partial(self.load_embeddings, self.ids[self.found], lifter, matcher))
        nearest, nearest_distinct = np.full((2, len(self.photos)), NO_ANSWER)
        (first_scores, average_precisions), seconds = np.zeros((2, len(self.photos))), []
        for row, (photo, person) in enumerate(zip(self.found.tolist(), self.queries)):
            self.progress(f"Evaluating {lifter.name} + {matcher.name}", row + 1, len(self.found))
            if not len(person):
                continue
            start = time.perf_counter()
            try:
                query = Query(person, pipeline, self.options)
            except NobodyError:
                continue
            ranking = rank_people(query, *get_embeddings(query.metric.part))
            seconds.append(time.perf_counter() - start)
            is_other = ranking.indices != row
            if is_other.any():
                ranked = self.found[ranking.indices[is_other]]
                nearest[photo], average_precisions[photo] = ranked[0], self._compute_average_precision(photo, ranked)
                nearest_distinct[photo] = next(iter(ranked[self.groups[ranked] != self.groups[photo]]), NO_ANSWER)
                first_scores[photo] = ranking.scores[is_other][0]
        return Evaluation(
            methods=(self.gallery.detector, lifter, matcher),
            options=self.options,
            queries=self.photos,
            groups=self.groups,
            classes=self.classes,
            ids=self.ids,
            truth=self.truth,
            nearest=nearest,
            nearest_distinct=nearest_distinct,
            scores=first_scores,
            average_precisions=average_precisions,
            milliseconds=1000 * float(np.median(seconds or [0])),
        )


def evaluate(
    gallery: GalleryLike,
    pairs: Sequence[MethodPair] | None = None,
    options: Options | None = None,
    *,
    greyscale: bool = False,
    baseline: Result | None = None,
    progress: Progress | None = None,
) -> Iterator[Evaluation | Failure]:
    """Yield the result on `gallery` of each (lifter, matcher) in `pairs`, by default of all. There is no shortlist.

    options: the search options. greyscale: detect each query again in greyscale; `gallery` must be a directory.
    baseline: the result to test each against, such as another detector's; by default the default pair's.
    progress: called with a title, the number of queries done, and their total.
    """
    return _ClassProtocol(gallery, options or Options(), progress, greyscale).run_pairs(pairs, baseline)
