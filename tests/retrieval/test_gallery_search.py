"""Text, view and pair searches, `describe` and `cluster`, on galleries of keypoints."""

import json

import numpy as np
import pytest
from PIL import Image
from posed_people import make_people, make_pose, view_pose

import posehub
from conftest import parse_json_lines, run_cli
from posehub.cli.search import VIEW_CHOICES
from posehub.retrieval import VIEWS, shortlist
from posehub.storage.store import Store
from samples import get_file_names

KICK, GUARD = make_pose("guard", "kicking+straight"), make_pose("guard+forward", "stepping+trailing")


def make_person(*template, yaw=0, pitch=0, **options):
    return make_people([view_pose(make_pose(*template, **options), yaw, pitch)])[0]


def make_pair(kick_yaw, guard_yaw, gap=1.2):
    return make_people([view_pose(KICK, kick_yaw), view_pose(GUARD, guard_yaw)], [(0, 0), (gap, 0)])[0]


def write_keypoints(path, photos):
    path.write_text(json.dumps(posehub.write_coco(photos)))
    return path


@pytest.fixture(scope="module")
def gallery_file(tmp_path_factory):
    passer_by = make_person("raised").scale_and_translate(0.3, (600, 300))
    photos = {
        "standing": make_person("hanging"),
        "standing_side": make_person("hanging", yaw=90),
        "cheering": make_person("raised", yaw=10),
        "cheering_above": make_person("raised", yaw=30, pitch=55),
        "kneeling": make_person("hanging", "kneeling", yaw=50),
        "kneeling_cheering": make_person("raised", "kneeling", yaw=70),
        "lying": make_person("hanging", tip=(-90, -90), yaw=70),
        "crowd": posehub.Keypoints.join([make_person("crossed"), passer_by]),
        "fight": make_pair(70, -110)[[1, 0]],
        "back_to_back": make_pair(-90, 90),
        "far_apart": make_pair(90, -90, gap=4),
    }
    return write_keypoints(tmp_path_factory.mktemp("keypoints") / "people.json", photos)


@pytest.fixture(scope="module")
def gallery(gallery_file):
    return posehub.open_gallery(gallery_file)


@pytest.mark.parametrize("methods", [{}, {"lifter": "none", "matcher": "poem"}], ids=["default", "flat"])
def test_text_search_works_with_any_lifter(gallery, methods):
    best = gallery.search(text="kneeling, both arms raised", **methods)[0]
    assert get_file_names([best]) == ["kneeling_cheering"] and best.score > 0.5 and best.advice == []
    assert best.view == "side" and best.poses[1].best[0, :, 2].any()


def test_passer_by_ranks_below_main_people(gallery):
    matches = gallery.search(text="arms raised")
    assert get_file_names(matches)[-1] == "crowd" and matches[-1].person == 1 and len(matches) == 4


def test_text_without_a_pose_finds_nothing_and_leaves_a_photo_search_unchanged(gallery):
    query = make_person("raised")
    assert gallery.search(text="red dress") == []
    assert gallery.search(query, text="red dress") == gallery.search(query)


def test_text_changes_query_pose(gallery):
    for legs, expected in (("kneeling", "kneeling_cheering"), ("straight", "cheering")):
        best = gallery.search(make_person("hanging", legs, yaw=40), text="both arms raised")[0]
        assert get_file_names([best])[0].startswith(expected) and best.score > 0.5


def test_text_narrows_query_pose(gallery):
    assert set(get_file_names(gallery.search(make_person("raised"), text="arms raised, not kneeling"))) == {
        "cheering",
        "cheering_above",
        "crowd",
    }


@pytest.mark.parametrize("min_candidates", [2, 400], ids=["shortlist", "exhaustive"])
def test_view_keeps_only_that_view(gallery, monkeypatch, min_candidates):
    monkeypatch.setattr(shortlist, "_get_candidate_count", lambda *_: min_candidates)
    assert get_file_names(gallery.search(make_person("hanging"), view="side", top=1)) == ["standing_side"]
    assert get_file_names(gallery.search(make_person("hanging"), view="above")) == ["cheering_above"]
    assert gallery.search(make_person("hanging"), view="below") == []
    assert get_file_names(gallery.search(text="arms raised", view="above")) == ["cheering_above"]


def test_match_view_agrees_with_filter(gallery):
    views = {name: match.view for match in gallery.search(make_person("hanging")) for name in get_file_names([match])}
    assert [views[name] for name in ("standing", "standing_side", "cheering_above")] == ["front", "side", "above"]
    assert VIEW_CHOICES == VIEWS


def test_steep_camera_finds_standing_people(gallery):
    people, poses = make_people([view_pose(make_pose("hanging"), 20, 60)])
    best = gallery.search(people, poses=poses)[0]
    assert get_file_names([best])[0].startswith("standing") and best.score > 0.5


def test_pair_search_matches_both_people_in_either_order(gallery):
    matches = gallery.search(make_pair(90, -90), pair=True)
    best, partner = matches[0], matches[0].partner_keypoints
    assert get_file_names([best]) == ["fight"] and {best.person, best.partner} == {0, 1}
    assert best.keypoints.xy[0, :, 0].mean() < partner.xy[0, :, 0].mean()  # the kicker, as in the query
    assert best.score > 2 * matches[1].score
    assert set(get_file_names(matches)) == {"fight", "back_to_back", "far_apart", "crowd"}


def test_pair_search_without_pairs_in_gallery(tmp_path):
    singles = posehub.open_gallery(write_keypoints(tmp_path / "single.json", {"one": make_person("hanging")}))
    assert singles.search(make_pair(90, -90), pair=True) == []


def test_people_in_different_video_frames_are_no_pair(tmp_path, monkeypatch):
    frames = posehub.open_gallery(write_keypoints(tmp_path / "pair.json", {"video": make_pair(90, -90)}))
    rows = [(*row[:2], float(time), *row[3:]) for time, row in enumerate(frames.store.list_person_frames())]
    monkeypatch.setattr(Store, "list_person_frames", lambda _: rows)
    assert frames.search(make_pair(90, -90), pair=True) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a photo, a text"),
        ({"text": " "}, "text is empty"),
        ({"text": "sitting", "view": "top"}, "choose from: front"),
        ({"text": "sitting", "angle": "other"}, "refer to a query photo"),
        ({"query": make_pair(0, 0), "text": "sitting", "pair": True}, "cannot be combined"),
        ({"query": make_person("hanging"), "pair": True}, "needs two people"),
    ],
)
def test_invalid_arguments_are_rejected(gallery, arguments, message):
    with pytest.raises(posehub.InputError, match=message):
        gallery.search(**arguments)


def test_text_command_reports_phrases_as_json(gallery_file, tmp_path):
    sheet = tmp_path / "sheet.png"
    [result] = parse_json_lines(
        run_cli("search", "--text", "kneeling, red dress", "-g", gallery_file, "--json", "--sheet", sheet)
    )
    assert (result["photo"], result["understood"], result["ignored"]) == (None, ["kneeling"], ["red dress"])
    assert {"view", "copies"} < result["matches"][0].keys() and "kneeling" in result["matches"][0]["photo"]
    assert (np.asarray(Image.open(sheet)) == (255, 212, 0)).all(-1).sum() > 200  # the box around each match


def test_search_command_needs_photo_or_text():
    result = run_cli("search")
    assert result.exit_code == 2 and "--text" in result.stderr


def test_pair_command_names_both_people(gallery_file, tmp_path):
    query = write_keypoints(tmp_path / "query.json", {"query": make_pair(90, -90)})
    result = run_cli("search", query, "--pair", "-g", gallery_file, "--top", "1", "--sheet", tmp_path / "sheet.jpg")
    assert "fight" in result.stdout and " and " in result.stdout and (tmp_path / "sheet.jpg").exists()


def test_describe_without_labels(gallery):
    for source in (None, gallery):
        result = posehub.describe(make_person("raised", yaw=90), source)
        assert result == posehub.Description("Standing, with both arms raised, seen from the side.", None, None)


def test_cluster_lists_each_photo_once(gallery, gallery_file):
    clusters = parse_json_lines(run_cli("cluster", gallery_file, "--clusters", "4", "--json"))
    assert [list(cluster) for cluster in clusters] == [["cluster", "description", "photos"]] * 4
    pose_map = posehub.cluster(gallery, 4)
    assert sorted(photo for cluster in clusters for photo in cluster["photos"]) == sorted(set(pose_map.photos))
    assert len(pose_map.photos) == 11 and pose_map.copies == []
    with pytest.raises(posehub.InputError, match="cluster_count"):
        posehub.cluster(gallery, 0)
