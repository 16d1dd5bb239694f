import numpy as np
import pytest

import posehub
from posehub.evaluation.benchmark import Benchmark
from posehub.testing import checks


@pytest.mark.parametrize("check", checks("detector"))
def test_plugin_checks(check):
    check(posehub.detector("mediapipe"))


def test_pose_is_in_the_camera_frame():
    run = Benchmark(max_queries=32).run("mediapipe", "direct", "procrustes", tasks=["lifting"])
    assert np.median(run.tasks["lifting"].values["mpjpe"]) < 160
