import pytest

import posehub
from posehub.inference import Pipeline
from posehub.methods import validation


def test_a_pipeline_resolves_specs_instances_and_defaults():
    matcher = posehub.matcher("icp", rigid=True)
    pipeline = Pipeline(lifter="diffpose", matcher=matcher)
    assert (pipeline.detector.name, pipeline.lifter.name, pipeline.matcher) == ("dino", "diffpose", matcher)
    assert len({pipeline, Pipeline(None, "diffpose", matcher), Pipeline(None, "diffpose", "icp")}) == 2


def test_a_pipeline_rejects_an_unknown_or_incompatible_method():
    with pytest.raises(posehub.MethodError, match="no lifter 'typo'"):
        Pipeline(lifter="typo")
    with pytest.raises(posehub.InputError, match="needs 3D poses"):
        Pipeline(lifter="none", matcher="icp")


def test_only_distinct_compatible_pairs_are_listed():
    flat, mdn, icp, poem = (
        posehub.lifter("none"),
        posehub.lifter("mdn"),
        posehub.matcher("icp"),
        posehub.matcher("poem"),
    )
    assert validation.list_compatible_pairs([flat, mdn, mdn], [icp, poem]) == [(flat, poem), (mdn, icp), (mdn, poem)]
    with pytest.raises(posehub.InputError, match="needs 3D poses"):
        validation.list_compatible_pairs([flat], [icp])
