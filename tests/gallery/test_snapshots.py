import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import posehub
from posehub import synthetic
from posehub.gallery import stages
from posehub.gallery.matching import find_matches
from posehub.gallery.search_request import SearchRequest
from posehub.retrieval.query import Options, Query
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store

TIMEOUT_SECONDS = 30
PEOPLE = [synthetic.get_pose(index).to_keypoints() for index in (1, 101, 601, 901, 1201)]


def write_person(store, name, person):
    store.write_photos("", "", [IndexedPhoto(name, "-", Caption(), people=[(records.pack(person), b"")])])


@pytest.fixture(params=["in memory", "on disk"])
def gallery(request, tmp_path, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(stages, "MAX_EMBEDDINGS_IN_MEMORY", 0)
    store = Store(path := tmp_path / "g.posehub", create=True)
    for index, person in enumerate(PEOPLE[:4]):
        write_person(store, str(index), person)
    return posehub.open_gallery(path)


class PausingMatcher(posehub.Matcher):
    """Pauses in `embed` or `distances`, when that is given the gallery's four people, until `resume` is set."""

    name = "pausing"

    def __init__(self, paused_step):
        super().__init__()
        self.paused_step, self.paused, self.resume, self.call_count = (
            paused_step,
            threading.Event(),
            threading.Event(),
            0,
        )

    def pause(self, step, person_count):
        if step == self.paused_step and person_count == 4:
            self.call_count += 1
            self.paused.set()
            assert self.resume.wait(2 * TIMEOUT_SECONDS)

    def embed(self, people, poses):
        self.pause("embed", len(people))
        return poses.best

    def distances(self, queries, codes):
        self.pause("distances", len(codes))
        return super().distances(queries, codes)


@pytest.mark.parametrize("step", ["embed", "distances"])
def test_a_slow_matcher_blocks_no_other_search(gallery, step):
    gallery.prepare()
    slow = PausingMatcher(step)
    with ThreadPoolExecutor(2) as pool:
        pending = pool.submit(gallery.search, PEOPLE[1], matcher=slow)
        try:
            assert slow.paused.wait(TIMEOUT_SECONDS)
            # A prepared matcher, one that needs its own embedding pass, and a second opening of the same files.
            reopened = posehub.open_gallery(gallery.store.path)
            for searched, matcher in ((gallery, None), (gallery, "procrustes"), (reopened, "interjoint")):
                matches = pool.submit(searched.search, PEOPLE[2], matcher=matcher).result(TIMEOUT_SECONDS)
                assert matches[0].photo == "2"
            assert not pending.done()
        finally:
            slow.resume.set()
        assert pending.result()[0].photo == "1"


def test_concurrent_first_searches_embed_the_gallery_once(gallery):
    matcher = PausingMatcher("embed")
    with ThreadPoolExecutor(4) as pool:
        searches = [pool.submit(gallery.search, person, matcher=matcher) for person in PEOPLE[:4]]
        assert matcher.paused.wait(TIMEOUT_SECONDS)
        matcher.resume.set()
        assert [search.result()[0].photo for search in searches] == ["0", "1", "2", "3"]
    assert matcher.call_count == 1


@pytest.mark.parametrize("part", ["whole", "arms"])
def test_a_search_is_retried_when_a_person_is_replaced_under_it(gallery, part):
    pipeline, snapshots = gallery.create_pipeline(matcher="interjoint"), []
    query = Query(PEOPLE[4], pipeline, Options(part=part))

    def replace_and_search(snapshot):
        snapshots.append(snapshot)
        if len(snapshots) == 1:
            write_person(gallery.store, "3", PEOPLE[4])  # it reuses the id of the person that it replaces
            gallery.prepare(matcher="interjoint")
        return find_matches(snapshot, SearchRequest((query,)), 4, keep_copies=True)

    matches = gallery.run_with_snapshot(pipeline, replace_and_search)
    assert len(snapshots) == 2 and matches[0].photo == "3" and matches[0].distance < 1e-3


def test_results_of_a_replaced_person_are_never_served(gallery):
    matcher = PausingMatcher("embed")
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(gallery.prepare, matcher=matcher)
        assert matcher.paused.wait(TIMEOUT_SECONDS)
        write_person(gallery.store, "3", PEOPLE[4])
        gallery.prepare()  # the cache moves on, and the paused pass then stores the old person's embedding
        matcher.resume.set()
        pending.result()
    arrays = gallery.arrays(matcher=matcher)
    np.testing.assert_allclose(arrays.codes, arrays.poses.best, atol=1e-5)


def test_a_table_is_computed_once_and_follows_the_gallery(gallery):
    person_counts = []

    def compute_heights(people, poses):
        person_counts.append(len(people))
        return np.ptp(people.xy[..., 1], axis=1)

    def get_heights():
        pipeline = gallery.create_pipeline()
        return gallery.run_with_snapshot(pipeline, lambda snapshot: snapshot.get_table("heights", compute_heights))

    assert get_heights() is get_heights()
    write_person(gallery.store, "4", PEOPLE[4])
    np.testing.assert_allclose(get_heights(), [np.ptp(person.xy[0, :, 1]) for person in PEOPLE])
    assert person_counts == [4, 1]
