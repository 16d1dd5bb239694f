"""`posehub estimate`."""

import json
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from posehub import skeleton
from posehub.cli.options import MethodSelection, json_option, keypoint_options, method_options, time_option
from posehub.cli.output import escape_control_characters, print_json, process_queries
from posehub.methods import validation
from posehub.structures import Keypoints

if TYPE_CHECKING:
    from posehub.inference import QueryInput


def _round_to_list(array: np.ndarray, digits: int) -> list[Any]:
    return array.astype(float).round(digits).tolist()


@click.command()
@click.argument("photos", nargs=-1, required=True)
@click.option("--coco", is_flag=True, help="Print the keypoints of all the photos as one COCO keypoint JSON.")
@time_option
@keypoint_options
@json_option
@method_options("detector", "lifter")
def estimate(
    selection: MethodSelection,
    photos: tuple[str, ...],
    coco: bool,
    time: float | None,
    as_json: bool,
    **keypoint_arguments: Any,
) -> None:
    """Print the keypoints and 3D pose of each person, the main one first."""
    from posehub.formats import write_coco
    from posehub.formats.keypoints import KeypointOptions
    from posehub.inference import detect

    if coco and as_json:
        raise click.UsageError("choose one of --coco and --json")
    people_by_name: dict[str, Keypoints] = {}
    sizes, first_sources = {}, dict[str, str]()

    def estimate_query(source: str, query: "QueryInput") -> None:
        name, people = query.name, detect(query, selection.create_method("detector"))
        if coco:
            if first_sources.setdefault(name, source) != source:  # two keypoint files use one id
                name = f"{source}/{name}"
            people_by_name[name] = Keypoints(people.xy, people.seen, people.box, people.sharpness)
            if query.size:
                sizes[name] = query.size
            return
        poses = validation.lift(selection.create_method("lifter"), people)
        keypoints = np.dstack([people.xy, people.seen])
        rows = list(zip(_round_to_list(people.bounds, 2), _round_to_list(keypoints, 3), _round_to_list(poses.best, 4)))
        if as_json:
            return print_json({"photo": name, "people": [dict(zip(("box", "keypoints", "pose"), row)) for row in rows]})
        click.echo(escape_control_characters(f"{name}: {len(people)} found"))
        for index, (box, points, pose) in enumerate(rows):
            click.echo(f"  person {index}, box {box}\n{'':18}      x       y  seen   x (m)   y (m)   z (m)")
            for joint, (x, y, seen), position in zip(skeleton.NAMES, points, pose):
                click.echo(f"    {joint:14}{x:7.1f} {y:7.1f}  {seen:.2f} {' '.join(f'{v:7.3f}' for v in position)}")

    failed = process_queries(photos, estimate_query, as_json, time, KeypointOptions(**keypoint_arguments))
    if coco:
        click.echo(json.dumps(write_coco(people_by_name, sizes)))
    if failed:
        raise SystemExit(1)
