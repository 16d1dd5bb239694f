"""The benchmark's tasks and data set format, with a detector that looks up the truth."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import posehub
import synthetic_images
from conftest import run_cli as run_command
from posehub import geometry, skeleton
from posehub.evaluation.benchmark import Benchmark, load_runs
from posehub.evaluation.benchmark.dataset import BUILTIN_DATASET, Dataset
from posehub.evaluation.benchmark.detections import crop_bottom, occlude_joint
from posehub.evaluation.benchmark.pose_errors import compute_pose_errors

SAMPLE_COUNT = 48  # two activities
with np.load(BUILTIN_DATASET) as archive:
    ARRAYS = {name: archive[name][:SAMPLE_COUNT] for name in archive.files if not name.endswith(".webp")}
KEYPOINT_ARRAYS = {name: array for name, array in ARRAYS.items() if name != "image"}


class Oracle(posehub.Detector):
    """Returns the truth of the sample whose index is the image's width less 400, after a bystander."""

    name = "oracle"
    miss_every = posehub.Setting(0, "Find nobody in every Nth sample.")
    gives_pose = posehub.Setting(True, "Whether to fill Keypoints.pose.")
    call_count = 0

    def detect(self, image, most=None):
        self.call_count += 1
        index = image.width - 400
        if self.miss_every and index % self.miss_every == 0:
            return posehub.Keypoints.nobody()
        person = posehub.Keypoints(ARRAYS["xy"][[index]], np.ones((1, 19)), pose=ARRAYS["pose"][[index]])
        people = posehub.Keypoints.join([person.mirrored().scale_and_translate(1, (900, 0)), person])
        return people if self.gives_pose else replace(people, pose=None)


class AlignedError(posehub.Matcher):
    """PA-MPJPE, which finds a true pose from any camera."""

    name = "aligned"

    def embed(self, people, poses):
        return poses.best

    def distances(self, queries, codes):
        return geometry.pa_mpjpe(queries[:, None], codes[None])

    def probability(self, distances):
        return np.exp(-distances)


@pytest.fixture(scope="module")
def dataset_file(tmp_path_factory):
    directory = tmp_path_factory.mktemp("truth")
    names = [f"{index}.png" for index in range(SAMPLE_COUNT)]
    for index, name in enumerate(names):
        Image.new("RGB", (400 + index, 320), "white").save(directory / name)
    np.savez(directory / "truth.npz", **ARRAYS | {"image": names})
    return directory / "truth.npz"


@pytest.fixture
def keypoint_file(tmp_path):
    np.savez(tmp_path / "keypoints.npz", **KEYPOINT_ARRAYS)
    return tmp_path / "keypoints.npz"


def test_true_poses_get_perfect_scores(dataset_file):
    run = Benchmark(dataset_file).run(Oracle(), "direct", AlignedError())
    assert run.title == "oracle + direct + aligned"
    query_counts = {name: len(task.queries) for name, task in run.tasks.items()}
    expected = {"lifting": 48, "cameras": 48, "classes": 16, "occluded": 16, "cropped": 16, "parts": 32, "speed": 16}
    assert query_counts == expected
    assert max(run.tasks["lifting"].values["mpjpe"]) < 0.1 and "calibration" not in run.tasks["lifting"].values
    for name in ("cameras", "classes", "occluded", "cropped", "parts"):
        assert np.mean(run.tasks[name].values["hit1"]) > 0.9, name
    for name, excluded in (("cameras", "camera"), ("classes", "group"), ("parts", "instant")):
        matches = np.array(run.tasks[name].values["match"], int)
        assert (ARRAYS[excluded][run.tasks[name].queries] != ARRAYS[excluded][matches]).all()


def test_missed_person_counts_against_the_method(dataset_file):
    run = Benchmark(dataset_file).run(Oracle(miss_every=2), "direct", AlignedError(), ["lifting", "cameras"])
    lifting, cameras = run.tasks["lifting"], run.tasks["cameras"]
    is_missed = np.array(lifting.queries) % 2 == 0
    assert np.array_equal(lifting.values["found"], ~is_missed)
    assert np.array(lifting.values["mpjpe"])[is_missed].min() > 100
    assert not np.array(cameras.values["hit1"])[np.array(cameras.queries) % 2 == 0].any()


def test_detector_that_finds_nobody_scores_zero(dataset_file):
    run = Benchmark(dataset_file).run(Oracle(miss_every=1), "direct", AlignedError())
    assert not any(run.tasks["cameras"].values["hit5"]) and not any(run.tasks["lifting"].values["found"])


def test_detections_are_cached_until_an_image_changes(dataset_file):
    detector, call_counts = Oracle(miss_every=47), []
    for is_changed in (False, False, True):
        if is_changed:
            Image.new("RGB", (400, 321)).save(dataset_file.with_name("0.png"))
        Benchmark(dataset_file).run(detector, "direct", AlignedError(), ["lifting"])
        call_counts.append(detector.call_count)
    assert call_counts == [48, 48, 48 + 16]


def test_another_detector_features_are_not_read_as_the_default_detector_features(dataset_file):
    class WithFeatures(Oracle):
        name = "with-features"

        def detect(self, image, most=None):
            return replace(super().detect(image), features=np.ones((2, 19, 96)))

    runs = [Benchmark(dataset_file, max_queries=4).run(each, tasks=["lifting"]) for each in (Oracle(), WithFeatures())]
    assert runs[0].tasks == runs[1].tasks


def test_direct_is_not_scored_on_its_fallback(dataset_file):
    with pytest.raises(posehub.InputError, match="which the detector 'oracle' does not give"):
        Benchmark(dataset_file).run(Oracle(gives_pose=False), "direct", AlignedError())


def test_generator_reproduces_the_shipped_limb_directions():
    activity, rng = synthetic_images.ACTIVITIES["archery"], np.random.default_rng(synthetic_images.SEED)
    pose = synthetic_images.sample_pose_block(activity, rng)[0, 0] @ synthetic_images.sample_cameras(rng)[0]
    generated, shipped = (geometry.unit(geometry.bones(each)[:8]) for each in (pose, ARRAYS["pose"][0]))
    assert (generated * shipped).sum(1).min() > 0.97


def test_corruptions_hide_joints():
    dataset = Dataset()
    [photo], xy = dataset.read_photos(np.array([0])), dataset.xy[0]
    elbow = tuple(xy[posehub.Joint.LEFT_ELBOW].astype(int).tolist())
    assert occlude_joint(photo.image, xy, 0).getpixel(elbow) == (128, 128, 128) != photo.image.getpixel(elbow)
    height = crop_bottom(photo.image, xy, 0).height
    assert xy[skeleton.HIPS, 1].max() < height < xy[skeleton.joints("ankle"), 1].max()


def test_pose_errors_match_the_documented_measures():
    rng, truth = np.random.default_rng(0), ARRAYS["pose"].astype(float)
    best = geometry.at_pelvis(1.3 * truth + rng.normal(0, 0.05, truth.shape))
    hypotheses = geometry.at_pelvis(best[:, None] + rng.normal(0, 0.05, (len(truth), 20, 19, 3)))
    errors = compute_pose_errors(best, hypotheses, truth)
    np.testing.assert_allclose(errors["mpjpe"], 1000 * geometry.mpjpe(best, truth), 1e-4)
    np.testing.assert_allclose(errors["pa_mpjpe"], 1000 * geometry.pa_mpjpe(best, truth), 1e-4)
    np.testing.assert_allclose(errors["best_of_n"], 1000 * geometry.pa_mpjpe(hypotheses, truth[:, None]).min(1), 1e-4)
    assert 0.75 < errors["calibration"].mean() < 0.95  # the hypotheses have the spread of the error


def test_joint_without_truth_does_not_count():
    truth, best = ARRAYS["pose"].copy(), ARRAYS["pose"].copy()
    truth[:, skeleton.HEAD], best[:, skeleton.HEAD] = np.nan, 5
    assert all(errors.max() < 0.01 for errors in compute_pose_errors(best, best[:, None], truth).values())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pose": ARRAYS["pose"] * 1000}, "must be in metres"),
        ({"pose": ARRAYS["pose"][:, :17]}, r"shape \[48, 19, 3\]"),
        ({"xy": ARRAYS["xy"] * np.nan}, "must be finite"),
        ({"xy": None}, "no array 'xy'"),
        ({"instant": None}, "'camera' and 'instant'"),
        ({"labels": ARRAYS["label"]}, "unknown array 'labels'"),
        ({"label": ARRAYS["label"].astype(object)}, "cannot read"),
        ({"pose": np.zeros((20_001, 19, 3), np.int8)}, "2 to 20,000 samples"),
        ({"image": ARRAYS["image"]}, "archery-0-00-0.webp, which .* names"),
    ],
)
def test_invalid_dataset_is_explained(changes, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **{k: v for k, v in (KEYPOINT_ARRAYS | changes).items() if v is not None})
    with pytest.raises(posehub.InputError, match=message):
        Benchmark(tmp_path / "bad.npz").run()


def test_commands_write_and_merge_result_files(keypoint_file, tmp_path):
    weights = posehub.lifter("mdn").default_weights
    for name, lifter in (("first", "mdn"), ("second", f"mdn@{weights}")):
        options = ["--data", keypoint_file, "--lifter", lifter, "--matcher", "procrustes"]
        result = run_command("benchmark", *options, "-o", tmp_path / f"{name}.json")
        assert result.exit_code == 0 and "PA-MPJPE, best of 20, mm" in result.stdout
    [run] = load_runs(tmp_path / "second.json")
    assert list(run.tasks) == ["lifting", "cameras", "classes", "parts"]
    assert str(weights) not in (tmp_path / "second.json").read_text()
    merged = run_command("leaderboard", tmp_path / "first.json", tmp_path / "second.json", "--json")
    first, second = map(json.loads, merged.stdout.splitlines())
    assert (first["baseline"], second["lifting.mpjpe.difference"], second["lifting.mpjpe.p_value"]) == (True, 0, 1)
    assert 20 < first["lifting.mpjpe"] < 120


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--task", "lift"], "choose from: lifting"),
        (["-o", "me.jpg"], "must end in .json"),
        (["-o", "missing/a.json"], "no directory"),
        (["--lifter", "none", "--matcher", "icp"], "needs 3D"),
        (["--data", __file__], "as an .npz data set"),
    ],
)
def test_bad_options_fail_before_any_detection(options, message):
    result = run_command("benchmark", *options)
    assert result.exit_code == 1 and message in result.stderr
