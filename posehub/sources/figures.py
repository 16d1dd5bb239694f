"""The built-in gallery `figures`."""

from functools import partial

from posehub.sources.listing import Caption, Item, Listing
from posehub.structures import Keypoints
from posehub.synthetic import builtin_gallery
from posehub.synthetic.pose_templates import CLASS_TEMPLATES

NAME = "figures"


def _get_keypoints(name: str) -> Keypoints:
    return builtin_gallery.load_keypoints()[name]


def list_figures() -> Listing:
    """List the built-in images. Those rendered from `CLASS_TEMPLATES` are labelled with their class."""
    items = []
    for name, checksum in builtin_gallery.get_checksums().items():
        take = name.partition("/")[0]
        caption = Caption(take if take in CLASS_TEMPLATES else "", "PoseHub figure")
        load, people = partial(builtin_gallery.read_image, name), partial(_get_keypoints, name)
        items.append(
            Item(f"{NAME}/{name}", f"{checksum} {builtin_gallery.get_keypoints_checksum()}", load, caption, people)
        )
    return Listing(NAME, items, detector_digest=builtin_gallery.get_detector_digest())
