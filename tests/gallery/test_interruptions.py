import os
import random
import resource
import signal
import subprocess
import time

import pytest

import posehub
from conftest import build_cli_command, dump_gallery, render_figure, spawn_cli
from posehub.gallery import indexing, photo_indexing
from posehub.sources import directories


@pytest.fixture(scope="module")
def large_source(tmp_path_factory):
    directory = tmp_path_factory.mktemp("many")
    for number in range(0, 1920, 8):
        render_figure(number, 256).save(directory / f"{number}.jpg")
    return directory, dump_gallery(posehub.open_gallery(directory))


def test_a_killed_indexer_leaves_a_valid_prefix(large_source, tmp_path, monkeypatch):
    """Forks replay the real writing with precomputed results, so that the kills happen during writes."""
    (directory, expected), rng, detector = large_source, random.Random(0), posehub.detector()
    listing, store = directories.list_directory(directory), posehub.open_gallery(directory).store
    results = {
        r.name: r
        for r in photo_indexing.index_locally(
            listing.items, detector, lambda d: store.find_by_digest(detector.cache_key, d), 1
        )
    }
    monkeypatch.setattr(indexing, "SAVE_INTERVAL_SECONDS", 0)
    file, sizes = tmp_path / "g.posehub", set()

    def index_with_replay(pipe, signal_index):
        def replay_results(items, *_):
            for number, item in enumerate(items):
                if number == signal_index:
                    os.write(pipe, b".")
                yield results[item.name]

        monkeypatch.setattr("posehub.gallery.opening.index_locally", replay_results)
        posehub.open_gallery(directory, file, detector=detector)

    for attempt in range(50):
        read_end, pipe = os.pipe()
        if not (child := os.fork()):
            try:
                index_with_replay(pipe, rng.randrange(4))
            finally:
                os._exit(0)
        os.close(pipe)
        # The first kills fall while the file is made. The others wait for the writing, however slow the machine is.
        if attempt >= 10:
            os.read(read_end, 1)
        time.sleep(rng.uniform(0, 0.05 if attempt < 10 else 0.005))
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        os.close(read_end)
        if file.exists():
            with posehub.open_gallery(file) as gallery:
                sizes.add(len(rows := dump_gallery(gallery)))
                assert rows == expected[: len(rows)]
            if len(rows) == len(expected):
                file.unlink()
    assert len(sizes) > 3
    assert dump_gallery(posehub.open_gallery(directory, file, detector=detector)) == expected


def test_a_full_disk_is_reported_and_indexing_resumes(large_source, tmp_path):
    (directory, expected), file = large_source, tmp_path / "g.posehub"

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_500_000, 1_500_000))

    result = spawn_cli("index", directory, "-o", file, preexec_fn=limit_file_size)
    assert result.returncode == 1 and "disk full" in result.stderr and "Traceback" not in result.stderr
    assert len(posehub.open_gallery(file)) < len(expected)
    assert dump_gallery(posehub.open_gallery(directory, file)) == expected


def test_concurrent_indexers_and_searches_stay_consistent(large_source, tmp_path):
    (directory, expected), file = large_source, tmp_path / "g.posehub"
    indexers = [subprocess.Popen(build_cli_command("index", directory, "-o", file)) for _ in range(2)]
    query, counts = posehub.detect(render_figure(8)), []
    while any(indexer.poll() is None for indexer in indexers):
        time.sleep(0.2)
        if file.exists():
            with posehub.open_gallery(file) as gallery:
                counts.append(len(gallery.search(query, top=1000)))
    assert [indexer.returncode for indexer in indexers] == [0, 0]
    assert counts == sorted(counts) and counts[0] < counts[-1]
    assert dump_gallery(posehub.open_gallery(file)) == expected


def test_ray_gives_the_same_gallery_though_a_worker_is_killed(large_source, tmp_path):
    pytest.importorskip("ray.data", reason="needs the extra `ray`")
    (directory, expected), file = large_source, tmp_path / "g.posehub"
    indexer = subprocess.Popen(
        build_cli_command("index", directory, "-o", file, "--json", "--ray"),
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    while not (file.exists() and len(posehub.open_gallery(file))):
        assert indexer.poll() is None
        time.sleep(0.1)
    listing = subprocess.run(["pgrep", "-s", str(indexer.pid), "-f", "ray::MapWorker"], capture_output=True, text=True)
    workers = listing.stdout.split()
    assert len(workers) >= 2 and len(posehub.open_gallery(file)) < len(expected)
    os.kill(int(workers[0]), signal.SIGKILL)
    assert indexer.communicate(timeout=300)[0].startswith(b'{"photos": 240') and indexer.returncode == 0
    assert dump_gallery(posehub.open_gallery(file)) == expected
