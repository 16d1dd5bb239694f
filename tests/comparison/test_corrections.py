import numpy as np

import posehub
from exercises import UPPER_BODY, make_exercise_pose
from posehub import geometry, skeleton, synthetic
from posehub.comparison.corrections import compute_corrections
from posehub.comparison.pose_pair import AlignedPosePair
from posehub.skeleton import Joint
from posehub.synthetic.sampling import build_axis_rotation


def list_advice(query, reference, visible=skeleton.PARTS["whole"], reference_hypotheses=None):
    """Return the advice from one pose [19, 3] to another, of which only the joints `visible` are seen."""
    own, other = (posehub.Keypoints(pose[None, :, :2], np.ones((1, 19))) for pose in (query, reference))
    poses = posehub.Poses.of(own, query[None]), posehub.Poses.of(other, reference[None], reference_hypotheses)
    pair = AlignedPosePair.from_predictions(
        (own, poses[0]), (other.mask_joints(visible), poses[1]), skeleton.PARTS["whole"]
    )
    return list(map(str, compute_corrections(pair, score=0.7)))


def test_advice_names_the_joint_and_the_angle():
    straight = geometry.canonical(synthetic.get_example_pose(8).pose)
    straight[Joint.LEFT_ELBOW] = straight[Joint.LEFT_SHOULDER] + (0, 0.28, 0)
    straight[Joint.LEFT_WRIST] = straight[Joint.LEFT_SHOULDER] + (0, 0.54, 0)
    bent, raised, leaning = straight.copy(), straight.copy(), straight.copy()
    leaning[UPPER_BODY] = straight[UPPER_BODY] @ build_axis_rotation("x", 40)
    bent[Joint.LEFT_WRIST] = bent[Joint.LEFT_ELBOW] + np.array([0, 0.26, 0]) @ build_axis_rotation("x", -30)
    raised[[Joint.LEFT_ELBOW, Joint.LEFT_WRIST], 1] = raised[Joint.LEFT_SHOULDER, 1] - np.array([0.28, 0.54])
    assert list_advice(bent, straight @ build_axis_rotation("y", 70)) == [
        "straighten your left elbow by about 30 degrees"
    ]
    assert list_advice(straight, raised) == ["raise your left arm by about 180 degrees"]
    assert list_advice(straight, leaning) == ["lean forward by about 40 degrees"]
    assert list_advice(straight, straight @ build_axis_rotation("z", 40)) == ["lean to your left by about 40 degrees"]
    assert list_advice(bent, straight, visible=skeleton.LEGS) == []


def test_advice_tells_outward_from_inward_on_both_sides():
    rest = geometry.canonical(synthetic.get_example_pose(8).pose)
    for side, outward in (("left", 1), ("right", -1)):
        shoulder, *arm = skeleton.joints(*(f"{side}_{name}" for name in ("shoulder", "elbow", "wrist")))
        hanging, lifted = rest.copy(), rest.copy()
        hanging[arm] = rest[shoulder] + np.outer([0.28, 0.54], (0, 1, 0))
        lifted[arm] = rest[shoulder] + np.outer([0.28, 0.54], (0.5 * outward, 0.866, 0))
        assert list_advice(hanging, lifted) == [f"move your {side} arm out to the side by about 30 degrees"]
        assert list_advice(lifted, hanging) == [f"bring your {side} arm inward by about 30 degrees"]


def make_relaxed_pose():
    return geometry.canonical(synthetic.get_example_pose(8).pose)


def test_camera_from_above_is_not_a_lean():
    assert list_advice(make_relaxed_pose(), make_relaxed_pose() @ build_axis_rotation("x", 45)) == []


def test_both_sides_share_a_tip():
    rest, raised = make_relaxed_pose(), make_relaxed_pose()
    for shoulder, *arm in (skeleton.ARMS[side::2] for side in (0, 1)):
        rest[arm] = rest[shoulder] + np.outer([0.28, 0.54], (0, 1, 0))
        raised[arm] = rest[shoulder] + np.outer([0.28, 0.54], (0, -1, 0))
    assert list_advice(rest, raised) == ["raise both arms by about 180 degrees"]


def test_advice_directions_follow_gravity_for_lying_pose():
    lying = make_relaxed_pose() @ build_axis_rotation("x", -90)
    lifted, (hip, *leg) = lying.copy(), skeleton.LEGS[::2]
    lifted[leg] = lying[hip] + (lying[leg] - lying[hip]) @ build_axis_rotation("x", -60)
    assert lifted[leg[1], 1] < lying[leg[1], 1] - 0.5
    assert list_advice(lying, lifted)[0].startswith("raise your left leg")


def test_difference_counts_only_across_the_uncertain_direction():
    bent = make_straight_pose()
    bent[Joint.LEFT_WRIST] = bent[Joint.LEFT_ELBOW] + np.array([0, 0.26, 0]) @ build_axis_rotation("x", -35)
    for spread, expected_count in (((0.01, 0.01, 0.01), 1), ((0.3, 0, 0), 1), ((0, 0, 0.3), 0)):
        hypotheses = np.tile(bent, (1, 40, 1, 1))
        hypotheses[:, :, Joint.LEFT_WRIST] += np.random.default_rng(0).normal(0, spread, (40, 3))
        assert len(list_advice(make_straight_pose(), bent, reference_hypotheses=hypotheses)) == expected_count, spread


def make_straight_pose():
    """Standing straight, with both arms down."""
    pose = make_relaxed_pose()
    for limb, lengths in ((skeleton.ARMS, (0.28, 0.54)), (skeleton.LEGS, (0.42, 0.84))):
        for root, *rest in (limb[side::2] for side in (0, 1)):
            pose[rest] = pose[root] + np.outer(lengths, (0, 1, 0))
    return pose


def test_twist_names_the_direction_that_the_chest_faces():
    turned, upper = make_straight_pose(), skeleton.ARMS + skeleton.HEAD
    turned[upper] = turned[upper] @ build_axis_rotation("y", 60)
    # Facing the camera, a turn to the person's own left moves that shoulder away from it.
    direction = "left" if turned[Joint.LEFT_SHOULDER, 2] > 0 else "right"
    assert f"turn your shoulders to your {direction} by about 60 degrees" in list_advice(make_straight_pose(), turned)


def test_a_squat_lowers_the_hips():
    squatting = make_straight_pose()
    for hip, knee, ankle in (skeleton.LEGS[side::2] for side in (0, 1)):
        squatting[knee], squatting[ankle] = squatting[hip] + (0, 0.27, -0.32), squatting[hip] + (0, 0.54, 0)
    assert list_advice(make_straight_pose(), squatting) == ["lower your hips by about 30 cm"]
    assert list_advice(squatting, make_straight_pose()) == ["lift your hips by about 30 cm"]


def test_bent_over_pose_lifts_or_lowers_the_chest():
    def make_bent_pose(degrees):
        pose, upper = make_straight_pose(), skeleton.ARMS + skeleton.HEAD
        pose[upper] = pose[upper] @ build_axis_rotation("x", degrees)
        return pose

    assert list_advice(make_bent_pose(90), make_bent_pose(40))[0].startswith("lift your chest")
    assert list_advice(make_bent_pose(40), make_bent_pose(90))[0].startswith("lower your chest")


def test_the_largest_difference_comes_first():
    changed = make_straight_pose()
    changed[Joint.LEFT_WRIST] = changed[Joint.LEFT_ELBOW] + np.array([0, 0.26, 0]) @ build_axis_rotation("x", -40)
    changed[[Joint.RIGHT_ELBOW, Joint.RIGHT_WRIST], 1] = changed[Joint.RIGHT_SHOULDER, 1] - np.array([0.28, 0.54])
    assert [tip.partition(" by")[0] for tip in list_advice(make_straight_pose(), changed)] == [
        "raise your right arm",
        "bend your left elbow",
    ]


def test_leg_on_the_floor_is_stepped():
    near, far = make_straight_pose(), make_straight_pose()
    for pose, degrees in ((near, 35), (far, 70)):
        for outward, (hip, *leg) in zip((1, -1), (skeleton.LEGS[::2], skeleton.LEGS[1::2])):
            direction = outward * np.sin(np.radians(degrees)), np.cos(np.radians(degrees)), 0
            pose[leg] = pose[hip] + np.outer((0.42, 0.84), direction)
    tips = list_advice(near, far, visible=skeleton.joints("ankle", "knee", "left_hip"))
    assert [tip.partition(" by")[0] for tip in tips] == ["step your left leg out to the side"]


def test_a_forearm_turns_about_its_upper_arm():
    down, up = make_straight_pose(), make_straight_pose()
    for pose, direction in ((down, 1), (up, -1)):
        pose[Joint.LEFT_ELBOW] = pose[Joint.LEFT_SHOULDER] + (0.28, 0, 0)
        pose[Joint.LEFT_WRIST] = pose[Joint.LEFT_ELBOW] + (0, 0.26 * direction, 0)
    assert list_advice(down, up) == ["raise your left forearm by about 180 degrees"]


def test_hands_on_the_floor_slide():
    plank = make_exercise_pose("push_up", 0)
    for chain, swing, expected in (
        (skeleton.ARMS, build_axis_rotation("x", -25), "slide both arms forward"),
        (skeleton.ARMS, build_axis_rotation("x", 25), "slide both arms back"),
    ):
        moved = plank.copy()
        for root, *rest in (chain[side::2] for side in (0, 1)):
            moved[rest] = plank[root] + (plank[rest] - plank[root]) @ swing
        assert (moved[Joint.LEFT_WRIST, 2] < plank[Joint.LEFT_WRIST, 2]) == expected.endswith("forward")
        assert list_advice(plank, moved)[0].startswith(expected)
