"""Detecting the people in photos, selecting one of them, and lifting them to 3D."""

from collections.abc import Sequence

from posehub.errors import NobodyError
from posehub.formats.skeleton_images import read_skeletons
from posehub.inference.inputs import QueryLike, load_query
from posehub.media.photos import Photo
from posehub.methods import Detector, Lifter, registry, validation
from posehub.skeleton import joints
from posehub.structures import Keypoints, Poses


def _scale_to_full_size(people: Keypoints, photo: Photo) -> Keypoints:
    return people if photo.scale == 1 else people.scale_and_translate(photo.scale)


def detect(
    photo: QueryLike, detector: str | Detector | None = None, device: str | None = None, most: int | None = None
) -> Keypoints:
    """Return the people in `photo`, in its full-size pixels, the main person first. There may be none.

    photo: anything that `load_query` takes. No detector runs for a keypoint file or a skeleton image.
    detector: an instance or a spec; None for the default. device: the torch device to create it on.
    most: the maximum number of people to return.
    """
    query, detector = load_query(photo), registry.detector(detector, device)
    if query.people is not None:
        return query.people[:most]
    assert query.photo is not None
    return _scale_to_full_size(validation.detect(detector, query.photo.image, most), query.photo)


def detect_photos(photos: Sequence[Photo], detector: Detector, before: Sequence[Keypoints] = ()) -> list[Keypoints]:
    """Run `detect` on a batch of `photos`. For video frames, `before` may hold each previous frame's people."""
    skeletons = [read_skeletons(photo.image) for photo in photos]
    images = [photo.image for photo, people in zip(photos, skeletons) if not people]
    previous_people = [
        previous.scale_and_translate(1 / photo.scale)
        for photo, previous, people in zip(photos, before, skeletons)
        if not people
    ]
    detections = iter(validation.detect_many(detector, images, previous_people) if images else ())
    return [_scale_to_full_size(people or next(detections), photo) for people, photo in zip(skeletons, photos)]


def lift_people(people: Keypoints, lifter: str | Lifter | None = None, device: str | None = None) -> Poses:
    """Return the 3D poses of `people` from `lifter`, or from the default lifter if `lifter` gives no 3D."""
    lifter = registry.lifter(lifter, device)
    return validation.lift(lifter if lifter.gives_3d else registry.lifter(device=lifter.requested_device), people)


def select_person(people: Keypoints, person: int, name: str) -> Keypoints:
    """Return `people[person]`, or raise a NobodyError that names the input `name`."""
    if not len(people):
        raise NobodyError(name, "nobody was found in it")
    if person >= len(people):
        raise NobodyError(name, f"there is no person {person}: {len(people)} found, counted from 0")
    return people[person]


def get_visible_part(person: Keypoints, part: str) -> str | None:
    """Return `part` if `person` (a batch of one) shows it, else the half of a whole body that they show, else None."""
    arms = (person.visible[0, joints("shoulder")] & person.visible[0, joints("elbow")]).any()
    legs = person.visible[0, joints("knee")].any()
    is_visible = {"whole": arms and legs, "upper": arms, "arms": arms, "legs": legs}
    choices = ("whole", "upper", "legs") if part == "whole" else (part,)
    return next((choice for choice in choices if is_visible[choice]), None)
