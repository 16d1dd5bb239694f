"""The page's protocol. Every request names a session, and every result is computed by a job of that session.

POST actions/NAME   runs an action, or polls it: the reply's `status` is running, done, error, missing or superseded.
POST cancel         cancels the job in one slot.
POST close          says that a page was closed or reloaded.
PUT  uploads/ID     stores a file.
"""

import asyncio
import hashlib
import json
import shutil
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, get_type_hints

import anyio
import gradio as gr
from gradio.context import LocalContext
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

import posehub
from posehub.media import MAX_BYTES
from posehub_demo.context import ActionContext, AppContext
from posehub_demo.routes.security import is_local
from posehub_demo.serialization import format_error
from posehub_demo.sessions.jobs import Job, JobCancelledError
from posehub_demo.sessions.uploads import MissingUploadError
from posehub_demo.tabs.registry import ACTIONS

MAX_BODY_BYTES = 2**20
POLL_SECONDS = 0.7  # for which a request waits for its job, before it replies with the progress
UPLOAD_STALL_SECONDS = 60
HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}

Token = Annotated[str, Field(pattern=r"^[\w-]{16,64}$")]
_TOKEN = TypeAdapter[str](Token)
_ARGUMENT_TYPES = {name: get_type_hints(action)["arguments"] for name, action in ACTIONS.items()}


class Envelope(BaseModel):
    """A request of the page `page` for its part `slot`. `version` grows with each change of that part's inputs."""

    session: Token
    page: Token
    slot: Annotated[str, Field(max_length=40)] = ""
    version: int = 0
    arguments: dict[str, Any] = {}


async def _read_envelope(request: Request) -> Envelope:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise posehub.InputError(f"The request is larger than {MAX_BODY_BYTES} bytes.")
    return Envelope.model_validate_json(body)


async def _poll_job(job: Job | None) -> dict[str, Any]:
    """Wait up to POLL_SECONDS for `job`, and describe its state."""
    if job is None:
        return {"status": "superseded"}
    await asyncio.wait([asyncio.wrap_future(job.outcome)], timeout=POLL_SECONDS)
    if not job.outcome.done():
        task, done, total = job.progress
        progress = {"task": format_error(task), "done": done, "total": total}
        return {"status": "running", "progress": progress, "partial": job.partial_result, "notices": job.notices}
    outcome = job.outcome.result()
    match outcome.error:
        case None:
            return {"status": "done", "result": outcome.result, "notices": job.notices}
        case JobCancelledError():
            return {"status": "superseded"}
        case MissingUploadError(upload_ids=upload_ids):
            return {"status": "missing", "uploads": upload_ids, "error": format_error(outcome.error)}
        case error:
            return {"status": "error", "error": format_error(error)}


class ActionRoutes:
    """The endpoints of the protocol, on the sessions of `app`."""

    def __init__(self, app: AppContext) -> None:
        self._app = app

    def get_routes(self) -> list[Route]:
        """Return the routes, relative to their mount point."""
        return [
            Route("/actions/{name}", _create_endpoint(self._run_action), methods=["POST"]),
            Route("/cancel", _create_endpoint(self._cancel_job), methods=["POST"]),
            Route("/close", _create_endpoint(self._close_page), methods=["POST"]),
            Route("/uploads/{upload_id}", _create_endpoint(self._store_upload), methods=["PUT"]),
        ]

    async def _run_action(self, request: Request) -> dict[str, Any]:
        name, envelope, local = request.path_params["name"], await _read_envelope(request), is_local(request)
        if name not in ACTIONS:
            raise posehub.InputError(f"There is no action {name!r}. Reload the page.")
        arguments = _ARGUMENT_TYPES[name].model_validate(envelope.arguments)
        key = hashlib.sha256(json.dumps([name, local, envelope.arguments]).encode()).hexdigest()
        with self._app.sessions.open(envelope.session) as session:

            def run(job: Job) -> Any:
                LocalContext.request.set(gr.Request(request))  # `spaces` before 0.53 reads the quota's token there
                return ACTIONS[name](ActionContext(self._app, session, job, local), arguments)

            job = session.submit(envelope.page, envelope.slot, envelope.version, key, run)
        return await _poll_job(job) | {"version": envelope.version, "session_created_at": session.created_at}

    async def _cancel_job(self, request: Request) -> dict[str, Any]:
        envelope = await _read_envelope(request)
        with self._app.sessions.open(envelope.session) as session:
            session.submit(envelope.page, envelope.slot, envelope.version, "", None)
        return {"status": "done", "version": envelope.version}

    async def _close_page(self, request: Request) -> dict[str, Any]:
        envelope = await _read_envelope(request)
        if session := self._app.sessions.find(envelope.session):
            session.close_page(envelope.page)
        return {"status": "done"}

    async def _store_upload(self, request: Request) -> dict[str, Any]:
        upload_id = _TOKEN.validate_python(request.path_params["upload_id"])
        name = request.query_params.get("name", "")
        with self._app.sessions.open(_TOKEN.validate_python(request.headers.get("x-posehub-session"))) as session:
            path = session.uploads.create_path(name)
            try:
                async with await anyio.open_file(path, "wb") as file, asyncio.timeout(UPLOAD_STALL_SECONDS) as deadline:
                    async for chunk in request.stream():
                        await file.write(chunk)
                        if await file.tell() > MAX_BYTES:
                            raise posehub.InputError(f"{path.name}: larger than the limit of {MAX_BYTES >> 20} MiB")
                        deadline.reschedule(asyncio.get_running_loop().time() + UPLOAD_STALL_SECONDS)
            except BaseException:
                shutil.rmtree(path.parent)
                raise
            session.uploads.add(upload_id, path)
        return {"status": "done"}


def _create_endpoint(
    handler: Callable[[Request], Awaitable[dict[str, Any]]],
) -> Callable[[Request], Awaitable[Response]]:
    """Wrap `handler`, so that its result and each expected failure become a JSON reply."""

    async def respond(request: Request) -> Response:
        try:
            return JSONResponse(await handler(request), headers=HEADERS)
        except (ClientDisconnect, TimeoutError):
            return Response(status_code=408)
        except ValidationError as error:
            details = error.errors()[0]
            message = f"Invalid request: {'.'.join(map(str, details['loc']))}: {details['msg']}"
        except (posehub.PoseHubError, OSError) as error:
            message = format_error(error)
        return JSONResponse({"status": "error", "error": message}, 400, HEADERS)

    return respond
