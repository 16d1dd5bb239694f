"""Indexing with a detector that decodes JPEG files itself, for which worker processes make the thumbnails."""

import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from PIL import Image

import posehub
from conftest import dump_gallery
from posehub import synthetic
from posehub.devices import cores
from posehub.formats.openpose import draw_openpose
from posehub.gallery import photo_indexing, workers
from posehub.sources.listing import Item
from posehub.storage import records
from samples import compute_median_error

needs_cores = pytest.mark.skipif(cores() < 2, reason="one core starts no worker process")
DETECTOR_SOURCE = """
import io
import numpy as np
import posehub
from PIL import Image

class DecodingDetector(posehub.Detector):
    name, decodes_jpeg, batch_size = "decoding", True, 4

    def decode(self, jpegs):
        return [Image.new("RGB", Image.open(io.BytesIO(jpeg.data)).size).reduce(jpeg.factor) for jpeg in jpegs]

    def detect(self, image, most=None):
        xy = np.random.default_rng(0).uniform(0, image.size, (image.width % 3, 19, 2))
        return posehub.Keypoints(xy, np.ones(xy.shape[:2]))
"""


@pytest.fixture
def detector():
    exec(DETECTOR_SOURCE, namespace := {"__name__": __name__})
    return namespace["DecodingDetector"]()


def encode_image(width, image_format="JPEG"):
    Image.radial_gradient("L").resize((width, width * 3 // 4)).convert("RGB").save(file := io.BytesIO(), image_format)
    return file.getvalue()


@needs_cores
def test_unguarded_script_in_a_thread_gives_the_same_gallery_as_host_decoding(detector, tmp_path):
    (directory := tmp_path / "photos").mkdir()
    for width in (90, 91, 92, 93, 94, 95, 1600):
        (directory / f"{width}.jpg").write_bytes(encode_image(width))
    (directory / "other.png").write_bytes(encode_image(100, "PNG"))
    (directory / "corrupt.jpg").write_bytes(b"\xff\xd8junk\xff\xd9")
    (script := tmp_path / "script.py").write_text(f"""{DETECTOR_SOURCE}
import resource
from concurrent.futures import ThreadPoolExecutor
from posehub.gallery import photo_indexing

print("started", flush=True)
photo_indexing.MIN_WORKER_ITEM_COUNT = 1
ThreadPoolExecutor().submit(posehub.open_gallery, "photos", "g.posehub", detector=DecodingDetector()).result()
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime > 0.1)
""")
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (result.stdout, result.stderr, result.returncode) == ("started\nTrue\n", "", 0)
    detector.decodes_jpeg = False
    expected = posehub.open_gallery(directory, detector=detector)
    assert [Path(name).name for name in expected.report.skipped] == ["corrupt.jpg"] and len(expected) == 9
    assert dump_gallery(posehub.open_gallery(tmp_path / "g.posehub")) == dump_gallery(expected)


def test_photo_that_changes_during_detection_is_skipped_and_indexed_next_time(detector, tmp_path, monkeypatch):
    (directory := tmp_path / "photos").mkdir()
    (file := directory / "a.jpg").write_bytes(encode_image(91))
    detect_many = detector.detect_many
    with monkeypatch.context() as patch:
        patch.setattr(
            detector, "detect_many", lambda images: file.write_bytes(encode_image(92)) and detect_many(images)
        )
        report = posehub.open_gallery(directory, detector=detector).report
    assert report.people == 0 and "changed" in report.skipped[str(file)]
    assert len(posehub.open_gallery(directory, detector=detector)) == 2


def test_batch_of_large_photos_ends_at_the_byte_limit(detector, monkeypatch):
    batch_sizes, detect_many, data = [], detector.detect_many, encode_image(100)
    monkeypatch.setattr(detector, "detect_many", lambda images: batch_sizes.append(len(images)) or detect_many(images))
    monkeypatch.setattr(photo_indexing, "MAX_LOAD_COUNT", 1)
    monkeypatch.setattr(photo_indexing, "MAX_BATCH_BYTES", 2.5 * 100 * 75 * 3)
    items = [Item(str(index), "", lambda: data) for index in range(6)]
    results = photo_indexing.index_locally(items, detector, lambda _: None, 2)
    assert [result.name for result in results] == list("012345") and batch_sizes == [3, 1, 2]


def test_skeleton_image_that_the_detector_decodes_is_read_by_its_colours(detector):
    person = synthetic.get_pose(601).to_keypoints().scale_and_translate(2)
    draw_openpose(person, (512, 512)).save(file := io.BytesIO(), "JPEG", quality=95)
    [result] = photo_indexing.index_locally([Item("a", "", file.getvalue)], detector, lambda _: None, 1)
    [(record, _)] = result.people
    assert compute_median_error(records.unpack([record]), person.xy[0]) < 0.02


@pytest.mark.parametrize("is_thread_safe", [False, True])
def test_only_a_thread_safe_detector_gets_concurrent_calls(detector, is_thread_safe):
    barrier, overlaps, data = threading.Barrier(2, timeout=30 if is_thread_safe else 0.2), [], encode_image(90)

    def wait_for_other_call(images):
        with suppress(threading.BrokenBarrierError):
            overlaps.append(barrier.wait())
        return [posehub.Keypoints.nobody()] * len(images)

    vars(detector).update(detect_many=wait_for_other_call, is_thread_safe=is_thread_safe, device="cpu")
    list(photo_indexing.index_locally([Item("a", "", lambda: data)] * 8, detector, lambda _: None, 1))
    assert bool(overlaps) == is_thread_safe


def test_killed_worker_raises_a_gallery_error():
    with pytest.raises(posehub.GalleryError, match="worker process ended"), workers.start_processes("os") as pool:
        pool.submit(os._exit, 1).result()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_workers_exit_when_their_parent_is_killed():
    source = """
import os, signal
from posehub.gallery import workers
with workers.start_processes("os") as pool:
    pool.submit(os.getpid).result()
    os.kill(os.getpid(), signal.SIGKILL)
"""
    # The workers inherit the output pipes, so this returns only when they have exited.
    assert (
        subprocess.run([sys.executable, "-c", source], capture_output=True, timeout=120).returncode == -signal.SIGKILL
    )
