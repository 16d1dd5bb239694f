"""The built-in figures from cameras above and below the person: python benchmarks/steep_views.py"""

from pathlib import PurePath

import click
import numpy as np

import posehub
from posehub.retrieval import gravity, views
from posehub.synthetic.pose_templates import CLASS_TEMPLATES


def measure_steep_views(gallery: posehub.Gallery, view: str) -> dict[str, float]:
    """Return fractions of the figures that are seen from `view`, which is "above" or "below".

    A figure has the right first match if the best figure from a level camera has its pose class.
    """
    arrays = gallery.arrays()
    takes, cameras = np.array([PurePath(photo).parts[-3:-1] for photo in arrays.photos]).T
    level_photos = dict(
        zip(*(column[~np.isin(cameras, ["camera_above", "camera_below"])] for column in (arrays.photos, takes)))
    )
    rows = np.flatnonzero(cameras == f"camera_{view}")
    pitch = gravity.estimate_pitch(arrays.poses.best[rows])
    has_view = pitch > views.MIN_ABOVE_PITCH if view == "above" else pitch < views.MAX_BELOW_PITCH

    def has_right_match(row: int) -> bool:
        matches = gallery.search(arrays.keypoints[row], top=40, keep_copies=True)
        return next((level_photos[m.photo] for m in matches if m.photo in level_photos), None) == takes[row]

    class_rows = [row for row in rows if takes[row] in CLASS_TEMPLATES]
    return {
        "get that view": has_view.mean(),
        "have the right first match": np.mean([*map(has_right_match, class_rows)]),
    }


@click.command()
def main() -> None:
    gallery = posehub.open_gallery("figures")
    for view in ("above", "below"):
        print(f"From {view}:", ", ".join(f"{x:.1%} {name}" for name, x in measure_steep_views(gallery, view).items()))


if __name__ == "__main__":
    main()
