import numpy as np
import pytest
from PIL import Image

import posehub
from exercises import make_exercise_pose, make_exercise_sequence, make_phases
from motions import perform_exercise, prepare_reference
from posehub.comparison import LiveSession, load_subject
from posehub.comparison.live import TipDebouncer
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation

FRAME = Image.new("RGB", (256, 256), "grey")


class ScriptedDetector(posehub.Detector):
    """Returns `people`, whatever the image, and records which method was called."""

    name = "scripted"

    def __init__(self):
        super().__init__()
        self.people, self.calls = posehub.Keypoints.nobody(), []

    def detect(self, image, most=None):
        self.calls.append("detect")
        return self.people

    def follow_many(self, images, before):
        self.calls.append("follow")
        return [self.people]


def project_pose(pose):
    return SyntheticPose(pose, build_axis_rotation("y", 35)).to_keypoints()


def play_poses(session, detector, poses, start=0.0, **options):
    """Return the updates for `poses` at ten frames a second from `start`. None is a frame without a person."""
    updates = []
    for index, pose in enumerate(poses):
        detector.people = posehub.Keypoints.nobody() if pose is None else project_pose(pose)
        updates.append(session.update(FRAME, start + index / 10, **options))
    return updates


@pytest.fixture
def detector():
    return ScriptedDetector()


@pytest.fixture
def arms_up(detector):
    person = project_pose(make_exercise_pose("jumping_jack", 1))
    return prepare_reference(load_subject(person, 0, "the reference", detector, posehub.lifter()))


def test_tip_gives_way_to_hold_it_once_it_is_followed(arms_up, detector):
    wrong, right = (make_exercise_pose("jumping_jack", amount) for amount in (0, 1))
    updates = play_poses(LiveSession(arms_up, detector), detector, [wrong] * 5 + [right] * 12 + [None])
    assert updates[4].message.startswith("raise both arms") and updates[4].joints_to_move
    assert (updates[16].state, updates[16].message, updates[16].repetition_count) == ("hold", "Hold it", None)
    assert (updates[17].state, updates[17].score) == ("no_person", None)
    assert detector.calls == ["detect"] + ["follow"] * 17


def test_low_score_without_a_tip_is_not_hold_it(arms_up, detector, monkeypatch):
    monkeypatch.setattr("posehub.comparison.result.compute_corrections", lambda *arguments: [])
    [update] = play_poses(LiveSession(arms_up, detector), detector, [make_exercise_pose("squat", 1)])
    assert update.score < 0.5 and (update.state, update.message) == ("adjust", "Move onto the outline")


def test_video_reference_counts_repetitions_and_follows_its_clock(detector):
    reference = prepare_reference(perform_exercise("squat", 2, period=3)[0])
    session = LiveSession(reference, detector)
    squats = make_exercise_sequence("squat", make_phases(3, np.random.default_rng(1), period=1.2), depth=0.8)
    assert play_poses(session, detector, squats)[-1].repetition_count == 3
    bottom = reference.sequence.repetition_sets[0].list_repetitions()[0].peak
    standing = play_poses(session, detector, squats[:1], start=60, reference_time=bottom + 0.3)
    assert standing[0].message == "lower your hips"


def test_tips_do_not_flicker():
    debouncer = TipDebouncer()
    shown = [debouncer.update([["bend", "lean", "bend", "turn"][index % 4]], index / 10) for index in range(60)]
    assert set(shown) == {"bend"}
    assert [debouncer.update(["lean"], 6 + index / 10) for index in range(10)][-1] == "lean"
