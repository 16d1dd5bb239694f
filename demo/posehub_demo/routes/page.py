"""The mount point of the page's own routes, and the configuration that its scripts start from."""

from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route, Router
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

import posehub
from posehub import formats, skeleton, synthetic
from posehub.media import MAX_BYTES
from posehub.methods import Method, get_registry, list_combinations
from posehub.retrieval import MAX_TEXT_LENGTH, MIN_MATCH_SCORE
from posehub.sources import BUILTIN_SOURCES
from posehub_demo.context import AppContext
from posehub_demo.routes.actions import HEADERS, ActionRoutes
from posehub_demo.serialization import encode_image, serialize_array
from posehub_demo.sessions import galleries, session
from posehub_demo.tabs import queries, search

PREFIX = "/posehub"


@cache
def _encode_examples() -> list[str]:
    return [encode_image(posehub.read_photo(content).image.reduce(3)) for content in synthetic.read_example_images()]


def _describe_method(method: type[Method], default: Method) -> dict[str, Any]:
    """Return what the page needs to offer `method`. If it is the app's `default`, that gives the initial settings."""
    settings = {
        name: {
            "value": getattr(default, name) if method.name == default.name else setting.default,
            "is_integer": type(setting.default) is int,
            "help": setting.help,
            "choices": list(setting.choices),
            "min": setting.low,
            "max": setting.high,
        }
        for name, setting in method.get_settings().items()
    }
    return {
        "summary": method.get_summary(),
        "settings": settings,
        "outputs_3d": getattr(method, "gives_3d", False),
        "ignores_mirroring": "mirror" in method.invariances,
    }


def build_page_config(app: AppContext) -> dict[str, Any]:
    """Return the installed methods, the galleries, the skeleton and the limits, as JSON data."""
    methods = {
        kind: {name: _describe_method(method, default) for name, method in get_registry().methods[kind].items()}
        for kind, default in app.default_methods.items()
    }
    return {
        "version": version("posehub"),
        "methods": methods,
        "default_methods": {kind: method.name for kind, method in app.default_methods.items()},
        "combinations": list_combinations(),
        "galleries": app.gallery_names,
        "initial_source": "example-0" if app.gallery_names[0] in BUILTIN_SOURCES else queries.GALLERY_SAMPLE_ID,
        "examples": _encode_examples(),
        "neutral_pose": serialize_array(queries.create_neutral_pose()),
        "joint_names": skeleton.NAMES,
        "limbs": skeleton.LIMBS,
        "links": [[*link, formats.SIDE_COLORS[formats.get_link_side(link)]] for link in skeleton.LINKS],
        "parts": list(skeleton.PARTS),
        "min_match_score": MIN_MATCH_SCORE,
        "max_text_length": MAX_TEXT_LENGTH,
        "max_matches": search.MAX_MATCHES,
        "max_upload_bytes": MAX_BYTES,
        "max_gallery_bytes": galleries.MAX_BYTES,
        "max_gallery_photos": galleries.MAX_PHOTOS,
        "idle_minutes": session.IDLE_TIMEOUT_SECONDS // 60,
    }


class _RevalidatedStaticFiles(StaticFiles):
    """Static files that browsers revalidate on each load, so that an upgrade never mixes old and new modules."""

    def file_response(self, *arguments: Any, **options: Any) -> Response:
        response = super().file_response(*arguments, **options)
        response.headers["Cache-Control"] = "no-cache"
        if response.headers.get("Content-Type", "").startswith("text/plain"):  # Windows may map .js to that
            response.headers["Content-Type"] = "text/javascript"
        return response


class PageRoutesMiddleware:
    """Serves the paths below PREFIX from `context`, and passes all others on to Gradio's `app`."""

    def __init__(self, app: ASGIApp, context: AppContext) -> None:
        def get_config(request: Request) -> Response:
            return JSONResponse(build_page_config(context), headers=HEADERS)

        static_files = _RevalidatedStaticFiles(directory=str(files("posehub_demo") / "static"))
        routes = [Route("/config", get_config), Mount("/static", static_files), *ActionRoutes(context).get_routes()]
        self._app, self._router = app, Router([Mount(PREFIX, routes=routes)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        is_page_route = scope["type"] == "http" and path.startswith(f"{PREFIX}/")
        await (self._router if is_page_route else self._app)(scope, receive, send)
