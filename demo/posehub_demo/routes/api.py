"""The public endpoints `/search` and `/compare`, which run in Gradio's queue."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gradio as gr

import posehub
from posehub import skeleton
from posehub.inference import QueryInput, load_query
from posehub.methods import get_registry
from posehub.retrieval import ANGLES
from posehub_demo.context import AppContext
from posehub_demo.routes.security import is_local
from posehub_demo.serialization import encode_image, format_error, serialize_matches


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Raise each PoseHubError as a Gradio error, whose message is HTML."""
    try:
        yield
    except posehub.PoseHubError as error:
        raise gr.Error(html.escape(format_error(error)), print_exception=False) from error


def _read_upload(path: str) -> QueryInput:
    if not path:
        raise posehub.InputError("send a photo")
    return load_query(path, Path(path).name)


def _create_file_input() -> gr.Image:
    """Return an image input that passes on the path of the unmodified file, for PoseHub's own reader."""
    image = gr.Image(type="filepath", image_mode=None)
    image.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]
    return image


def add_api(app: AppContext) -> None:
    """Add the endpoints, on the galleries and methods of `app`, to the Blocks that are being built."""

    def search(
        photo: str,
        gallery: str,
        lifter: str,
        matcher: str,
        top: int,
        person: int,
        mirror: bool,
        part: str,
        angle: str,
        request: gr.Request,
    ) -> Any:
        """Find the people in a gallery whose pose is nearest to that of the person in a photo."""
        with _translate_errors():
            query = _read_upload(photo)
            methods = app.create_method("lifter", lifter), app.create_method("matcher", matcher)
            matches = app.get_gallery(gallery).search(
                query, *methods, top, person=person, mirror=mirror, part=part, angle=angle
            )
        return {"photo": query.name, "matches": serialize_matches(matches, app.show_paths and is_local(request))}

    def compare(
        mine: str,
        reference: str,
        lifter: str,
        matcher: str,
        person: int,
        reference_person: int,
        mirror: bool,
        part: str,
    ) -> Any:
        """Score the pose in one photo against that in a reference, and list the corrections."""
        with _translate_errors():
            result = posehub.compare(
                _read_upload(mine),
                _read_upload(reference),
                app.create_method("lifter", lifter),
                app.create_method("matcher", matcher),
                person=person,
                reference_person=reference_person,
                mirror=mirror,
                part=part,
                detector=app.detector,
            )
        return result.as_dict() | {"overlay": encode_image(result.overlay())}

    with gr.Row(visible=False):
        photo, reference = _create_file_input(), _create_file_input()
        gallery = gr.Dropdown(app.gallery_names, value=app.gallery_names[0])
        methods = [
            gr.Dropdown(list(get_registry().methods[kind]), value=app.default_methods[kind].name)
            for kind in ("lifter", "matcher")
        ]
        top = gr.Number(12, precision=0, minimum=1, maximum=100)
        person, reference_person = (gr.Number(0, precision=0, minimum=0) for _ in range(2))
        mirror, part = gr.Checkbox(True), gr.Dropdown(list(skeleton.PARTS), value="whole")
        angle = gr.Dropdown(list(ANGLES), value="any")
        for name, function, inputs in (
            ("search", search, [photo, gallery, *methods, top, person, mirror, part, angle]),
            ("compare", compare, [photo, reference, *methods, person, reference_person, mirror, part]),
        ):
            gr.Button().click(function, inputs, gr.JSON(), api_name=name, concurrency_id="api")
