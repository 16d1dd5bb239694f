"""The validated arrays that pass between detector, lifter and matcher. Each is float32, with N people first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from posehub import geometry, skeleton
from posehub.errors import InputError
from posehub.skeleton import COUNT

_NECK_AND_HEAD_TOP_FRACTIONS = 0.36, 1.52  # of the way from the shoulders to the centre of the head
type Index = int | slice | Sequence[int] | np.ndarray


@dataclass(frozen=True, eq=False)
class _Batch:
    # Each field's shape after N; a letter stands for any size.
    SHAPES: ClassVar[dict[str, tuple[int | str, ...]]]

    def __post_init__(self) -> None:
        count = None
        for name, value in self.arrays().items():
            label, expected = f"{type(self).__name__}.{name}", self.SHAPES[name]
            try:
                array = np.asarray(value, np.float32)
            except (TypeError, ValueError) as error:
                raise InputError(f"{label} must be an array of numbers: {error}") from error
            is_valid = array.ndim == len(expected) + 1 and count in (None, len(array))
            if not is_valid or any(isinstance(w, int) and w != size for w, size in zip(expected, array.shape[1:])):
                shape = ", ".join(map(str, ("N" if count is None else count, *expected)))
                raise InputError(f"{label} must have the shape [{shape}], not {list(array.shape)}")
            count = len(array)
            object.__setattr__(self, name, array)
        self._validate()
        for name, array in self.arrays().items():
            if not np.isfinite(array).all():
                raise InputError(f"{type(self).__name__}.{name} holds NaN or infinity")

    def _validate(self) -> None:
        """Check and normalize the fields that are specific to a subclass."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the array fields that are present, by name."""
        return {name: value for name in self.SHAPES if (value := getattr(self, name)) is not None}

    def _replace_unchecked(self, fields: dict[str, object]) -> Self:
        """Return a copy with these `fields`, which are known to be valid. It is ten times faster than `replace`."""
        result = object.__new__(type(self))
        vars(result).update(vars(self), **fields)
        return result

    def __len__(self) -> int:
        return len(getattr(self, next(iter(self.SHAPES))))

    def __getitem__(self, index: Index) -> Self:
        """Return the people at `index`. An integer gives a batch of one."""
        indices = [index] if isinstance(index, int | np.integer) else index
        fields: dict[str, Any] = {name: array[indices] for name, array in self.arrays().items()}
        is_valid = isinstance(indices, slice) or (not isinstance(indices, tuple) and np.ndim(indices) == 1)
        return self._replace_unchecked(fields) if is_valid else replace(self, **fields)

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Concatenate `batches`, keeping the fields that all of their people have."""
        parts = [batch.arrays() for batch in [b for b in batches if len(b)] or batches[:1]]
        return cls(**{n: np.concatenate([p[n] for p in parts]) for n in parts[0] if all(n in p for p in parts)})


@dataclass(frozen=True, eq=False)
class Keypoints(_Batch):
    """The detections of N people in a photo. Lengths are pixels of the upright photo. Only `xy` and `seen` are needed.

    xy: [N, 19, 2]. An unseen joint's position is arbitrary.
    seen: [N, 19] in 0..1, the probability that the joint is in the photo.
    box: [N, 4] as x0, y0, x1, y1.
    sharpness: [N, 19] in 0..1, the heatmap's mass near `xy`.
    samples: [N, 19, S, 3], points drawn from each heatmap, the peak first: x, y and value relative to the peak's.
    depth: [N, 19], a hint of the distance away from the camera, up to a shared offset.
    features: [N, 19, D], the image features at each joint. A mirrored photo must give each joint its partner's.
    pose: [N, 19, 3], the detector's own 3D estimate: metres in the camera's frame (x right, y down, z away), with the
        pelvis at the origin. The lifter `direct` returns it.
    feature_space: the `Detector.feature_space` of `features`. None for the caller's own, which are trusted.
    """

    xy: np.ndarray
    seen: np.ndarray
    box: np.ndarray | None = None
    sharpness: np.ndarray | None = None
    samples: np.ndarray | None = None
    depth: np.ndarray | None = None
    features: np.ndarray | None = None
    pose: np.ndarray | None = None
    feature_space: str | None = None

    SHAPES: ClassVar = {
        "xy": (COUNT, 2),
        "seen": (COUNT,),
        "box": (4,),
        "sharpness": (COUNT,),
        "samples": (COUNT, "S", 3),
        "depth": (COUNT,),
        "features": (COUNT, "D"),
        "pose": (COUNT, 3),
    }

    def _validate(self) -> None:
        if ((self.seen < 0) | (self.seen > 1)).any():
            raise InputError("Keypoints.seen must lie in 0..1")
        # Other tools mark a missing joint with NaN.
        object.__setattr__(self, "xy", np.where(self.visible[..., None] | np.isfinite(self.xy), self.xy, 0))

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Concatenate `batches`, keeping the fields that all have. Features from different spaces are dropped."""
        spaces = {batch.feature_space for batch in batches if len(batch)} - {None}
        if len(spaces) > 1:
            return super().join([batch.assign_feature_space(None) for batch in batches])
        joined = super().join(batches)
        return joined.assign_feature_space(*spaces) if spaces else joined

    @classmethod
    def nobody(cls) -> Self:
        """Return the empty batch."""
        return cls(np.zeros((0, COUNT, 2)), np.zeros((0, COUNT)))

    @classmethod
    def from_coco(cls, xy: np.ndarray, seen: np.ndarray, box: np.ndarray | None = None) -> Self:
        """Build from COCO's `xy` [N, 17, 2] and `seen` [N, 17], and `box` [N, 4]. Neck and head top are estimated."""
        if np.shape(xy)[1:] != (17, 2) or np.shape(seen) != np.shape(xy)[:2]:
            raise InputError(f"COCO's keypoints are [N, 17, 2] and [N, 17], not {np.shape(xy)} and {np.shape(seen)}")
        padded = cls(np.pad(xy, [(0, 0), (0, 2), (0, 0)]), np.pad(seen, [(0, 0), (0, 2)]), box)

        def compute_centroid(*names: str) -> np.ndarray:
            points, mask = padded.xy[:, skeleton.joints(*names)], padded.visible[:, skeleton.joints(*names), None]
            return (points * mask).sum(1) / mask.sum(1).clip(1)

        face, ears, thorax = (
            compute_centroid("nose", "eye", "ear"),
            compute_centroid("ear"),
            compute_centroid("shoulder"),
        )
        head = np.where(padded.visible[:, skeleton.joints("ear")].any(1, keepdims=True), (ears + face) / 2, face)
        filled_seen = np.minimum(*(padded.seen[:, part].max(1) for part in (skeleton.FACE, skeleton.SHOULDERS)))
        filled = thorax[:, None] + (head - thorax)[:, None] * np.array(_NECK_AND_HEAD_TOP_FRACTIONS)[:, None]
        return cls(np.hstack([padded.xy[:, :17], filled]), np.c_[padded.seen[:, :17], filled_seen, filled_seen], box)

    @property
    def visible(self) -> np.ndarray:
        """[N, 19] booleans: the joints that count as seen."""
        return self.seen > skeleton.SEEN

    @property
    def confidence(self) -> np.ndarray:
        """[N, 19] in 0..1: how far each position can be trusted; 0 for unseen joints."""
        return self.visible * self.seen * (1 if self.sharpness is None else self.sharpness)

    @property
    def bounds(self) -> np.ndarray:
        """[N, 4]: `box`, or without one the box around the seen joints."""
        if self.box is not None:
            return self.box
        mask = (self.visible | ~self.visible.any(1, keepdims=True))[..., None]
        return np.hstack([self.xy.min(1, where=mask, initial=np.inf), self.xy.max(1, where=mask, initial=-np.inf)])

    def drop_optional_fields(self) -> "Keypoints":
        """Return the same people with only `xy` and `seen`."""
        return Keypoints(self.xy, self.seen)

    def assign_feature_space(self, feature_space: str | None) -> Self:
        """Return the same people with their features marked as from `feature_space`, or dropped if it is None."""
        features = None if feature_space is None else self.features
        feature_space = None if features is None else feature_space
        return self._replace_unchecked({"features": features, "feature_space": feature_space})

    def filter_features(self, feature_space: str | None) -> Self:
        """Return the same people, without their features if those are from another space or `feature_space` is None."""
        is_usable = feature_space is not None and self.feature_space in (None, feature_space)
        return self if is_usable or self.features is None else self.assign_feature_space(None)

    def mask_joints(self, joints: Sequence[int]) -> Self:
        """Return the same people with every joint outside `joints` unseen."""
        return replace(self, seen=self.seen * np.isin(np.arange(COUNT), joints))

    def scale_and_translate(self, scale: float = 1, shift: Sequence[float] | np.ndarray = (0, 0)) -> Self:
        """Return the people with their pixels multiplied by `scale` and offset by `shift`. `pose` is unchanged."""
        x, y = shift
        return replace(
            self,
            xy=self.xy * scale + (x, y),
            box=None if self.box is None else self.box * scale + (x, y, x, y),
            samples=None if self.samples is None else self.samples * (scale, scale, 1) + (x, y, 0),
            depth=None if self.depth is None else self.depth * scale,
        )

    def mirrored(self) -> Self:
        """Return the mirror image: x negated, left and right swapped."""
        fields = {name: array[:, skeleton.MIRROR] for name, array in self.arrays().items() if name != "box"}
        for name in fields.keys() & {"xy", "samples", "pose"}:
            fields[name][..., 0] *= -1
        if self.box is not None:
            fields["box"] = self.box[:, [2, 1, 0, 3]] * np.array([-1, 1, -1, 1], np.float32)
        return self._replace_unchecked(dict(fields))


@dataclass(frozen=True, eq=False)
class Poses(_Batch):
    """N people in 3D: metres in the camera's frame (x right, y down, z away), pelvis at the origin.

    best: [N, 19, 3], the lifter's point estimate.
    hypotheses: [N, H, 19, 3], other poses that fit the photo; their spread is the lifter's uncertainty.
    xy: [N, 19, 2], `best` projected onto the photo, in pixels.
    """

    best: np.ndarray
    hypotheses: np.ndarray
    xy: np.ndarray

    SHAPES: ClassVar = {"best": (COUNT, 3), "hypotheses": ("H", COUNT, 3), "xy": (COUNT, 2)}

    @classmethod
    def of(cls, people: Keypoints, best: np.ndarray, hypotheses: np.ndarray | None = None) -> Self:
        """Build from `best` [N, 19, 3] and `hypotheses` [N, H, 19, 3], which may have any unit and origin.

        They are scaled to an average adult, centred on the pelvis, and projected onto `people`.
        """
        hypotheses = best[:, None] if hypotheses is None else hypotheses
        scale = skeleton.ADULT_BONES / geometry.bone_total(best)
        best = geometry.at_pelvis(best) * scale
        xy = geometry.fit_over(best[..., :2], people.xy, people.confidence)
        return cls(best, geometry.at_pelvis(hypotheses) * scale[:, None], xy)

    @property
    def doubt(self) -> np.ndarray:
        """[N, 19] in metres: the hypotheses' root mean square distance from `best`."""
        return np.sqrt(np.square(self.hypotheses - self.best[:, None]).sum(-1).mean(1))

    def mirrored(self) -> Self:
        """Return the mirror image: x negated, left and right swapped."""
        return self._replace_unchecked({name: geometry.mirror(array) for name, array in self.arrays().items()})
