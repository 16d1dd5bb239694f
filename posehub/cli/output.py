"""Prints results to standard output, and messages to standard error."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from posehub.errors import InputError, PhotoError
from posehub.methods import registry

if TYPE_CHECKING:
    from posehub.formats.keypoints import KeypointOptions
    from posehub.inference import QueryInput

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp")


def escape_control_characters(text: object) -> str:
    """Return `text` with unprintable characters escaped, so that user-supplied text is safe for a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def print_message(text: object) -> None:
    """Print `text`, escaped, to standard error."""
    click.echo(escape_control_characters(text), err=True)


def print_json(record: dict[str, Any]) -> None:
    """Print `record` as one line of JSON."""
    click.echo(json.dumps(record))


def print_plugin_warnings() -> None:
    """Print a warning for each plugin that failed to load."""
    for problem in registry.get_registry().problems:
        print_message(f"Warning: {problem}")


def check_image_path(output: Path | None, *inputs: str) -> None:
    """Raise an error if `output` has no image suffix, or is one of `inputs`. Call it before any slow work."""
    from posehub.inference.inputs import check_output_is_not_input

    if output and output.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(f"the image {output.name} must end in one of {', '.join(IMAGE_SUFFIXES)}")
    check_output_is_not_input(output, *inputs)


def process_queries(
    sources: Sequence[str],
    process: Callable[[str, "QueryInput"], None],
    as_json: bool,
    time: float | None,
    options: "KeypointOptions",
) -> bool:
    """Call `process(source, query)` for each image in `sources`, continuing after errors. Return whether any failed."""
    from posehub.inference import load_queries

    errors = []

    def report_error(name: str, error: PhotoError) -> None:
        errors.append(error)
        print_message(f"Error: {name}: {error.reason}")
        if as_json:
            print_json({"photo": name, "error": error.reason})

    for source in sources:
        try:
            queries = load_queries(source, time=time, options=options)
        except PhotoError as error:
            queries = [error]
        for query in queries:
            if isinstance(query, PhotoError):
                report_error(query.photo, query)
                continue
            try:
                process(source, query)
            except PhotoError as error:
                report_error(query.name, error)
    return bool(errors)
