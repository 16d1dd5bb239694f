"""`posehub cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from posehub.cli.options import MethodSelection, json_option, keypoint_options, method_options
from posehub.cli.output import check_image_path, escape_control_characters, print_json
from posehub.errors import MethodError

if TYPE_CHECKING:
    from PIL.Image import Image

    from posehub.gallery import Gallery, PoseMap

LISTED_PHOTO_COUNT = 3  # of each cluster, without --json


def _draw_cluster_sheet(gallery: "Gallery", pose_map: "PoseMap") -> "Image":
    """Draw a row for each cluster, with its most typical members and its description."""
    import textwrap

    from posehub.formats.charts import SHEET_COLUMNS, draw_sheet
    from posehub.media import read_photo

    rows = []
    for group in pose_map.clusters:
        ids = pose_map.ids[group.members[:SHEET_COLUMNS]].tolist()
        thumbnails = gallery.get_thumbnails(ids)
        captions = textwrap.wrap(f"{group.index} ({len(group.photos)}): {group.description}", 28) + [""] * len(ids)
        rows.append(
            [(read_photo(thumbnails[key], "a thumbnail").image, caption) for key, caption in zip(ids, captions)]
        )
    return draw_sheet(rows)


@click.command()
@click.argument("source", metavar="GALLERY")
@click.option(
    "--clusters",
    "cluster_count",
    type=click.IntRange(1, 1000),
    help="How many; by default the square root of the number of photos, and at most 64.",
)
@click.option("--sheet", type=click.Path(dir_okay=False, path_type=Path), help="Draw the clusters in this picture.")
@keypoint_options
@json_option
@method_options("detector", "lifter")
def cluster(
    selection: MethodSelection,
    source: str,
    cluster_count: int | None,
    sheet: Path | None,
    layout: tuple[str, ...],
    size: tuple[int, int] | None,
    as_json: bool,
) -> None:
    """Group a gallery's photos by the pose of their main person, and describe each group."""
    from posehub.formats.drawing import save_image
    from posehub.gallery import cluster as cluster_gallery

    check_image_path(sheet)
    lifter = selection.create_method("lifter")
    if not lifter.gives_3d:
        raise MethodError(f"cluster needs 3D poses, and the lifter {lifter.name} gives none")
    gallery = selection.open_gallery(source, layout=layout, size=size)
    pose_map = cluster_gallery(gallery, cluster_count, lifter, find_copies=False)
    for group in pose_map.clusters:
        if as_json:
            print_json({"cluster": group.index, "description": group.description, "photos": group.photos})
            continue
        click.echo(f"{group.index:4}  {group.description} ({len(group.photos):,} photo{'s' * (len(group.photos) > 1)})")
        for photo in group.photos[:LISTED_PHOTO_COUNT]:
            click.echo(escape_control_characters(f"      {photo}"))
    if sheet:
        save_image(_draw_cluster_sheet(gallery, pose_map), sheet)
