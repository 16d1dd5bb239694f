"""Cancellable background jobs, and the queues that limit how many of them compute at once."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Any

import posehub

CANCELLATION_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)
current_job: ContextVar["Job | None"] = ContextVar("current_job", default=None)


class JobCancelledError(BaseException):
    """Unwinds a cancelled job. It is not an `Exception`, so that no library's error handler swallows it."""


@dataclass(frozen=True)
class Outcome:
    """How a job ended: with a `result`, or with an `error`."""

    result: Any = None
    error: BaseException | None = None


class Job:
    """One computation on its own thread. `key` identifies its inputs.

    progress: the last (task, done, total) that it reported. partial_result: what the page may show meanwhile.
    notices: messages for the user, such as that the GPU quota is spent; then `used_cpu_fallback` is set.
    """

    def __init__(self, key: str) -> None:
        self.key = key
        self.outcome: Future[Outcome] = Future()
        self.progress: tuple[str, int, int] = ("", 0, 0)
        self.partial_result: Any = None
        self.notices: list[str] = []
        self.is_cancelled = self.used_cpu_fallback = False

    def start(self, function: Callable[["Job"], Any], lease: AbstractContextManager[Any]) -> None:
        """Run `function(self)` in the caller's context variables. `lease` is entered now, and exited when it ends."""

        def run() -> None:
            current_job.set(self)
            try:
                outcome = Outcome(function(self))
            except (posehub.PoseHubError, JobCancelledError) as error:
                outcome = Outcome(error=error.with_traceback(None))
            except BaseException as error:  # a plugin may even call sys.exit
                logger.exception("A job failed")
                outcome = Outcome(error=error.with_traceback(None))
            try:
                lease.__exit__(None, None, None)
            finally:
                self.outcome.set_result(outcome)

        lease.__enter__()
        self.outcome.set_running_or_notify_cancel()
        threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()

    @property
    def is_reusable(self) -> bool:
        """Whether it has succeeded or still may, so that another request with the same `key` can share it."""
        return not self.is_cancelled and not (self.outcome.done() and self.outcome.result().error)

    def cancel(self) -> None:
        """Make its next `report_progress` raise JobCancelledError."""
        self.is_cancelled = True

    def report_progress(self, task: str, done: int = 0, total: int = 0) -> None:
        """Record that `done` of the `total` steps of `task` are complete. Raises JobCancelledError if cancelled."""
        if self.is_cancelled:
            raise JobCancelledError
        self.progress = task, done, total


def report_current_progress(task: str, done: int, total: int) -> None:
    """Report progress to the job that runs on this thread, if any. This is the callback of shared galleries."""
    if job := current_job.get():
        job.report_progress(task, done, total)


class JobQueue:
    """A first-in, first-out semaphore that admits `capacity` jobs at once, and tells the others their position."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._tickets, self._changed = capacity, list[object](), threading.Condition()

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Wait for a turn. Raises JobCancelledError if the current job is cancelled meanwhile."""
        ticket = object()
        try:
            with self._changed:
                self._tickets.append(ticket)
                while (position := self._tickets.index(ticket) - self._capacity + 1) > 0:
                    report_current_progress(f"Waiting: number {position} in the queue", 0, 0)
                    self._changed.wait(CANCELLATION_POLL_SECONDS)
            report_current_progress("", 0, 0)
            yield
        finally:
            with self._changed:
                self._tickets.remove(ticket)
                self._changed.notify_all()
