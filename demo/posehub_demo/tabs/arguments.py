"""The validated inputs that several actions share. They are immutable and hashable, so they serve as cache keys."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.spatial.transform import Rotation

import posehub
from posehub import skeleton
from posehub_demo.context import AppContext

Name = Annotated[str, Field(max_length=300)]
Index = Annotated[int, Field(ge=0, lt=2**53)]
Coordinate = Annotated[float, Field(ge=-5, le=5)]
JOINT_AXIS = Field(min_length=skeleton.COUNT, max_length=skeleton.COUNT)


class Arguments(BaseModel):
    """The base of every action's arguments."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class MethodChoice(Arguments):
    """An installed method's `name`, and the (name, value) pairs of the `settings` that the user changed."""

    name: Name
    settings: tuple[tuple[Name, bool | int | float | Name], ...] = ()

    def create(self, app: AppContext, kind: str) -> Any:
        """Return the method, which is of `kind`."""
        return app.create_method(kind, self.name, dict(self.settings))


class GalleryChoice(Arguments):
    """A gallery's `name`. For a user's own gallery, `version` makes each of its states another request."""

    name: Name
    version: Name = ""


class Figure(Arguments):
    """A posed figure: `pose` [19, 3] in metres, and which joints are `visible` [19]."""

    pose: Annotated[tuple[tuple[Coordinate, Coordinate, Coordinate], ...], JOINT_AXIS]
    visible: Annotated[tuple[bool, ...], JOINT_AXIS]

    def to_query(self) -> tuple[posehub.Keypoints, posehub.Poses]:
        """Return the figure as keypoints and as a 3D pose, each a batch of one."""
        pose = np.array([self.pose], np.float32)
        person = posehub.Keypoints(pose[..., :2], np.array([self.visible]), depth=pose[..., 2])
        return person, posehub.Poses.of(person, pose)


class Camera(Arguments):
    """The direction from which the figure is seen, in radians from the photo's camera."""

    yaw: float = 0
    pitch: float = 0

    def to_matrix(self) -> np.ndarray:
        """Return the rotation [3, 3] of row vectors into the screen's frame; see `getScreenAxes` in camera.js."""
        return Rotation.from_euler("YX", [self.yaw, -self.pitch]).as_matrix()


class Source(Arguments):
    """A photo, video or keypoint file by its `id`; see `queries.load_query_image`. `time` picks a video's frame.

    gallery: the one that holds the person, if `id` is "person-N".
    """

    id: Name
    time: Annotated[float, Field(ge=0)] | None = None
    gallery: GalleryChoice | None = None
