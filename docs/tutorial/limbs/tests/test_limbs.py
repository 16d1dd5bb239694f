import pytest

import posehub
from posehub.testing import checks


@pytest.mark.parametrize("check", checks("matcher"))
def test_limbs(check):
    check(posehub.matcher("limbs"))
