"""One person's Keypoints as a few kilobytes. This layout is part of gallery format 1.

A record is a header, a zlib stream and, optionally, `Keypoints.pose`. A reader that predates `pose` stops at the end of
the stream, so the field needs no new gallery format.
"""

import itertools
import struct
import zlib
from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from posehub.errors import GalleryError, InputError
from posehub.skeleton import COUNT
from posehub.structures import Keypoints

_HEADER = struct.Struct("<???HH")  # has box, has sharpness, has depth, samples per joint, features per joint
_HEATMAP_LEVELS = 15  # quantization levels of a sample's value
_MAX_BYTES = 2**17
_POSE_DTYPE = np.dtype("<f4")


@lru_cache(maxsize=16)
def _build_dtype(header: bytes) -> np.dtype:
    box, sharpness, depth, samples, features = _HEADER.unpack(header)
    fields: list[tuple] = [("xy", "<f4", (COUNT, 2)), ("seen", "<f4", (COUNT,))]
    if box:
        fields += [("box", "<f4", (4,))]
    if sharpness:
        fields += [("sharpness", "<f2", (COUNT,))]
    if depth:
        fields += [("depth", "<f4", (COUNT,))]
    if samples:
        fields += [("offsets_step", "<f4"), ("offsets", "i1", (COUNT, samples, 2)), ("values", "u1", (COUNT, samples))]
    if features:
        fields += [("features_step", "<f4"), ("features", "i1", (COUNT, features))]
    return np.dtype(fields)


def pack(person: Keypoints) -> bytes:
    """Serialize `person`, a batch of one. Its samples and features are quantized to one byte each."""
    values = {name: array[0] for name, array in person.arrays().items()}
    sizes = [values[name].shape[1] if name in values else 0 for name in ("samples", "features")]
    header = _HEADER.pack(*(name in values for name in ("box", "sharpness", "depth")), *sizes)
    if "samples" in values:
        samples = values.pop("samples")
        values["offsets"] = samples[..., :2] - values["xy"][:, None]
        values["values"] = (samples[..., 2].clip(0, 1) * _HEATMAP_LEVELS).round()
    for name in values.keys() & {"offsets", "features"}:
        values[f"{name}_step"] = step = np.abs(values[name]).max(initial=1e-12) / 127
        values[name] = (values[name] / step).round()
    record = np.zeros((), _build_dtype(header))
    if record.nbytes > _MAX_BYTES:
        raise GalleryError(f"the detector gives {record.nbytes} bytes for a person; a gallery takes {_MAX_BYTES}")
    for name in record.dtype.names or ():
        record[name] = values[name]
    pose = values["pose"].astype(_POSE_DTYPE).tobytes() if "pose" in values else b""
    return header + zlib.compress(record.tobytes(), 1) + pose


def _split_record(record: bytes) -> tuple[bytes, bytes, bytes]:
    """Return the header, the decompressed fields and the pose (empty if there is none) of `record`."""
    stream = zlib.decompressobj()
    fields = stream.decompress(record[_HEADER.size :], _MAX_BYTES + 1)
    return record[: _HEADER.size], fields, stream.unused_data


def _unpack_batch(records: Iterable[tuple[bytes, bytes, bytes]]) -> Keypoints:
    headers, fields, poses = zip(*records)
    dtype = _build_dtype(headers[0])
    rows = np.frombuffer(b"".join(fields), dtype).reshape(len(fields))
    values = {name: rows[name].astype(np.float32) for name in dtype.names or ()}
    if poses[0]:
        values["pose"] = np.frombuffer(b"".join(poses), _POSE_DTYPE).reshape(len(poses), COUNT, 3).copy()
    if "features" in values:
        values["features"] *= values.pop("features_step")[:, None, None]
    if "offsets" in values:
        points = values.pop("offsets") * values.pop("offsets_step")[:, None, None, None] + values["xy"][:, :, None]
        values["samples"] = np.concatenate([points, values.pop("values")[..., None] / _HEATMAP_LEVELS], -1)
    return Keypoints(**values)


def unpack_batches(records: Iterable[bytes]) -> list[Keypoints]:
    """Deserialize `records`, in order, into batches of consecutive people who have the same fields."""
    try:
        runs = itertools.groupby(map(_split_record, records), lambda parts: (parts[0], len(parts[2])))
        return [_unpack_batch(run) for _, run in runs]
    except (zlib.error, struct.error, ValueError, TypeError, InputError) as error:
        raise GalleryError(f"the gallery is damaged: a person's record cannot be read ({error})") from error


def unpack(records: Iterable[bytes]) -> Keypoints:
    """Deserialize `records`, in order, into one batch with the fields that all of them have."""
    return Keypoints.join(unpack_batches(records) or [Keypoints.nobody()])
