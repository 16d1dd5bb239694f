import io
import json
import shutil
import struct
import subprocess
import zipfile

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import posehub
from conftest import ROOT, parse_json_lines, run_cli
from posehub import geometry, skeleton, synthetic
from posehub.formats.gltf import write_glb
from posehub.formats.openpose import draw_openpose, write_openpose
from posehub.formats.skeleton_images import read_skeletons
from samples import compute_median_error
from skeleton_drawings import draw_like_openpose


def encode_jpeg(image, side):
    (image := image.copy()).thumbnail((side, side))
    image.save(buffer := io.BytesIO(), "JPEG", quality=80)
    return buffer.getvalue(), image.width


@pytest.mark.parametrize("pose_index", [1, 101, 401, 601, 701, 1190])
def test_skeleton_image_round_trip(pose_index):
    person = synthetic.get_pose(pose_index).to_keypoints().scale_and_translate(3)
    image = draw_openpose(person, (768, 768))
    for source, width in ((image, 768), encode_jpeg(image, 500)):
        detected = posehub.detect(source).scale_and_translate(768 / width)
        assert len(detected) == 1 and detected.features is None and compute_median_error(detected, person.xy[0]) < 0.005


@pytest.mark.parametrize("alpha", [0.6, 1])
@pytest.mark.parametrize("model", ["openpose18", "body25"])
def test_skeleton_image_in_openpose_palette(model, alpha):
    people = posehub.Keypoints.join(
        [
            synthetic.get_pose(601).to_keypoints().scale_and_translate(3),
            synthetic.get_pose(1).to_keypoints().scale_and_translate(2, (600, 99)),
        ]
    )
    image = draw_like_openpose(people, model, (1100, 768), alpha)
    for source in (image, encode_jpeg(image, 1100)[0]):
        errors = np.linalg.norm(posehub.detect(source).xy - people.xy, axis=-1)[:, skeleton.LIMB_JOINTS]
        assert errors.max() < 12


def test_skeleton_image_with_bgr_channels():
    person = synthetic.get_pose(601).to_keypoints().scale_and_translate(3)
    detected = posehub.detect(np.asarray(draw_openpose(person, (768, 768)))[..., ::-1])
    assert np.linalg.norm(detected.xy - person.xy, axis=-1)[0, skeleton.LIMB_JOINTS].max() < 5


def test_one_pose_in_three_palettes(data_directory):
    expected, *others = (
        posehub.detect(data_directory / "cases" / "openpose" / f"palette_{name}.png")
        for name in ("controlnet", "coco18", "body25")
    )
    for detected in others:
        np.testing.assert_allclose(detected.xy, expected.xy, atol=3)


def test_exported_neck_ignores_unseen_shoulder():
    person, right = synthetic.get_pose(601).to_keypoints(), posehub.Joint.RIGHT_SHOULDER
    xy = person.xy.copy()
    xy[0, right] = 9000
    for unseen, expected in (([right], posehub.Joint.NECK), ([right, posehub.Joint.NECK], posehub.Joint.LEFT_SHOULDER)):
        partial = posehub.Keypoints(xy, ~np.isin(range(19), unseen)[None])
        points = write_openpose(partial, (256, 256))["people"][0]["pose_keypoints_2d"]
        assert points[3:9] == pytest.approx([*xy[0, expected], 1, 0, 0, 0], abs=0.01)


def test_openpose_json_without_people():
    assert write_openpose(posehub.Keypoints.nobody(), (64, 48))["people"] == []


def test_skeleton_colors_match_controlnet():
    person = synthetic.get_pose(1).to_keypoints().scale_and_translate(2)
    image, (hip, knee, ankle) = draw_openpose(person, (512, 512)), person.xy[0, skeleton.LEGS[1::2]]
    assert image.getpixel(tuple(ankle)) == (0, 170, 255) and image.getpixel(tuple((hip + knee) / 2)) == (0, 153, 51)


def test_images_with_two_skeletons_or_none(shared_photo_directory):
    large, small = (
        synthetic.get_pose(601).to_keypoints().scale_and_translate(2.5),
        synthetic.get_pose(1).to_keypoints().scale_and_translate(1.5, (560, 200)),
    )
    detected = posehub.detect(draw_openpose(posehub.Keypoints.join([small, large]), (1000, 640)))
    assert [
        compute_median_error(one, truth.xy[0]) < 0.01 for one, truth in zip(detected, (large, small), strict=True)
    ] == [True, True]
    on_black = Image.new("RGB", (900, 900))
    on_black.paste(Image.open(shared_photo_directory / "hip" / "601.jpg"))
    assert not len(read_skeletons(on_black)) and not len(read_skeletons(Image.new("RGB", (9, 9))))


def test_real_skeleton_images(data_directory):
    for file in sorted((data_directory / "cases" / "openpose").glob("*.png")):
        detected = posehub.detect(file)
        if file.stem != "stick_figure":
            jpeg, width = encode_jpeg(original := Image.open(io.BytesIO(file.read_bytes())), 512)
            assert len(detected) == 1 and detected.visible.all()
            assert (
                compute_median_error(posehub.detect(jpeg).scale_and_translate(original.width / width), detected.xy[0])
                < 0.005
            )


@pytest.mark.parametrize("suffix", ["json", "png"])
def test_exported_pose_matches_its_photo(shared_photo_directory, tmp_path, suffix):
    photo, file = shared_photo_directory / "hip" / "602.jpg", tmp_path / f"pose.{suffix}"
    assert run_cli("export", photo, "-o", file).exit_code == 0
    assert str(photo) in [
        match["photo"]
        for match in parse_json_lines(run_cli("search", file, "-g", shared_photo_directory, "--top", 2, "--json"))[0][
            "matches"
        ]
    ]
    assert posehub.open_gallery(file if suffix == "json" else tmp_path).search(photo)[0].score > 0.8


def test_export_rejects_overwriting_input_and_unknown_suffix(tmp_path, shared_photo_directory):
    Image.open(shared_photo_directory / "hip" / "602.jpg").save(photo := tmp_path / "me.png")
    before = photo.read_bytes()
    assert "overwrite" in run_cli("export", photo, "-o", photo).stderr and photo.read_bytes() == before
    assert ".glb" in run_cli("export", photo, "-o", tmp_path / "pose.fbx").stderr


@pytest.mark.parametrize("pose_index", [1, 701, 1830])
def test_glb_joint_positions_match_pose(pose_index):
    pose = synthetic.get_pose(pose_index).pose
    file = write_glb(pose)
    nodes, positions = json.loads(file[20 : 20 + struct.unpack_from("<I", file, 12)[0]])["nodes"], {}

    def visit_node(node, origin, rotation):
        positions[node["name"]] = position = origin + rotation.apply(node["translation"])
        for child in node.get("children", []):
            visit_node(nodes[child], position, rotation * Rotation.from_quat(node["rotation"]))

    visit_node(nodes[0], np.zeros(3), Rotation.identity())
    bones = {"LeftHand": "left_wrist", "RightLowerArm": "right_elbow", "LeftFoot": "left_ankle"}
    actual = np.array([positions[bone] - positions["Hips"] for bone in bones]) * (1, -1, -1)
    np.testing.assert_allclose(actual, geometry.at_pelvis(pose)[skeleton.joints(*bones.values())], atol=1e-5)


def test_glb_passes_khronos_validator(shared_photo_directory, tmp_path):
    if not (shutil.which("node") and (ROOT / "node_modules" / "gltf-validator").is_dir()):
        pytest.skip("needs Node.js and `npm install`")
    posehub.export(shared_photo_directory / "hip" / "602.jpg", file := tmp_path / "pose.glb")
    script = "require('gltf-validator').validateBytes(fs.readFileSync(process.argv[1]))"
    script += ".then(JSON.stringify).then(console.log)"
    report = json.loads(subprocess.check_output(["node", "-e", script, file], cwd=ROOT))
    assert report["issues"]["numErrors"] == report["issues"]["numWarnings"] == 0 and report["info"]["hasSkins"]


def test_search_writes_sheet_and_copies_without_overwriting(shared_photo_directory, tmp_path):
    (output_directory := tmp_path / "out").mkdir()
    (output_directory / "602.jpg").write_text("mine")
    arguments = [
        "search",
        shared_photo_directory / "hip" / "602.jpg",
        "--top",
        2,
        "--copy-to",
        output_directory,
        "--sheet",
        tmp_path / "s.jpg",
    ]
    for _ in range(2):
        assert run_cli(*arguments, "-g", shared_photo_directory).exit_code == 0
    assert (output_directory / "602.jpg").read_text() == "mine" and len(list(output_directory.iterdir())) == 3
    assert (output_directory / "602 (2).jpg").read_bytes() == (shared_photo_directory / "hip" / "602.jpg").read_bytes()
    assert posehub.read_photo(tmp_path / "s.jpg").size == (3 * 208, 230)
    with zipfile.ZipFile(tmp_path / "photos.zip", "w") as archive:
        archive.write(shared_photo_directory / "hip" / "601.jpg", "a/zipped.jpg")
    assert (
        run_cli(*arguments, "-g", tmp_path / "photos.zip").exit_code == 0 and (output_directory / "zipped.jpg").exists()
    )
    posehub.open_gallery(shared_photo_directory, file := tmp_path / "strangers.posehub").close()
    assert "only its thumbnail" in run_cli(*arguments, "-g", file).stderr
