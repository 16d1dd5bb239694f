from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import posehub
from posehub import geometry, skeleton, synthetic
from posehub.synthetic.sampling import build_axis_rotation
from posehub_blend import gram_embedding, packing, pose_geometry
from posehub_blend.pose_geometry import PoseGeometry
from posehub_blend.ranker import APPEARANCE_ROWS, INPUT_NAMES
from posehub_blend.training import ranker as ranker_training
from posehub_blend.training.pairs import Task
from samples import degrees, pose_indices, seeds


@given(st.integers(0, 999))
def test_packed_vectors_rank_by_weighted_cosines(seed):
    rng = np.random.default_rng(seed)
    segments = [geometry.unit(rng.normal(size=(60, 64))) * (rng.random((60, 1)) < 0.7) for _ in range(3)]
    weights = rng.uniform(0.2, 1, (1, 3))
    query = [geometry.unit(rng.normal(size=(1, 64))) for _ in segments]
    cosines = sum(w * (segment @ own[0]) for w, segment, own in zip(geometry.unit(weights)[0], segments, query))
    packed_query = packing.pack_query(query, weights).round()
    distances = np.square(packing.pack_gallery(segments) - packed_query).sum(1)
    assert np.ptp(distances / (2 * packing.SEGMENT_NORM * np.linalg.norm(packed_query)) + cosines) < 0.03


def build_people(*poses):
    people = posehub.Keypoints.join([synthetic.get_pose(0).to_keypoints().drop_optional_fields()] * len(poses))
    people = replace(people, seen=np.ones_like(people.seen))
    return people, posehub.Poses.of(people, np.array(poses))


@given(pose_indices, degrees)
def test_gram_root_is_invariant_to_yaw(number, yaw):
    pose = synthetic.get_pose(number).pose
    poses = PoseGeometry.from_poses(*build_people(pose, pose @ build_axis_rotation("y", yaw)))
    np.testing.assert_allclose(*gram_embedding.compute_gram_root(poses), atol=1e-4)


@given(pose_indices, pose_indices, seeds)
def test_gram_embedding_gives_weighted_squared_distance(first, second, seed):
    def compute_distances(poses):
        return (
            2 - 2 * np.hstack(gram_embedding.encode_gallery(poses)) @ np.hstack(gram_embedding.encode_query(poses))[0]
        )

    poses = PoseGeometry.from_poses(*build_people(synthetic.get_pose(first).pose, synthetic.get_pose(second).pose))
    expected = np.square(np.subtract(*gram_embedding.compute_gram_root(poses))).sum()
    assert compute_distances(poses) == pytest.approx([0, expected], abs=1e-4)
    confidence = np.random.default_rng(seed).uniform(0.15, 0.5, (2, 32))
    uncertain = replace(poses, confidence=confidence)
    query_root, root = gram_embedding.compute_gram_root(uncertain)
    weights = gram_embedding.encode_gallery(uncertain)[0][1] / np.where(root == 0, 1, root)
    assert weights.mean() < 1
    assert compute_distances(uncertain) == pytest.approx([0, weights @ np.square(query_root - root)], abs=1e-3)


@given(pose_indices, pose_indices, degrees)
def test_same_pose_from_any_side_outranks_another_pose(first, second, yaw):
    pose, other, matcher = synthetic.get_pose(first).pose, synthetic.get_pose(second).pose, posehub.matcher()
    embeddings = matcher.embed(*build_people(pose, pose @ build_axis_rotation("y", yaw), other))
    _, rotated, different = matcher.probability(matcher.distances(embeddings[:1], embeddings))[0]
    assert rotated > 0.9 and (rotated > different or geometry.pa_mpjpe(pose, other) < 0.05)


@given(pose_indices, pose_indices)
def test_leg_distance_ignores_arms(first, second):
    pose, matcher, arms = synthetic.get_pose(first).pose, posehub.matcher(), skeleton.joints("elbow", "wrist")
    changed = pose.copy()
    changed[arms] = pose[arms][::-1]
    people, poses = build_people(synthetic.get_pose(second).pose, pose, pose)
    embeddings = matcher.embed(people, replace(poses, best=np.array([poses.best[0], pose, changed])))
    weights = np.isin(np.arange(skeleton.COUNT), skeleton.LEGS).astype(np.float32)
    np.testing.assert_allclose(*matcher.distances(embeddings[:1], embeddings[1:], weights)[0], rtol=1e-3)


@pytest.mark.parametrize("max_block_pairs", [2, 6, 16])
def test_distances_do_not_depend_on_the_block_size(monkeypatch, max_block_pairs):
    matcher = posehub.matcher("blend")
    embeddings = matcher.embed(*build_people(*(synthetic.get_pose(index).pose for index in range(0, 700, 100))))
    expected = [[matcher.distances(query[None], other[None])[0, 0] for other in embeddings] for query in embeddings[:5]]
    monkeypatch.setattr(pose_geometry, "MAX_BLOCK_PAIRS", max_block_pairs)
    np.testing.assert_allclose(matcher.distances(embeddings[:5], embeddings), expected, rtol=1e-3, atol=1e-5)


def test_ranker_learns_informative_input_and_never_sees_held_out_fold(monkeypatch):
    monkeypatch.setattr(ranker_training, "STEP_COUNT", 40)
    inputs = np.random.default_rng(0).normal(size=(len(INPUT_NAMES), 400, 8)).astype(np.float32)
    folds, informative = np.arange(400) % 2, inputs[APPEARANCE_ROWS.start]
    is_nearest = informative == informative.min(1, keepdims=True)
    is_match = np.where(folds[:, None] == 0, is_nearest, informative == informative.max(1, keepdims=True))
    tasks = {"task": ranker_training.WeightedTask(Task(inputs, is_match, np.ones_like(is_match), folds), 1, 1)}
    best = ranker_training.fit_ranker(tasks, held_out_fold=1).predict(inputs).argmax(1)
    assert is_nearest[np.arange(400), best].mean() > 0.8


@pytest.mark.parametrize("appearance", [-1.5, -2, -3])
def test_nearer_pose_of_same_standing_person_ranks_higher(appearance):
    ranker = posehub.matcher().ranker
    scores = np.array([[pose] * 5 + [-1] + [appearance] * 3 + [-1.25, 0.9] for pose in (-2, -1.2, 0, 1)])
    logits = ranker.predict((ranker.mean + ranker.std * scores).T)
    assert (np.diff(logits) < 0).all() and logits[-1] < 0 < logits[0]
