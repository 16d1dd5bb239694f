"""The `icp` matcher: iterative closest point, after Dass and Kansal."""

from collections.abc import Callable
from functools import reduce

import numpy as np

import posehub
from posehub import geometry

HYPOTHESIS_COUNT = 3  # the point estimate and two hypotheses
# Probe points from Roberts's low-discrepancy sequence, in an ellipsoid that contains most clouds.
_CUBE = (np.arange(1, 600)[:, None] * 1.220744 ** -np.arange(1.0, 4) + 0.5) % 1 * 2 - 1
_PROBES = (_CUBE[np.linalg.norm(_CUBE, axis=1) < 1][:256] * (1.2, 2, 1)).astype(np.float32)
PROBE_SATURATION = 0.7  # a probe's distance to a cloud saturates beyond this


class Icp(posehub.Matcher):
    """Iterative closest point on the 16 body joints, treated as an unlabelled point cloud."""

    name = "icp"
    invariances = ("shift", "scale", "turn")
    shortlist, shortlist_share, byte_vectors = 5120, 0.3, True
    rigid = posehub.Setting(False, "As published: one hypothesis, no scaling, no initial alignment.")
    rounds = posehub.Setting(2, "ICP iterations; ignored if rigid.", low=0, high=50, recompute=False)

    def embed(self, people: posehub.Keypoints, poses: posehub.Poses) -> np.ndarray:
        """Return point clouds [N, 3, 16, 3] of radius 1, aligned to a template; if `rigid`, [N, 1, 16, 3] as lifted."""
        if self.rigid:
            return geometry.body(poses.best)[:, None]
        indices = np.linspace(0, poses.hypotheses.shape[1] - 1, HYPOTHESIS_COUNT + 1).astype(int)[1:-1]
        clouds = geometry.body(np.concatenate([poses.best[:, None], poses.hypotheses[:, indices]], 1))
        return geometry.shape_vectors(clouds.reshape(-1, 16, 3)).reshape(clouds.shape) * 16**0.5

    def vectors(self, codes: np.ndarray) -> np.ndarray:
        """Return the distance [N, 256] from each fixed probe point to the cloud.

        Like ICP, this ignores joint labels.
        """
        squared_distances = reduce(
            np.minimum, (geometry.squared_distances(codes[:, 0, joint], _PROBES) for joint in range(16))
        )
        return np.tanh(np.sqrt(squared_distances) / PROBE_SATURATION) * 127

    def distances(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        import torch

        from posehub.nets import MAX_SINGLE_THREAD_BATCH, limit_torch_threads
        from posehub_icp import fitting

        distances = np.zeros((len(queries), len(codes)), np.float32)
        with limit_torch_threads(len(queries) <= MAX_SINGLE_THREAD_BATCH):
            fixed = torch.tensor(codes[:, 0], device=self.device)
            for row, clouds in zip(distances, torch.tensor(queries, device=self.device)):
                if self.rigid:
                    row[:] = fitting.run_rigid_icp(clouds.expand_as(fixed), fixed).cpu().numpy()
                else:
                    row[:] = fitting.compute_min_distances(clouds, fixed, self.rounds).cpu().numpy()
        return distances


@posehub.hookimpl
def register_matchers(register: Callable[[type[posehub.Matcher]], None]) -> None:
    register(Icp)
