import os
import shutil

import posehub
from conftest import render_figure


def test_deleting_the_cache_breaks_no_open_gallery(shared_photo_directory, tmp_path):
    gallery = posehub.open_gallery(shared_photo_directory, cache=(cache := tmp_path / "cache"))
    before = gallery.search(render_figure(1))
    for matcher in ("procrustes", "interjoint"):
        shutil.rmtree(cache)
        assert gallery.search(render_figure(1), matcher=matcher)[0].photo == before[0].photo
        assert gallery.search(render_figure(1)) == before


def test_deleting_the_cache_during_indexing_restarts_it(shared_photo_directory, tmp_path):
    cache, deleted = tmp_path / "cache", set()

    def progress(task, done, total):
        if task not in deleted and len(deleted) < 3:
            deleted.add(task)
            shutil.rmtree(cache)

    gallery = posehub.open_gallery(shared_photo_directory, cache=cache, progress=progress)
    assert gallery.search(render_figure(601))[0].photo.endswith("601.jpg") and len(deleted) == 3


def test_files_of_a_deleted_or_unused_gallery_are_evicted(shared_photo_directory, photo_directory, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    (unrelated_file := cache / "notes.cache").touch()
    posehub.open_gallery(photo_directory, cache=cache).prepare()
    expired = set(cache.iterdir()) - {unrelated_file}
    for file in cache.iterdir():
        os.utime(file, (0, 0))
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "g.posehub", cache=cache).prepare()
    assert len(expired) > 2 and not expired & set(cache.iterdir())
    cache_files = set(cache.iterdir()) - {unrelated_file}
    file.unlink()
    posehub.open_gallery(shared_photo_directory, cache=cache)
    assert cache_files and not cache_files & set(cache.iterdir()) and unrelated_file.exists()


def test_a_changed_lifter_evicts_every_matchers_results(shared_photo_directory, tmp_path):
    def list_embedding_stages():
        return sorted(
            gallery._snapshots.open_cache().fetch_column("SELECT name FROM stages WHERE name LIKE 'embeddings%'")
        )

    gallery, changed = posehub.open_gallery(shared_photo_directory, cache=tmp_path), type(posehub.lifter())()
    gallery.prepare("mdn", "interjoint")
    gallery.prepare("none", "poem")
    changed.revision = "other weights"
    gallery.prepare(changed, "procrustes")
    assert list_embedding_stages() == ["embeddings of mdn + procrustes", "embeddings of none + poem"]


def test_an_unplugged_gallery_keeps_its_results(shared_photo_directory, tmp_path):
    (drive := tmp_path / "drive").mkdir()
    with posehub.open_gallery(
        shared_photo_directory, drive / "g.posehub", cache=(cache := tmp_path / "cache")
    ) as gallery:
        gallery.prepare()
    [results] = cache.glob("*.cache")
    drive.rename(tmp_path / "elsewhere")
    posehub.open_gallery(shared_photo_directory, cache=cache)
    assert results.exists()
