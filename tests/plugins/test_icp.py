import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from posehub import geometry
from posehub_icp import fitting


@given(st.integers(0, 999), st.floats(0, 1.2), st.booleans())
def test_quest_rotation_matches_svd(seed, angle, coplanar):
    rng = np.random.default_rng(seed)
    a = rng.normal(size=(4, 16, 3)) * (1, 2, 1 - coplanar)
    b = a @ Rotation.from_rotvec(geometry.unit(rng.normal(size=3)) * angle).as_matrix() + rng.normal(0, 0.3, a.shape)
    bound = np.linalg.norm(a, axis=(1, 2)) * np.linalg.norm(b, axis=(1, 2))
    actual = fitting.solve_rotation(torch.tensor(a.mT @ b).float(), torch.tensor(bound).float())
    np.testing.assert_allclose(actual, geometry.best_rotation(a, b), atol=1e-3)


def test_icp_of_collapsed_clouds_is_finite():
    cloud, point = torch.randn(1, 16, 3, generator=torch.Generator().manual_seed(0)), torch.zeros(1, 16, 3)
    for a, b in ((cloud, point), (point, cloud), (point, point)):
        assert fitting.run_scaled_icp(a, b, 2).isfinite().all() and fitting.run_rigid_icp(a, b).isfinite().all()
