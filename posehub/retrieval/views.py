"""The named camera views of a person."""

import numpy as np

from posehub.retrieval.measurements import BodyMeasurements

VIEWS = ("front", "three-quarter", "side", "back", "above", "below")
YAW_LIMITS = (22.5, 62.5, 125)  # degrees from the front that separate the first four views
MIN_ABOVE_PITCH, MAX_BELOW_PITCH = 28, -18  # degrees


def classify_views(bodies: BodyMeasurements) -> np.ndarray:
    """Return the index [N] in `VIEWS` of each person's view. A steep camera is "above" or "below" at any yaw."""
    return np.select(
        [bodies.pitch > MIN_ABOVE_PITCH, bodies.pitch < MAX_BELOW_PITCH],
        [VIEWS.index("above"), VIEWS.index("below")],
        np.digitize(bodies.get_camera_yaw(), YAW_LIMITS),
    ).astype(np.uint8)
