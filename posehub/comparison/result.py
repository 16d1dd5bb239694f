"""The comparison of one pose with another: score, advice, reliability and overlays."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from PIL import Image

from posehub import geometry, skeleton
from posehub.comparison.corrections import Correction, compute_corrections
from posehub.comparison.pose_pair import AlignedPosePair
from posehub.formats.drawing import draw_people, draw_target
from posehub.formats.thumbnails import create_blank_photo
from posehub.inference.people import lift_people
from posehub.media.photos import Photo
from posehub.retrieval.query import Query
from posehub.retrieval.scores import MIN_MATCH_SCORE
from posehub.structures import Keypoints, Poses
from posehub.temporal.sequences import PoseSequence

BLANK_SIZE = 640  # pixels across the background for keypoints that have no photo


def describe_problems(*sequences: PoseSequence) -> str | None:
    """Return a sentence that names each of `sequences` whose keypoints are unreliable, or None if none is."""
    problems = (f"{s.name} could not be read well: {s.problem}" for s in sequences if s.problem)
    return "; ".join(dict.fromkeys(problems)) or None


def draw_detection(photo: Photo | None, person: Keypoints) -> Image.Image:
    """Return `photo`, or a blank background if it is None, with the skeleton of `person`."""
    if photo is None:
        photo, scale, shift = create_blank_photo(person, BLANK_SIZE)
        person = person.scale_and_translate(scale, shift)
    return draw_people(photo, person)


@dataclass(frozen=True)
class Comparison:
    """How near one person's pose is to another's.

    score: 0..1, as a match's. mirrored: the reference is nearer to the query's mirror image than to the query.
    query, reference: the two people. frames: the index of the compared frame in each. part: what was compared.
    """

    score: float
    mirrored: bool
    query: PoseSequence = field(repr=False, compare=False)
    reference: PoseSequence = field(repr=False, compare=False)
    part: str = field(default="whole", repr=False)
    frames: tuple[int, int] = field(default=(0, 0), repr=False)

    @classmethod
    def from_match(cls, score: float, mirrored: bool, keypoints: Keypoints, query: Query) -> "Comparison":
        """Compare a search's `query` with the match whose `keypoints` these are."""
        person = query.people[0]
        poses = query.poses[0] if query.lifter.gives_3d else lift_people(person, query.lifter)
        match = PoseSequence("the match", None, None, keypoints, lift_people(keypoints, query.lifter))
        return cls(score, mirrored, PoseSequence("the query", None, None, person, poses), match, query.metric.part)

    @property
    def keypoints(self) -> Keypoints:
        """The reference person, as a batch of one."""
        return self.reference.people[self.frames[1]]

    @property
    def poses(self) -> tuple[Poses, Poses]:
        """The query's pose and the reference's, which is mirrored if the comparison is."""
        reference = self.reference.poses[self.frames[1]]
        return self.query.poses[self.frames[0]], reference.mirrored() if self.mirrored else reference

    def _align_poses(self) -> AlignedPosePair:
        people = self.query.people[self.frames[0]], self.keypoints.mirrored() if self.mirrored else self.keypoints
        query, reference = zip(people, self.poses)
        return AlignedPosePair.from_predictions(query, reference, skeleton.PARTS[self.part])

    @cached_property
    def corrections(self) -> list[Correction]:
        """The advice as data. A badly detected photo gets none; else a low score gets its likeliest cause."""
        photos = [sequence for sequence in (self.query, self.reference) if sequence.times is None]
        if describe_problems(*photos):
            return []
        return compute_corrections(self._align_poses(), self.score, len(photos) == 2 and self.score < MIN_MATCH_SCORE)

    @property
    def advice(self) -> list[str]:
        """How to get from the query's pose to the reference's, or to its mirror image if the comparison is mirrored."""
        return list(map(str, self.corrections))

    @property
    def reason(self) -> str | None:
        """Why the result is not reliable, naming the input at fault; None if it is reliable."""
        problems = describe_problems(self.query, self.reference)
        if problems or self.score >= MIN_MATCH_SCORE or self.corrections:
            return problems
        pair, joints = self._align_poses(), sorted({*skeleton.LIMB_JOINTS} & {*skeleton.PARTS[self.part]})
        shown = self.query.people.visible[self.frames[0]]
        if hidden := [skeleton.NAMES[joint] for joint in joints if shown[joint] and not pair.visible[joint]]:
            parts = dict.fromkeys(name.partition("_")[2] for name in hidden)
            return f"{self.reference.name} could not be read well: it does not show each {' and '.join(parts)}"
        is_query = pair.query.uncertainty[joints].mean() > pair.reference.uncertainty[joints].mean()
        name = (self.query if is_query else self.reference).name
        return f"{name} could not be read well: the score is low, but no joint clearly differs"

    @property
    def reliable(self) -> bool:
        """Whether both people were detected well enough to trust the score and the advice."""
        return self.reason is None

    def compute_target(self) -> tuple[Keypoints, set[int]]:
        """Retarget the reference's pose to the query's limb lengths, and project it into the query's picture.

        Return the keypoints, and the indices of the joints that the corrections move.
        """
        person, pair = self.query.people[self.frames[0]], self._align_poses()
        pose, goal = (points @ pair.query.camera_axes[:2].T for points in (pair.query.pose, pair.retarget_reference()))
        pixels_per_metre = self.query.poses.xy[self.frames[0]].std(0).sum() / (pose.std(0).sum() + geometry.TINY)
        # Offsets from the detected keypoints, so that a limb that is correct lies exactly on its own image.
        target = Keypoints(person.xy + (goal - pose) * pixels_per_metre, pair.visible[None])
        return target, {joint for correction in self.corrections for joint in correction.moved_joints}

    def draw_target(self, photo: Photo | None) -> Image.Image:
        """Return the query's `photo`, or a blank background, with the target pose. The limbs to move are marked."""
        person, (target, joints_to_move) = self.query.people[self.frames[0]], self.compute_target()
        if photo is None:
            photo, scale, shift = create_blank_photo(Keypoints.join([person, target]), BLANK_SIZE)
            person, target = person.scale_and_translate(scale, shift), target.scale_and_translate(scale, shift)
        return draw_target(photo, person, target, joints_to_move)

    def overlay(self) -> Image.Image:
        """Return the query's photo with the target pose on it. The limbs to move are marked."""
        [photo] = self.query.read_photos([self.frames[0]])
        return self.draw_target(photo)

    def draw_detections(self) -> tuple[Image.Image, Image.Image]:
        """Return the query's picture and the reference's, each with the skeleton that was detected in it."""
        query, reference = (
            draw_detection(photo, sequence.people[frame])
            for sequence, frame in zip((self.query, self.reference), self.frames)
            for photo in sequence.read_photos([frame])
        )
        return query, reference

    def as_dict(self) -> dict[str, Any]:
        """Return the comparison as plain data, for JSON."""
        return {"score": self.score, "mirrored": self.mirrored, "advice": self.advice} | describe_reliability(
            self.reason
        )


def describe_reliability(reason: str | None) -> dict[str, Any]:
    """Return the JSON key "reliable", and "reason" if there is a `reason` why it is false."""
    return {"reliable": True} if reason is None else {"reliable": False, "reason": reason}
