"""`analyze`: one person's joint angles, repetitions and gaps in a video."""

import csv
import io
import os
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from PIL import Image

from posehub.errors import InputError, PhotoError
from posehub.inference.inputs import load_query
from posehub.methods import Detector, Lifter, registry
from posehub.structures import Poses
from posehub.temporal.angles import ANGLE_NAMES
from posehub.temporal.charts import draw_joint_angles
from posehub.temporal.repetitions import Repetition
from posehub.temporal.sequences import Gap, PoseSequence, Progress, load_pose_sequence

NOT_A_VIDEO = "it is not a video (MP4, MOV, WebM, MKV)"


@dataclass(frozen=True)
class VideoAnalysis:
    """One person's `repetitions` in the order of time, and their tracked and smoothed `sequence`."""

    repetitions: list[Repetition]
    sequence: PoseSequence = field(repr=False)

    @property
    def times(self) -> np.ndarray:
        """[T] in seconds: the frames in which the person was found."""
        return self.sequence.motion.times

    @property
    def poses(self) -> Poses:
        """The smoothed 3D pose at each of `times`."""
        return self.sequence.poses

    @property
    def angles(self) -> dict[str, np.ndarray]:
        """[T] in degrees for each joint, such as "left_knee": 0 when straight, and NaN while out of view."""
        return self.sequence.motion.angles

    @property
    def gaps(self) -> list[Gap]:
        """The intervals in which the person was lost."""
        return list(self.sequence.gaps)

    def _list_rows(self) -> list[list[float | None]]:
        """Return for each frame its time and then ANGLE_NAMES, rounded, with None for a joint that is out of view."""
        columns = [self.times.round(3), *(self.angles[name].astype(float).round(1) for name in ANGLE_NAMES)]
        return [[None if np.isnan(value) else value for value in row] for row in np.array(columns).T.tolist()]

    def to_csv(self) -> str:
        """Return a table with the time and the angles of each frame. A joint that is out of view has an empty cell."""
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([["time", *ANGLE_NAMES], *self._list_rows()])
        return text.getvalue()

    def plot(self) -> Image.Image:
        """Return a chart of the angles, with the repetitions and the gaps shaded."""
        repetitions, gaps = [(r.start, r.end) for r in self.repetitions], [(gap.start, gap.end) for gap in self.gaps]
        return draw_joint_angles(self.times, self.angles, repetitions, gaps)

    def as_dict(self) -> dict[str, Any]:
        """Return the analysis as plain data, for JSON."""
        return {
            "frames": [{"time": time, "angles": dict(zip(ANGLE_NAMES, angles))} for time, *angles in self._list_rows()],
            "repetitions": [repetition.as_dict() for repetition in self.repetitions],
            "gaps": [asdict(gap) for gap in self.gaps],
        }


def analyze_sequence(sequence: PoseSequence) -> VideoAnalysis:
    """Find the repetitions in a video's `sequence`."""
    if sequence.times is None:
        raise PhotoError(sequence.name, NOT_A_VIDEO)
    repetitions = [repetition for group in sequence.repetition_sets for repetition in group.list_repetitions()]
    return VideoAnalysis(sorted(repetitions, key=lambda repetition: repetition.start), sequence)


def analyze(
    video: str | os.PathLike[str],
    *,
    person: int = 0,
    detector: str | Detector | None = None,
    lifter: str | Lifter | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> VideoAnalysis:
    """Track `person`, counted from 0, through the file `video`, and measure their joint angles and repetitions.

    progress: called with a task, the amount done and the total. To cancel, raise an exception from it.
    """
    if person < 0:
        raise InputError("people are counted from 0")
    query = load_query(video)
    if query.video is None:
        raise PhotoError(query.name, NOT_A_VIDEO)
    methods = registry.detector(detector, device), registry.lifter(lifter, device)
    return analyze_sequence(load_pose_sequence(query.video.path, person, query.name, *methods, progress))
