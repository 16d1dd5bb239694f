import json

import numpy as np
import pytest
from PIL import ImageOps

import posehub
from conftest import render_figure
from posehub import geometry, skeleton, synthetic, testing
from posehub.inference import Pipeline
from posehub.methods import registry
from posehub.retrieval.descriptors import Descriptors
from posehub.retrieval.query import Options, Query
from posehub.synthetic.sampling import SyntheticPose, build_axis_rotation
from samples import get_file_names


def project_pose(pose, yaw=0):
    return SyntheticPose(pose, build_axis_rotation("y", yaw)).to_keypoints()


def create_gallery(tmp_path, **photos):
    (file := tmp_path / "people.json").write_text(json.dumps(posehub.write_coco(photos)))
    return posehub.open_gallery(file)


RAISED, HIP, CROSSED, SQUAT = (geometry.canonical(synthetic.get_example_pose(kind).pose) for kind in (0, 6, 1, 12))


def combine_poses(arms, legs):
    pose = arms.copy()
    pose[skeleton.LEGS] = legs[skeleton.LEGS]
    return pose


class BasicMatcher(posehub.Matcher):
    """Reads only `poses.best`, as a first attempt at a matcher would."""

    name = "plain"

    def embed(self, people, poses):
        return geometry.canonical(poses.best)


MATCHERS = [*registry.get_registry().methods["matcher"], BasicMatcher()]


def test_mirror_images_match_and_are_marked(shared_photo_directory):
    gallery, flipped = posehub.open_gallery(shared_photo_directory), ImageOps.mirror(render_figure(602))
    first = gallery.search(flipped)[0]
    assert first.photo.endswith("602.jpg") and first.mirrored
    strict = gallery.search(flipped, mirror=False)
    assert not any(match.mirrored for match in strict)
    assert strict[0].score < first.score


@pytest.mark.parametrize("matcher", MATCHERS, ids=str)
def test_search_by_part(tmp_path, matcher):
    photos = {
        "arms": combine_poses(RAISED, SQUAT),
        "legs": combine_poses(CROSSED, HIP),
        "neither": combine_poses(HIP, SQUAT),
    }
    gallery = create_gallery(tmp_path, **{name: project_pose(pose, 25) for name, pose in photos.items()})
    query = project_pose(combine_poses(RAISED, HIP), 10)
    for part, expected in (("arms", "arms"), ("upper", "arms"), ("legs", "legs")):
        assert get_file_names(gallery.search(query, matcher=matcher, part=part))[0] == expected
    assert get_file_names(gallery.search(query.mask_joints(skeleton.PARTS["upper"]), matcher=matcher))[0] == "arms"


def test_a_hidden_part_excludes_a_person_and_rejects_a_query(tmp_path):
    portrait = project_pose(HIP).mask_joints(skeleton.PARTS["upper"])
    gallery = create_gallery(tmp_path, portrait=portrait, whole=project_pose(SQUAT))
    assert get_file_names(gallery.search(project_pose(HIP), part="legs")) == ["whole"]
    with pytest.raises(posehub.NobodyError, match="legs cannot be seen"):
        gallery.search(portrait, part="legs")
    with pytest.raises(posehub.NobodyError, match="too little"):
        gallery.search(portrait.mask_joints(skeleton.HEAD))


def test_angle_same_excludes_other_views(tmp_path):
    gallery = create_gallery(tmp_path, behind=project_pose(HIP, 170), front=project_pose(RAISED, 5))
    assert get_file_names(gallery.search(project_pose(HIP))) == ["behind", "front"]
    assert get_file_names(gallery.search(project_pose(HIP), angle="same")) == ["front"]


def test_every_person_counts_and_each_photo_comes_once(tmp_path):
    pair = posehub.Keypoints.join([project_pose(RAISED).scale_and_translate(2), project_pose(HIP)])
    gallery = create_gallery(tmp_path, pair=pair, other=project_pose(SQUAT))
    for person in (0, 1):
        matches = gallery.search(pair, person=person)
        assert get_file_names(matches) == ["pair", "other"] and matches[0].person == person
    with pytest.raises(posehub.NobodyError, match="no person 2"):
        gallery.search(pair, person=2)


@pytest.mark.parametrize("matcher", MATCHERS, ids=str)
def test_a_different_pose_scores_below_the_match_threshold(tmp_path, matcher):
    gallery = create_gallery(tmp_path, only=project_pose(SQUAT))
    assert gallery.search(project_pose(RAISED), matcher=matcher)[0].score < 0.5


@pytest.mark.parametrize(("yaw", "angles"), [(20, {"same"}), (40, set()), (55, {"other"}), (180, {"other"})])
def test_angle_filters_have_the_documented_thresholds(yaw, angles):
    poses = [
        posehub.Poses.of(project_pose(HIP), HIP[None] @ build_axis_rotation("y", angle_degrees))
        for angle_degrees in (0, yaw)
    ]
    descriptors = Descriptors.from_poses(project_pose(HIP), poses[1])
    for angle in ("same", "other"):
        query = Query(
            project_pose(HIP),
            Pipeline(lifter=posehub.lifter(), matcher=BasicMatcher()),
            Options(False, angle=angle),
            poses[0],
        )
        assert np.isfinite(query.apply_filters(np.zeros((1, 1)), descriptors)).item() == (angle in angles)


def test_other_angle_excludes_the_opposite_profile(tmp_path):
    query = project_pose(HIP, 50)
    gallery = create_gallery(
        tmp_path, same=query, flipped=query.mirrored(), opposite=project_pose(HIP, -50), behind=project_pose(HIP, 170)
    )
    for mirror in (True, False):
        assert get_file_names(gallery.search(query, angle="other", mirror=mirror)) == ["behind"]


def test_descriptors_round_trip_through_rows():
    before = Descriptors.from_poses(*testing.sample_people())
    for name, array in vars(Descriptors.from_rows(before.to_rows(), before.clarity)).items():
        np.testing.assert_allclose(array, getattr(before, name))


def test_view_rotates_the_angle_filter(tmp_path):
    gallery = create_gallery(tmp_path, front=project_pose(HIP), side=project_pose(HIP, 90))
    for yaw, expected in ((0, "front"), (90, "side")):
        assert get_file_names(
            gallery.search(project_pose(HIP), angle="same", mirror=False, view=build_axis_rotation("y", yaw))
        ) == [expected]


@pytest.mark.parametrize("matcher", MATCHERS, ids=str)
def test_hidden_joints_lower_the_score(tmp_path, matcher):
    whole = project_pose(HIP)
    gallery = create_gallery(tmp_path, half=whole.mask_joints(skeleton.PARTS["upper"]), turned=project_pose(HIP, 20))
    first, second = gallery.search(whole, matcher=matcher)
    assert get_file_names([first]) == ["turned"] and second.score < 0.5
    assert gallery.search(whole, matcher=matcher, part="arms")[0].score > 0.8


@pytest.mark.parametrize("rescale", [lambda d: 1000 * d, lambda d: d - 7, np.square])
def test_scores_do_not_depend_on_the_matchers_unit(tmp_path, rescale):
    class Rescaled(BasicMatcher):
        def distances(self, queries, codes):
            return rescale(super().distances(queries, codes).astype(float))

    gallery = create_gallery(tmp_path, near=project_pose(HIP, 30), other=project_pose(CROSSED), far=project_pose(SQUAT))
    original, own = (
        [match.score for match in gallery.search(project_pose(HIP), matcher=m)] for m in (BasicMatcher(), Rescaled())
    )
    assert own == pytest.approx(original, abs=0.02) and original[0] > 0.5 > original[1] and original[2] < 0.2


def test_a_mirrored_match_is_not_penalized_for_a_joint_hidden_in_both(tmp_path):
    one_armed = project_pose(HIP).mask_joints([joint for joint in range(19) if joint != skeleton.Joint.RIGHT_WRIST])
    gallery = create_gallery(tmp_path, only=one_armed)
    [original], [mirrored] = gallery.search(one_armed), gallery.search(one_armed.mirrored())
    assert mirrored.mirrored and mirrored.score == pytest.approx(original.score, abs=0.01)


@pytest.mark.parametrize("example", [0, 3])
def test_a_wide_stance_is_not_close_to_people_who_stand_straight(shared_photo_directory, example):
    matches = posehub.open_gallery(shared_photo_directory).search(synthetic.read_example_images()[example])
    assert matches[0].score < 0.4
