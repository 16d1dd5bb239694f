"""Limits on what users can reach. By default, Gradio fetches the URLs that they send."""

import ipaddress
import re
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
from gradio_client import utils as client_utils
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

REFUSAL = "Upload the photo itself; this app does not fetch addresses or open paths."
_PROXY_HEADERS = ("x-forwarded", "forwarded", "x-real-ip", "via", "cf-connecting-ip", "true-client-ip", "x-client-ip")
_ALLOWED_ROUTES = {
    "GET": re.compile(
        r"/?|/(config/?|theme\.css|favicon\.ico|robots\.txt|manifest\.json|(assets|static|svelte)/.+)"
        r"|/gradio_api/(info/?|openapi\.json|app_id/?|startup-events|upload_progress|heartbeat/[^/]+"
        r"|queue/(data|status)|call/.+)"
    ),
    "POST": re.compile(r"/gradio_api/(upload|queue/join|cancel|reset/?|(call|run)/.+)"),
}


def is_loopback(host: str | None) -> bool:
    """Whether the name or address `host` refers to this machine."""
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def is_local(request: Any) -> bool:
    """Whether `request` comes from a client on this machine, and not through a proxy, a tunnel or another site."""
    if isinstance(request, gr.Request):
        request = request.request  # Starlette's
    if not request or not request.client or any(name.startswith(_PROXY_HEADERS) for name in request.headers):
        return False
    # A proxy that adds no header and rewrites Host still passes on the address of the page that the browser shows.
    urls = [f"//{request.headers.get('host', '')}"]
    urls += [request.headers[name] for name in ("origin", "referer") if name in request.headers]
    _, port = request.scope["server"]
    with suppress(ValueError):
        hosts = [(url.hostname, url.port or 80) for url in map(urlsplit, urls)]
        return is_loopback(request.client.host) and all(is_loopback(name) and number == port for name, number in hosts)
    return False


class UploadOnlyBlocks(gr.Blocks):
    """Blocks whose events take only uploaded files."""

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *args: Any, **kwargs: Any) -> Any:
        def check_file(file: dict[str, Any]) -> None:
            if client_utils.is_http_url_like(file["path"]) or not client_utils.is_file_obj_with_meta(file):
                raise gr.Error(REFUSAL, print_exception=False)

        client_utils.traverse(inputs, check_file, lambda value: isinstance(value, dict) and "path" in value)
        return await super().preprocess_data(block_fn, inputs, *args, **kwargs)


class RouteAllowlistMiddleware:
    """Refuses each of Gradio's routes that the page and the API do not need, including any that a release adds."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self.app
        if scope["type"] == "websocket":
            app = WebSocketClose()
        elif scope["type"] == "http":
            path = scope["path"].removeprefix(scope.get("root_path", ""))
            allowed = _ALLOWED_ROUTES.get("GET" if scope["method"] == "HEAD" else scope["method"])
            if re.search(r"/proxy=|/file[=/]\s*https?:", path, re.IGNORECASE):
                app = PlainTextResponse(REFUSAL, 403)
            elif not (allowed and allowed.fullmatch(path)):
                app = PlainTextResponse("This app does not serve that route.", 403)
        await app(scope, receive, send)
