"""Verification of the keypoints detected in a photo, by detecting them again in mirrored and rotated crops."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from posehub import skeleton
from posehub.comparison.pose_pair import BIMODAL_THRESHOLD
from posehub.inference.people import lift_people
from posehub.media.photos import Photo
from posehub.methods import Detector, Lifter, validation
from posehub.skeleton import LIMB_JOINTS, Joint
from posehub.structures import Keypoints, Poses

CROP_SIZE = 384  # pixels
CROP_MARGIN = 1.3  # the side of a crop, as a multiple of the longer side of the person's box
PADDING_COLOUR = (124, 116, 104)  # the mean of ImageNet
# Each crop is (rotation in degrees, mirrored). The retries run only if the first two detections are suspect.
MIRRORED_CROP = (0, True)
RETRY_CROPS = ((35, False), (-35, True), (70, True), (-70, False))
# Distances are fractions of the longer side of the person's box.
MAX_JOINT_DISTANCE = 0.1  # two detections of a joint agree within this
MERGED_JOINT_DISTANCE, SEPARATE_JOINT_DISTANCE = 0.05, 0.3
MAX_LENGTH_RATIO = 1.3  # between the left and the right shin or forearm, where their ends meet
MAX_REPROJECTION_ERROR = 0.15  # a keypoint that the lifter moves further than this fits no body
MIN_MEAN_CONFIDENCE = 0.78  # of the limb joints, taking the better side of each
MIN_AGREEMENT = 0.5  # a joint is disputed unless more than this fraction of the detections agree on it


@dataclass(frozen=True)
class VerifiedPerson:
    """A `person` and their `poses`, both batches of one. `problem` says why they are unreliable, or is None."""

    person: Keypoints
    poses: Poses
    problem: str | None


def _get_size(person: Keypoints) -> float:
    """Return the longer side of the box of a batch of one, in pixels."""
    return float((person.bounds[0, 2:] - person.bounds[0, :2]).max().clip(1))


def _detect_in_crops(
    photo: Photo, person: Keypoints, detector: Detector, crops: Sequence[tuple[int, bool]]
) -> list[Keypoints]:
    """Detect `person` again in each of `crops`. Return the detections in the photo's pixels, omitting the misses."""
    size, centre = _get_size(person), person.bounds[0].reshape(2, 2).mean(0)
    scale, images, rotations = size * CROP_MARGIN / CROP_SIZE, [], []
    reduction = max(1, int(scale / photo.scale))  # `Image.transform` does not antialias
    source = photo.image.reduce(reduction)
    for degrees, mirrored in crops:
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        rotations.append(np.array([[cos, -sin], [sin, cos]]))
        matrix = rotations[-1] * scale * (-1 if mirrored else 1, 1)
        affine = np.c_[matrix, centre - matrix.sum(1) * CROP_SIZE / 2] / (photo.scale * reduction)
        arguments = (CROP_SIZE, CROP_SIZE), Image.Transform.AFFINE, affine.ravel().tolist(), Image.Resampling.BILINEAR
        images.append(source.transform(*arguments, fillcolor=PADDING_COLOUR))
    detections, photo_size, margin = [], np.array(photo.image.size) * photo.scale, MERGED_JOINT_DISTANCE * size
    for people, rotation, (_, mirrored) in zip(validation.detect_many(detector, images), rotations, crops):
        people = people.scale_and_translate(1, (-CROP_SIZE / 2, -CROP_SIZE / 2))
        people = _rotate_keypoints(people.mirrored() if mirrored else people, rotation).scale_and_translate(
            scale, centre
        )
        is_inside = ((people.xy >= margin) & (people.xy <= photo_size - margin)).all(-1)
        people = replace(people, seen=people.seen * (is_inside | person.visible))  # the padding shows no new joint
        offsets = [_measure_offset(person, candidate) / size for candidate in people]
        if offsets and min(offsets) < 2 * MAX_JOINT_DISTANCE:
            detections.append(replace(people[int(np.argmin(offsets))], box=person.box))
    return detections


def _rotate_keypoints(people: Keypoints, rotation: np.ndarray) -> Keypoints:
    """Apply `rotation` [2, 2] to the first two coordinates of every point of `people`."""
    points = {name: array for name, array in people.arrays().items() if name in ("xy", "samples", "pose")}
    rotated: dict[str, Any] = {
        name: np.concatenate([x[..., :2] @ rotation.T, x[..., 2:]], -1) for name, x in points.items()
    }
    return replace(people, **rotated)


def _measure_offset(person: Keypoints, other: Keypoints) -> float:
    """Return the median distance in pixels between the visible joints of two batches of one, ignoring sides."""
    distances = (np.linalg.norm(xy - person.xy[0], axis=1) for xy in (other.xy[0], other.xy[0, skeleton.MIRROR]))
    return float(np.median(np.minimum(*distances)[person.visible[0]]))


def _has_merged_limbs(detections: Keypoints, size: float) -> np.ndarray:
    """Return [N] booleans: a joint of one leg or arm seems to lie on the other one.

    Either both knees lie on one point and the ankles far apart, or both ankles do, with shins of unequal lengths.
    """
    indices = np.reshape(skeleton.joints("knee", "ankle", "elbow", "wrist"), (2, 2, 2))  # limb, joint, side
    points = detections.xy[:, indices] / size
    middles, ends = np.moveaxis(np.linalg.norm(points[..., 0, :] - points[..., 1, :], axis=-1), -1, 0)
    lengths = np.linalg.norm(points[:, :, 0] - points[:, :, 1], axis=-1)
    is_unequal = lengths.max(-1) > MAX_LENGTH_RATIO * lengths.min(-1)
    is_merged = (middles < MERGED_JOINT_DISTANCE) & (ends > SEPARATE_JOINT_DISTANCE)
    is_merged |= (ends < MERGED_JOINT_DISTANCE) & (middles > SEPARATE_JOINT_DISTANCE) & is_unequal
    return (is_merged & detections.visible[:, indices].all((2, 3))).any(1)


def _is_unclear_on_both_sides(person: Keypoints) -> bool:
    """Return whether, of the left and the right limb joints of a batch of one, even the better ones are unclear.

    A side view hides only the far side. Both are unclear if the detector cannot tell left from right.
    """
    confidences = np.maximum(person.confidence[0], person.confidence[0, skeleton.MIRROR])
    joints = [joint for joint in LIMB_JOINTS if person.visible[0, [joint, skeleton.MIRROR[joint]]].all()]
    if person.sharpness is None or not joints:
        return False
    # Two bimodal knees put both legs in doubt. Other joints only widen the uncertainty of their own limb.
    are_knees_bimodal = Joint.LEFT_KNEE in joints and confidences[Joint.LEFT_KNEE] < BIMODAL_THRESHOLD
    return bool(are_knees_bimodal or confidences[joints].mean() < MIN_MEAN_CONFIDENCE)


def _is_implausible(detections: Keypoints, poses: Poses, size: float) -> np.ndarray:
    """Return [N] booleans: limbs are merged, or the lifted `poses` do not project onto the `detections`."""
    errors = np.linalg.norm(poses.xy - detections.xy, axis=-1) * detections.visible / size
    return _has_merged_limbs(detections, size) | (errors[:, LIMB_JOINTS] > MAX_REPROJECTION_ERROR).any(1)


def _compute_agreement(detections: Keypoints, size: float) -> np.ndarray:
    """Return [N, N, 19] booleans: two of the detections agree on a joint, or one of them does not show it."""
    is_close = np.linalg.norm(detections.xy[:, None] - detections.xy, axis=-1) < MAX_JOINT_DISTANCE * size
    return is_close | ~(detections.visible[:, None] & detections.visible)


def _compute_consensus(detections: Keypoints, poses: Poses, size: float) -> VerifiedPerson:
    """Select the detection that agrees most with the others, and average the 3D poses of those that agree with it."""
    agreement = _compute_agreement(detections, size)[..., LIMB_JOINTS]
    is_implausible = _is_implausible(detections, poses, size)
    weights = np.where(is_implausible, 0.25, 1) * (detections.confidence[:, LIMB_JOINTS].mean(1) + 1e-3)
    support = np.einsum("ijk,j->ik", agreement, weights) / weights.sum()
    index = int(np.argmax(support.mean(1) * weights))
    inliers = agreement[index].all(1)
    best = poses.best[inliers].mean(0, keepdims=True)
    # The hypotheses come from all the detections, so that a disputed joint is uncertain.
    hypotheses = (poses.hypotheses + np.where(inliers[:, None, None], best - poses.best, 0)[:, None])[None]
    person, original = detections[index], detections[0]
    if inliers[0]:
        person = original
    elif agreement[index, 0].mean() > 0.5:
        person = replace(person, features=original.features)  # those of a rotated crop match no upright photo
    disputed = [skeleton.NAMES[joint] for joint in np.array(LIMB_JOINTS)[support[index] <= MIN_AGREEMENT]]
    problem = None
    # Unanimous detections are believed: seen from the side, one knee can really hide the other.
    if is_implausible[index] and not inliers.all():
        problem = "a limb seems to have been detected on the other one"
    elif len(disputed) > 1:
        problem = f"repeated detections disagree on the {' and the '.join(disputed[-2:]).replace('_', ' ')}"
    elif _is_unclear_on_both_sides(person):
        problem = "its left and right limbs cannot be told apart"
    return VerifiedPerson(person, Poses.of(person, best, hypotheses.reshape(1, -1, skeleton.COUNT, 3)), problem)


def verify_person(photo: Photo, person: Keypoints, detector: Detector, lifter: Lifter) -> VerifiedPerson:
    """Check `person`, a batch of one detected in `photo`, against a mirrored crop, and if need be against rotated ones.

    The result keeps the keypoints of `person` unless the other detections outvote them.
    """
    size = _get_size(person)
    detections = Keypoints.join([person, *_detect_in_crops(photo, person, detector, [MIRRORED_CROP])])
    is_consistent = len(detections) > 1 and _compute_agreement(detections, size)[..., LIMB_JOINTS].all()
    poses = lift_people(detections, lifter)
    is_bimodal = (person.visible & (person.confidence < BIMODAL_THRESHOLD))[:, LIMB_JOINTS].any()
    if is_bimodal or not is_consistent or _is_implausible(detections, poses, size).any():
        detections = Keypoints.join([detections, *_detect_in_crops(photo, person, detector, RETRY_CROPS)])
        poses = lift_people(detections, lifter)
    return _compute_consensus(detections, poses, size)
