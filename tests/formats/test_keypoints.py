"""The forms of keypoint files. test_layouts.py has the orders of their points."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

import posehub
from keypoint_files import arrange_points, build_openpose_frame, write_json
from posehub import skeleton, synthetic

PERSON = synthetic.get_pose(601).to_keypoints()
XY, SIZE = PERSON.xy[0], (400, 300)
COCO, OPENPOSE, MEDIAPIPE = (arrange_points(PERSON, layout)[0] for layout in ("coco", "openpose18", "mediapipe"))
FRAME, PAIRS = build_openpose_frame([OPENPOSE]), OPENPOSE[:, :2].tolist()
INSTANCE = {"keypoints": COCO[:, :2].tolist(), "keypoint_scores": [0.9] * 17, "bbox": [[1, 2, 30, 40]]}
LANDMARKS = [{"x": x / SIZE[0], "y": y / SIZE[1], "z": -0.1, "visibility": 0.9} for x, y, _ in MEDIAPIPE.tolist()]
NAMED = dict(zip(skeleton.NAMES, COCO.tolist()))
YOLO = "0 0.3 0.4 0.2 0.6 " + " ".join(f"{value:.6f}" for value in (COCO / (*SIZE, 0.5)).ravel())


def read_json_keypoints(tmp_path, data, **options):
    return posehub.read_keypoints(write_json(tmp_path / "pose.json", data), **options)


def is_expected_person(people):
    return len(people) == 1 and people.visible.all() and np.allclose(people.xy[0, :17], XY[:17], atol=0.05)


def flatten_points(points, confidence=1):
    return (points * (1, 1, confidence)).ravel().tolist()


ONE_PICTURE = {
    "coco results": [{"image_id": 1, "keypoints": flatten_points(COCO)}],
    "openpose": FRAME,
    "openpose 1.0": {"version": 1.0, "people": [{"pose_keypoints": flatten_points(OPENPOSE), "face_keypoints": []}]},
    "openpose 0.1": {"version": 0.1, "bodies": [{"joints": flatten_points(OPENPOSE)}]},
    "openpose with a lone hand": {
        "people": [*FRAME["people"], {"pose_keypoints_2d": None, "hand_left_keypoints_2d": [1]}]
    },
    "comfyui": [FRAME | {"canvas_width": 400, "canvas_height": 300}],
    "comfyui in fractions": [
        build_openpose_frame([OPENPOSE / (*SIZE, 1)]) | {"canvas_width": 400, "canvas_height": 300}
    ],
    "editor": {"width": 512, "height": 512, "keypoints": [PAIRS]},
    "editor preset": {"width": 512, "height": 512, "keypoints": PAIRS},
    "flat pairs": {"people": [{"pose_keypoints_2d": np.ravel(PAIRS).tolist()}]},
    "controlnet annotator": {"candidate": PAIRS[::-1], "subset": [[*range(17, -1, -1), 30.5, 18]]},
    "mmpose inferencer": [INSTANCE],
    "mmpose demo": {"meta_info": {"keypoint_id2name": dict(enumerate(NAMED))}, "instance_info": [INSTANCE]},
    "mmpose video": {"instance_info": [{"frame_id": 0, "instances": [INSTANCE]}]},
    "mmpose with scores twice": [INSTANCE | {"keypoints": (COCO * (1, 1, 0.8)).tolist()}],
    "ultralytics": [
        {"name": "person", "confidence": 0.9, "keypoints": dict(zip(("x", "y", "visible"), COCO.T.tolist()))}
    ],
    "tensorflow.js": [
        {"keypoints": [{"name": name, "x": x, "y": y, "score": 0.8} for name, (x, y, _) in NAMED.items()]}
    ],
    "posenet": {"keypoints": [{"part": name, "position": {"x": x, "y": y}} for name, (x, y, _) in NAMED.items()]},
    "by name": dict(sorted(NAMED.items())),
    "mediapipe with a size": {"image_width": 400, "image_height": 300, "pose_landmarks": [LANDMARKS]},
}


@pytest.mark.parametrize("form", ONE_PICTURE)
def test_forms_with_one_image(tmp_path, form):
    [people] = read_json_keypoints(tmp_path, ONE_PICTURE[form]).values()
    assert is_expected_person(people)


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ([FRAME, FRAME], ["pose.json#0", "pose.json#1"]),
        ({"jump": FRAME, "run": FRAME, "version": 2}, ["pose.json#jump", "pose.json#run"]),
        ({"a.jpg": FRAME, "b.jpg": FRAME}, ["a.jpg", "b.jpg"]),  # AlphaPose's `--format open`
        ([LANDMARKS, LANDMARKS], ["pose.json#0", "pose.json#1"]),
        ({"fps": 30, "frames": [{"frame": n, "landmarks": LANDMARKS} for n in (0, 1)]}, ["pose.json#0", "pose.json#1"]),
        ([{"frame": n, "keypoints": COCO.tolist()} for n in (0, 1)], ["pose.json#0", "pose.json#1"]),
    ],
)
def test_forms_with_several_images(tmp_path, data, names):
    photos = read_json_keypoints(tmp_path, data, size=SIZE)
    assert list(photos) == names and all(map(is_expected_person, photos.values()))


def test_boxes_of_mmpose_and_ultralytics_are_corners(tmp_path):
    [person] = ONE_PICTURE["ultralytics"]
    for data in ([INSTANCE], [person | {"box": {"x1": 1, "y1": 2, "x2": 30, "y2": 40}}]):
        assert read_json_keypoints(tmp_path, data)["pose.json"].box.tolist() == [[1, 2, 30, 40]]


def test_editor_preset_with_two_people_and_missing_points(tmp_path):
    other = (OPENPOSE[:, :2] / 2).tolist()
    other[4], other[7], other[10] = [0, 0], [-1, -1], None
    people = read_json_keypoints(tmp_path, {"width": 512, "height": 512, "keypoints": other + PAIRS})["pose.json"]
    assert is_expected_person(people[0]) and np.flatnonzero(~people.visible[1]).tolist() == [9, 10, 16]


@pytest.mark.parametrize(
    "data",
    [
        LANDMARKS,
        {"landmark": LANDMARKS},
        [landmark | {"visibility": 0} for landmark in LANDMARKS],
        [list(landmark.values()) for landmark in LANDMARKS],
        [list(landmark.values())[:3] for landmark in LANDMARKS],
    ],
)
def test_mediapipe_landmarks_need_a_size(tmp_path, data):
    with pytest.raises(posehub.InputError, match=r"MediaPipe.*--size"):
        read_json_keypoints(tmp_path, data)
    assert is_expected_person(read_json_keypoints(tmp_path, data, size=SIZE)["pose.json"])


def test_mediapipe_world_landmarks_need_no_size(tmp_path):
    metres = (MEDIAPIPE[:, :2] - XY[skeleton.HIPS].mean(0)) / 120
    actual = read_json_keypoints(tmp_path, [{"x": x, "y": y, "z": 0.1} for x, y in metres.tolist()], size=SIZE)[
        "pose.json"
    ].xy[0, :17]
    np.testing.assert_allclose(
        (actual - actual[0]) / actual.std(0).sum(), (XY[:17] - XY[0]) / XY[:17].std(0).sum(), atol=0.01
    )


@pytest.mark.parametrize("suffix", ["", " 0.93", " 0.93 4"])
def test_yolo_labels(tmp_path, suffix):
    (file := tmp_path / "a.txt").write_text(f"{YOLO}{suffix}\n")
    with pytest.raises(posehub.InputError, match=r"YOLO.*--size"):
        posehub.read_keypoints(file)
    people = posehub.read_keypoints(file, size=SIZE)["a.txt"]
    assert is_expected_person(people) and people.box[0] == pytest.approx([80, 30, 160, 210])


def test_size_comes_from_the_upright_photo(tmp_path):
    for directory in ("labels", "images"):
        (tmp_path / directory / "val").mkdir(parents=True)
    (file := tmp_path / "labels" / "val" / "a.1.txt").write_text(YOLO)
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    Image.new("RGB", SIZE[::-1]).save(tmp_path / "images" / "val" / "a.1.jpg", exif=exif)
    assert is_expected_person(posehub.read_keypoints(file)["a.1.txt"])


def test_mmpose_3d_is_projected_to_its_camera(tmp_path):
    """mmpose stores the camera's (-x, z, -y), with the lowest joint at height 0."""
    pose = (figure := synthetic.get_pose(701)).pose @ figure.camera
    xy, depth = (
        arrange_points(posehub.Keypoints(100 * pose[None, :, axes], np.ones((1, 19))), "h36m")[0] / 100
        for axes in ([0, 1], [2, 2])
    )
    stored = np.c_[-xy[:, 0], depth[:, 0], xy[:, 1].max() - xy[:, 1]]
    actual = read_json_keypoints(tmp_path, [{"keypoints": stored.tolist(), "keypoint_scores": [1.0] * 17}])["pose.json"]
    limbs, expected = np.c_[actual.xy[0], actual.depth[0]][skeleton.LIMB_JOINTS], pose[skeleton.LIMB_JOINTS]
    np.testing.assert_allclose((limbs - limbs[0]) / 300, expected - expected[0], atol=0.001)


def test_3d_with_other_axes_is_refused(tmp_path):
    pose = synthetic.get_pose(601).pose[:17].tolist()
    for data in ([{"keypoints": pose, "keypoint_scores": [1.0] * 17}], {"keypoints": pose}):
        with pytest.raises(posehub.InputError, match="3D"):
            read_json_keypoints(tmp_path, data)


@pytest.mark.parametrize("confidence", [0.2, 0.45, 1, 2, 87])
def test_any_scale_of_confidence(tmp_path, confidence):
    results = [{"image_id": 1, "iscrowd": "0", "keypoints": flatten_points(COCO, confidence)}]
    assert is_expected_person(read_json_keypoints(tmp_path, results)["1"])


def test_low_scores_and_missing_joints(tmp_path):
    points = flatten_points(COCO, 0.9)
    points[3 * 9], points[3 * 10 + 2], points[3 * 15 : 3 * 16] = None, 0.05, [0, 0, 0.45]
    junk = {"image_id": 1, "keypoints": flatten_points(COCO / (10, 10, 1), 0.9), "score": 0.02}
    [person] = read_json_keypoints(tmp_path, [junk, {"image_id": 1, "keypoints": points, "score": 0.9}])["1"]
    assert np.flatnonzero(~person.visible[0]).tolist() == [9, 10, 15] and person.xy[0, 0] == pytest.approx(
        XY[0], abs=0.01
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([{"image_id": 1, "keypoints": flatten_points(COCO, 0)}], "confidence, is 0"),
        ([{"image_id": 1, "keypoints": [10, 20, 1] * 21}], "21 keypoints"),
        ({"people": [{"body": flatten_points(OPENPOSE)}]}, "where a person's keypoints are expected"),
        ({"images": [{"id": 1}], "annotations": [{"image_id": 1, "bbox": [1, 2, 3, 4]}]}, "none of its annotations"),
        (
            {"images": [{"id": 1}], "annotations": [{"image_id": 2, "keypoints": flatten_points(COCO)}]},
            "annotation 0.*2",
        ),
        (build_openpose_frame([OPENPOSE / (*SIZE, 1)]), "canvas_width"),
        ({"name": "a package", "version": [1, 2, 3]}, "no keypoints in a known form"),
        ({"a": FRAME, "b": {"people": [{"pose_keypoints_2d": [1] * 55}]}}, "entry b.*55 numbers"),
    ],
)
def test_file_without_usable_people_is_an_error(tmp_path, data, cause):
    with pytest.raises(posehub.InputError, match=cause):
        read_json_keypoints(tmp_path, data)


def test_image_without_people_is_not_an_error(tmp_path):
    for data in ({"version": 1.3, "people": []}, [], posehub.write_coco({"a.jpg": posehub.Keypoints.nobody()})):
        assert [len(people) for people in read_json_keypoints(tmp_path, data).values()] == [0]


_KEYS = st.sampled_from(["people", "keypoints", "annotations", "images", "image_id", "x", "y", "instance_info", "bbox"])
_LEAVES = st.sampled_from([None, 0, -1.5, "a", 1e300, True, PAIRS, flatten_points(COCO), LANDMARKS, INSTANCE])


@given(st.recursive(_LEAVES, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_KEYS, inner, max_size=3)))
def test_any_json_gives_people_or_an_input_error(tmp_path_factory, data):
    try:
        photos = read_json_keypoints(tmp_path_factory.getbasetemp(), data)
    except posehub.InputError as error:
        assert "pose.json" in str(error)
    else:
        assert all(person.visible.any() for people in photos.values() for person in people)


def test_coco_keypoints_get_neck_and_head_top():
    filled = posehub.Keypoints.from_coco(PERSON.xy[:, :17], np.ones((1, 17)))
    assert filled.visible.all() and np.abs(filled.xy - PERSON.xy).max() < 0.05 * np.ptp(XY[:, 1])
    headless = posehub.Keypoints.from_coco(PERSON.xy[:, :17], np.arange(17)[None] > 4)
    assert not headless.visible[0, 17:].any()
    with pytest.raises(posehub.InputError, match="17"):
        posehub.Keypoints.from_coco(PERSON.xy, PERSON.seen)


@pytest.mark.parametrize(
    ("name", "counts", "joint", "expected"),
    [
        *(
            (f"keypoints/{name}.json", [1] * 11, "nose", (174.4, 65.45))
            for name in ("results_lowscore", "conf045", "iscrowd_text", "null")
        ),
        ("keypoints/openpose.json", [1], "left_wrist", (332, 30)),
        ("keypoints/mmpose_3d.json", [1], "right_ankle", (371.5, 712.2)),
        ("reports/body25b_a.json", [1], "right_wrist", (405.3, 442.1)),
        ("reports/body25b_b.json", [2], "left_ankle", (405.4, 1109.7)),
        ("reports/openpose_v1.json", [1], "nose", (111, 30)),
        ("reports/frames", [1, 1], "nose", (144, 87)),
        ("reports/editor_pairs.json", [1], "nose", (241, 77)),
        ("reports/editor_collection.json", [1] * 7, "left_wrist", (428, 194)),
        ("reports/coco_hyphens.json", [2], "right_wrist", (142.0, 66.5)),
        ("reports/coco_17_of_21.json", [1], "right_wrist", (744.6, 1409)),
        ("reports/mediapipe_33.json", [1], "left_shoulder", (657.5, 242.3)),
        ("reports/yolo_pose.txt", [2], "left_wrist", (794.6, 176.3)),
    ],
)
def test_real_files(data_directory, name, counts, joint, expected):
    photos = list(posehub.read_keypoints(data_directory / "cases" / name, size=(1000, 500)).values())
    assert list(map(len, photos)) == counts
    assert photos[0].xy[0, skeleton.NAMES.index(joint)] == pytest.approx(expected, abs=0.1)
