"""The base classes of detectors, lifters and matchers."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import click
import numpy as np

from posehub import geometry
from posehub.devices import choose_device
from posehub.errors import InputError, MethodError
from posehub.methods.origins import hash_source
from posehub.methods.settings import Setting
from posehub.structures import Keypoints, Poses
from posehub.weights import Weights

if TYPE_CHECKING:
    from PIL.Image import Image

API_VERSION = 1


class Method:
    """The base of detectors, lifters and matchers. Creating one must be cheap: load weights on first use.

    name: how users choose it.
    version: change it when results change without new weights or, outside the built-ins, a new package version.
    api_version: the plugin API that it was written for.
    default_weights: a directory or `org/repo[@revision]`; None for a method without weights.
    invariances: which of "shift", "scale", "turn" and "mirror" `posehub plugins check` verifies.
    feature_detector: the name of the detector whose image features its weights were trained on; see `filter_features`.
    """

    kind: ClassVar[str]
    name: ClassVar[str]
    version: ClassVar[str] = "1"
    api_version: ClassVar[int] = 1
    default_weights: ClassVar[str | Path | None] = None
    invariances: ClassVar[tuple[str, ...]] = ()
    feature_detector: ClassVar[str | None] = None
    package: ClassVar[str] = ""  # with its version; set by the registry

    def __init__(self, weights: str | Path | None = None, device: str | None = None, **settings: object) -> None:
        if weights is not None and self.default_weights is None:
            raise InputError(f"{self} takes no weights")
        self.requested_weights, self.requested_device = weights, device
        self._weights_source = weights or self.default_weights
        self.setting_values: dict[str, Any] = {}
        declared = self.get_settings()
        for name, value in settings.items():
            if name not in declared:
                raise InputError(f"{self} has no setting {name!r}; it has: {', '.join(declared) or 'none'}")
            try:
                self.setting_values[name] = declared[name].parse(value)
            except click.BadParameter as error:
                raise InputError(f"the setting {name} of {self} cannot be {value!r}: {error.message}") from error

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"

    @classmethod
    def get_settings(cls) -> dict[str, Setting]:
        """Return the declared settings, by name."""
        return {name: value for name in dir(cls) if isinstance(value := getattr(cls, name), Setting)}

    @classmethod
    def get_summary(cls) -> str:
        """Return the first line of the class's docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @cached_property
    def device(self) -> str:
        """The torch device to run on."""
        return choose_device(self.requested_device)

    @cached_property
    def weights(self) -> Weights:
        """The requested or default weights, downloaded on first use."""
        if self._weights_source is None:
            raise MethodError(f"{self} declares no default_weights")
        return Weights.find(self._weights_source)

    def filter_features(self, people: Keypoints) -> Keypoints:
        """Return `people`, without their image features if this method was not trained on that feature space.

        The default weights take the features of `feature_detector`'s default weights. The user's own weights do not
        record a space, so they take those of any weights of that detector.
        """
        from posehub.methods import registry  # the registry imports this module

        if self.feature_detector is None or people.feature_space is None:
            return people
        if self.requested_weights and people.feature_space.partition(" ")[0] == self.feature_detector:
            return people
        return people.filter_features(registry.detector(self.feature_detector).feature_space)

    @cached_property
    def revision(self) -> str:
        """A hash of the code's identity, the declared versions, the default settings and the weights.

        The code is identified by its source only where its author can edit it: in an editable install or a script.
        """
        from posehub.methods.registry import get_registry  # the registry imports this module

        module_name = type(self).__module__.partition(".")[0]
        code = get_registry().release_keys.get(module_name) or hash_source(module_name)
        declared = (vars(base).get("version") for base in type(self).__mro__)  # a property is read from `self`
        versions = [self.version, *(version for version in declared if isinstance(version, str))]
        defaults = {name: setting.default for name, setting in self.get_settings().items() if setting.recompute}
        parts = [code, versions, defaults, self.weights.digest if self._weights_source else ""]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]

    def _format_changed_settings(self, settings: Iterable[Setting]) -> str:
        return "".join(f",{s.name}={getattr(self, s.name)}" for s in settings if getattr(self, s.name) != s.default)

    @cached_property
    def variant(self) -> str:
        """The name, with the changed settings on which stored results depend."""
        return self.name + self._format_changed_settings(
            setting for setting in self.get_settings().values() if setting.recompute
        )

    @cached_property
    def cache_name(self) -> str:
        """`variant`, with a hash of the chosen weights' directory. A new `revision` evicts only its name's results."""
        if not self.requested_weights:
            return self.variant
        directory = os.fsencode(self.weights.model_file.parent.resolve())
        return f"{self.variant}@{hashlib.sha256(directory).hexdigest()[:8]}"

    @property
    def spec(self) -> str:
        """The string that selects this method: NAME[@WEIGHTS][,SETTING=VALUE]..."""
        weights = f"@{self.requested_weights}" if self.requested_weights else ""
        return self.name + weights + self._format_changed_settings(self.get_settings().values())

    def get_provenance(self) -> dict[str, Any]:
        """Return what a result should record about this method, as plain data. `weights` is a hash."""
        return {
            "name": self.name,
            "package": self.package,
            "version": self.version,
            "weights": self.weights.digest if self._weights_source else None,
            "settings": {name: getattr(self, name) for name in self.get_settings()},
        }

    @property
    def cache_key(self) -> str:
        """A key that is equal for two methods only if their stored results are interchangeable."""
        return f"{self.variant}#{self.revision}"


class Detector(Method):
    """Finds people in a photo. Implement `detect`; `methods.protocols` has the optional capabilities."""

    kind = "detector"

    @property
    def feature_space(self) -> str:
        """A key that is equal for detectors whose image features are comparable. It is stable across releases."""
        if not self.default_weights:
            return f"{self.name} {self.version}"
        return f"{self.name} {self.weights.config.get('features_of') or self.weights.digest}"

    @property
    def batch_size(self) -> int:
        """The number of images to pass to `detect_many` at once."""
        return 16

    def detect(self, image: "Image", most: int | None = None) -> Keypoints:
        """Return the people in the RGB `image`, in its pixels, the main person first. At most `most` are used."""
        raise NotImplementedError

    def detect_many(self, images: Sequence["Image"]) -> list[Keypoints]:
        """Return `detect` of each of `images`. Override it to batch."""
        return [self.detect(image) for image in images]

    def follow_many(self, images: Sequence["Image"], before: Sequence[Keypoints]) -> list[Keypoints]:
        """Return `detect_many` of video frames. `before` holds each previous frame's people, as a hint."""
        return self.detect_many(images)


class Lifter(Method):
    """Turns keypoints into 3D poses. Implement `lift`."""

    kind = "lifter"
    gives_3d: ClassVar[bool] = True

    def lift(self, people: Keypoints, hypotheses: int | None = None) -> Poses:
        """Return one pose for each of `people`, with `hypotheses` hypotheses if the method can sample them."""
        raise NotImplementedError


class Matcher(Method):
    """Measures the distance between poses. Implement `embed` and, unless it is the cosine distance, `distances`.

    needs_3d: False if it can follow a lifter that gives only 2D.
    shortlist: in a gallery of more people than this, only this many near ones reach `distances`.
    shortlist_share: for whole bodies, also at most this fraction of the gallery, but at least 400 people.
    byte_vectors: True if `vectors` lie in -127..127 and may be stored as int8, which takes a quarter of the memory.
    """

    kind = "matcher"
    needs_3d: ClassVar[bool] = True
    shortlist: ClassVar[int] = 4096
    shortlist_share: ClassVar[float] = 1
    byte_vectors: ClassVar[bool] = False

    def embed(self, people: Keypoints, poses: Poses) -> np.ndarray:
        """Return the embeddings [N, ...] of `people` and their `poses`. The shape after N must be constant."""
        raise NotImplementedError

    def distances(self, queries: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Return [Q, G] from `queries` to `codes`; smaller is closer. Add `weights` ([19], 0..1) for body parts."""
        a, b = (geometry.unit(c.reshape(len(c), int(np.prod(c.shape[1:])))) for c in (queries, codes))
        return 1 - a @ b.T

    def vectors(self, codes: np.ndarray) -> np.ndarray | None:
        """Optional: return short vectors [N, D] of `codes`, whose Euclidean distances approximate the ranking.

        Add the argument `weights` to serve body parts too. Queries get it, all ones for the whole body; the
        gallery's people do not.
        """
        return None

    def probability(self, distances: np.ndarray) -> np.ndarray | None:
        """Optional: return the probability of the same pose at each of `distances`. It must fall as they grow."""
        return None
