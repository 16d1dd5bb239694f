"""Deferred cleanup, so that no file or gallery is deleted or closed while a request or a job may be using it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class LeaseTracker:
    """Each user of a session's resources holds a lease. A cleanup waits for the leases that predate it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._active: set[object] = set()
        self._pending: list[tuple[set[object], Callable[[], object]]] = []

    @property
    def is_in_use(self) -> bool:
        """Whether any lease is held."""
        return bool(self._active)

    @contextmanager
    def lease(self) -> Iterator[None]:
        """Keep alive every resource that is reachable now, until the block ends."""
        token = object()
        with self._lock:
            self._active.add(token)
        try:
            yield
        finally:
            with self._lock:
                self._active.remove(token)
            self._run_due_cleanups()

    def defer(self, cleanup: Callable[[], object]) -> None:
        """Call `cleanup` once the current leases have ended. Its resource must already be unreachable for new ones."""
        with self._lock:
            self._pending.append((set(self._active), cleanup))
        self._run_due_cleanups()

    def _run_due_cleanups(self) -> None:
        with self._lock:
            due = [cleanup for holders, cleanup in self._pending if holders.isdisjoint(self._active)]
            self._pending = [entry for entry in self._pending if not entry[0].isdisjoint(self._active)]
        for cleanup in due:
            cleanup()
