"""What a search asks for, and the combinations of arguments that are valid."""

from dataclasses import dataclass
from functools import cached_property

from posehub.errors import InputError
from posehub.inference import lift_people
from posehub.retrieval.layout import PersonLayouts
from posehub.retrieval.query import Options, Query
from posehub.retrieval.text import Condition
from posehub.retrieval.views import VIEWS
from posehub.structures import Keypoints, Poses


@dataclass(frozen=True)
class SearchRequest:
    """A search by at least one of `queries` and `conditions`.

    queries: no person, one person, or the two of a pair. conditions: those of the text.
    view: one of `VIEWS`, or None for any.
    """

    queries: tuple[Query, ...] = ()
    conditions: tuple[Condition, ...] = ()
    view: str | None = None

    @cached_property
    def layouts(self) -> PersonLayouts:
        """The 3D poses and positions of `queries`, of which there is at least one."""
        people, lifter = Keypoints.join([query.people[0] for query in self.queries]), self.queries[0].lifter
        if not lifter.gives_3d:
            return PersonLayouts.from_people(people, lift_people(people, lifter))
        return PersonLayouts.from_people(people, Poses.join([query.poses[0] for query in self.queries]))


def list_query_people(person: int, pair: bool) -> list[int]:
    """Return the indices of the people to search with: `person`, and with `pair` the most prominent other one."""
    return [person, 0 if person else 1] if pair else [person]


def check_search_arguments(has_query: bool, text: str | None, view: str | None, pair: bool, options: Options) -> None:
    """Raise InputError unless these arguments of `Gallery.search` can be combined."""
    if view is not None and view not in VIEWS:
        raise InputError(f"there is no view {view!r}; choose from: {', '.join(VIEWS)}")
    if not has_query and text is None:
        raise InputError("a search needs a photo, a text, or both")
    if pair and text is not None:
        raise InputError("text describes one person, so it cannot be combined with pair")
    if not has_query and (options.angle != "any" or options.part != "whole"):
        raise InputError("angle and part refer to a query photo; with text alone, use view or name the limbs")
