from dataclasses import replace

import numpy as np
import pytest
from posed_people import make_layouts, make_pose, view_pose

from posehub import geometry, skeleton
from posehub.retrieval import MIN_MATCH_SCORE
from posehub.retrieval.pairs import MAX_PEOPLE_PER_PHOTO, PairGeometry, list_pairs, select_pairs

KICK, GUARD = make_pose("guard", "kicking+straight"), make_pose("guard+forward", "stepping+trailing")
FACING_RIGHT, FACING_LEFT = 90, -90


def make_scene(first_yaw=FACING_RIGHT, second_yaw=FACING_LEFT, gap=1.2, camera_yaw=0, second=GUARD):
    poses = [view_pose(KICK, first_yaw + camera_yaw), view_pose(second, second_yaw + camera_yaw)]
    return poses, [(0, 0), (gap * np.cos(np.radians(camera_yaw)), 0)]


def rank_scenes(scenes, mirror=True):
    layouts = make_layouts(*map(np.concatenate, zip(*scenes)))
    pairs = list_pairs(np.arange(len(layouts)) // 2, np.arange(len(layouts)) % 2)
    query = PairGeometry.from_layouts(make_layouts(*make_scene()), np.array([[0, 1]]))
    return select_pairs(query, PairGeometry.from_layouts(layouts, pairs), pairs, mirror, count=3)


DISTRACTORS = [
    make_scene(FACING_LEFT, FACING_RIGHT),  # back to back
    make_scene(second_yaw=FACING_RIGHT),
    make_scene(gap=3),
    make_scene(second=make_pose("raised", "kneeling")),
]


@pytest.mark.parametrize("camera_yaw", [0, 35, 180])
def test_same_arrangement_ranks_first_from_other_cameras(camera_yaw):
    candidates = rank_scenes([*DISTRACTORS, make_scene(camera_yaw=camera_yaw)])
    assert candidates.indices[0].tolist() == [8, 9] and not candidates.mirrored[0]


def test_other_arrangements_score_low():
    assert rank_scenes([make_scene()]).scores[0] > 0.95
    assert all(rank_scenes([scene]).scores[0] < MIN_MATCH_SCORE for scene in DISTRACTORS[:3])


def test_hidden_joints_count_less_than_visible_ones():
    query = PairGeometry.from_layouts(make_layouts(*make_scene()), pairs := np.array([[0, 1]]))
    visible = make_layouts(*make_scene(second=make_pose("guard+forward", "kneeling")))
    confidence = visible.confidence.copy()
    confidence[1, skeleton.joints("knee", "ankle")] = 0
    visible_score, hidden_score = (
        select_pairs(query, PairGeometry.from_layouts(layouts, pairs), pairs, False, 1).scores[0]
        for layouts in (visible, replace(visible, confidence=confidence))
    )
    assert hidden_score > 1.1 * visible_score


def test_order_of_people_is_irrelevant():
    poses, offsets = make_scene()
    assert rank_scenes([*DISTRACTORS, (poses[::-1], offsets[::-1])]).indices[0].tolist() == [9, 8]


def test_mirror_image_matches_only_when_allowed():
    poses, offsets = make_scene()
    scene = geometry.mirror(np.array(poses)), -np.array(offsets)
    assert rank_scenes([scene]).mirrored[0]
    assert not rank_scenes([scene], mirror=False).mirrored.any()


def test_pairs_stay_within_a_frame_and_crowds_are_limited():
    assert list_pairs(np.array([7, 3, 7, 5]), np.array([0, 0, 1, 0])).tolist() == [[0, 2]]
    assert len(list_pairs(np.zeros(50), np.arange(50))) == MAX_PEOPLE_PER_PHOTO * (MAX_PEOPLE_PER_PHOTO - 1) / 2
    assert list_pairs(np.zeros(1), np.zeros(1)).shape == (0, 2)
