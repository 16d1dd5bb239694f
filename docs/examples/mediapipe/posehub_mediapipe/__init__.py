"""The `mediapipe` detector: an example of a method that estimates 3D straight from the image."""

import atexit
import os
import threading
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL.Image import Image

import posehub
from posehub import geometry, skeleton

COCO_LANDMARKS = [0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]  # indices among MediaPipe's 33
NECK_AND_HEAD_TOP = np.array([0.36, 1.52])  # fractions of the way from the shoulders to the middle of the head
_LOCK = threading.Lock()  # the app calls a detector from several threads


def complete_pose(coco: np.ndarray) -> np.ndarray:
    """Return COCO's joints `coco` [N, 17, 3] with a neck and a head top, [N, 19, 3], and the pelvis at the origin."""
    thorax = coco[:, skeleton.SHOULDERS].mean(1, keepdims=True)
    head = (coco[:, skeleton.FACE].mean(1, keepdims=True) + coco[:, skeleton.joints("ear")].mean(1, keepdims=True)) / 2
    return geometry.at_pelvis(np.hstack([coco, thorax + (head - thorax) * NECK_AND_HEAD_TOP[:, None]]))


class MediaPipe(posehub.Detector):
    """Google's MediaPipe Pose Landmarker; use it with the lifter `direct`."""

    name = "mediapipe"
    api_version = 1
    max_people = posehub.Setting(1, "How many people to look for; more is slower.", low=1, high=10)

    def __init__(self, *arguments, **settings) -> None:
        super().__init__(*arguments, **settings)
        self.model_path = Path(os.environ.get("MEDIAPIPE_POSE_MODEL", "")).expanduser()
        self.version = f"1+{self.model_path.stem}"  # so that stored results are recomputed for another model

    @cached_property
    def landmarker(self):
        """MediaPipe is imported on first use, because every `posehub` command imports every plugin."""
        from mediapipe.tasks.python import BaseOptions, vision

        if not self.model_path.is_file():
            raise posehub.MethodError("set MEDIAPIPE_POSE_MODEL to the path of a pose_landmarker_*.task file")
        options = vision.PoseLandmarkerOptions(BaseOptions(str(self.model_path)), num_poses=self.max_people)
        landmarker = vision.PoseLandmarker.create_from_options(options)
        atexit.register(landmarker.close)
        return landmarker

    def detect(self, image: Image, most: int | None = None) -> posehub.Keypoints:
        import mediapipe

        with _LOCK:
            result = self.landmarker.detect(mediapipe.Image(mediapipe.ImageFormat.SRGB, np.asarray(image)))
        if not result.pose_landmarks:
            return posehub.Keypoints.nobody()
        points = np.array([[(p.x, p.y, p.presence) for p in person] for person in result.pose_landmarks])
        people = posehub.Keypoints.from_coco(points[:, COCO_LANDMARKS, :2] * image.size, points[:, COCO_LANDMARKS, 2])
        # World landmarks already use PoseHub's convention: metres, with x right, y down and z away from the camera.
        world = np.array([[(p.x, p.y, p.z) for p in person] for person in result.pose_world_landmarks])
        people = posehub.Keypoints(people.xy, people.seen, pose=complete_pose(world[:, COCO_LANDMARKS]))
        areas = (people.bounds[:, 2:] - people.bounds[:, :2]).prod(1)
        return people[(-areas).argsort()]


@posehub.hookimpl
def register_detectors(register):
    register(MediaPipe)
