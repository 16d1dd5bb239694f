"""Converting Human3.6M and 3DPW, in their published layouts, to the benchmark's data set format."""

import os
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from posehub import skeleton
from posehub.errors import InputError
from posehub.evaluation.benchmark.dataset import check_arrays
from posehub.files import atomic_write

Sample = dict[str, Any]  # one entry of each of the format's arrays
JointIndices = dict[str, tuple[int, ...]]  # in another skeleton, by PoseHub's joint name; left, then right
H36M_JOINTS: JointIndices = {"shoulder": (17, 25), "elbow": (18, 26), "wrist": (19, 27), "hip": (6, 1), "knee": (7, 2)}
H36M_JOINTS |= {"ankle": (8, 3), "neck": (13,), "head_top": (15,)}
SMPL_JOINTS: JointIndices = {"shoulder": (16, 17), "elbow": (18, 19), "wrist": (20, 21), "hip": (1, 2), "knee": (4, 5)}
SMPL_JOINTS |= {"ankle": (7, 8), "neck": (12,)}
H36M_TEST_SUBJECTS, H36M_FRAME_RATE = ("S9", "S11"), 50


def _remap_joints(points: np.ndarray, source_indices: JointIndices) -> np.ndarray:
    """Return `points` [F, J, D] as [F, 19, D], with NaN for the joints that `source_indices` lacks."""
    remapped = np.full((len(points), skeleton.COUNT, points.shape[2]), np.nan, np.float32)
    remapped[:, skeleton.joints(*source_indices)] = points[:, np.concatenate(list(source_indices.values()))].round(4)
    return remapped


def _read_cdf(file: Path, dimensions: int) -> np.ndarray:
    """Return the variable "Pose" of a Human3.6M feature file as [F, 32, `dimensions`]."""
    try:
        import cdflib
    except ImportError as error:
        raise InputError("reading Human3.6M needs the package cdflib: pip install cdflib") from error
    try:
        return np.asarray(cdflib.CDF(file).varget("Pose"), float).reshape(-1, 32, dimensions)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {file} as Human3.6M's {dimensions}D positions: {error}") from error


def read_h36m(root: Path, stride: int = 64) -> Iterator[Sample]:
    """Yield every `stride`th frame of the test subjects in `root`, with its video if the subjects have `Videos`."""
    has_videos = any((root / subject / "Videos").is_dir() for subject in H36M_TEST_SUBJECTS)
    for subject in H36M_TEST_SUBJECTS:
        features = root / subject / "MyPoseFeatures"
        for file in sorted((features / "D3_Positions_mono").glob("[A-Z]*.*.cdf")):
            action, camera = file.stem.rsplit(".", 1)
            if (subject, action) == ("S11", "Directions"):  # one of its videos is corrupt, so it is always left out
                continue
            poses = _remap_joints(_read_cdf(file, 3) / 1000, H36M_JOINTS)
            xy = _remap_joints(_read_cdf(features / "D2_Positions" / file.name, 2), H36M_JOINTS)
            for frame in range(0, min(len(poses), len(xy)), stride):
                sample = {"pose": poses[frame], "xy": xy[frame], "take": f"{subject}/{action}", "camera": camera}
                if has_videos:
                    video = root / subject / "Videos" / f"{file.stem}.mp4"
                    sample |= {"image": video, "time": frame / H36M_FRAME_RATE}
                yield sample | {"instant": frame}


class _ArrayUnpickler(pickle.Unpickler):
    """Loads built-in containers and numpy arrays, and refuses the other classes, which could run code."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core.", "numpy._core.")
        allowed = {"numpy": ("ndarray", "dtype"), "numpy._core.multiarray": ("_reconstruct", "scalar")}
        if name not in (allowed | {"_codecs": ("encode",)}).get(module, ()):
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only arrays are loaded")
        return super().find_class(module, name)


def _read_3dpw_sequence(file: Path, image_directory: Path | None, stride: int) -> Iterator[Sample]:
    with file.open("rb") as stream:
        sequence = _ArrayUnpickler(stream, encoding="latin1").load()
    extrinsics = np.asarray(sequence["cam_poses"])
    for joints, is_valid in zip(sequence["jointPositions"], sequence["campose_valid"], strict=True):
        points = np.reshape(joints, (-1, 24, 3)) @ extrinsics[:, :3, :3].mT + extrinsics[:, None, :3, 3]
        projected = points @ np.asarray(sequence["cam_intrinsics"]).T
        frames = np.flatnonzero(np.asarray(is_valid, bool) & (points[..., 2] > 0).all(1))[::stride]
        poses = _remap_joints(points[frames], SMPL_JOINTS)
        xy = _remap_joints(projected[frames, :, :2] / projected[frames, :, 2:], SMPL_JOINTS)
        for row, frame in enumerate(frames):
            image = {"image": image_directory / file.stem / f"image_{frame:05}.jpg"} if image_directory else {}
            yield {"pose": poses[row], "xy": xy[row], "take": file.stem} | image


def read_3dpw(root: Path, stride: int = 10) -> Iterator[Sample]:
    """Yield every `stride`th valid frame of each actor in the test split in `root`, with its image if there are any."""
    image_directory = root / "imageFiles" if (root / "imageFiles").is_dir() else None
    for file in sorted((root / "sequenceFiles" / "test").glob("[!.]*.pkl")):
        try:
            yield from _read_3dpw_sequence(file, image_directory, stride)
        except (pickle.UnpicklingError, EOFError, KeyError, TypeError, ValueError, IndexError) as error:
            raise InputError(f"cannot read {file} as a 3DPW sequence: {type(error).__name__}: {error}") from error


def write_dataset(samples: Iterable[Sample], output: Path) -> int:
    """Write `samples` to the data set file `output`, with image paths relative to it. Return their number."""
    rows = list(samples)
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    if "image" in columns:
        if missing := next((image for image in dict.fromkeys(columns["image"]) if not image.is_file()), None):
            raise InputError(f"{missing} is missing; extract all of the images or videos, or none")
        directory = output.parent.resolve()
        columns["image"] = [Path(os.path.relpath(image, directory)).as_posix() for image in columns["image"]]
    arrays: dict[str, Any] = {key: np.array(values) for key, values in columns.items()}
    check_arrays(arrays, "the converted data")
    with atomic_write(output) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)
    return len(rows)
