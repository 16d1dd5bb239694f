"""The core of a search: from a request and a snapshot to distinct matches."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import batched, islice

import numpy as np

from posehub.formats.pair_thumbnails import merge_thumbnails
from posehub.gallery.match import Match
from posehub.gallery.search_request import SearchRequest
from posehub.gallery.searching import RankedPeople, rank_request
from posehub.gallery.snapshot import Snapshot
from posehub.retrieval.copies import MAX_PICTURE_COUNT, find_originals
from posehub.structures import Keypoints

MAX_MATCHES_PER_VIDEO = 3
MIN_SECONDS_BETWEEN_MATCHES = 2.0  # in one video
SHORTLIST_FACTORS = (1, 16, 256)  # one long video or many copies can fill a shortlist, which is then enlarged
COPY_LOOKAHEAD = 6  # distinct matches after the last one, among which its copies are still found


def deduplicate_matches(matches: Iterable[Match]) -> Iterator[Match]:
    """Yield the first of `matches` for each photo, and for each video the first few that are far apart in time."""
    times_by_photo: dict[str, list[float]] = defaultdict(list)
    for match in matches:
        times, time = times_by_photo[match.photo], match.time or 0
        is_separate = all(abs(time - other) >= MIN_SECONDS_BETWEEN_MATCHES for other in times)
        if is_separate and len(times) < MAX_MATCHES_PER_VIDEO:
            times.append(time)
            yield match


def _fold_batch(snapshot: Snapshot, matches: tuple[Match, ...]) -> Iterator[Match]:
    """Yield the first of `matches` for each picture, with the photos of the others as its `copies`."""
    signatures = snapshot.get_signatures(np.array([match._person_id for match in matches]))
    originals = find_originals(signatures, lambda indices: [matches[index].jpeg for index in indices])
    groups: dict[tuple[int, bool], list[Match]] = defaultdict(list)
    for index, original in enumerate(originals.tolist()):
        is_video = matches[index].time is not None  # one shared frame does not make a video a copy
        groups[index if is_video else original, is_video].append(matches[index])
    for first, *others in groups.values():
        yield replace(first, copies=tuple(other.photo for other in others)) if others else first


def fold_copies(snapshot: Snapshot, matches: Iterator[Match], top: int) -> list[Match]:
    """Return the first `top` distinct pictures of `matches`, each with its `copies`."""
    loaded: list[Match] = []
    folded: list[Match] = []
    # Each round reads enough for the missing matches, at the rate of copies so far.
    while (missing_count := top + COPY_LOOKAHEAD - len(folded)) > 0:
        page = list(islice(matches, missing_count * max(1, len(loaded) // max(1, len(folded)))))
        if not page:
            break
        loaded += page
        folded = [match for batch in batched(loaded, MAX_PICTURE_COUNT) for match in _fold_batch(snapshot, batch)]
    return folded[:top]


def load_matches(snapshot: Snapshot, request: SearchRequest, ranked: RankedPeople, page_size: int) -> Iterator[Match]:
    """Yield a match for each row of `ranked`. Entries are read `page_size` at a time."""
    stages, ids, ranking = snapshot.stages, snapshot.index.ids, ranked.ranking
    for start in range(0, len(ranking.indices), page_size):
        page = slice(start, start + page_size)
        partners = None if ranked.partners is None else stages.load_entries(ids[ranked.partners[page]])
        for row, entry in enumerate(stages.load_entries(ids[ranking.indices[page]]), start):
            yield Match(
                photo=entry.photo,
                person=entry.person,
                score=round(float(ranking.scores[row]), 4),
                mirrored=bool(ranking.mirrored[row]),
                distance=float(ranking.distances[row]),
                label=entry.caption.label,
                credit=entry.caption.credit,
                link=entry.caption.link,
                time=entry.time,
                jpeg=entry.thumbnail,
                _person_id=int(ids[ranking.indices[row]]),
                _record=entry.record,
                _feature_space=stages.feature_space,
                _lifter=stages.pipeline.lifter,
                _query=request.queries[0] if request.queries else None,
                _partner=None if partners is None else partners[row - start],
                _required_view=request.view,
            )


def _add_partner_to_thumbnail(match: Match) -> Match:
    if match._partner is None or match.partner_keypoints is None:
        return match
    people = Keypoints.join([match.keypoints, match.partner_keypoints])
    return replace(match, jpeg=merge_thumbnails([match.jpeg, match._partner.thumbnail], people))


def find_matches(snapshot: Snapshot, request: SearchRequest, top: int, keep_copies: bool) -> list[Match]:
    """Return the `top` best matches of `request` in `snapshot`, best first. Unless `keep_copies`, copies are folded."""
    matches: list[Match] = []
    for factor in SHORTLIST_FACTORS if len(snapshot.index.ids) else ():
        ranked = rank_request(snapshot, request, top * factor)
        distinct = deduplicate_matches(load_matches(snapshot, request, ranked, top * factor + COPY_LOOKAHEAD + 4))
        matches = list(islice(distinct, top)) if keep_copies else fold_copies(snapshot, distinct, top)
        has_repeats = ranked.partners is not None or any(match.time is not None or match.copies for match in matches)
        if len(matches) == top or not ranked.is_truncated or not has_repeats:
            break
    return list(map(_add_partner_to_thumbnail, matches))
