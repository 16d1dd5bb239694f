"""Live practice: one camera frame after another against a reference."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from posehub.comparison.reference import Reference
from posehub.errors import NobodyError
from posehub.inference.people import lift_people
from posehub.media.photos import PhotoLike, read_photo
from posehub.methods import Detector
from posehub.structures import Keypoints
from posehub.temporal.angles import Motion
from posehub.temporal.counter import RepetitionCounter
from posehub.temporal.person_tracker import PersonTracker
from posehub.temporal.sequences import PoseSequence

WINDOW_SECONDS = 0.8  # of the recent frames, over which scores and tips are pooled
MIN_TIP_SECONDS = 2.5  # a tip is shown this long, so that it can be read from across the room
HOLD_SCORE, RELEASE_SCORE = 0.7, 0.55  # "Hold it" starts above the first, and ends below the second
MAX_LAG_SECONDS, MAX_LEAD_SECONDS = 1.0, 0.3  # by which a person may trail or lead a playing reference

State = Literal["no_person", "adjust", "hold", "follow"]
MESSAGES: dict[State, str] = {
    "no_person": "Step into the picture",
    "adjust": "Move onto the outline",
    "hold": "Hold it",
    "follow": "Keep going",
}
TOO_CLOSE = "Step back, so that your arms and legs can be seen"


@dataclass(frozen=True)
class LiveUpdate:
    """What to show for one camera frame.

    state: "no_person"; "adjust"; or if the pose is right, "hold" for a photo and "follow" for a video.
    message: a tip, or else the text of the state. repetition_count: None unless the reference has repetitions.
    person, target: the detected keypoints and the pose to take, in the frame's pixels.
    score: the median of the recent frames.
    """

    state: State
    message: str
    repetition_count: int | None
    person: Keypoints | None = None
    target: Keypoints | None = None
    joints_to_move: list[int] = field(default_factory=list)
    score: float | None = None


class TipDebouncer:
    """Shows one tip at a time: the most frequent of the last WINDOW_SECONDS, for at least MIN_TIP_SECONDS."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, str]] = deque()
        self._tip, self._shown_at = "", -np.inf

    def update(self, tips: list[str], time: float) -> str:
        """Return the tip to show, or "", after a frame with `tips` at `time` seconds."""
        # The shown tip counts as the frame's first while it still applies.
        self._recent.append((time, self._tip if self._tip in tips[:2] else next(iter(tips), "")))
        while self._recent[0][0] < time - WINDOW_SECONDS:
            self._recent.popleft()
        counts = Counter(tip for _, tip in self._recent)
        [(most_frequent, _)] = counts.most_common(1)
        # A tip that has been followed goes at once, so that nobody overshoots.
        is_replaceable = not self._tip or self._tip not in counts or time - self._shown_at >= MIN_TIP_SECONDS
        if most_frequent != self._tip and is_replaceable:
            self._tip, self._shown_at = most_frequent, time
        return self._tip


class LiveSession:
    """The state of one person's practice against `reference`. Use a new session for each reference.

    It is not thread-safe: pass one frame at a time.
    """

    def __init__(self, reference: Reference, detector: Detector) -> None:
        self._reference, self._tracker, self._debouncer = reference, PersonTracker(detector), TipDebouncer()
        self._scores: deque[tuple[float, float]] = deque()
        self._is_matching = False
        sets = reference.sequence.repetition_sets
        self._counter = RepetitionCounter(sets[0], reference.options.mirror) if sets else None

    def _get_frame_indices(self, reference_time: float | None) -> np.ndarray | None:
        """Return the frames of a looping reference that a person may be imitating at `reference_time`; None for all."""
        times = self._reference.sequence.times
        if times is None or reference_time is None:
            return None
        lags = (reference_time + MAX_LEAD_SECONDS - times) % (times[-1] + MAX_LEAD_SECONDS)
        indices = np.flatnonzero(lags <= MAX_LAG_SECONDS + MAX_LEAD_SECONDS)
        return indices if len(indices) else None

    def _pool_score(self, score: float, time: float) -> float:
        """Record `score` at `time`, and return the median of the last WINDOW_SECONDS."""
        self._scores.append((time, score))
        while self._scores[0][0] < time - WINDOW_SECONDS:
            self._scores.popleft()
        return round(float(np.median([value for _, value in self._scores])), 4)

    def _report_no_person(self, message: str) -> LiveUpdate:
        self._debouncer, self._is_matching = TipDebouncer(), False
        return LiveUpdate("no_person", message, None if self._counter is None else self._counter.count)

    def update(self, photo: PhotoLike, time: float, reference_time: float | None = None) -> LiveUpdate:
        """Process the camera frame `photo`, taken at `time` seconds on any monotonic clock.

        reference_time: the position of a reference video that is playing. By default its nearest frame is used.
        """
        person = self._tracker.update(read_photo(photo, "the camera's picture"), time)
        if not len(person):
            return self._report_no_person(MESSAGES["no_person"])
        poses = lift_people(person, self._reference.lifter)
        frame = PoseSequence("the camera's picture", None, np.array([time]), person, poses)
        try:
            comparison = self._reference.find_nearest_frames(frame, self._get_frame_indices(reference_time))
        except NobodyError:
            return self._report_no_person(TOO_CLOSE)
        motion = Motion.from_poses(np.array([time]), poses.best, person.visible)
        count = None if self._counter is None else self._counter.update(motion)
        score, (target, joints_to_move) = self._pool_score(comparison.score, time), comparison.compute_target()
        tip = self._debouncer.update([correction.instruction for correction in comparison.corrections], time)
        self._is_matching = not tip and score >= (RELEASE_SCORE if self._is_matching else HOLD_SCORE)
        state: State = (
            "adjust" if not self._is_matching else "hold" if self._reference.sequence.times is None else "follow"
        )
        return LiveUpdate(state, tip or MESSAGES[state], count, person, target, sorted(joints_to_move), score)
