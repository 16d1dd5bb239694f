"""The converters, on small files in the published layouts of Human3.6M and 3DPW."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from cdflib.cdfwrite import CDF
from PIL import Image
from scipy.spatial.transform import Rotation

from conftest import run_cli as run_command
from posehub import geometry, skeleton
from posehub.evaluation.benchmark import Benchmark
from posehub.evaluation.benchmark.dataset import Dataset
from posehub.media.videos import write_video

# The joints in each skeleton's published order, by PoseHub's names; "-" is one that PoseHub lacks.
H36M_NAMES = (
    "- right_hip right_knee right_ankle - - left_hip left_knee left_ankle - - - - neck - head_top - "
    "left_shoulder left_elbow left_wrist - - - - - right_shoulder right_elbow right_wrist - - - -"
)
SMPL_NAMES = (
    "- left_hip right_hip - left_knee right_knee - left_ankle right_ankle - - - neck - - - "
    "left_shoulder right_shoulder left_elbow right_elbow left_wrist right_wrist - -"
)
POSES = Dataset().poses[::48]  # 12 frames
INTRINSICS = np.array([[900, 0, 500], [0, 900, 400], [0, 0, 1.0]])


def reorder_joints(poses, names):
    return poses[:, [0 if name == "-" else skeleton.NAMES.index(name) for name in names.split()]]


def project(points):
    return (points / points[..., 2:] @ INTRINSICS.T)[..., :2]


def write_cdf(path, points):
    path.parent.mkdir(parents=True, exist_ok=True)
    values = points.reshape(1, len(points), -1)
    spec = {"Variable": "Pose", "Data_Type": CDF.CDF_DOUBLE, "Num_Elements": 1, "Rec_Vary": True}
    with CDF(path) as file:
        file.write_var(spec | {"Dim_Sizes": list(values.shape[1:])}, var_data=values)


def test_h36m(tmp_path):
    (videos := tmp_path / "S9" / "Videos").mkdir(parents=True)
    frames = [Image.new("RGB", (64, 64), (20 * frame,) * 3) for frame in range(len(POSES))]
    for camera, yaw in (("54138969", 0), ("55011271", 60)):
        points = reorder_joints(POSES, H36M_NAMES) @ Rotation.from_euler("y", yaw, degrees=True).as_matrix() + (0, 0, 5)
        for feature, values in (("D3_Positions_mono", 1000 * points), ("D2_Positions", project(points))):
            write_cdf(tmp_path / "S9" / "MyPoseFeatures" / feature / f"Walking 1.{camera}.cdf", values)
        (videos / f"Walking 1.{camera}.mp4").write_bytes(write_video(frames, 50))
    assert run_command("convert-dataset", "h36m", tmp_path, "-o", tmp_path / "h36m.npz", "--stride", 5).exit_code == 0
    dataset = Dataset(tmp_path / "h36m.npz")
    np.testing.assert_allclose(dataset.poses[:3, 5:], POSES[::5, 5:], atol=1e-3)
    np.testing.assert_allclose(dataset.xy[:3, 5:], project(POSES[::5, 5:] + np.array([0, 0, 5])), atol=1e-2)
    assert [view.candidates.tolist() for view in dataset.views] == [[3, 4, 5], [0, 1, 2]]
    assert [round(photo.image.getpixel((9, 9))[0] / 20) for photo in dataset.read_photos(np.arange(3))] == [0, 5, 10]


def write_3dpw_sequence(root, **changes):
    extrinsics = np.tile(np.eye(4), (len(POSES), 1, 1))
    extrinsics[:, :3, :3], extrinsics[:, :3, 3] = Rotation.random(len(POSES), rng=0).as_matrix(), (0.3, 0.1, 4)
    world = (reorder_joints(POSES, SMPL_NAMES) @ extrinsics[:, :3, :3]).reshape(-1, 72)
    sequence = {"sequence": "park_00", "cam_poses": extrinsics, "cam_intrinsics": INTRINSICS}
    sequence |= {"jointPositions": [world, world], "campose_valid": [np.ones(12), (np.arange(12) > 8).astype(float)]}
    (directory := root / "sequenceFiles" / "test").mkdir(parents=True)
    # Python 2 wrote the originals, with numpy 1's module names.
    (directory / "park_00.pkl").write_bytes(pickle.dumps(sequence | changes, 2).replace(b"numpy._core", b"numpy.core"))


def test_3dpw(tmp_path):
    write_3dpw_sequence(tmp_path)
    arguments = ["convert-dataset", "3dpw", tmp_path, "-o", tmp_path / "3dpw.npz", "--stride", 2]
    assert run_command(*arguments).exit_code == 0
    dataset, expected = Dataset(tmp_path / "3dpw.npz"), POSES[[0, 2, 4, 6, 8, 10, 9, 11]]
    np.testing.assert_allclose(dataset.poses[:, 5:18], geometry.at_pelvis(expected)[:, 5:18], atol=1e-3)
    np.testing.assert_allclose(dataset.xy[:, 5:18], project(expected[:, 5:18] + np.array([0.3, 0.1, 4])), atol=1e-2)
    run = Benchmark(tmp_path / "3dpw.npz").run()
    assert list(run.tasks) == ["lifting"] and np.median(run.tasks["lifting"].values["pa_mpjpe"]) < 100
    (tmp_path / "imageFiles").mkdir()
    assert "image_00000.jpg is missing" in run_command(*arguments).stderr


@pytest.mark.parametrize(
    ("layout", "message"), [("3dpw", "fractions.Fraction, and only arrays are loaded"), ("h36m", "expected S9/")]
)
def test_unexpected_content_is_refused(layout, message, tmp_path):
    write_3dpw_sequence(tmp_path, extra=Fraction(1, 2))
    result = run_command("convert-dataset", layout, tmp_path, "-o", tmp_path / "out.npz")
    assert message in result.stderr and not (tmp_path / "out.npz").exists()
