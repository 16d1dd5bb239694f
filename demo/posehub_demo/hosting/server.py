"""Building the Gradio app, and serving it."""

import os
import signal
import sys
import threading
from collections.abc import Mapping
from contextlib import redirect_stdout

import gradio as gr
from starlette.middleware import Middleware

import posehub
from posehub.devices import redirect_matplotlib_cache
from posehub.gallery import TqdmProgress
from posehub.media import MAX_BYTES
from posehub_demo.context import AppContext
from posehub_demo.routes.api import add_api
from posehub_demo.routes.page import PREFIX, PageRoutesMiddleware
from posehub_demo.routes.security import RouteAllowlistMiddleware, UploadOnlyBlocks, is_loopback
from posehub_demo.routes.upload_cleanup import UploadCleanupMiddleware
from posehub_demo.sessions.temp_directory import get_temp_directory
from posehub_demo.tabs.queries import find_sample_match, load_example

API_QUEUE_SIZE, API_WORKER_COUNT = 64, 4
API_UPLOAD_SECONDS = 120  # after which a file that was uploaded to the API is deleted
# The whole page is one HTML component, which static/main.js renders from its own state.
LOADER = f"""
const root = element.querySelector("#posehub");
const base = `${{window.gradio_config.root.replace(/\\/$/, "")}}{PREFIX}/static`;
const link = Object.assign(document.createElement("link"), {{ rel: "stylesheet", href: `${{base}}/page.css` }});
const styles = new Promise((resolve, reject) => Object.assign(link, {{ onload: resolve, onerror: reject }}));
document.head.append(link);
Promise.all([import(`${{base}}/main.js`), styles]).then(
  ([page]) => page.mount(root),
  () => root.replaceChildren("PoseHub could not be loaded. Check the connection, and reload the page."),
);
"""


def build_blocks(app: AppContext) -> gr.Blocks:
    """Return the page and the API of `app`, with the API's queue."""
    get_temp_directory()
    redirect_matplotlib_cache()
    # Gradio otherwise keeps 10,000 events, and tabulates them all after every request.
    os.environ.setdefault("GRADIO_ANALYTICS_MAX_EVENTS", str(2 * API_QUEUE_SIZE))
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(10**9))
    upload_lifetime = API_UPLOAD_SECONDS // 4, API_UPLOAD_SECONDS
    with UploadOnlyBlocks(
        title="PoseHub", analytics_enabled=False, delete_cache=upload_lifetime, fill_width=True
    ) as blocks:
        gr.HTML(html_template='<div id="posehub">Loading…</div>', js_on_load=LOADER, apply_default_css=False)
        add_api(app)
    return blocks.queue(max_size=API_QUEUE_SIZE, default_concurrency_limit=API_WORKER_COUNT, api_open=False)


def _create_theme() -> gr.themes.Base:
    """Return a theme with the system's fonts, so that the page loads nothing from other hosts."""
    fonts = [gr.themes.Font(name) for name in ("ui-sans-serif", "system-ui", "sans-serif")]
    theme = gr.themes.Base(
        primary_hue="indigo", neutral_hue="slate", font=fonts, font_mono=[gr.themes.Font("monospace")]
    )
    return theme.set(body_text_color_subdued="*neutral_600", body_text_color_subdued_dark="*neutral_300")


def launch(app: AppContext, host: str | None = None, port: int | None = None) -> tuple[gr.Blocks, str]:
    """Serve `app` on `host` and `port` in the background. Return its Blocks and its URL."""
    blocks = build_blocks(app)
    middleware = [
        Middleware(PageRoutesMiddleware, context=app),
        Middleware(RouteAllowlistMiddleware),
        Middleware(UploadCleanupMiddleware, timeout=API_UPLOAD_SECONDS / 2),
    ]
    with redirect_stdout(sys.stderr):
        _, url, _ = blocks.launch(
            server_name=host,
            server_port=port,
            prevent_thread_lock=True,
            theme=_create_theme(),
            max_file_size=MAX_BYTES,
            footer_links=["api"],
            state_session_capacity=200,
            max_threads=3 * API_WORKER_COUNT,  # each thread that has worked retains memory
            enable_monitoring=False,
            run_history=False,
            app_kwargs={"middleware": middleware},
            ssr_mode=False,
            share=False,
            quiet=True,
        )
    print(f"PoseHub is at {url}", file=sys.stderr, flush=True)
    return blocks, url


def serve(
    galleries: Mapping[str, posehub.Gallery] | None = None,
    detector: posehub.Detector | None = None,
    lifter: posehub.Lifter | None = None,
    matcher: posehub.Matcher | None = None,
    host: str | None = None,
    port: int | None = None,
    originals: str = "local",
) -> None:
    """Serve `galleries`, by source, and the built-in ones until interrupted; see `AppContext` for `originals`.

    Without a `host`, Gradio chooses: this machine only, unless on a Space.
    """
    detector, lifter, matcher = posehub.detector(detector), posehub.lifter(lifter), posehub.matcher(matcher)
    app = AppContext(galleries or {}, detector, lifter, matcher, is_loopback(host), originals)
    # Load the networks and the first gallery's index now, so that the first user does not wait for them.
    app.get_gallery(app.gallery_names[0], TqdmProgress()).prepare(lifter, matcher)
    load_example.__wrapped__(0, app.live_detector)  # uncached, so that no displayed time includes the loading
    find_sample_match(app)
    blocks, _ = launch(app, host, port)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # exit normally, so that the uploads are deleted
    blocks.block_thread()
