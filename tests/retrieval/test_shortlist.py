from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posehub
from conftest import render_figure
from posehub import skeleton, synthetic
from posehub.retrieval import shortlist
from posehub.retrieval.feedback import select_by_feedback
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store
from samples import get_file_names


@pytest.mark.parametrize("options", [{}, {"part": "arms"}, {"angle": "same"}])
def test_a_shortlist_keeps_the_exact_first_matches(options):
    gallery, default = posehub.open_gallery("figures"), type(posehub.matcher())
    compared_counts = []

    class Counting(default):
        shortlist_share = 1

        def distances(self, queries, codes, weights=None):
            compared_counts.append(len(codes))
            return super().distances(queries, codes, weights)

    short, exact = (type("Sized", (Counting,), {"shortlist": size})() for size in (400, len(gallery)))
    for kind in (1, 4, 14):
        query = synthetic.get_example_pose(kind).to_keypoints()
        expected = get_file_names(gallery.search(query, matcher=exact, top=3, **options))
        assert compared_counts[-1] == len(gallery)
        assert get_file_names(gallery.search(query, matcher=short, top=3, **options)) == expected and len(expected) == 3
        assert compared_counts[-1] == 400


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_feedback_finds_the_nearest_that_the_vectors_alone_miss(dtype):
    rng = np.random.default_rng(0)
    vectors = rng.integers(-40, 41, (3000, 16)).astype(dtype)
    queries = rng.integers(-20, 21, (2, 16)).astype(dtype)
    approximate = shortlist.compute_squared_distances(queries, vectors)
    exact = approximate + vectors[:, :4].sum(1, dtype=np.float32) * 60  # a term that the scan does not know
    requested = []

    def compute_distances(indices):
        requested.extend(indices)
        return exact[:, indices]

    expected = np.argsort(exact.min(0))[:30]
    selected = select_by_feedback(vectors, approximate, 150, compute_distances)
    assert sorted(requested) == selected.tolist() and len(set(requested)) == 150
    assert np.isin(expected, selected).mean() >= 0.95
    assert np.isin(expected, np.argsort(approximate.min(0))[:150]).mean() < 0.8


def test_feedback_tolerates_identical_people():
    vectors, distances = np.ones((100, 8), np.int8), np.zeros((1, 100), np.float32)
    assert len(set(select_by_feedback(vectors, distances, 30, lambda indices: distances[:, indices]))) == 30


@pytest.mark.parametrize("options", [{}, {"mirror": False}, {"angle": "same"}, {"view": "front"}])
def test_a_search_with_feedback_compares_each_candidate_once(monkeypatch, options):
    monkeypatch.setattr(shortlist, "MIN_FEEDBACK_PEOPLE", 2)
    gallery, query = posehub.open_gallery("figures"), synthetic.get_example_pose(4).to_keypoints()
    matcher, compared_counts = posehub.matcher(), []
    monkeypatch.setattr(type(matcher), "shortlist_share", 1)
    expected = get_file_names(gallery.search(query, top=3, **options))
    compute_distances = type(matcher).distances

    def count_and_compare(self, queries, codes, weights=None):
        compared_counts.append(len(codes))
        return compute_distances(self, queries, codes, weights)

    monkeypatch.setattr(type(matcher), "distances", count_and_compare)
    monkeypatch.setattr(type(matcher), "shortlist", 120)
    assert get_file_names(gallery.search(query, top=3, **options)) == expected
    assert compared_counts == [40, 40, 40]


@given(st.integers(0, 99), st.sampled_from([np.int8, np.float32]), st.integers(1, 70))
def test_the_scan_is_exact_on_any_number_of_threads(seed, kind, width):
    vectors = np.random.default_rng(seed).integers(-127, 128, (50, width)).astype(kind)
    exact = np.square(vectors[:2, None].astype(int) - vectors).sum(-1)
    for people_per_thread in (10, 100):
        with mock.patch.object(shortlist, "MIN_PEOPLE_PER_THREAD", people_per_thread):
            np.testing.assert_array_equal(shortlist.compute_squared_distances(vectors[:2], vectors), exact)


@pytest.mark.parametrize(
    ("matcher", "part"), [("blend", "whole"), ("blend", "upper"), ("blend", "legs"), ("icp", "whole")]
)
def test_a_shortlist_of_real_photos_keeps_the_top_ten(data_directory, matcher, part):
    directory = data_directory / "photos" / "yoga82"
    gallery, default = posehub.open_gallery(directory), type(posehub.matcher(matcher))
    short, exact = (
        type("Sized", (default,), {"shortlist": size, "shortlist_share": 1})() for size in (300, len(gallery))
    )
    kept = []
    for person in (posehub.detect(photo)[:1] for photo in sorted(directory.glob("*/*"))[::100]):
        if len(person) and person.visible[0, skeleton.LIMB_JOINTS].all():
            actual, expected = (
                get_file_names(gallery.search(person, matcher=m, top=10, part=part)) for m in (short, exact)
            )
            kept += [name in actual for name in expected]
    assert len(kept) >= 100 and np.mean(kept) >= 0.98


@pytest.mark.parametrize("part", ["whole", "arms"])
@pytest.mark.parametrize("photos", [0, 450])
def test_a_shortlist_includes_people_without_features(tmp_path, part, photos):
    query, other = posehub.detect(render_figure(601))[:1], posehub.detect(render_figure(602))[:1]
    people = (
        [other] * photos
        + [synthetic.get_pose(n).to_keypoints() for n in range(900, 1400)]
        + [query.drop_optional_fields()]
    )
    store = Store(file := tmp_path / "mixed.posehub", create=True)
    store.set_feature_space(posehub.detector().feature_space)
    store.write_photos(
        "", "", [IndexedPhoto(str(n), "-", Caption(), people=[(records.pack(p), b"")]) for n, p in enumerate(people)]
    )
    short = type("Short", (type(posehub.matcher()),), {"shortlist": 100})()
    [match] = posehub.open_gallery(file).search(query, matcher=short, top=1, part=part)
    assert match.photo == str(len(people) - 1)
