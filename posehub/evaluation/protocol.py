"""The base of the evaluation protocols: loading a gallery's people, and running each combination of methods."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from posehub.devices import one_thread
from posehub.errors import MethodError
from posehub.evaluation.results import Failure, Result
from posehub.gallery import Gallery, Progress, open_gallery
from posehub.gallery.snapshot import Snapshot
from posehub.methods import Lifter, Matcher, registry
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.parts import PartMetric
from posehub.retrieval.query import Options
from posehub.structures import Keypoints

MAX_PHOTOS = 20_000  # every photo may be compared with every other, so the time is quadratic
MethodPair = tuple[str | Lifter, str | Matcher]
GalleryLike = Gallery | str | os.PathLike[str]


class EvaluationProtocol[Outcome: Result](ABC):
    """One kind of evaluation, prepared for one gallery."""

    def __init__(self, gallery: GalleryLike, options: Options, progress: Progress | None) -> None:
        self.gallery = gallery if isinstance(gallery, Gallery) else open_gallery(gallery)
        self.options, self.progress = options, progress or self.gallery.progress

    def drop_incompatible_features(self, person: Keypoints) -> Keypoints:
        """Return `person`, without image features if the gallery's cannot be compared with them."""
        return person.filter_features(self.gallery.feature_space)

    def load_people(self, ids: np.ndarray) -> list[Keypoints]:
        """Return the stored person for each of `ids`, as a batch of one."""
        return self.gallery.load_people(ids.tolist())

    def load_embeddings(
        self, ids: np.ndarray, lifter: Lifter, matcher: Matcher, part: str
    ) -> tuple[np.ndarray, Descriptors]:
        """Return the embeddings for `part`, and the descriptors, of the people with the ascending `ids`."""

        def read(snapshot: Snapshot) -> tuple[np.ndarray, Descriptors]:
            indices = snapshot.index.ids.searchsorted(ids)
            return snapshot.get_embeddings(PartMetric(matcher, part), indices), snapshot.index.descriptors[indices]

        return self.gallery.run_with_snapshot(self.gallery.create_pipeline(lifter, matcher), read)

    @abstractmethod
    def run(self, lifter: Lifter, matcher: Matcher) -> Outcome:
        """Evaluate one `lifter` and `matcher`."""

    def _try_run(self, lifter: Lifter, matcher: Matcher) -> Outcome | Failure:
        try:
            self.options.check_lifter(lifter)
            with one_thread():
                return self.run(lifter, matcher)
        except MethodError as error:
            return Failure((self.gallery.detector, lifter, matcher), self.options, str(error))

    def run_pairs(self, pairs: Sequence[MethodPair] | None, baseline: Result | None) -> Iterator[Outcome | Failure]:
        """Yield the result of each of `pairs`, paired with `baseline`, by default the default pair's result."""
        device = self.gallery.device
        default = registry.lifter(None, device), registry.matcher(None, device)
        default_result = None if baseline else self._try_run(*default)
        if isinstance(default_result, Result):
            baseline = default_result
        for names in pairs or registry.list_combinations():
            pair = registry.lifter(names[0], device), registry.matcher(names[1], device)
            if not pairs and not self.options.supports_lifter(pair[0]):
                continue
            if default_result and pair == default:
                yield default_result
            else:
                result = self._try_run(*pair)
                yield result if isinstance(result, Failure) else replace(result, baseline=baseline)
