import re
from collections import Counter

import numpy as np
import pytest

import posehub
from keypoint_files import ORDERS, arrange_points, build_openpose_frame, write_json
from posehub import skeleton, synthetic
from posehub.formats.detections import reorder_points
from posehub.formats.layout_inference import choose_layout
from posehub.formats.layouts import LAYOUTS

PERSON = synthetic.get_pose(601).to_keypoints()
LIMBS = skeleton.LIMB_JOINTS
H36M_NAMES = ["root", "right_hip", "right_knee", "right_foot", "left_hip", "left_knee", "left_foot", "spine", "thorax"]
H36M_NAMES += ["neck_base", "head", "left_shoulder", "left_elbow", "left_wrist"]
H36M_NAMES += ["right_shoulder", "right_elbow", "right_wrist"]


def read_points(tmp_path, points, names=(), **options):
    annotations = [{"image_id": 1, "category_id": 1, "keypoints": person.ravel().tolist()} for person in points]
    data = {"annotations": annotations, "categories": [{"id": 1, "keypoints": list(names)}]}
    return posehub.read_keypoints(write_json(tmp_path / "pose.json", data), **options)["1"]


def assert_limbs_equal(people, expected=PERSON):
    np.testing.assert_allclose(people.xy[:, LIMBS], expected.xy[:, LIMBS], atol=0.01)
    assert people.visible[:, LIMBS].all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_inferred_from_one_person(tmp_path, layout):
    actual = read_points(tmp_path, arrange_points(PERSON, layout))
    assert_limbs_equal(actual)
    assert actual.visible[0, 17:].all()
    assert np.linalg.norm(actual.xy - PERSON.xy, axis=-1)[actual.visible].max() < 0.05 * np.ptp(PERSON.xy[0, :, 1])


def simulate_people(count):
    """Noisy people at any rotation, cut off by an edge of the picture, with joints missing at random."""
    rng = np.random.default_rng(0)
    people = posehub.Keypoints.join([synthetic.get_pose(int(n)).to_keypoints() for n in rng.choice(2000, count, False)])
    xy = people.xy + rng.normal(0, 2, people.xy.shape)
    angles = rng.normal(np.pi / 2, 0.6, count) * rng.choice([1, 1, 1, -1], count)
    along = (xy * np.c_[np.cos(angles), np.sin(angles)][:, None]).sum(-1)
    limits = np.sort(along, 1)[range(count), rng.choice([8, 10, 12, 14, 18, 18], count), None]
    rotated = (xy[..., 0] + 1j * xy[..., 1]) * np.exp(1j * rng.uniform(0, 7, (count, 1))) + 500 + 500j
    seen = people.visible & (along <= limits) & (rng.random((count, 19)) > 0.07)
    return posehub.Keypoints(np.dstack([rotated.real, rotated.imag]), seen)


SIMULATED = simulate_people(150)


@pytest.mark.parametrize("layout", [name for name, layout in LAYOUTS.items() if len(layout.joints) < 100])
def test_single_partial_people_are_read_correctly_or_refused(layout):
    outcomes = Counter()
    for points in arrange_points(SIMULATED, layout):
        try:
            chosen = choose_layout(points[None, :, :2], points[None, :, 2] > 0, (), ())
        except ValueError as error:
            assert "--layout" in str(error)
            outcomes["refused"] += points[:, 2].sum() >= 10  # with fewer points, a refusal is the right answer
        else:
            actual, expected = (reorder_points(points, one.joints)[LIMBS] for one in (chosen, LAYOUTS[layout]))
            outcomes["correct" if np.array_equal(actual, expected) else "wrong"] += 1
    assert outcomes["wrong"] == 0
    assert outcomes["refused"] <= (0 if LAYOUTS[layout].is_common else 0.03 * len(SIMULATED))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_of_many_partial_people(layout):
    points = arrange_points(SIMULATED[:20], layout)
    assert choose_layout(points[..., :2], points[..., 2] > 0, (), ()).name == layout


def test_unknown_order_is_refused(tmp_path):
    rng = np.random.default_rng(0)
    for layout in ("coco", "openpose18", "body25", "halpe26", "mediapipe") * 4:
        with pytest.raises(posehub.InputError, match="--layout"):
            read_points(tmp_path, rng.permutation(arrange_points(PERSON, layout), axis=1))


def test_ambiguous_file_needs_the_layout_option(tmp_path):
    arm = skeleton.joints("left_shoulder", "left_elbow", "left_wrist")
    points = arrange_points(PERSON.mask_joints(arm), "body25b")
    with pytest.raises(posehub.InputError, match=r"body25b? or body25b?.*--layout"):
        read_points(tmp_path, points)
    for layout in ("body25b", ["coco", "body25b"]):
        assert np.flatnonzero(read_points(tmp_path, points, layout=layout).visible).tolist() == arm
    for layout, message in (("coco", "do not fit --layout coco"), ("nope", "choose from: crowdpose")):
        with pytest.raises(posehub.InputError, match=message):
            read_points(tmp_path, points, layout=layout)
    write_json(tmp_path / "frames" / "0.json", build_openpose_frame(points))
    write_json(tmp_path / "frames" / "1.json", build_openpose_frame(arrange_points(PERSON, "body25b")))
    assert np.flatnonzero(posehub.read_keypoints(tmp_path / "frames")["0.json"].visible).tolist() == arm


def test_points_that_are_not_read_cannot_veto_a_layout(tmp_path):
    points = arrange_points(PERSON, "body25")
    points[:, [1, 8, *range(19, 25)]] = 0.5, 0.5, 1
    assert_limbs_equal(read_points(tmp_path, points))


@pytest.mark.parametrize(
    "template", ["{Side}-{part}", "{S}{Part}", "{side}{Part}", "{part}_{s}", "{SIDE} {PART}", "{Part}.{S}"]
)
def test_spellings_of_names_in_any_order(tmp_path, template):
    def format_name(name):
        side, part = name.split("_")
        words = {"side": side, "s": side[0], "part": part}
        return template.format(
            **{case(k): case(v) for k, v in words.items() for case in (str.upper, str.title, str.lower)}
        )

    order = np.random.default_rng(0).permutation(LIMBS)
    assert_limbs_equal(
        read_points(tmp_path, arrange_points(PERSON, "coco")[:, order], [format_name(skeleton.NAMES[j]) for j in order])
    )


def test_human36m_names(tmp_path):
    points = arrange_points(PERSON, "h36m")
    assert_limbs_equal(read_points(tmp_path, points, H36M_NAMES))
    assert_limbs_equal(read_points(tmp_path, points[:, ::-1], H36M_NAMES[::-1]))


def test_names_that_exchange_the_legs_are_overruled_by_clear_geometry(tmp_path):
    """mmpose's h36m_coco.json has these names over points in the usual order."""
    names = [H36M_NAMES[index] for index in (0, 4, 5, 6, 1, 2, 3, *range(7, 17))]
    people = posehub.Keypoints.join([PERSON.scale_and_translate(scale) for scale in (3, 2, 1)])
    points = arrange_points(people, "h36m")
    assert_limbs_equal(read_points(tmp_path, points, names), people)
    assert_limbs_equal(read_points(tmp_path, points[:, [0, 4, 5, 6, 1, 2, 3, *range(7, 17)]], names), people)


def test_names_beyond_the_points_and_points_beyond_the_joints(tmp_path):
    coco = skeleton.NAMES[:17]
    assert_limbs_equal(read_points(tmp_path, arrange_points(PERSON, "coco"), [*coco, "left_finger", "right_finger"]))
    assert_limbs_equal(read_points(tmp_path, arrange_points(PERSON, "wholebody"), coco))
    with_feet = read_points(
        tmp_path, arrange_points(PERSON, "coco_feet")[:, [*range(18), 20]], [*coco, "left_foot", "right_foot"]
    )
    assert_limbs_equal(with_feet)
    assert np.abs(with_feet.xy - PERSON.xy)[0, 17:].max() < 10  # 19 points, of which the last two are not PoseHub's


@pytest.mark.parametrize(
    ("replacement", "message"),
    [("left_front_paw", "not a person's"), ("LeftForeArm", "'LeftForeArm' is unknown"), ("right_wrist", "two of its")],
)
def test_unusable_names_are_refused(tmp_path, replacement, message):
    names = [replacement if name == "left_wrist" else name for name in skeleton.NAMES[:17]]
    with pytest.raises(posehub.InputError, match=re.escape(message)):
        read_points(tmp_path, arrange_points(PERSON, "coco")[:, ::-1], names[::-1])


def test_fixture_orders_cover_the_table():
    assert ORDERS.keys() == LAYOUTS.keys()
