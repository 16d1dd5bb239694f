"""The lifter `direct`."""

from collections.abc import Callable

import posehub


class Direct(posehub.Lifter):
    """The detector's own 3D pose; the default lifter's for people without one, as in keypoint files."""

    name = "direct"
    invariances = ("shift", "scale", "mirror")
    uses_detector_pose = True  # `posehub benchmark` refuses to score the fallback under this name

    def lift(self, people: posehub.Keypoints, hypotheses: int | None = None) -> posehub.Poses:
        """Return `people.pose`, scaled to an average adult. There is one hypothesis, whatever `hypotheses` is."""
        if people.pose is not None:
            return posehub.Poses.of(people, people.pose)
        return posehub.Poses.of(people, posehub.lifter(device=self.requested_device).lift(people).best)


@posehub.hookimpl
def register_lifters(register: Callable[[type[posehub.Lifter]], None]) -> None:
    register(Direct)
