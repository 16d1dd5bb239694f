import csv
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

import mannequins
import posehub
import video_fixtures
from conftest import parse_json_lines, run_cli
from exercises import make_exercise_pose
from posehub.media import Video
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation
from posehub.temporal import sequences
from posehub.temporal.angles import ANGLE_NAMES

GAP = range(24, 29)  # the frames of `squat_video` that show nobody


@pytest.fixture(scope="module")
def squat_video(tmp_path_factory):
    """Two squats of 1.2 seconds, half a second of an empty room, and half a second of standing."""
    poses = [make_exercise_pose("squat", np.sin(np.pi * step / 12) ** 2) for step in range(12)]
    cycle = [mannequins.render(SyntheticPose(pose, build_axis_rotation("y", 60)), 1, 200) for pose in poses]
    images = cycle * 2 + [Image.new("RGB", (200, 200), mannequins.BACKGROUND_COLORS[0])] * len(GAP) + cycle[:1] * 5
    return video_fixtures.write_test_video(
        tmp_path_factory.mktemp("squats") / "squats.mp4", images, np.arange(len(images)) / 10
    )


def test_command_reports_angles_repetitions_and_gaps(squat_video, tmp_path):
    [result] = parse_json_lines(
        run_cli("analyze", squat_video, "--json", "--csv", tmp_path / "a.csv", "--plot", tmp_path / "a.png")
    )
    assert result["gaps"] == [{"start": 2.4, "end": 2.9}] and len(result["frames"]) == 29
    assert [repetition["peak"] for repetition in result["repetitions"]] == pytest.approx([0.6, 1.8], abs=0.15)
    assert list(first := result["repetitions"][0]) == ["start", "peak", "end", "joint", "min_angle", "max_angle"]
    assert first["min_angle"] < 30 and first["max_angle"] == pytest.approx(120, abs=25)
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert {name: float(rows[6][name]) for name in ANGLE_NAMES} == result["frames"][6]["angles"]
    with Image.open(tmp_path / "a.png") as plot:
        assert (np.asarray(plot) == (255, 201, 201)).all(-1).sum() > 1000  # the gap's colour


def test_bad_input_is_refused_before_tracking(squat_video, tmp_path, monkeypatch):
    monkeypatch.setattr(sequences, "track_people", lambda *arguments: (pytest.fail("tracked") for _ in range(1)))
    video_fixtures.render_dance_frame(0).save(photo := tmp_path / "photo.jpg")
    assert "not a video" in run_cli("analyze", photo).stderr
    assert "overwrite" in run_cli("analyze", squat_video, "--csv", squat_video).stderr
    assert "two files" in run_cli("analyze", squat_video, "--csv", photo, "--plot", photo).stderr
    assert "two videos" in run_cli("compare", squat_video, photo, "--plot", tmp_path / "plot.png").stderr
    monkeypatch.setattr(sequences, "MAX_SECONDS", 2)
    assert "at most" in run_cli("analyze", squat_video).stderr


def test_exception_from_progress_cancels(squat_video):
    def cancel(task, done, total):
        calls.append((done, total))
        raise KeyboardInterrupt

    calls = []
    with pytest.raises(KeyboardInterrupt):
        posehub.analyze(squat_video, progress=cancel)
    assert calls == [(0, 36)]


def test_frames_are_read_in_any_order(squat_video):
    with closing(Video(squat_video)) as video:
        expected = [frame.to_photo().image for frame in video.iter_frames(10)]
    indices = [6, 6, 15, 3, 30, 0]
    photos = sequences._read_frames(str(squat_video), "squats", [index / 10 for index in indices])
    assert [photo.image for photo in photos] == [expected[index] for index in indices]
