import numpy as np
import pytest

from posehub.retrieval.voting import NEIGHBOUR_COUNT, vote_on_label

CENTRES = 6 * np.eye(8)


def vote(query, class_size=20, labels=("a", "b", "c", ""), transform=lambda distances: distances):
    points = CENTRES[: len(labels)].repeat(class_size, 0) + np.random.default_rng(0).normal(
        size=(len(labels) * class_size, 8)
    )
    order = np.argsort(np.linalg.norm(points - query, axis=1))[:NEIGHBOUR_COUNT]
    from_query, among = (
        transform(np.linalg.norm(points[order] - origin, axis=-1)) for origin in (query, points[order, None])
    )
    return vote_on_label(
        from_query, among.__getitem__, np.repeat(labels, class_size)[order], np.full(len(order), class_size)
    )


@pytest.mark.parametrize("class_size", [3, 20, 200])
def test_class_member_is_named_and_outsider_rejected(class_size):
    assert vote(CENTRES[1], class_size).label == "b"
    assert vote(CENTRES[1] + CENTRES[6], class_size).label is None
    assert vote(CENTRES[7], class_size).label is None


def test_unlabelled_neighbours_name_nothing():
    assert vote(CENTRES[3]).label is None


def test_single_class_gallery():
    assert [vote(query, labels=("a",)).label for query in CENTRES[:2]] == ["a", None]


def test_confidence_is_independent_of_distance_unit():
    query = CENTRES[0] + 0.9
    assert vote(query, transform=lambda distances: 1000 * distances**2).confidence == pytest.approx(
        vote(query).confidence, abs=0.03
    )
