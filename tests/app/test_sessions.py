import threading

import pytest

from pages import wait_until
from posehub_demo.sessions import session as session_module
from posehub_demo.sessions import uploads
from posehub_demo.sessions.jobs import JobCancelledError, JobQueue
from posehub_demo.sessions.leases import LeaseTracker
from posehub_demo.sessions.session import SessionStore


def run_until_cancelled(job):
    while not threading.Event().wait(0.02):
        job.report_progress("Running")


def is_cancelled(job):
    return isinstance(job.outcome.result(60).error, JobCancelledError)


@pytest.fixture
def store():
    sessions = SessionStore()
    yield sessions
    for session in sessions:
        session.close()


def add_upload(session, upload_id):
    path = session.uploads.create_path("a.jpg")
    path.write_bytes(b"12345")
    session.uploads.add(upload_id, path)
    return path


def test_cleanup_waits_only_for_earlier_leases():
    leases, cleaned = LeaseTracker(), []
    earlier, later = leases.lease(), leases.lease()
    earlier.__enter__()
    leases.defer(lambda: cleaned.append(True))
    with later:
        assert not cleaned
        earlier.__exit__(None, None, None)
        assert cleaned == [True]
    assert cleaned == [True]


def test_evicted_upload_is_kept_until_its_user_ends(store, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_TOTAL_BYTES", 10)
    with store.open("a") as session:
        reference, first_attempt = add_upload(session, "reference"), add_upload(session, "first")
        session.uploads.get_paths(["reference"])
        add_upload(session, "second")
        with pytest.raises(uploads.MissingUploadError):
            session.uploads.get_paths(["first"])
        assert first_attempt.exists()
    assert reference.exists() and not first_attempt.exists()


def test_newer_request_cancels_older_and_late_request_is_refused(store):
    with store.open("a") as session:
        older = session.submit("page", "search", 1, "older", run_until_cancelled)
        newer = session.submit("page", "search", 3, "newer", run_until_cancelled)
        assert session.submit("page", "search", 2, "late", run_until_cancelled) is None
        assert session.submit("page", "search", 3, "newer", run_until_cancelled) is newer
        assert is_cancelled(older) and not newer.is_cancelled
        session.submit("page", "search", 4, "", None)
        assert session.submit("page", "search", 3, "newer", run_until_cancelled) is None
        assert is_cancelled(newer)


def test_closed_page_loses_its_jobs_unless_it_was_reloaded(store, monkeypatch):
    monkeypatch.setattr(session_module, "RELOAD_GRACE_SECONDS", 0)
    with store.open("a") as session:
        kept, lost = (session.submit("before", key, 1, key, run_until_cancelled) for key in ("kept", "lost"))
        assert session.submit("after", "kept", 1, "kept", run_until_cancelled) is kept
        session.close_page("before")
    store.sweep()
    assert is_cancelled(lost) and not kept.is_cancelled


def test_idle_session_ends_and_its_files_outlive_its_jobs(store):
    may_finish = threading.Event()
    with store.open("a") as session:
        path = add_upload(session, "video")
        job = session.submit("page", "slot", 1, "key", lambda job: may_finish.wait(60) and path.read_bytes())
    store.sweep()
    assert store.find("a") is session
    session.last_used_at -= session_module.IDLE_TIMEOUT_SECONDS + 1
    store.sweep()
    assert store.find("a") is None and job.is_cancelled
    may_finish.set()
    assert job.outcome.result(60).result == b"12345" and not session.directory.exists()


def test_full_store_evicts_oldest_session_without_work(store, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_SESSIONS", 2)
    with store.open("working") as session:
        session.submit("page", "slot", 1, "key", run_until_cancelled)
    for session_id in ("idle", "new"):
        with store.open(session_id):
            pass
    assert store.find("working") and store.find("new") and not store.find("idle")


def test_queue_reports_position_and_skips_cancelled_jobs(store):
    queue = JobQueue(1)

    def run_in_queue(job):
        with queue.acquire():
            run_until_cancelled(job)

    with store.open("a") as session:
        jobs = []
        for name, expected in (("a", "Running"), ("b", "number 1"), ("c", "number 2")):
            jobs.append(session.submit("page", name, 1, name, run_in_queue))
            wait_until(lambda expected=expected: expected in jobs[-1].progress[0])
        jobs[1].cancel()
        wait_until(lambda: "number 1" in jobs[2].progress[0])
        jobs[0].cancel()
        wait_until(lambda: jobs[2].progress[0] == "Running")


def test_concurrent_callers_share_one_computation(store):
    calls, may_finish = [], threading.Event()

    def compute():
        calls.append(True)
        may_finish.wait(60)
        return "people"

    def get_people(job):
        job.report_progress("Started")
        return session.get_cached("queries", "photo", compute)

    with store.open("a") as session:
        jobs = [session.submit("page", slot, 1, slot, get_people) for slot in ("query", "search", "compare")]
        wait_until(lambda: calls and all(job.progress[0] for job in jobs))
        may_finish.set()
        assert [job.outcome.result(60).result for job in jobs] == ["people"] * 3 and len(calls) == 1
