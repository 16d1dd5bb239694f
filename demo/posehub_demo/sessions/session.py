"""Sessions, and their lifetimes. A session ends only by idling or to make room, never by a closed connection."""

import secrets
import shutil
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cachetools import LRUCache

from posehub_demo.sessions.galleries import UploadedGallery
from posehub_demo.sessions.jobs import CANCELLATION_POLL_SECONDS, Job, JobCancelledError, current_job
from posehub_demo.sessions.leases import LeaseTracker
from posehub_demo.sessions.temp_directory import get_temp_directory
from posehub_demo.sessions.uploads import UploadStore

MAX_SESSIONS, IDLE_TIMEOUT_SECONDS, SWEEP_INTERVAL_SECONDS = 100, 30 * 60, 2
RELOAD_GRACE_SECONDS = 15  # for which the jobs of a closed page go on, in case it is only being reloaded
MAX_SLOTS = 32
CACHE_SIZES = {"queries": 32, "matches": 32, "searches": 4, "sequences": 4, "comparisons": 2, "live": 2}
OWN_PHOTOS, OWN_ZIP = "my photos", "my zip"


@dataclass
class Slot:
    """The newest request for one part of one page: its `version`, and its `job` unless it was a cancellation."""

    version: int
    job: Job | None
    expires_at: float = float("inf")


class Session:
    """One browser tab's files, galleries and jobs. The page detects a new session by a larger `created_at`."""

    def __init__(self) -> None:
        self.created_at, self.last_used_at = time.time(), time.monotonic()
        self.directory = get_temp_directory() / f"session-{secrets.token_hex(8)}"
        self.leases = LeaseTracker()
        self.uploads = UploadStore(self.directory / "uploads", self.leases)
        self.galleries = {name: UploadedGallery(self.directory, self.leases) for name in (OWN_PHOTOS, OWN_ZIP)}
        self._caches: dict[str, LRUCache[Hashable, Any]] = {name: LRUCache(size) for name, size in CACHE_SIZES.items()}
        self._slots: OrderedDict[tuple[str, str], Slot] = OrderedDict()
        self._pending_keys: set[tuple[str, Hashable]] = set()
        self._lock, self._is_closed = threading.Condition(), False

    def get_cached[Value](self, cache_name: str, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return the value for `key` in the cache `cache_name`, calling `compute` if it is absent.

        Concurrent callers with one `key` share one call, so a photo is detected, and charged to a GPU quota, once.
        """
        cache = self._caches[cache_name]
        with self._lock:
            while (cache_name, key) in self._pending_keys:
                if (job := current_job.get()) and job.is_cancelled:
                    raise JobCancelledError
                self._lock.wait(CANCELLATION_POLL_SECONDS)
            if key in cache:
                return cache[key]
            self._pending_keys.add((cache_name, key))
        try:
            value = compute()
            with self._lock:
                cache[key] = value
            return value
        finally:
            with self._lock:
                self._pending_keys.remove((cache_name, key))
                self._lock.notify_all()

    def clear_cache(self, cache_name: str) -> None:
        """Drop every value in the cache `cache_name`."""
        with self._lock:
            self._caches[cache_name].clear()

    def submit(
        self, page_id: str, slot_name: str, version: int, key: str, function: Callable[[Job], Any] | None
    ) -> Job | None:
        """Return the job for request number `version` of a page's slot, or None if a newer request has superseded it.

        The slot's earlier job is cancelled. A job with the same `key` is shared; otherwise `function` is started.
        With `function` None, the slot is only emptied.
        """
        with self._lock:
            slot = self._slots.get((page_id, slot_name))
            if self._is_closed or (slot and version < slot.version):
                return None
            if slot and version == slot.version:
                slot.expires_at = float("inf")
                return slot.job
            job = None
            if function:
                jobs = (other.job for other in self._slots.values() if other.job)
                job = next((other for other in jobs if other.key == key and other.is_reusable), None)
                if job is None:
                    job = Job(key)
                    job.start(function, self.leases.lease())
            self._slots[page_id, slot_name] = Slot(version, job)
            self._slots.move_to_end((page_id, slot_name))
            self._release(slot)
            if len(self._slots) > MAX_SLOTS:
                self._release(self._slots.pop(min(self._slots, key=self._is_slot_running)))
            return job

    def _is_slot_running(self, slot_key: tuple[str, str]) -> bool:
        job = self._slots[slot_key].job
        return job is not None and not job.outcome.done()

    def _release(self, slot: Slot | None) -> None:
        """Cancel the job of a removed `slot`, unless a page that is still open shares it."""
        if slot and slot.job:
            holders = (other for other in self._slots.values() if other.job is slot.job)
            if all(holder.expires_at < float("inf") for holder in holders):
                slot.job.cancel()

    def close_page(self, page_id: str) -> None:
        """Schedule the cancellation of a page's jobs. A reloaded page that asks for the same results keeps them."""
        with self._lock:
            for (owner, _), slot in self._slots.items():
                if owner == page_id:
                    slot.expires_at = time.monotonic() + RELOAD_GRACE_SECONDS

    def remove_expired_slots(self) -> None:
        """Cancel the jobs of pages that were closed more than RELOAD_GRACE_SECONDS ago."""
        with self._lock:
            for slot_key in [key for key, slot in self._slots.items() if slot.expires_at <= time.monotonic()]:
                self._release(self._slots.pop(slot_key))

    def close(self) -> None:
        """Cancel its jobs, and delete its files as soon as they have ended."""
        with self._lock:
            self._is_closed = True
            while self._slots:
                self._release(self._slots.popitem()[1])
        self.leases.defer(self._delete_files)

    def _delete_files(self) -> None:
        for gallery in self.galleries.values():
            gallery.clear()
        shutil.rmtree(self.directory, ignore_errors=True)


class SessionStore:
    """Sessions by their ids, which are secrets that the pages generate."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._lock = threading.RLock()
        threading.Thread(target=self._sweep_forever, daemon=True).start()

    def __iter__(self) -> Iterator[Session]:
        with self._lock:
            return iter(list(self._sessions.values()))

    @contextmanager
    def open(self, session_id: str) -> Iterator[Session]:
        """Yield the session `session_id`, which is created if need be, under a lease."""
        with self._lock:
            if session_id not in self._sessions:
                if len(self._sessions) >= MAX_SESSIONS:
                    self.close(min(self._sessions, key=lambda key: self._sessions[key].leases.is_in_use))
                self._sessions[session_id] = Session()
            session = self._sessions[session_id]
            session.last_used_at = time.monotonic()
            self._sessions.move_to_end(session_id)
            lease = session.leases.lease()
            lease.__enter__()
        try:
            yield session
        finally:
            session.last_used_at = time.monotonic()
            lease.__exit__(None, None, None)

    def find(self, session_id: str) -> Session | None:
        """Return the session `session_id` if it exists, without counting that as a use."""
        return self._sessions.get(session_id)

    def close(self, session_id: str) -> None:
        """End the session `session_id`, if it exists."""
        with self._lock:
            if session := self._sessions.pop(session_id, None):
                session.close()

    def sweep(self) -> None:
        """End the sessions that have been idle for IDLE_TIMEOUT_SECONDS, and the jobs of closed pages."""
        with self._lock:
            for session_id, session in list(self._sessions.items()):
                session.remove_expired_slots()
                if time.monotonic() - session.last_used_at > IDLE_TIMEOUT_SECONDS:
                    self.close(session_id)

    def _sweep_forever(self) -> None:
        while True:
            time.sleep(SWEEP_INTERVAL_SECONDS)
            self.sweep()
