"""Describing a person's pose in a sentence, and naming it by the labels of a gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from posehub.devices import one_thread
from posehub.errors import InputError
from posehub.formats.keypoints import KeypointOptions
from posehub.gallery.gallery import Gallery
from posehub.gallery.searching import rank_by_pose
from posehub.gallery.snapshot import Snapshot
from posehub.inference import Pipeline, QueryLike, lift_people, load_query, select_person
from posehub.methods import Detector, Lifter, Matcher
from posehub.retrieval.layout import PersonLayouts
from posehub.retrieval.query import Options, Query
from posehub.retrieval.text import describe_pose
from posehub.retrieval.voting import NEIGHBOUR_COUNT, Vote, vote_on_label


@dataclass(frozen=True)
class Description:
    """description: a sentence about the pose, which `Gallery.search` accepts as `text`.

    label: the gallery's class of the pose; None if it has none that fits, or without a labelled gallery.
    confidence: in 0..1, the probability that the class with the most votes is right; None without a labelled gallery.
    """

    description: str
    label: str | None = None
    confidence: float | None = None


def _vote_in_snapshot(snapshot: Snapshot, query: Query) -> Vote | None:
    """Return the vote of the main people nearest to `query`, or None if no photo of `snapshot` has a label."""
    if not len(snapshot.index.ids) or not any((scenes := snapshot.scenes).labels):
        return None
    is_main = np.zeros(len(snapshot.index.ids), bool)
    is_main[scenes.main_indices] = True
    ranking = rank_by_pose(snapshot, query, NEIGHBOUR_COUNT, is_main).ranking
    nearest = np.argsort(ranking.distances, kind="stable")[:NEIGHBOUR_COUNT]
    neighbours, metric = ranking.indices[nearest], query.metric

    def compute_member_distances(members: np.ndarray) -> np.ndarray:
        ascending, inverse = np.unique(neighbours, return_inverse=True)
        embeddings = snapshot.get_embeddings(metric, ascending)[inverse]
        ascending, inverse = np.unique(neighbours[members], return_inverse=True)
        mirrored = snapshot.stages.map_people(
            lambda people, poses: metric.embed(people.mirrored(), poses.mirrored()), snapshot.index.ids[ascending]
        )
        versions = embeddings[members], mirrored[inverse]
        return np.minimum(*(metric.compute_distances(version, embeddings) for version in versions))

    class_sizes = scenes.class_sizes[scenes.main_indices.searchsorted(neighbours)]
    return vote_on_label(ranking.distances[nearest], compute_member_distances, scenes.labels[neighbours], class_sizes)


def describe(
    query: QueryLike,
    gallery: Gallery | None = None,
    lifter: str | Lifter | None = None,
    matcher: str | Matcher | None = None,
    *,
    person: int = 0,
    detector: str | Detector | None = None,
    device: str | None = None,
    time: float | None = None,
    layout: str | Sequence[str] | None = None,
    size: tuple[int, int] | None = None,
) -> Description:
    """Describe the pose of the person at index `person` in `query`, and name it by the labels of `gallery`.

    The other arguments are those of `Gallery.search`. `detector` and `device` apply only without `gallery`.
    """
    if person < 0:
        raise InputError(f"person must be at least 0, not {person}")
    pipeline = (
        Pipeline(detector, lifter, matcher, device) if gallery is None else gallery.create_pipeline(lifter, matcher)
    )
    source = load_query(query, time=time, options=KeypointOptions(layout, size))
    people = pipeline.detect(source, person + 1) if source.people is None else source.people
    keypoints = select_person(people, person, source.name)
    with one_thread():
        sentence = describe_pose(PersonLayouts.from_people(keypoints, lift_people(keypoints, pipeline.lifter)).bodies)
        if gallery is None:
            return Description(sentence)
        prepared = Query(keypoints.filter_features(gallery.feature_space), pipeline, Options(), name=source.name)
        vote = gallery.run_with_snapshot(pipeline, lambda snapshot: _vote_in_snapshot(snapshot, prepared))
    return Description(sentence) if vote is None else Description(sentence, vote.label, round(vote.confidence, 4))
