"""Choosing the layout of a file's points, from their names and from which layout gives plausible bodies."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from posehub.formats.layouts import LAYOUTS, LIMB_NAMES, POINT_COUNTS, UNUSED, Layout, normalize_joint_names
from posehub.formats.plausibility import score_geometry, score_visibility
from posehub.skeleton import MIRROR, NAMES

MIN_MARGIN, COMMON_PRIOR = 4.0, 2.5  # nats
# A few points can fit a wrong layout by chance, so each one fewer than this in a file adds to the margin.
RELIABLE_POINT_COUNT, MARGIN_PER_POINT = 8, 2.5
MIN_GEOMETRY_SCORE = -5.0
MAX_INDEPENDENT_PEOPLE = 3  # the frames of a video repeat one person's evidence
MAX_SCORED_PEOPLE = 500
MIN_NAMED_JOINTS = 4
_ANIMAL_PART = re.compile(r"paw|tail|hoof|wing|withers", re.IGNORECASE)
_HEAD_PART = re.compile(r"head|neck|nose|eye|ear", re.IGNORECASE)
_SIDE = re.compile(r"left|right|^[lr][\W_]|[\W_][lr]$", re.IGNORECASE)


class AmbiguousLayoutError(ValueError):
    """Several `candidates` fit the points about equally well."""

    def __init__(self, candidates: Sequence[Layout]) -> None:
        names = " or ".join(layout.name for layout in candidates)
        super().__init__(f"its keypoints may be in the layout {names}; choose one with --layout")
        self.candidates = candidates


def _score_layouts(xy: np.ndarray, visible: np.ndarray, layouts: Sequence[Layout]) -> tuple[np.ndarray, np.ndarray]:
    """Return each layout's mean geometry score [L], and its log posterior [L], over the people of one file."""
    step = -(-len(xy) // MAX_SCORED_PEOPLE)
    xy, visible = xy[::step], visible[::step]
    weights = np.square(visible.sum(1)) + 1e-9
    geometry = np.average([score_geometry(xy, visible, layout.joints) for layout in layouts], 1, weights)
    visibility = np.average([score_visibility(visible, layout.joints) for layout in layouts], 1, weights)
    person_count = min(weights.sum() / weights.max(), MAX_INDEPENDENT_PEOPLE)
    priors = COMMON_PRIOR * np.array([layout.is_common for layout in layouts])
    return geometry, person_count * (geometry + visibility) + priors


def _infer_layout(xy: np.ndarray, visible: np.ndarray, candidates: Sequence[Layout]) -> Layout:
    geometry, posteriors = _score_layouts(xy, visible, candidates)
    order = np.argsort(-posteriors)
    if geometry[order[0]] < MIN_GEOMETRY_SCORE:
        names = ", ".join(layout.name for layout in candidates)
        raise ValueError(
            f"its {xy.shape[1]} keypoints do not form a human body in any layout of that size ({names});"
            " if one of those is right, choose it with --layout"
        )
    margin = MIN_MARGIN + MARGIN_PER_POINT * max(0, RELIABLE_POINT_COUNT - visible.sum())
    close = [candidates[index] for index in order if posteriors[order[0]] - posteriors[index] < margin]
    limb_orders = {tuple(joint if joint in LIMB_NAMES else UNUSED for joint in layout.joints) for layout in close}
    if len(limb_orders) > 1:
        raise AmbiguousLayoutError(close)
    return max(close, key=lambda layout: layout.is_common)  # they differ only in points of the head


def _agrees_with_names(layout: Layout, joints: Sequence[str]) -> bool:
    """Whether `layout` has each recognised name in `joints` at the same index, or does not read that point."""
    return all(not joint or joint == own or own not in NAMES for joint, own in zip(joints, layout.joints)) and (
        LIMB_NAMES.intersection(joints[: len(layout.joints)]) <= set(layout.joints[: len(joints)])
    )


def _complete_names(layout: Layout, names: Sequence[str]) -> Layout:
    """Return `layout` without the joints of the head that it has where `names` clearly mean something else."""
    others = {index for index, name in enumerate(names) if not _HEAD_PART.search(name)}
    joints = (
        UNUSED if index in others and joint not in LIMB_NAMES else joint for index, joint in enumerate(layout.joints)
    )
    return replace(layout, joints=tuple(joints))


def _match_names(
    xy: np.ndarray, visible: np.ndarray, names: Sequence[str], joints: Sequence[str], candidates: Sequence[Layout]
) -> Layout:
    """Return the layout of a file whose `names` normalise to `joints`. A known layout supplies unrecognised names."""
    if agreeing := [layout for layout in candidates if _agrees_with_names(layout, joints)]:
        best = int(_score_layouts(xy, visible, agreeing)[1].argmax()) if len(agreeing) > 1 else 0
        return _complete_names(agreeing[best], names)
    if len(names) != xy.shape[1]:
        raise ValueError(f"it has {xy.shape[1]} keypoints for each person and {len(names)} names for them")
    unknown = [name for name, joint in zip(names, joints) if not joint and _SIDE.search(name)]
    if unknown and not LIMB_NAMES.issubset(joints):
        raise ValueError(f"its keypoint name {unknown[0]!r} is unknown; use COCO's names, such as left_wrist")
    if repeated := [joint for joint in joints if joint and joints.count(joint) > 1]:
        raise ValueError(f"two of its keypoint names mean {repeated[0]}")
    # mmpose's COCO export of Human3.6M names the right leg left. The geometry overrules such names if it is clear.
    named = Layout("named", tuple(joints))
    swapped = [
        NAMES[MIRROR[NAMES.index(joint)]] if joint.endswith(("hip", "knee", "ankle")) else joint for joint in joints
    ]
    for candidate in (layout for layout in candidates if _agrees_with_names(layout, swapped)):
        named_score, swapped_score = _score_layouts(xy, visible, [named, Layout("swapped", tuple(swapped))])[1]
        if swapped_score > named_score + MIN_MARGIN:
            return candidate
    return named


def choose_layout(xy: np.ndarray, visible: np.ndarray, names: Sequence[str], requested: Sequence[str]) -> Layout:
    """Return the layout of the points `xy` [N, K, 2] of one file's people, of which `visible` [N, K] are trusted.

    names: the file's own names for the points, if any. requested: the layouts that the user named, if any.
    Raises ValueError, with a message for the user, if no layout or several layouts fit.
    """
    point_count, joints = xy.shape[1], normalize_joint_names(names)
    candidates = [layout for layout in LAYOUTS.values() if len(layout.joints) == point_count]
    if selected := [layout for layout in candidates if layout.name in requested]:
        return _infer_layout(xy, visible, selected) if len(selected) > 1 else selected[0]
    if animal_part := next(filter(_ANIMAL_PART.search, names), None):
        raise ValueError(f"its keypoints, such as {animal_part!r}, are not a person's")
    if len(set(joints) - {UNUSED}) >= MIN_NAMED_JOINTS:
        return _match_names(xy, visible, names, joints, candidates)
    if not candidates:
        counts = ", ".join(map(str, sorted(POINT_COUNTS)))
        raise ValueError(f"its {point_count} keypoints have no names such as left_wrist; known layouts have {counts}")
    if requested:
        choices = " or ".join(layout.name for layout in candidates)
        raise ValueError(f"its {point_count} keypoints do not fit --layout {requested[0]}; add --layout {choices}")
    return _infer_layout(xy, visible, candidates)
