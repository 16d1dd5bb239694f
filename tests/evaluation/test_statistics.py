import numpy as np
import pytest
from scipy.stats import binomtest

from posehub.evaluation.statistics import compute_paired_p_value, compute_wilson_interval


@pytest.mark.parametrize(("correct", "count", "expected"), [(0, 5, [0, 0.4345]), (7, 10, [0.3968, 0.8922])])
def test_wilson_interval(correct, count, expected):
    assert compute_wilson_interval(np.arange(count) < correct) == pytest.approx(expected, abs=1e-4)


def test_paired_test_equals_mcnemar_and_counts_each_group_once():
    differences = np.array([1] * 9 + [-1] * 2 + [0] * 30)
    assert compute_paired_p_value(differences, np.arange(41)) == pytest.approx(binomtest(9, 11).pvalue)
    assert compute_paired_p_value(differences, np.arange(41) // 5) > 0.4
