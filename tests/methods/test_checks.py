import numpy as np
import pytest

import posehub
from posehub import testing
from posehub.methods import registry

METHODS = [(kind, name) for kind, methods in registry.get_registry().methods.items() for name in methods]


@pytest.mark.parametrize(
    ("kind", "name", "check"),
    [(kind, name, check) for kind, name in METHODS for check in testing.checks(kind) if check is not testing.speed],
)
def test_registered_method_passes_check(kind, name, check):
    check(getattr(posehub, kind)(name))


@pytest.mark.parametrize(
    ("name", "settings"), [("poem", {"metric": "l2"}), ("poem", {"metric": "probability"}), ("icp", {"rigid": True})]
)
def test_matcher_passes_checks_with_other_settings(name, settings):
    for check in (testing.shapes, testing.a_pose_is_nearest_to_itself, testing.batched_input, testing.empty_input):
        check(posehub.matcher(name, **settings))


@pytest.mark.parametrize(
    ("embed", "failing_check"),
    [
        (lambda people, poses: poses.best + np.random.rand(19, 3), "determinism"),
        (lambda people, poses: poses.best.reshape(len(poses), -1), "empty input"),
        (lambda people, poses: poses.best - poses.best.sum(0), "batched input"),
        (lambda people, poses: people.xy, "hidden joints"),
        (lambda people, poses: poses.best, "declared invariances"),
    ],
)
def test_checks_detect_faulty_matchers(embed, failing_check):
    faulty = type(
        "Faulty", (posehub.Matcher,), {"name": "faulty", "invariances": ("turn",), "embed": staticmethod(embed)}
    )
    assert dict(testing.run_checks(faulty()))[failing_check]
