import io
import subprocess
import tarfile

import pytest

import posehub
from conftest import ROOT, render_figure
from posehub import geometry, skeleton, testing


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The weights directories of release 0.2.0, which are laid out as those that its users trained."""
    archive = subprocess.run(["git", "archive", "6c33c06", "weights"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(directory := tmp_path_factory.mktemp("released"), filter="data")
    return directory / "weights"


@pytest.mark.parametrize(
    ("kind", "name"), [("lifter", "mdn"), ("lifter", "diffpose"), ("matcher", "poem"), ("matcher", "blend")]
)
def test_its_lifters_and_matchers_work(released, shared_photo_directory, kind, name):
    method = getattr(posehub, kind)(f"{name}@{released / name}")
    testing.batched_input(method)
    matches = posehub.open_gallery(shared_photo_directory).search(render_figure(605), top=3, **{kind: method})
    assert [match.label for match in matches] == ["hip"] * 3


def test_its_detector_works_and_has_the_same_features(released):
    then, now = posehub.detector(f"dino@{released / 'dino'}", int8=False), posehub.detector()
    testing.finds_a_person(then)
    assert then.feature_space == now.feature_space
    a, b = (detector.detect(render_figure(601)).features[0, skeleton.LIMB_JOINTS] for detector in (then, now))
    assert (geometry.unit(a) * geometry.unit(b)).sum(1).mean() > 0.8
