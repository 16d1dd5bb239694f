import posehub
from conftest import render_figure
from posehub import synthetic, weights
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store


def test_a_corrupt_cache_is_rebuilt(shared_photo_directory, tmp_path):
    with posehub.open_gallery(shared_photo_directory, cache=tmp_path) as gallery:
        before = gallery.search(render_figure(1))
    [cache] = tmp_path.glob("*.cache")
    cache.write_bytes(b"x" * 99_999)
    assert posehub.open_gallery(shared_photo_directory, cache=tmp_path).search(render_figure(1)) == before


def test_a_new_version_refreshes_only_its_own_results(shared_photo_directory, tmp_path):
    def list_computed_tasks(version):
        tasks = set()
        matcher = type("Mine", (type(posehub.matcher("interjoint")),), {"name": "mine", "version": version})()
        posehub.open_gallery(shared_photo_directory, cache=tmp_path, progress=lambda task, *_: tasks.add(task)).prepare(
            matcher=matcher
        )
        return tasks

    assert {"Reading photos", "Computing poses of mdn"} < list_computed_tasks("1")
    assert list_computed_tasks("1") == set()
    assert list_computed_tasks("2") == {"Computing embeddings of mdn + mine"}


def test_new_weights_refresh_the_results(shared_photo_directory, tmp_path):
    bundled, directory = posehub.lifter().weights, tmp_path / "weights"
    weights.save(directory, {name: tensor * 0.9 for name, tensor in bundled.tensors().items()}, bundled.config)
    gallery = posehub.open_gallery(shared_photo_directory, cache=tmp_path)
    for lifter in ("mdn", f"mdn@{directory}"):
        assert gallery.search(shared_photo_directory / "hip/601.jpg", lifter, "procrustes")[0].distance < 1e-4


def test_a_reused_id_gets_new_results(tmp_path):
    store = Store(file := tmp_path / "g.posehub", create=True)
    for index in (1, 601):
        person = synthetic.get_pose(index).to_keypoints()
        store.write_photos("", "", [IndexedPhoto("only", "-", Caption(), people=[(records.pack(person), b"")])])
        assert store.get_state().ids.tolist() == [1]
        assert posehub.open_gallery(file).search(person, matcher="procrustes")[0].distance < 1e-4
