"""Large galleries, for speed.py. Each person joins the upper body of one detection to the legs of another."""

import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

import posehub
from harness import get_memory_megabytes, measure_milliseconds
from posehub import skeleton
from posehub.gallery.snapshot import Snapshot
from posehub.methods import registry, validation
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store
from posehub.training.photos import PersonView, iter_encoded_people, load_or_detect

CHUNK_SIZE, QUERY_COUNT = 10_000, 40
POOL_STRIDE = 3  # every third training person is detected


def build_gallery(data: Path, file: Path, count: int) -> None:
    """Add people to `file` until it has `count`."""
    store, detector = Store(file, create=True), posehub.detector()
    store.set_feature_space(detector.feature_space)
    if store.count_photos_and_people()[1] >= count:
        return

    def iter_views() -> Iterator[PersonView]:
        return (person.decode_view() for person in islice(iter_encoded_people(data), 0, None, POOL_STRIDE))

    pool = replace(load_or_detect("scale", data, detector, iter_views).people, samples=None, box=None)
    pool = pool[pool.visible[:, skeleton.LIMB_JOINTS].all(1)]
    pelvis, thorax = (pool.xy[:, joints].mean(1) for joints in (skeleton.HIPS, skeleton.SHOULDERS))
    size, order = pool.xy.std(1).sum(1), np.argsort(np.arctan2(*(thorax - pelvis).T))
    for start in range(store.count_photos_and_people()[1], count, CHUNK_SIZE):
        rng = np.random.default_rng(start)
        # The two lean alike, so that the joined body is a possible one.
        indices = rng.integers(len(pool), size=min(CHUNK_SIZE, count - start))
        a, b = order[indices], order[(indices + rng.integers(1, 500, len(indices))) % len(pool)]
        mixed, legs, ratio = pool[a].arrays(), pool[b].arrays(), (size[a] / size[b])[:, None]
        legs["xy"] = (legs["xy"] - pelvis[b, None]) * ratio[..., None] + pelvis[a, None]
        legs["depth"] = legs["depth"] * ratio
        for name in mixed:
            mixed[name][:, skeleton.LEGS] = legs[name][:, skeleton.LEGS]
        people = enumerate(posehub.Keypoints(**mixed), start)
        store.write_photos(
            "made", "", [IndexedPhoto(f"{n:08}", "-", Caption(), people=[(records.pack(p), b"")]) for n, p in people]
        )


def _time_searches(file: Path, matcher: str, people: posehub.Keypoints) -> tuple[float, float, int]:
    validation.embed(posehub.matcher(matcher), people, posehub.lifter().lift(people))  # loading weights is not opening
    galleries = []
    [opening] = measure_milliseconds(
        lambda _: (
            galleries.append(posehub.open_gallery(file, cache=file.parent)) or galleries[0].prepare(matcher=matcher)
        ),
        [0],
    )
    searches = measure_milliseconds(lambda person: galleries[0].search(person, matcher=matcher), people)
    return opening, float(np.median(searches)), get_memory_megabytes(field="VmHWM")


def _measure_recall(gallery: posehub.Gallery, matcher: posehub.Matcher, people: posehub.Keypoints) -> float:
    """Return the fraction of the exact top 10 of `people` that the search returns.

    Some people are generated twice, so whoever ties with the tenth, to rounding, counts too.
    """
    pipeline = gallery.create_pipeline(matcher=matcher)
    queries = [Query(person, pipeline, Options()) for person in people]

    def compute_exact_scores(snapshot: Snapshot) -> np.ndarray:
        index = snapshot.index
        chunks = [slice(start, start + CHUNK_SIZE) for start in range(0, len(index.ids), CHUNK_SIZE)]
        sides = ((snapshot.get_embeddings(queries[0].metric, chunk), index.descriptors[chunk]) for chunk in chunks)
        return np.hstack([[compute_scores(query, *side) for query in queries] for side in sides])

    def compute_scores(query: Query, codes: np.ndarray, descriptors: object) -> np.ndarray:
        ranking = rank_people(query, codes, descriptors)
        return ranking.scores[ranking.indices.argsort()]

    exact_scores = gallery.run_with_snapshot(pipeline, compute_exact_scores)
    tenth_scores = np.partition(exact_scores, -10)[:, -10, None]
    found = [[int(match.photo) for match in gallery.search(person, matcher=matcher, top=10)] for person in people]
    return float(np.mean(np.take_along_axis(exact_scores, np.array(found), 1) >= tenth_scores - 1e-6))


def measure_searches(data: Path, directory: Path, count: int, matchers: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield a row for each matcher, timed in a new process. The queries are people from real photos."""
    build_gallery(data, file := directory / f"{count}.posehub", count)
    found = (posehub.detect(photo)[:1] for photo in sorted(data.glob("photos/*/*/*"))[7::40])
    people = posehub.Keypoints.join(
        [p for p in found if len(p) and p.visible[0, skeleton.LIMB_JOINTS].all()][:QUERY_COUNT]
    )
    trials = [(name, name, people) for name in matchers or registry.get_registry().methods["matcher"]]
    for label, name, queries in [*trials, ("blend from bare keypoints", "blend", people.drop_optional_fields())]:
        with posehub.open_gallery(file, cache=directory) as gallery:
            recall = _measure_recall(gallery, posehub.matcher(name), queries)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            opening, search, memory = process.submit(_time_searches, file, name, queries).result()
        yield (
            f"{count:,} people, {label}",
            f"search {search:.0f} ms; open {opening / 1000:.2f} s; peak {memory} MB; top 10 kept {recall:.1%}",
        )
