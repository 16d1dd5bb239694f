"""Per-sample errors of lifted poses against the truth."""

import numpy as np

from posehub import geometry, skeleton


def compute_pose_errors(best: np.ndarray, hypotheses: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Return metrics [N] of `best` [N, 19, 3] and `hypotheses` [N, H, 19, 3] against `truth` [N, 19, 3] in metres.

    All have the pelvis at the origin. Errors are in mm, over the body joints that are finite in all of `truth`.
    "best_of_n" and "calibration" are left out if H is 1.
    """
    is_known = np.isfinite(truth).all((0, 2))
    body_rows = geometry.weakest(is_known, skeleton.BODY) > 0

    def collapse_unknown(poses: np.ndarray) -> np.ndarray:
        """Move the unknown joints to the thorax, so that they add nothing to the bones' total length."""
        return np.where(is_known[:, None], poses, poses[..., skeleton.SHOULDERS, :].mean(-2, keepdims=True))

    def select_joints(poses: np.ndarray) -> np.ndarray:
        return 1000 * geometry.body(poses)[..., body_rows, :]

    best, hypotheses, truth = map(collapse_unknown, (best, hypotheses, truth))
    scaled = best * geometry.bone_total(truth) / geometry.bone_total(best)
    errors = {
        "mpjpe": np.linalg.norm(select_joints(scaled - truth), axis=-1).mean(-1),
        "pa_mpjpe": geometry.compute_aligned_error(select_joints(best), select_joints(truth)),
    }
    if hypotheses.shape[1] > 1:
        errors["best_of_n"] = geometry.compute_aligned_error(
            select_joints(hypotheses), select_joints(truth)[:, None]
        ).min(1)
        is_covered = geometry.miss_ratios(best, hypotheses, truth) <= 1
        errors["calibration"] = is_covered[:, np.delete(body_rows, skeleton.BODY_NAMES.index("pelvis"))].mean(1)
    return errors
