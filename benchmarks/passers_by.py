"""How often a passer-by is the first match, with and without the ranking's clarity term.

A passer-by is anybody but a photo's main person who is under half that person's size. Each photo's main person
queries the other photos.
"""

from dataclasses import replace

import click
import numpy as np

import posehub
from posehub.gallery.snapshot import Snapshot
from posehub.retrieval.clarity import measure_size
from posehub.retrieval.query import Options, Query
from posehub.retrieval.ranking import rank_people


def measure_matcher(gallery: posehub.Gallery, matcher: str) -> str:
    """Return a line of counts for `matcher`, each as "without clarity -> with clarity"."""
    pipeline, arrays = gallery.create_pipeline(matcher=matcher), gallery.arrays(matcher=matcher)
    snapshot: Snapshot = gallery.run_with_snapshot(pipeline, lambda current: current)
    descriptors, sizes = snapshot.index.descriptors, measure_size(arrays.keypoints)
    main_rows = {photo: row for row, photo in enumerate(arrays.photos) if arrays.person[row] == 0}
    main_of = np.array([main_rows[photo] for photo in arrays.photos])
    variants = replace(descriptors, clarity=np.ones(len(descriptors))), descriptors
    query_rows, first_rows = [], []
    for photo, row in main_rows.items():
        try:
            query = Query(arrays.keypoints[row], pipeline, Options())
        except posehub.NobodyError:
            continue
        embeddings = snapshot.get_embeddings(query.metric, slice(None))
        rankings = (rank_people(query, embeddings, variant).indices for variant in variants)
        first_rows.append([indices[arrays.photos[indices] != photo][0] for indices in rankings])
        query_rows.append([row])
    first, expected = np.array(first_rows), arrays.labels[np.array(query_rows)]
    counts = {
        "passer-by first": (sizes < sizes[main_of] / 2)[first],
        "any other person first": arrays.person[first] > 0,
        "first has the query's label": arrays.labels[first] == expected,
    }
    cells = (f"{name} {values[:, 0].sum()} -> {values[:, 1].sum()}" for name, values in counts.items())
    return f"{matcher}, {len(first)} queries: {'; '.join(cells)}"


@click.command()
@click.argument("source")
@click.option("--matcher", "matchers", multiple=True, default=["blend"], help="Repeatable.")
def main(source: str, matchers: tuple[str, ...]) -> None:
    gallery = posehub.open_gallery(source)
    for matcher in matchers:
        print(measure_matcher(gallery, matcher), flush=True)


if __name__ == "__main__":
    main()
