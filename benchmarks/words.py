"""Search by text and by view, copies, naming by votes, and clusters: python benchmarks/words.py DATA"""

import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import batched, pairwise
from pathlib import Path

import click
import numpy as np
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import GroupKFold, cross_val_predict

import posehub
from posehub import geometry
from posehub.formats.thumbnails import encode_thumbnail, read_transform
from posehub.retrieval import gravity, views, voting
from posehub.retrieval.parts import PartMetric
from posehub.sources.listing import Caption
from posehub.storage import records
from posehub.storage.rows import IndexedPhoto
from posehub.storage.store import Store
from posehub.synthetic.sampling import build_axis_rotation

Rows = Iterator[tuple[str, str]]
WORDINGS = tomllib.loads(Path(__file__).with_name("wordings.toml").read_text("utf-8"))
TARGET_COVERAGE = 0.625  # of yoga82, which sets the confidence threshold
COPY_INTERVAL, TEXTURE_OPACITY = 20, 0.4  # in the large gallery
COPY_EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "half": lambda image: image.reduce(2),
    "mirrored": ImageOps.mirror,
    "grey": ImageOps.grayscale,
    "cropped": lambda image: ImageOps.crop(image, (image.width // 12, image.height // 25, image.width // 20, 0)),
    "posterized": lambda image: ImageOps.posterize(image, 4),
}


def open_photos(data_directory: Path, name: str) -> posehub.Gallery:
    """Open the class directories `name` of `data_directory`."""
    return posehub.open_gallery(data_directory / "photos" / name)


def measure_text(data_directory: Path) -> Rows:
    """Yield the fraction of the top five that have the class, for the queries of `wordings.toml`."""
    for name in ("everyday", "yoga82"):
        gallery = open_photos(data_directory, name)
        precisions = {
            label: np.mean([sum(m.label == label for m in gallery.search(text=text, top=5)) / 5 for text in texts])
            for label, texts in WORDINGS[name].items()
        }
        by_class = ", ".join(f"{label} {precision:.0%}" for label, precision in precisions.items())
        yield f"Text, {name}", f"{np.mean(list(precisions.values())):.1%} ({by_class})"
    phrases = WORDINGS["unrelated"]["phrases"]
    yield "Unrelated phrases ignored", f"{sum(not posehub.parse_text(p).understood for p in phrases)} of {len(phrases)}"


def measure_views(data_directory: Path) -> Rows:
    """Yield how often held-out motion capture, projected by a steep camera and lifted again, gets the right view."""
    rng = np.random.default_rng(0)
    poses = np.load(data_directory / "mocap" / "views_test.npz")["pose"][::4, 0] / 1000
    poses = gravity.remove_pitch(poses, gravity.estimate_pitch(poses))  # the file does not record its cameras
    for pitch in (-35, 0, 50, 70):
        viewed = np.array(
            [pose @ build_axis_rotation("y", rng.uniform(0, 360)) @ build_axis_rotation("x", pitch) for pose in poses]
        )
        xy = viewed[..., :2] / (1 + viewed[..., 2:] / 5) + rng.normal(0, 0.015, viewed[..., :2].shape)
        estimated = gravity.estimate_pitch(posehub.lifter().lift(posehub.Keypoints(xy, np.ones(xy.shape[:2]))).best)
        above, below = np.mean(estimated > views.MIN_ABOVE_PITCH), np.mean(estimated < views.MAX_BELOW_PITCH)
        error = np.median(np.abs(estimated - pitch))
        yield f"Camera at {pitch} degrees", f"above {above:.1%}, below {below:.1%}, median error {error:.1f} degrees"
    for name in ("everyday", "yoga82"):
        arrays = open_photos(data_directory, name).arrays()
        estimated = gravity.estimate_pitch(arrays.poses.best[arrays.person == 0])
        is_steep = (estimated > views.MIN_ABOVE_PITCH) | (estimated < views.MAX_BELOW_PITCH)
        yield f"Seen from above or below, {name}", f"{is_steep.mean():.1%}"


def _compute_distance_matrix(gallery: posehub.Gallery) -> tuple[np.ndarray, np.ndarray]:
    """Return the distances [N, N] between the main people of `gallery`, mirror images included, and their labels."""
    arrays, metric = gallery.arrays(), PartMetric(posehub.matcher(), "whole")
    is_main = arrays.person == 0
    embeddings = arrays.codes[is_main]
    mirrored = metric.embed(arrays.keypoints[is_main].mirrored(), arrays.poses[is_main].mirrored())
    rows = [metric.compute_distances(np.stack(pair), embeddings).min(0) for pair in zip(embeddings, mirrored)]
    return np.array(rows), arrays.labels[is_main]


def _collect_votes(distances: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return features [2, N, F] and correctness [2, N] of each person's vote, with their class and without it."""
    _, inverse, counts = np.unique(labels, return_inverse=True, return_counts=True)
    features, is_correct = [], []
    for leaves_class_out in (False, True):
        for index, label in enumerate(labels):
            order = np.argsort(distances[index])
            order = order[labels[order] != label if leaves_class_out else order != index][: voting.NEIGHBOUR_COUNT]
            class_sizes = counts[inverse[order]] - (labels[order] == label)
            among = distances[np.ix_(order, order)]
            winner, row = voting.compute_vote_features(
                distances[index, order], among.__getitem__, labels[order], class_sizes
            )
            features.append(row)
            is_correct.append(winner == label)
    return np.reshape(features, (2, len(labels), -1)), np.reshape(is_correct, (2, -1))


def _summarize_answers(is_answered: np.ndarray, is_correct: np.ndarray, photo_count: int) -> str:
    right, coverage = is_correct[0][is_answered[0]].mean(), is_answered[0].sum() / photo_count
    return f"right {right:.1%}, answers {coverage:.1%}, answers without the class {is_answered[1].mean():.1%}"


def measure_votes(data_directory: Path) -> Rows:
    """Yield the results of naming each photo by the others. For yoga82 the model is fitted out of fold, by class."""
    gallery = open_photos(data_directory, "yoga82")
    distances, labels = _compute_distance_matrix(gallery)
    (features, is_correct), photo_count = _collect_votes(distances, labels), gallery.report.photos
    inputs, targets, model = np.vstack(features), is_correct.ravel(), LogisticRegression()
    folds = list(GroupKFold(4).split(inputs, groups=np.tile(labels, 2)))
    confidence = cross_val_predict(model, inputs, targets, cv=folds, method="predict_proba")[:, 1].reshape(2, -1)
    yield "Naming, yoga82", _summarize_answers(confidence >= voting.MIN_CONFIDENCE, is_correct, photo_count)
    coefficients = np.append(model.fit(inputs, targets).coef_, model.intercept_).round(2).tolist()
    threshold = np.quantile(confidence[0], 1 - TARGET_COVERAGE * photo_count / len(labels))
    yield "Fitted", f"COEFFICIENTS = {tuple(coefficients)}, MIN_CONFIDENCE = {threshold:.2f}"
    gallery = open_photos(data_directory, "everyday")
    features, is_correct = _collect_votes(*_compute_distance_matrix(gallery))
    confidence = geometry.sigmoid(features @ voting.COEFFICIENTS[:-1] + voting.COEFFICIENTS[-1])
    yield "Naming, everyday", _summarize_answers(confidence >= voting.MIN_CONFIDENCE, is_correct, gallery.report.photos)


def measure_copies(data_directory: Path) -> Rows:
    """Yield the fraction of edited copies that a search folds, and how many distinct pictures are taken for copies."""
    photos = (
        sorted(data_directory.glob("photos/everyday/*/*"))[3::20]
        + sorted(data_directory.glob("photos/yoga82/*/*"))[3::190]
    )
    with tempfile.TemporaryDirectory() as directory:
        for index, photo in enumerate(photos):
            (subdirectory := Path(directory, "photos", str(index))).mkdir(parents=True)
            (image := posehub.read_photo(photo).image).save(subdirectory / "original.png")
            for name, edit in COPY_EDITS.items():
                edit(image).save(subdirectory / f"{name}.jpg")
        with posehub.open_gallery(Path(directory, "photos"), cache=Path(directory)) as gallery:
            folded_count = sum(len(gallery.search(photo, top=3)[0].copies) for photo in photos)
    yield "Copies folded into the first match", f"{folded_count} of {len(photos) * len(COPY_EDITS)}"
    for name, gallery in (
        ("figures", posehub.open_gallery("figures")),
        ("yoga82", open_photos(data_directory, "yoga82")),
    ):
        yield f"Groups of copies in {name}", str(len(posehub.cluster(gallery).copies))


def measure_clusters(data_directory: Path) -> Rows:
    """Yield the normalized mutual information between the default clusters and the classes."""
    for name in ("everyday", "yoga82"):
        clusters = posehub.cluster(open_photos(data_directory, name), find_copies=False).clusters
        pairs = [(cluster.index, Path(photo).parent.name) for cluster in clusters for photo in cluster.photos]
        yield f"Clusters, {name}", f"{len(clusters)} clusters, NMI {normalized_mutual_info_score(*zip(*pairs)):.2f}"


def _write_large_gallery(data_directory: Path, path: Path, person_count: int) -> posehub.Keypoints:
    """Write `person_count` jittered yoga82 people, of whom a fifth are in pairs. Return one of the pairs.

    Each thumbnail is the person's own, blended with a random texture. Its dozens of look-alikes are hard to tell from
    copies. Every `COPY_INTERVAL`th photo is a true copy of the one before it, at another size.
    """
    rng, source = np.random.default_rng(0), open_photos(data_directory, "yoga82")
    pool = source.arrays().keypoints.drop_optional_fields()
    jpegs = [jpeg for _, jpeg in sorted(source.get_thumbnails(source.store.get_state().ids.tolist()).items())]
    images, transforms = [posehub.read_photo(jpeg).image for jpeg in jpegs], list(map(read_transform, jpegs))
    texture = Image.fromarray(rng.integers(0, 255, (256, 256, 3), np.uint8)).resize((4096, 4096))
    indices, corners = rng.integers(len(pool), size=person_count), rng.integers(4096 - 256, size=(person_count, 2))
    for choices in (indices, corners):
        choices[COPY_INTERVAL - 1 :: COPY_INTERVAL] = choices[COPY_INTERVAL - 2 : -1 : COPY_INTERVAL]
    people = posehub.Keypoints(pool.xy[indices] + rng.normal(0, 2, (person_count, 19, 2)), pool.seen[indices])

    def pack_person(row: int) -> tuple[bytes, bytes]:
        image, (scale, shift), (x, y) = images[indices[row]], transforms[indices[row]], corners[row].tolist()
        image = Image.blend(image, texture.crop((x, y, x + image.width, y + image.height)), TEXTURE_OPACITY)
        factor = 2 if row % COPY_INTERVAL == COPY_INTERVAL - 1 else 1
        return records.pack(people[row]), encode_thumbnail(
            image.reduce(factor), scale / factor, np.divide(shift, factor)
        )

    starts = [row for row in range(person_count) if row % 10 != 1]
    with closing(Store(path, create=True)) as store:
        for batch in batched(pairwise([*starts, person_count]), 10_000):
            photos = [
                IndexedPhoto(
                    f"{start:08}", "-", Caption(str(start % 50)), people=list(map(pack_person, range(start, end)))
                )
                for start, end in batch
            ]
            store.write_photos("synthetic", "", photos)
    return people[:2]


def time_operations(gallery: posehub.Gallery, pair: posehub.Keypoints) -> Rows:
    """Yield the CPU time of each operation on a gallery from `_write_large_gallery`: the first time, and then again."""
    pose_maps = []
    operations: dict[str, Callable[[], object]] = {
        "prepare": gallery.prepare,
        "text": lambda: gallery.search(text="kneeling, both arms raised"),
        "photo": lambda: gallery.search(pair),
        "photo and text": lambda: gallery.search(pair, text="left arm raised"),
        "view": lambda: gallery.search(pair, view="side"),
        "pair": lambda: gallery.search(pair, pair=True),
        "describe": lambda: posehub.describe(pair, gallery),
        "cluster without copies": lambda: posehub.cluster(gallery, find_copies=False),
        "cluster": lambda: pose_maps.append(posehub.cluster(gallery)),
    }
    for name, operation in operations.items():
        clock = [time.process_time()]
        for _ in range(1 if name.startswith(("prepare", "cluster")) else 2):
            operation()
            clock.append(time.process_time())
        yield f"{len(gallery):,} people, {name}", ", then ".join(f"{taken:.3f} s" for taken in np.diff(clock))
    groups = [{int(pose_maps[0].photos[member]) for member in group} for group in pose_maps[0].copies]
    found_count = sum(
        row % COPY_INTERVAL == COPY_INTERVAL - 1 and row - 1 in group for group in groups for row in group
    )
    false_count = sum(len(group) - 1 for group in groups) - found_count
    yield "Copies in them", f"{found_count} of {len(gallery) // COPY_INTERVAL} found, and {false_count} false ones"


def measure_speed(data_directory: Path, person_count: int = 100_000) -> Rows:
    """Yield the rows of `time_operations` for `person_count` people."""
    with tempfile.TemporaryDirectory() as directory:
        pair = _write_large_gallery(data_directory, path := Path(directory, "large.posehub"), person_count)
        with posehub.open_gallery(path, cache=Path(directory)) as gallery:
            yield from time_operations(gallery, pair)


MEASURES = {
    "text": measure_text,
    "views": measure_views,
    "votes": measure_votes,
    "copies": measure_copies,
    "clusters": measure_clusters,
    "speed": measure_speed,
}


@click.command()
@click.argument("data_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", type=click.Choice(list(MEASURES)), multiple=True)
def main(data_directory: Path, only: tuple[str, ...]) -> None:
    """Print each figure on a line."""
    for name in only or MEASURES:
        for title, result in MEASURES[name](data_directory):
            print(f"{title}: {result}", flush=True)


if __name__ == "__main__":
    main()
