import numpy as np
import pytest
from posed_people import make_layouts, make_pose, view_pose

from posehub.retrieval.clustering import group_poses

TEMPLATES = [("raised+hanging", "straight"), ("crossed", "straight"), ("on_knee", "cross_legged")]


def test_clusters_follow_pose_regardless_of_camera_and_mirroring():
    sizes = [12, 10, 8]
    poses = [
        view_pose(make_pose(*template, seed=seed), yaw=40 * seed, pitch=45 * (seed % 2))
        for template, size in zip(TEMPLATES, sizes)
        for seed in range(size)
    ]
    groups = group_poses(make_layouts(poses), 3)
    assert [sorted(members) for members in groups.members] == [list(part) for part in np.split(range(30), [12, 22])]
    assert "arm raised" in groups.descriptions[0] and "arm at the side" in groups.descriptions[0]
    assert "arms crossed" in groups.descriptions[1] and groups.descriptions[2].startswith("Sitting")
    centres = groups.positions[[members[0] for members in groups.members]]
    nearest_centres = np.linalg.norm(groups.positions[:, None] - centres, axis=-1).argmin(1)
    assert nearest_centres.tolist() == np.repeat(range(3), sizes).tolist()


def test_unusual_pose_is_rarest():
    poses = [make_pose(seed=seed) for seed in range(12)]
    poses[5] = make_pose("raised", tip=(180, 180))
    assert group_poses(make_layouts(poses)).rarest[0] == 5


@pytest.mark.parametrize(("person_count", "cluster_count"), [(1, None), (2, 5), (9, 3)])
def test_identical_or_few_people_form_one_cluster(person_count, cluster_count):
    groups = group_poses(make_layouts([make_pose()] * person_count), cluster_count)
    assert [len(members) for members in groups.members] == [person_count]
    assert groups.positions.min() >= 0 and groups.positions.max() <= 1
