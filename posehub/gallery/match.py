"""One result of a search."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from PIL import Image

from posehub.comparison.result import Comparison
from posehub.formats.thumbnails import map_to_thumbnail
from posehub.inference import lift_people
from posehub.media.photos import read_photo
from posehub.methods import Lifter
from posehub.retrieval.measurements import BodyMeasurements
from posehub.retrieval.query import Query
from posehub.retrieval.views import VIEWS, classify_views
from posehub.storage import records
from posehub.storage.rows import Entry
from posehub.structures import Keypoints, Poses


@dataclass(frozen=True)
class Match:
    """A person in a gallery photo.

    photo: its absolute path or URL. time: in seconds if that is a video, else None. person: their index in it, from 0.
    score: 0..1, comparable across queries. distance: in the matcher's own unit; smaller is closer.
    mirrored: the person is nearer to the query's mirror image than to the query.
    label: the photo's label for its main person, and empty for the others. credit, link: the photo's.
    jpeg: the thumbnail's file, which for a pair shows both people.
    copies: the other photos that are this picture, unless the search kept copies as matches of their own.
    """

    photo: str
    person: int
    score: float
    mirrored: bool
    distance: float
    label: str
    credit: str
    link: str
    time: float | None
    jpeg: bytes = field(repr=False, compare=False)
    _person_id: int = field(repr=False, compare=False)
    _record: bytes = field(repr=False, compare=False)
    _feature_space: str | None = field(repr=False, compare=False)
    _lifter: Lifter = field(repr=False, compare=False)
    _query: Query | None = field(repr=False, compare=False)
    _partner: Entry | None = field(repr=False, compare=False)
    _required_view: str | None = field(repr=False, compare=False)
    copies: tuple[str, ...] = ()

    @cached_property
    def keypoints(self) -> Keypoints:
        """This person, as a batch of one. It can be used as a query."""
        return records.unpack([self._record]).assign_feature_space(self._feature_space)

    @property
    def partner(self) -> int | None:
        """The index in the photo of a pair's second person, or None unless the search was for pairs."""
        return None if self._partner is None else self._partner.person

    @cached_property
    def partner_keypoints(self) -> Keypoints | None:
        """The keypoints of `partner`, as a batch of one."""
        if self._partner is None:
            return None
        return records.unpack([self._partner.record]).assign_feature_space(self._feature_space)

    def get_thumbnail_keypoints(self) -> Keypoints:
        """Return `keypoints` in the thumbnail's pixels."""
        return map_to_thumbnail(self.jpeg, self.keypoints)

    @property
    def thumbnail(self) -> Image.Image:
        """The photo, cropped around this person."""
        return read_photo(self.jpeg, f"the thumbnail of {self.photo}").image

    @cached_property
    def _comparison(self) -> Comparison | None:
        if self._query is None:
            return None
        return Comparison.from_match(self.score, self.mirrored, self.keypoints, self._query)

    @cached_property
    def poses(self) -> tuple[Poses, Poses]:
        """The query's pose and this person's, which is mirrored if the match is. For a text alone, this one twice."""
        if self._comparison:
            return self._comparison.poses
        own_pose = lift_people(self.keypoints, self._lifter)
        return own_pose, own_pose

    @cached_property
    def view(self) -> str:
        """The camera's view of this person: "front", "three-quarter", "side", "back", "above" or "below"."""
        if self._required_view:
            return self._required_view
        return VIEWS[classify_views(BodyMeasurements.from_poses(self.poses[1].best, self.keypoints.visible))[0]]

    @property
    def advice(self) -> list[str]:
        """The corrections that lead from the query's pose to this one, or to its mirror image if `mirrored`."""
        return self._comparison.advice if self._comparison else []

    def as_dict(self) -> dict[str, Any]:
        """Return the match as plain data, for JSON."""
        names = ("photo", "person", "score", "mirrored", "label", "credit", "link", "advice", "time", "view")
        record = {name: getattr(self, name) for name in names} | {"copies": list(self.copies)}
        return record if self.partner is None else record | {"partner": self.partner}
