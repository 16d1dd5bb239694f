"""Readable names for the pictures of the built-in gallery, whose files are called TAKE/CAMERA/INSTANT.webp."""

from pathlib import PurePosixPath

import posehub

# The pose templates of the takes `other_00`, `other_01` and so on. The other takes are named after their classes.
UNLABELLED_TEMPLATE_NAMES = (
    "standing",
    "gesturing",
    "walking",
    "running",
    "squat",
    "lunge",
    "wide stance, knee bent",
    "side bend",
    "fighting stance",
    "sitting on a chair",
    "standing on one leg",
    "forward bend",
    "kneeling",
    "plank",
    "downward dog",
    "lying on the back",
    "handstand",
    "balancing forward",
    "dancing",
)
VIEW_NAMES = {
    "front": "from the front",
    "three-quarter": "three-quarter view",
    "side": "from the side",
    "back": "from behind",
    "above": "from above",
    "below": "from below",
}


def name_template(photo: str) -> str:
    """Return the name of the pose template of `photo`, a picture of the gallery `figures`."""
    take = PurePosixPath(photo).parts[1]
    index = take.removeprefix("other_")
    return UNLABELLED_TEMPLATE_NAMES[int(index)] if index.isdigit() else take.replace("_", " ")


def name_figure(match: posehub.Match) -> str:
    """Return a name such as "squat, from behind" for a `match` in the gallery `figures`."""
    return f"{name_template(match.photo)}, {VIEW_NAMES[match.view]}"
