"""Whether a gallery indexed in floating point gives int8 queries the same first match."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

import posehub

SCORE_TOLERANCE = 0.05  # of the score


def _score_other_photos(gallery: posehub.Gallery, photo: Path, query: object) -> dict[str, float]:
    """Return the scores of the top matches of `query` other than `photo`, best first."""
    return {match.photo: match.score for match in gallery.search(query, top=30) if not photo.samefile(match.photo)}


def compare_first_matches(gallery: posehub.Gallery, photos: Sequence[Path], other_detector: posehub.Detector) -> str:
    """Compare the first matches of `photos` under the gallery's detector and under `other_detector`.

    Two matches tie if their scores are within `SCORE_TOLERANCE`. The control is the gallery's detector on the photo
    with one row and one column of pixels removed.
    """
    outcomes = []
    for photo in photos:
        image = posehub.read_photo(photo).image
        queries = image, posehub.detect(image, other_detector, most=1), image.crop((1, 1, *image.size))
        with suppress(posehub.NobodyError):
            rankings = [_score_other_photos(gallery, photo, query) for query in queries]
            reference, *first_matches = (next(iter(ranking)) for ranking in rankings)
            outcomes.append(
                [
                    (first == reference, rankings[0][reference] - rankings[0].get(first, 0) < SCORE_TOLERANCE)
                    for first in first_matches
                ]
            )
    (same, tied), (control_same, control_tied) = np.mean(outcomes, 0)
    return (
        f"of {len(outcomes)}, {same:.1%} have the same first match, and {tied:.1%} that or a tie;"
        f" a one-pixel crop gives {control_same:.1%} and {control_tied:.1%}"
    )
