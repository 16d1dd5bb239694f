import re

import torch

import posehub
from conftest import ROOT, render_figure
from posehub import synthetic


def test_the_documented_adapter_detects_people(shared_photo_directory):
    """The network is a mock that returns the fields that torchvision documents."""
    namespace = {}
    exec(
        re.search(r"whole adapter:\n\n```python\n(.*?)```", (ROOT / "docs" / "plugins.md").read_text(), re.DOTALL)[1],
        namespace,
    )
    person, detector = synthetic.get_pose(601).to_keypoints(), namespace["Rcnn"](device="cpu")
    points = torch.tensor(person.xy[0, :17]).expand(3, -1, -1) * torch.tensor([0.5, 1, 2])[:, None, None]
    detections = {
        "boxes": torch.cat(points.aminmax(dim=1), 1),
        "scores": torch.tensor([0.99, 0.9, 0.1]),
        "keypoints": torch.nn.functional.pad(points, (0, 1), value=1),
        "keypoints_scores": torch.full((3, 17), 9.0),
    }
    detector.network = lambda images: [detections]
    people = posehub.detect(render_figure(601), detector)
    assert len(people) == 2 and (people.xy[0, :17] == person.xy[0, :17]).all()
    assert posehub.open_gallery(shared_photo_directory).search(people)[0].label == "hip"
