"""The figures on real photos that `posehub evaluate` does not give: python benchmarks/photos.py DATA"""

import itertools
import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
from PIL import ImageOps

import posehub
from posehub import skeleton
from posehub.skeleton import Joint
from posehub.synthetic.pose_templates import CLASS_TEMPLATES
from posehub.training.photos import iter_labelled_photos

Metrics = dict[str, float]


def measure_pck(data: Path, detector: posehub.Detector, lifters: Iterable[posehub.Lifter]) -> Metrics:
    """Return the PCK on the LSP test photos, without given boxes, of the detector and of each lifter's `.xy`."""
    pairs = [
        pair for pair in iter_labelled_photos(data / "keypoints" / "test.zip") if pair[1]["file"].startswith("lsp")
    ]
    found = detector.detect_many([image for image, _ in pairs])
    truth = np.array([row["people"][0]["keypoints"] for (_, row), people in zip(pairs, found) if len(people)])
    people = posehub.Keypoints.join([people[:1] for people in found])
    radius = 0.2 * np.linalg.norm(truth[:, Joint.LEFT_SHOULDER, :2] - truth[:, Joint.RIGHT_HIP, :2], axis=1)

    def compute_pck(xy: np.ndarray) -> float:
        near = np.linalg.norm(xy - truth[..., :2], axis=-1) <= radius[:, None]
        return near[:, skeleton.LIMB_JOINTS].sum() / (len(pairs) * len(skeleton.LIMB_JOINTS))

    return {"detector": compute_pck(people.xy)} | {
        lifter.name: compute_pck(lifter.lift(people).xy) for lifter in lifters
    }


def measure_detection_rates(data: Path, detector: posehub.Detector) -> Metrics:
    """Return the fraction of photos in which a person is detected, in yoga82 and in photos without people."""
    yoga = posehub.open_gallery(data / "photos" / "yoga82", detector=detector).store.list_labelled_photos()
    empty = detector.detect_many([posehub.read_photo(file).image for file in (data / "nobody").iterdir()])
    return {"yoga82": np.mean([key is not None for _, _, key in yoga]), "nobody": np.mean([len(p) > 0 for p in empty])}


def measure_copy_recall(directory: Path, detector: posehub.Detector, count: int = 200) -> Metrics:
    """Return the fraction of altered copies, of about `count` photos, that find their original in the top 3."""
    gallery, photos = (
        posehub.open_gallery(directory, detector=detector),
        sorted(directory.absolute().resolve().glob("*/*")),
    )

    def finds_original(photo: Path, change: object) -> bool:
        try:
            matches = gallery.search(change(posehub.read_photo(photo).image), top=3)
        except posehub.NobodyError:
            return False
        return any(photo.samefile(match.photo) for match in matches)

    changes = {"mirrored": ImageOps.mirror, "half size": lambda image: image.reduce(2), "greyscale": ImageOps.grayscale}
    return {
        name: np.mean([finds_original(p, change) for p in photos[:: len(photos) // count]])
        for name, change in changes.items()
    }


def measure_ablations(directory: Path, detector: posehub.Detector) -> Metrics:
    """Return the default's accuracy: unchanged, with greyscale queries, without geometry and without features."""
    gallery, lifter = posehub.open_gallery(directory, detector=detector), posehub.lifter()

    def compute_accuracy(greyscale: bool = False, **settings: float) -> float:
        [result] = posehub.evaluate(gallery, [(lifter, posehub.matcher(**settings))], greyscale=greyscale)
        return result.as_dict()["accuracy"]

    return {
        "default": compute_accuracy(),
        "greyscale": compute_accuracy(True),
        "no geometry": compute_accuracy(geometry=0),
        "no features": compute_accuracy(features=0),
    }


def measure_street_fashion(everyday: Path, detector: posehub.Detector) -> Metrics:
    """Return the accuracy among the street fashion photos alone, which share a style."""
    gallery, hits = posehub.open_gallery(everyday, detector=detector), []
    for photo in everyday.glob("*/street_fashion_*"):
        others = (
            m
            for m in gallery.search(photo, top=1000, keep_copies=True)
            if "street_fashion_" in m.photo and not photo.samefile(m.photo)
        )
        hits.append(next(others).label == photo.parent.name)
    return {"street fashion": np.mean(hits)}


def measure_export_recall(everyday: Path, detector: posehub.Detector) -> Metrics:
    """Return the fraction of exported poses that find their own photo in the top 3."""
    gallery, found = posehub.open_gallery(everyday, detector=detector), {".json": [], ".png": []}
    with tempfile.TemporaryDirectory() as temporary_directory:
        for photo, suffix in itertools.product(sorted(everyday.glob("*/*")), found):
            found[suffix].append(False)
            with suppress(posehub.NobodyError):
                posehub.export(photo, file := Path(temporary_directory) / f"pose{suffix}", person=0, detector=detector)
                query = posehub.read_keypoints(file)[file.name] if suffix == ".json" else file
                found[suffix][-1] = any(photo.samefile(match.photo) for match in gallery.search(query, top=3))
    return {suffix: np.mean(hits) for suffix, hits in found.items()}


def measure_bare_keypoints(directory: Path, detector: posehub.Detector) -> Metrics:
    """Return the accuracy from bare keypoints: all 19, and COCO's 17 with the other two filled in."""
    arrays, accuracies = posehub.open_gallery(directory, detector=detector).arrays(), {}
    rows = np.flatnonzero(arrays.person == 0)
    document = posehub.write_coco({str(arrays.photos[row]): arrays.keypoints[row] for row in rows})
    with tempfile.TemporaryDirectory() as temporary_directory:
        for name in ("our 19", "COCO's 17"):
            (file := Path(temporary_directory) / "people.json").write_text(json.dumps(document))
            [result] = posehub.evaluate(posehub.open_gallery(file, cache=Path(temporary_directory)), [("mdn", "blend")])
            accuracies[name] = result.is_correct.mean()
            for annotation in document["annotations"]:
                annotation["extra_keypoints"] = []
    return accuracies


def measure_figure_accuracy(everyday: Path, detector: posehub.Detector) -> Metrics:
    """Return the fraction of photos of the eight classes whose first labelled figure has their class."""
    gallery, hits = posehub.open_gallery("figures", detector=detector), {}
    for photo in (photo for name in CLASS_TEMPLATES for photo in (everyday / name).iterdir()):
        try:
            answer = next(match.label for match in gallery.search(photo, top=400, keep_copies=True) if match.label)
        except (posehub.NobodyError, StopIteration):
            answer = None
        hits.setdefault(photo.parent.name, []).append(answer == photo.parent.name)
    return {"all": np.mean([hit for class_hits in hits.values() for hit in class_hits])} | {
        n: np.mean(class_hits) for n, class_hits in hits.items()
    }


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, help="Only the measures whose names start so.")
@click.option("--detector", "spec", help="NAME@WEIGHTS")
@click.option("--lifter", "lifters", multiple=True, default=["mdn", "diffpose"], help="Whose PCK to measure.")
@click.option("--float32", is_flag=True, help="Without int8.")
def main(data: Path, only: tuple[str, ...], spec: str | None, lifters: tuple[str, ...], float32: bool) -> None:
    detector = posehub.detector(spec, **{"int8": False} if float32 else {})
    everyday, yoga = data / "photos" / "everyday", data / "photos" / "yoga82"
    measures = {
        "PCK": lambda: measure_pck(data, detector, map(posehub.lifter, lifters)),
        "somebody found": lambda: measure_detection_rates(data, detector),
        "copies, everyday": lambda: measure_copy_recall(everyday, detector),
        "copies, yoga82": lambda: measure_copy_recall(yoga, detector),
        "accuracy, everyday": lambda: (
            measure_ablations(everyday, detector) | measure_street_fashion(everyday, detector)
        ),
        "accuracy, yoga82": lambda: measure_ablations(yoga, detector),
        "bare, everyday": lambda: measure_bare_keypoints(everyday, detector),
        "bare, yoga82": lambda: measure_bare_keypoints(yoga, detector),
        "exports": lambda: measure_export_recall(everyday, detector),
        "figures": lambda: measure_figure_accuracy(everyday, detector),
    }
    for name, measure in measures.items():
        if name.startswith(only or ""):
            print(
                f"{name:20}", "  ".join(f"{label} {fraction:.1%}" for label, fraction in measure().items()), flush=True
            )


if __name__ == "__main__":
    main()
