"""Reading a data set with true 3D poses. docs/benchmark.md describes the `.npz` format."""

import os
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from posehub import geometry, skeleton
from posehub.errors import InputError
from posehub.media import Photo, is_video, read_frame, read_photo
from posehub.weights import sha256

BUILTIN_DATASET = Path(__file__).with_name("synthetic-v1.npz")
MAX_SAMPLES = 20_000  # retrieval compares each sample with a whole camera's samples
ID_COLUMNS = ("take", "camera", "instant", "group", "label", "arms", "legs")
# The shape of each array after its first axis, and its allowed dtype kinds.
_SCHEMA = {"pose": ((skeleton.COUNT, 3), "fiu"), "xy": ((skeleton.COUNT, 2), "fiu"), "time": ((), "fiu")}
_SCHEMA |= {"image": ((), "U")} | dict.fromkeys(ID_COLUMNS, ((), "USiu"))


@dataclass(frozen=True)
class View:
    """The sample `indices` of one camera of a take, and the `candidates` of its next camera (empty if it has none)."""

    indices: np.ndarray
    candidates: np.ndarray
    is_first: bool


def check_arrays(arrays: Mapping[str, np.ndarray], name: str) -> None:
    """Raise an InputError that mentions `name` unless `arrays` follow the data set format."""
    if unknown := sorted(arrays.keys() - _SCHEMA.keys()):
        raise InputError(f"{name} has the unknown array {unknown[0]!r}; the format has: {', '.join(_SCHEMA)}")
    if missing := [key for key in ("pose", "xy") if key not in arrays]:
        raise InputError(f"{name} has no array {missing[0]!r}")
    count = len(np.atleast_1d(arrays["pose"]))
    if not 2 <= count <= MAX_SAMPLES:
        raise InputError(f"{name} must have 2 to {MAX_SAMPLES:,} samples, not {count:,}")
    for key, array in arrays.items():
        shape, kinds = _SCHEMA[key]
        if array.shape != (count, *shape):
            raise InputError(f"{key!r} in {name} must have the shape {[count, *shape]}, not {list(array.shape)}")
        if array.dtype.kind not in kinds:
            raise InputError(f"{key!r} in {name} cannot have the dtype {array.dtype}")
    for key in ("pose", "xy"):
        if not np.isfinite(arrays[key][:, skeleton.LIMB_JOINTS]).all():
            raise InputError(f"{key!r} in {name} must be finite for all shoulders, elbows, wrists, hips, knees, ankles")
    limb_lengths = np.linalg.norm(np.diff(arrays["pose"][:, skeleton.LIMBS].astype(float), axis=2), axis=-1)
    if not 0.05 < (length := np.median(limb_lengths)) < 1:
        raise InputError(f"'pose' in {name} must be in metres, but its median limb bone has the length {length:.3g}")
    if ("camera" in arrays) != ("instant" in arrays):
        raise InputError(f"{name} must have both of the arrays 'camera' and 'instant', or neither")


class Dataset:
    """N samples, each one person seen by one camera.

    poses: [N, 19, 3] in metres, pelvis at the origin; NaN for a joint without truth. xy: [N, 19, 2] in pixels.
    ids: for each of `ID_COLUMNS` that the file has, and always for "take" and "group", integer codes [N].
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """Read the file `path`; by default the built-in synthetic data set."""
        self.path = BUILTIN_DATASET if path is None else Path(path).expanduser()
        try:
            with self.path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                members = zipfile.ZipFile(file).namelist()
                names = [name.removesuffix(".npy") for name in members if name.endswith(".npy")]
                self._arrays = {name: np.asarray(archive[name]) for name in names}
                self._members = set(archive.files)
        except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read {self.path} as an .npz data set: {error}") from error
        check_arrays(self._arrays, str(self.path))
        self.name, self.digest = self.path.stem, sha256(self.path)
        self.poses, self.xy = geometry.at_pelvis(self._arrays["pose"].astype(float)), self._arrays["xy"].astype(float)
        self.has_images = "image" in self._arrays
        self.ids = {key: np.unique_inverse(self._arrays[key])[1] for key in ID_COLUMNS if key in self._arrays}
        self.ids.setdefault("group", self.ids.get("take", self.ids.get("instant", np.arange(len(self.poses)))))
        self.ids.setdefault("take", np.zeros(len(self.poses), int))

    @cached_property
    def views(self) -> list[View]:
        """The cameras of all takes, in order."""
        views, cameras = [], self.ids.get("camera", np.zeros(len(self.poses), int))
        for take in np.unique(self.ids["take"]):
            in_take = self.ids["take"] == take
            samples = [np.flatnonzero(in_take & (cameras == camera)) for camera in np.unique(cameras[in_take])]
            for number, indices in enumerate(samples):
                candidates = samples[(number + 1) % len(samples)] if len(samples) > 1 else indices[:0]
                views.append(View(indices, candidates, number == 0))
        return views

    def read_photos(self, indices: np.ndarray) -> Iterator[Photo]:
        """Yield the image of each sample in `indices`: a member of the file, or else a file or a video's frame."""
        with zipfile.ZipFile(self.path) as archive:
            for index in indices:
                name = str(self._arrays["image"][index])
                if name in self._members:
                    yield read_photo(archive.read(name), name)
                elif not is_video(name):
                    yield read_photo(self.path.parent / name)
                elif "time" in self._arrays:
                    yield read_frame(self.path.parent / name, float(self._arrays["time"][index]))
                else:
                    raise InputError(f"{self.path} names the video {name}, but has no array 'time'")

    def get_image_stamps(self, indices: np.ndarray) -> list[tuple[int, int]]:
        """Return the size and modification time of each image file of `indices` that is outside the data set's file."""
        names = [name for name in self._arrays["image"][indices].tolist() if name not in self._members]
        try:
            return [(stat.st_size, stat.st_mtime_ns) for stat in ((self.path.parent / name).stat() for name in names)]
        except OSError as error:
            raise InputError(f"cannot read {error.filename}, which {self.path} names: {error.strerror}") from error
