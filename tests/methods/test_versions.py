"""Stored results are keyed on a built-in's `version`, so its results must not change while that stays the same.

After changing a `version`, CORE_VERSION or bundled weights, record the results again:

    pytest tests/methods/test_versions.py --record-results

The recording holds its own inputs, so that a change in one method does not show as a change in the next.
"""

import io
from dataclasses import replace

import numpy as np
import pytest

import posehub
from conftest import ROOT
from posehub import skeleton
from posehub.gallery.stages import CORE_VERSION
from posehub.methods import registry, validation
from posehub.retrieval.descriptors import Descriptors
from posehub.synthetic import builtin_gallery

RECORDING = ROOT / "tests" / "fixtures" / "method_results.npz"
RECORD_COMMAND = "pytest tests/methods/test_versions.py --record-results"
# The RMS difference that is allowed, as a fraction of the recorded array's standard deviation. Other CPUs round
# float32 differently, and a network in 8-bit integers amplifies that.
TOLERANCE, INT8_TOLERANCE = 0.002, 0.1
PHOTO_COUNT = 3
BUILT_INS = {
    f"{kind} {name}": method
    for kind, methods in registry.get_registry().methods.items()
    for name, method in methods.items()
    if method.package.startswith("posehub ")
}
NAMES = ["core", *BUILT_INS]


def add_prefix(prefix, arrays):
    return {f"{prefix}/{name}": array for name, array in arrays.items() if array is not None}


def select_prefix(prefix, arrays):
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.partition("/")[0] == prefix}


def get_cache_key(name):
    return CORE_VERSION if name == "core" else BUILT_INS[name]().cache_key


def detect_people(detector, recording):
    photos = [posehub.read_photo(data.tobytes()) for data in select_prefix("photos", recording).values()]
    return posehub.Keypoints.join([posehub.detect(photo, detector, most=1) for photo in photos])


def create_inputs():
    names = sorted(builtin_gallery.get_checksums())
    photos = {
        name: np.frombuffer(builtin_gallery.read_image(name), np.uint8)
        for name in names[:: len(names) // PHOTO_COUNT + 1]
    }
    inputs = add_prefix("photos", photos)
    people = detect_people(posehub.detector(device="cpu"), inputs)
    people = posehub.Keypoints.join([people, people[:1].mask_joints(skeleton.PARTS["upper"])])
    poses = posehub.lifter(device="cpu").lift(people)
    return inputs | add_prefix("people", people.arrays()) | {"poses/best": poses.best, "poses/all": poses.hypotheses}


def compute_results(name, recording):
    people = posehub.Keypoints(**select_prefix("people", recording))
    poses = posehub.Poses.of(people, recording["poses/best"], recording["poses/all"])
    if name == "core":
        return vars(poses) | {"descriptors": Descriptors.from_poses(people, poses).to_rows()[:, :28]}
    method, results = BUILT_INS[name](device="cpu"), {}
    if method.kind == "detector":
        if "int8" in method.get_settings():
            quantized = detect_people(BUILT_INS[name](device="cpu", int8=True), recording)
            results = add_prefix("int8", {"xy": quantized.xy, "features": quantized.features})
            method = BUILT_INS[name](device="cpu", int8=False)
        arrays = detect_people(method, recording).arrays()
        arrays.pop("samples", None)  # rounding can change which pixel of a heatmap is drawn
        return results | arrays
    for variant, batch in {"full": people, "bare": posehub.Keypoints(people.xy, people.seen)}.items():
        if method.kind == "lifter":
            lifted = validation.lift(method, batch)
            results |= add_prefix(variant, {"best": lifted.best, "spread": lifted.hypotheses.std(1)})
        else:
            codes = validation.embed(method, batch, poses)
            arrays = {"codes": codes, "vectors": method.vectors(codes)}
            results |= add_prefix(variant, arrays | {"distances": validation.compute_distances(method, codes, codes)})
    return results


def find_changed_results(name, recording):
    expected, actual = select_prefix(name, recording), compute_results(name, recording)
    changed = sorted(expected.keys() ^ actual.keys())
    for key in expected.keys() & actual.keys():
        old, new = (np.asarray(results[key], float) for results in (expected, actual))
        tolerance = (INT8_TOLERANCE if key.startswith("int8/") else TOLERANCE) * old.std() + 1e-6
        if old.shape != new.shape or not np.sqrt(np.mean((new - old) ** 2)) <= tolerance:
            changed.append(key)
    return changed


def assert_results_unchanged(name, recording):
    constant = "CORE_VERSION in posehub/gallery/stages.py" if name == "core" else "its `version`"
    changed = find_changed_results(name, recording)
    assert not changed, f"the results of the {name} changed ({changed}); change {constant}, then run: {RECORD_COMMAND}"


def record_results(previous):
    """Write RECORDING, unless that would hide a change of results under an unchanged cache key."""
    for name in NAMES:
        if previous.get(f"keys/{name}") == get_cache_key(name):
            assert_results_unchanged(name, previous)
    recording = create_inputs()
    for name in NAMES:
        recording |= add_prefix(name, compute_results(name, recording)) | {f"keys/{name}": get_cache_key(name)}
    np.savez_compressed(file := io.BytesIO(), **recording)
    RECORDING.write_bytes(file.getvalue())


def load_recording():
    with np.load(RECORDING) as archive:
        return dict(archive)


@pytest.fixture(scope="module")
def recording(request):
    if request.config.getoption("--record-results"):
        record_results(load_recording() if RECORDING.exists() else {})
    return load_recording()


@pytest.mark.parametrize("name", NAMES)
def test_results_change_only_with_the_cache_key(name, recording):
    assert recording.get(f"keys/{name}") == get_cache_key(name), f"the {name} is new or changed; run: {RECORD_COMMAND}"
    assert_results_unchanged(name, recording)


def test_change_of_one_percent_is_detected_and_cannot_be_recorded(recording, monkeypatch):
    lifter, lift = BUILT_INS["lifter mdn"], BUILT_INS["lifter mdn"].lift
    monkeypatch.setattr(lifter, "lift", lambda *arguments: replace(poses := lift(*arguments), best=poses.best * 1.01))
    with pytest.raises(AssertionError, match="lifter mdn changed"):
        record_results({name: array for name, array in recording.items() if not name.startswith("keys/detector")})
