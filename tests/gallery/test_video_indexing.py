import shutil
import zipfile
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import posehub
import video_fixtures
from conftest import ROOT, dump_gallery, parse_json_lines, render_figure, run_cli
from posehub.gallery import video_indexing
from posehub.media import Video
from posehub.temporal.tracking import track_people
from samples import compute_median_error


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return video_fixtures.write_dance_video(
        tmp_path_factory.mktemp("clip") / "dance.mp4", options={"movflags": "faststart"}, gop_size=5
    )


def get_keyframe_times(gallery):
    return sorted(
        e.time for e in gallery.store.get_entries(gallery.store.get_state().ids).values() if e.time is not None
    )


def test_a_still_image_finds_its_keyframe(photo_directory, clip):
    shutil.copy(clip, photo_directory)
    gallery = posehub.open_gallery(photo_directory)
    matches = gallery.search(video_fixtures.render_dance_frame(2.5), top=13)
    assert matches[0].photo.endswith("dance.mp4") and matches[0].time == pytest.approx(2.5, abs=0.3)
    in_video = sorted(match.time for match in matches if match.time is not None)
    assert len(in_video) <= 3 and (np.diff(in_video) >= 2).all() and 6 <= len(get_keyframe_times(gallery)) <= 16
    [found] = parse_json_lines(run_cli("search", clip, "--time", 1, "-g", photo_directory, "--json"))
    assert found["matches"][0]["time"] == pytest.approx(1, abs=0.3) and found["matches"][-1]["time"] is None
    assert posehub.open_gallery(photo_directory).report.read == 0
    assert next(posehub.evaluate(gallery, [("mdn", "blend")])).as_dict()["photos"] == 12


def test_a_static_pose_gives_one_keyframe_for_each_shot(tmp_path, monkeypatch):
    monkeypatch.setattr(video_indexing, "SEGMENT_SECONDS", 3)
    dark = video_fixtures.render_dance_frame(0).point(lambda value: value * 0.6)
    video_fixtures.write_test_video(
        tmp_path / "held.mp4", [video_fixtures.render_dance_frame(0)] * 20 + [dark] * 20, np.arange(40) / 10
    )
    assert get_keyframe_times(posehub.open_gallery(tmp_path)) == [0, 2]


def test_a_live_photo_counts_once_and_a_long_video_beside_its_poster_counts(tmp_path):
    for name, seconds in (("IMG_1", 2), ("film", 5)):
        video_fixtures.render_dance_frame(1).save(tmp_path / f"{name}.JPG")
        video_fixtures.write_dance_video(tmp_path / f"{name}.MOV", seconds, rate=2)
    gallery = posehub.open_gallery(tmp_path)
    matches = gallery.search(video_fixtures.render_dance_frame(1))
    found = {photo.rpartition("/")[2] for match in matches for photo in (match.photo, *match.copies)}
    assert [match.copies for match in matches if match.time is not None] == [()] * (len(matches) - 1)
    assert found == {"IMG_1.JPG", "film.JPG", "film.MOV"} and gallery.report.photos == 3
    (tmp_path / "IMG_1.JPG").unlink()
    assert any(
        match.photo.endswith("IMG_1.MOV")
        for match in posehub.open_gallery(tmp_path).search(video_fixtures.render_dance_frame(1))
    )


def test_a_truncated_video_keeps_its_start_and_is_reported(clip, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    (tmp_path / "junk.mov").write_bytes(b"junk" * 99)
    for _ in range(2):
        gallery = posehub.open_gallery(tmp_path)
        cut, junk = gallery.report.skipped.values()
        assert (
            "what could be read was kept" in cut
            and "not a video" in junk
            and 0.5 < max(get_keyframe_times(gallery)) < 3
        )


@pytest.mark.parametrize("interrupt_at", [1, 3])
def test_resumed_run_equals_an_uninterrupted_one(clip, tmp_path, monkeypatch, interrupt_at):
    def interrupt(task, done, total):
        if done == interrupt_at:
            raise KeyboardInterrupt

    monkeypatch.setattr(video_indexing, "SAVE_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(video_indexing, "SEGMENT_SECONDS", 1)
    expected = posehub.open_gallery(clip.parent, tmp_path / "uninterrupted.posehub")
    with pytest.raises(KeyboardInterrupt):
        posehub.open_gallery(clip.parent, file := tmp_path / "g.posehub", progress=interrupt)
    seconds = []
    resumed = posehub.open_gallery(clip.parent, file, progress=lambda task, done, total: seconds.append(done))
    assert min(seconds) == interrupt_at and get_keyframe_times(resumed) == get_keyframe_times(expected)
    assert dump_gallery(resumed) == dump_gallery(expected)


def test_a_zipped_video_gives_the_same_keyframes_and_a_moved_one_is_not_indexed_again(clip, tmp_path, monkeypatch):
    (directory := tmp_path / "videos").mkdir()
    shutil.copy(clip, directory)
    expected = get_keyframe_times(posehub.open_gallery(directory, file := tmp_path / "g.posehub"))
    with zipfile.ZipFile(tmp_path / "v.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(clip, "dance.mp4")
    assert get_keyframe_times(posehub.open_gallery(tmp_path / "v.zip")) == expected
    monkeypatch.setattr(posehub.detector(), "detect_many", None)
    assert get_keyframe_times(posehub.open_gallery(directory.rename(tmp_path / "moved"), file)) == expected


def test_format_1_is_upgraded_by_its_first_video_without_loss(clip, tmp_path):
    file = shutil.copy(ROOT / "tests" / "fixtures" / "format1.posehub", tmp_path / "old.posehub")
    old = posehub.open_gallery(file)
    before = dump_gallery(old)
    assert old.store.fetch_column("PRAGMA user_version") == [1]
    new = posehub.open_gallery(clip.parent, file)
    assert new.store.fetch_column("PRAGMA user_version") == [2] and set(before) < set(dump_gallery(new))
    assert (
        old.search(video_fixtures.render_dance_frame(3))[0].time == pytest.approx(3, abs=0.3)
        and old.search(render_figure(601))[0].time is None
    )
    new.publish(public := tmp_path / "public.posehub")
    assert get_keyframe_times(posehub.open_gallery(public)) == get_keyframe_times(new)


def test_tracking_agrees_with_detection_in_every_frame(tmp_path):
    times = np.arange(0, 3, 0.25)
    frames = [Image.new("RGB", (520, 240), "#eef1f6") for _ in times]
    for index, (image, time) in enumerate(zip(frames, times)):
        image.paste(
            video_fixtures.render_dance_frame(time), (4 * index if index < 3 else 260, 0)
        )  # the fourth is a jump
    with closing(Video(video_fixtures.write_test_video(tmp_path / "walk.mp4", frames, times))) as video:
        tracked_frames = list(track_people(video.iter_frames(4), posehub.detector()))
    assert len(tracked_frames) == 12
    for tracked_frame in tracked_frames:
        assert (
            len(tracked_frame.people) == 1
            and compute_median_error(tracked_frame.people, posehub.detect(tracked_frame.photo).xy[0]) < 0.02
        )
