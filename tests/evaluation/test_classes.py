import csv
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import posehub
from conftest import parse_json_lines, run_cli
from posehub import synthetic
from posehub.methods import registry
from posehub.retrieval import Options


def test_evaluate_scores_every_combination(photo_directory, tmp_path):
    Image.new("RGB", (200, 200)).save(photo_directory / "hip" / "blank.png")
    rows = parse_json_lines(run_cli("evaluate", photo_directory, "--json", "--confusion", tmp_path / "out"))
    assert [(row["lifter"], row["matcher"]) for row in rows] == registry.list_combinations()
    assert [row["default"] for row in rows] == [True] + [False] * (len(rows) - 1)
    assert len(list((tmp_path / "out").glob("*.png"))) == len(rows)
    # The blank image counts as wrong, and is never a match.
    assert (rows[0]["accuracy"], rows[0]["recall"], rows[0]["precision"]) == pytest.approx((12 / 13, 12 / 13, 1))
    assert rows[0]["interval"] == pytest.approx([0.667, 0.986], abs=1e-3)
    assert (
        "(default)"
        in run_cli("evaluate", photo_directory, "--lifter", "mdn", "--matcher", "blend", "--greyscale").stdout
    )


def test_mean_average_precision(tmp_path):
    class HorizontalPosition(posehub.Matcher):
        name = "line"

        def embed(self, people, poses):
            return people.xy[:, 0, :1]

        def distances(self, queries, codes):
            return np.abs(queries - codes.T)

    person = synthetic.get_pose(1).to_keypoints()
    positions = {"a/1": 0, "a/2": 30, "b/3": 40, "b/4": 90}
    people = {name: person.scale_and_translate(1, (x, 0)) for name, x in positions.items()}
    (file := tmp_path / "people.json").write_text(json.dumps(posehub.write_coco(people)))
    [result] = posehub.evaluate(file, [("mdn", HorizontalPosition())], Options(mirror=False))
    assert result.nearest.tolist() == [1, 2, 1, 2]
    assert result.as_dict()["map"] == pytest.approx((1 + 1 / 2 + 1 / 3 + 1) / 4)


def test_repeated_method_options_and_table_files(photo_directory, tmp_path):
    ImageOps.mirror(Image.open(photo_directory / "hip" / "601.jpg")).resize((250, 250)).save(
        photo_directory / "hip" / "=copy.png"
    )
    files = ["--table", tmp_path / "t.csv", "--table", tmp_path / "t.md", "--answers", tmp_path / "a.csv"]
    methods = ["--lifter", "mdn", "--matcher", "procrustes", "--matcher", "procrustes,tilt=0", "--matcher", "blend"]
    rows = parse_json_lines(run_cli("evaluate", photo_directory, *methods, *files, "--json"))
    assert [row["matcher"] for row in rows] == ["blend", "procrustes", "procrustes,tilt=0.0"]
    assert [row["p_value"] is None for row in rows] == [True, False, False] and rows[0]["near_duplicates"] == 2
    assert rows[2]["made_with"]["matcher"]["settings"]["tilt"] == 0
    assert rows[0]["made_with"]["lifter"]["weights"] == posehub.lifter().weights.digest
    table, answers = (
        list(csv.DictReader((tmp_path / n).read_text("utf-8-sig").splitlines())) for n in ("t.csv", "a.csv")
    )
    assert [float(row["accuracy"]) for row in table] == [row["accuracy"] for row in rows] and len(answers) == 3 * 13
    assert sum(row["near_duplicate"] == "True" for row in answers[:13]) == 2
    assert (tmp_path / "t.md").read_text().count("\n") == 5
    assert run_cli("search", photo_directory / "hip" / "601.jpg", *methods).exit_code == 2


def test_each_detector_is_tested_against_the_default(shared_photo_directory):
    options = ["--lifter", "mdn", "--matcher", "blend", "--detector", "dino,threshold=10", "--detector", "dino"]
    strict, default = parse_json_lines(run_cli("evaluate", shared_photo_directory, *options, "--json"))
    assert (strict["detector"], strict["default"], default["default"]) == ("dino,threshold=10.0", False, True)
    assert strict["difference"] == pytest.approx(strict["accuracy"] - default["accuracy"])


def test_gallery_arrays_match_the_matcher_output(shared_photo_directory):
    gallery, matcher = posehub.open_gallery(shared_photo_directory), posehub.matcher("interjoint")
    arrays = gallery.arrays(matcher=matcher)
    assert [f"{shared_photo_directory}/{label}" for label in arrays.labels] == [
        p.rpartition("/")[0] for p in arrays.photos
    ]
    np.testing.assert_allclose(arrays.codes, matcher.embed(arrays.keypoints, arrays.poses), atol=2e-3)
    assert gallery.search(arrays.keypoints[5])[0].photo == arrays.photos[5]
