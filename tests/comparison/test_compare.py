from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageOps

import posehub
import video_fixtures
from conftest import parse_json_lines, run_cli
from posehub import geometry, skeleton
from posehub.media import Video


def test_comparison_agrees_with_search(shared_photo_directory, tmp_path):
    mine, reference = shared_photo_directory / "hip" / "601.jpg", shared_photo_directory / "raised" / "2.jpg"
    match = next(m for m in posehub.open_gallery(shared_photo_directory).search(mine) if m.photo == str(reference))
    [result] = parse_json_lines(run_cli("compare", mine, reference, "--json", "--overlay", tmp_path / "over.png"))
    assert list(result) == ["score", "mirrored", "advice", "reliable"] and result["score"] == pytest.approx(
        match.score, abs=0.02
    )
    assert result["advice"][0].startswith("raise") and result["mirrored"] == match.mirrored
    assert (np.asarray(Image.open(tmp_path / "over.png")) == (255, 138, 43)).all(-1).sum() > 200
    assert "overwrite" in run_cli("compare", mine, reference, "--overlay", mine).stderr


def test_target_is_reference_pose_in_query_camera():
    query, reference = (
        video_fixtures.make_dance_pose(0).to_keypoints(),
        video_fixtures.make_dance_pose(1, yaw=45).to_keypoints(),
    )
    result = posehub.compare(query, reference, mirror=False)
    target, joints_to_move = result.compute_target()
    assert joints_to_move == set(skeleton.joints("left_elbow", "left_wrist")) and "your left arm" in result.advice[0]
    expected = video_fixtures.make_dance_pose(1).to_keypoints()
    arm_directions = [
        geometry.unit(np.subtract(*p.xy[0, skeleton.joints("left_wrist", "left_shoulder")])) for p in (target, expected)
    ]
    assert arm_directions[0] @ arm_directions[1] > 0.97


@pytest.fixture(scope="module")
def reference_video(tmp_path_factory):
    return video_fixtures.write_dance_video(tmp_path_factory.mktemp("reference_video") / "reference_video.mp4")


def test_slowed_mirrored_video_is_aligned(reference_video, tmp_path):
    times = np.arange(0, 4, 0.1)
    images = [ImageOps.mirror(video_fixtures.render_dance_frame(1 + 0.7 * time, yaw=25, style=3)) for time in times]
    mine = video_fixtures.write_test_video(tmp_path / "mine.webm", images, times, "libvpx-vp9")
    [result] = parse_json_lines(run_cli("compare", mine, reference_video, "--json", "--overlay", tmp_path / "both.mp4"))
    assert result["mirrored"] and list(result["moments"][0]) == ["time", "reference_time", "score", "advice"]
    assert np.median([abs(m["reference_time"] - 1 - 0.7 * m["time"]) for m in result["moments"]]) < 0.15
    with closing(Video(tmp_path / "both.mp4")) as both:
        assert both.duration == pytest.approx(4, abs=0.2) and both.get_frame_at(1).to_photo().size == (1280, 640)


def test_photo_finds_nearest_moment_on_either_side(reference_video):
    [photo_first], [video_first] = (
        posehub.compare(*pair).moments
        for pair in (
            (video_fixtures.render_dance_frame(3), reference_video),
            (reference_video, video_fixtures.render_dance_frame(3)),
        )
    )
    assert photo_first.time is None and photo_first.reference_time == pytest.approx(3, abs=0.2)
    assert video_first.reference_time is None and video_first.time == pytest.approx(3, abs=0.2)
