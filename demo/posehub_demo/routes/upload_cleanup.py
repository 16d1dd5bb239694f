"""Deleting the files of uploads that never complete, which Gradio would keep until the app restarts."""

import asyncio
import os
import time
from contextlib import suppress
from pathlib import Path

import anyio
from starlette.formparsers import MultiPartException
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class UploadCleanupMiddleware:
    """Aborts an upload that is disconnected, or silent for `timeout` seconds, and deletes what it has written."""

    def __init__(self, app: ASGIApp, timeout: float) -> None:
        self.app, self.timeout = app, timeout
        self.directory = Path(os.environ["GRADIO_TEMP_DIR"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].endswith("/gradio_api/upload"):
            return await self.app(scope, receive, send)

        async def receive_or_abort() -> Message:
            with anyio.move_on_after(self.timeout):
                if (message := await receive())["type"] != "http.disconnect":
                    return message
            raise MultiPartException("The upload was interrupted.")  # Gradio deletes its files only for this type

        try:
            await self.app(scope, receive_or_abort, send)
        finally:
            asyncio.get_running_loop().call_later(self.timeout + 1, self._delete_partial_files)

    def _delete_partial_files(self) -> None:
        """Delete what a truncated request body left. Gradio moves each complete upload into a subdirectory."""
        for file in self.directory.glob("tmp*"):
            with suppress(OSError):
                if file.is_file() and time.time() - file.stat().st_mtime > self.timeout:
                    file.unlink()
