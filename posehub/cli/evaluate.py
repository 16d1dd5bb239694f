"""`posehub evaluate`."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from posehub.cli.options import (
    MethodSelection,
    angle_option,
    json_option,
    keypoint_options,
    method_options,
    mirror_option,
    part_option,
)
from posehub.cli.output import escape_control_characters, print_json, print_message
from posehub.errors import InputError
from posehub.files import atomic_write
from posehub.methods import Lifter, Matcher, registry, validation

if TYPE_CHECKING:
    from posehub.evaluation import Failure, Result
    from posehub.gallery import Gallery
    from posehub.retrieval import Options

_FILE = click.Path(dir_okay=False, path_type=Path)
_CLASS_HEADER = "accuracy  95% interval  precision  recall    mAP  ms/query"
_CAMERA_HEADER = "   Hit@1  (chance)   Hit@5  (chance)  gap, mm"


def _format_row(title: str, row: dict[str, Any]) -> str:
    if "hit1" in row:
        metrics = "".join(f"{row[f'hit{k}']:8.1%}  ({row[f'chance{k}']:6.1%})" for k in (1, 5))
        metrics += f"{row['gap_mm'] or '-':>9}"
    else:
        low, high = row["interval"]
        metrics = f"{row['accuracy']:8.1%}  {low:6.1%}-{high:<6.1%}{row['precision']:10.1%}{row['recall']:8.1%}"
        metrics += f"{row['map']:7.1%}{row['ms_per_query']:10.1f}"
    paired = "" if row["p_value"] is None else f"  {100 * row['difference']:+5.1f} points, p = {row['p_value']:.3f}"
    return escape_control_characters(f"{title + ' (default)' * row['default']:32}{metrics}{paired}")


def _select_pairs(selection: MethodSelection, options: "Options") -> list[tuple[Lifter, Matcher]]:
    """Return the compatible pairs of the methods in `choices`. A kind that was not named gives all its methods."""
    lifters, matchers = (
        [selection.create_method(kind, spec) for spec in selection.specs[kind] or registry.get_registry().methods[kind]]
        for kind in ("lifter", "matcher")
    )
    for lifter in lifters if selection.specs["lifter"] else ():
        options.check_lifter(lifter)
    pairs = validation.list_compatible_pairs(list(filter(options.supports_lifter, lifters)), matchers)
    default = registry.DEFAULTS["lifter"], registry.DEFAULTS["matcher"]
    return sorted(pairs, key=lambda pair: (pair[0].spec, pair[1].spec) != default)


def _run_combinations(
    selection: MethodSelection,
    open_source: Callable[..., "Gallery"],
    run_protocol: Callable[..., Any],
    options: "Options",
) -> Iterator["Result | Failure"]:
    """Yield the result of `run_protocol` for each detector and pair, tested against the default combination."""
    from posehub.evaluation import Result

    pairs, default, baseline = _select_pairs(selection, options), registry.detector(None, selection.device), None
    for detector in dict.fromkeys(
        selection.create_method("detector", spec) for spec in selection.specs["detector"] or [""]
    ):
        if detector.spec != default.spec and baseline is None:
            [result] = run_protocol(open_source(detector=default), registry.list_combinations()[:1], options)
            baseline = result if isinstance(result, Result) else None
        gallery = open_source(detector=detector)
        yield from run_protocol(gallery, pairs, options, baseline=None if detector.spec == default.spec else baseline)


def _create_table_writer(file: Path) -> Callable[[list[dict[str, Any]]], object]:
    from posehub.formats.tables import format_csv, format_markdown

    if not (serialize := {".csv": format_csv, ".md": format_markdown}.get(file.suffix.lower())):
        raise InputError(f"a table's name must end in .csv or .md, unlike {file.name}")
    if not file.expanduser().parent.is_dir():
        raise InputError(f"there is no directory {file.parent} to write {file.name} in")

    def write_table(rows: list[dict[str, Any]]) -> None:
        with atomic_write(file) as temporary:
            temporary.write_bytes(serialize(rows).encode(errors="replace"))

    return write_table


@click.command()
@click.argument("source", metavar="GALLERY")
@click.option("--cameras", is_flag=True, help="Find the same instant from another camera, in TAKE/CAMERA/INSTANT.")
@click.option("--table", "tables", multiple=True, type=_FILE, help="Write the table to this .csv or .md; repeatable.")
@click.option("--answers", type=_FILE, help="Write each query's answer to this .csv or .md.")
@click.option("--confusion", type=click.Path(file_okay=False, path_type=Path), help="Write confusion matrices here.")
@click.option("--greyscale", is_flag=True, help="Query with greyscale copies.")
@mirror_option
@part_option
@angle_option
@keypoint_options
@json_option
@method_options("detector", "lifter", "matcher", repeat=True)
def evaluate(
    selection: MethodSelection,
    source: str,
    cameras: bool,
    tables: tuple[Path, ...],
    answers: Path | None,
    confusion: Path | None,
    greyscale: bool,
    as_json: bool,
    layout: tuple[str, ...],
    size: tuple[int, int] | None,
    **options: Any,
) -> None:
    """Score every combination on labelled photos, or across cameras. --detector, --lifter and --matcher repeat."""
    from posehub import evaluation
    from posehub.formats.charts import draw_confusion
    from posehub.formats.drawing import save_image
    from posehub.inference.inputs import check_output_is_not_input
    from posehub.retrieval import Options

    if cameras and (greyscale or confusion):
        raise click.UsageError("--greyscale and --confusion are for class directories, not for --cameras")
    for file in (*tables, answers):
        check_output_is_not_input(file, source)
    table_writers, answer_writer = list(map(_create_table_writer, tables)), answers and _create_table_writer(answers)
    run_protocol = evaluation.evaluate_cameras if cameras else partial(evaluation.evaluate, greyscale=greyscale)
    rows, answer_rows = [], []
    open_source = partial(selection.open_gallery, source, layout=layout, size=size)
    for result in _run_combinations(selection, open_source, run_protocol, Options(**options)):
        rows.append(row := result.as_dict())
        if as_json:
            print_json(row)
        elif len(rows) == 1:
            click.echo(f"{'':32}{_CAMERA_HEADER if cameras else _CLASS_HEADER}  against the default")
        if isinstance(result, evaluation.Failure):
            print_message(f"Error: {result.title}: {result.error}")
            continue
        if not as_json:
            click.echo(_format_row(result.title, row))
        if answer_writer:
            answer_rows += [{"combination": result.title} | answer for answer in result.each_query()]
        if confusion and isinstance(result, evaluation.Evaluation):
            confusion.mkdir(parents=True, exist_ok=True)
            file = confusion / f"{re.sub(r'[^A-Za-z0-9_=.]+', '-', result.title)}.png"
            save_image(draw_confusion(result.confusion, result.classes, result.title), file)
    if count := next((row["near_duplicates"] for row in rows if "near_duplicates" in row), 0):
        first = next(row for row in rows if "accuracy" in row)["accuracy_without_duplicates"]
        print_message(
            f"{count} photos have a near-duplicate. If those cannot answer, the first row's accuracy is {first:.1%}."
        )
    for write_table in table_writers:
        write_table(rows)
    if answer_writer:
        answer_writer(answer_rows)
    if any("error" in row for row in rows):
        raise SystemExit(1)
