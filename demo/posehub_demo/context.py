"""What all sessions share, and what one action may use."""

import secrets
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import posehub
from posehub.devices import cores
from posehub.gallery import Progress
from posehub.methods import Method, get_registry
from posehub.sources import BUILTIN_SOURCES
from posehub_demo.hosting.zerogpu import ZeroGpuDetector
from posehub_demo.sessions.jobs import CANCELLATION_POLL_SECONDS, Job, JobQueue, current_job, report_current_progress
from posehub_demo.sessions.session import OWN_PHOTOS, OWN_ZIP, Session, SessionStore


@dataclass(frozen=True)
class Queues:
    """Each kind of work has its own queue, so that a long job never delays a search or a photo."""

    interactive: JobQueue
    live: JobQueue
    indexing: JobQueue
    video: JobQueue
    evaluation: JobQueue


class AppContext:
    """The galleries, default methods, queues and sessions. Users choose galleries and methods only by name.

    show_paths: whether requests from this machine get the photos' absolute paths.
    originals: who sees the galleries' photos at full size: "local" requests, "everyone" or "nobody".
    """

    def __init__(
        self,
        galleries: Mapping[str, posehub.Gallery],
        detector: posehub.Detector,
        lifter: posehub.Lifter,
        matcher: posehub.Matcher,
        show_paths: bool = False,
        originals: str = "local",
    ) -> None:
        self.detector, self.lifter, self.matcher = detector, lifter, matcher
        self.default_methods: dict[str, Method] = {"detector": detector, "lifter": lifter, "matcher": matcher}
        self.device, self.show_paths, self.originals = lifter.requested_device, show_paths, originals
        # A live camera would spend a user's ZeroGPU quota within a minute.
        uses_zerogpu = isinstance(detector, ZeroGpuDetector)
        self.live_detector = posehub.detector(detector.spec, "cpu") if uses_zerogpu else detector
        self.sessions, self.secret = SessionStore(), secrets.token_hex(16)
        self.queues = Queues(JobQueue(4), JobQueue(max(1, cores() // 2)), JobQueue(2), JobQueue(2), JobQueue(1))
        self.shared_results: dict[Any, Any] = {}  # complete results that depend only on a shared gallery
        self._galleries: dict[str, posehub.Gallery] = {}
        self._opening_locks = {name: threading.Lock() for name in BUILTIN_SOURCES}
        for source, gallery in galleries.items():
            name = source if source in BUILTIN_SOURCES else PurePath(source).name.removesuffix(".posehub") or "gallery"
            while name in self._galleries or (name != source and name in (*BUILTIN_SOURCES, OWN_PHOTOS, OWN_ZIP)):
                name += " (2)"
            self._galleries[name], gallery.progress = gallery, report_current_progress
        self.gallery_names = list(dict.fromkeys([*self._galleries, *BUILTIN_SOURCES]))

    def open_gallery(self, *arguments: Any, progress: Progress = report_current_progress, **options: Any) -> Any:
        """Call `posehub.open_gallery` with the app's detector and device."""
        return posehub.open_gallery(
            *arguments, detector=self.detector, device=self.device, progress=progress, **options
        )

    def get_gallery(self, name: str, progress: Progress = report_current_progress) -> posehub.Gallery:
        """Return the shared gallery `name`. A built-in one is indexed on first use, which reports to `progress`."""
        if name not in self.gallery_names:
            raise posehub.InputError(f"There is no gallery {name!r}; choose from: {', '.join(self.gallery_names)}")
        if name in self._galleries:
            return self._galleries[name]
        while not self._opening_locks[name].acquire(timeout=CANCELLATION_POLL_SECONDS):
            if current_job.get() is None:  # waiting would occupy one of the API's few workers for minutes
                raise posehub.GalleryError(f"The gallery {name} is being prepared. Try again in a moment.")
            progress(f"Waiting for the gallery {name}", 0, 0)
        try:
            if name not in self._galleries:
                gallery = self.open_gallery(name, progress=progress)
                if not len(gallery):
                    raise posehub.GalleryError(f"None of the photos of {name} could be fetched. Try again later.")
                self._galleries[name], gallery.progress = gallery, report_current_progress
        finally:
            self._opening_locks[name].release()
        return self._galleries[name]

    def create_method(self, kind: str, name: str, settings: Mapping[str, Any] | None = None) -> Any:
        """Return the installed method of `kind` called `name`, with `settings`. Users cannot name weights."""
        declared, default = get_registry().find(kind, str(name)).get_settings(), self.default_methods[kind]
        if unknown := sorted((settings or {}).keys() - declared.keys()):
            raise posehub.InputError(f"The {kind} {name} has no setting {unknown[0]!r}")
        values = (default.setting_values if name == default.name else {}) | dict(settings or {})
        if name == default.name and all(getattr(default, key) == value for key, value in values.items()):
            return default
        changed = {key: value for key, value in values.items() if value != declared[key].default}
        if name == default.name and isinstance(default, ZeroGpuDetector):
            return default.with_settings(**changed)
        spec = f"{name}@{default.requested_weights}" if name == default.name and default.requested_weights else name
        return getattr(posehub, kind)(spec, self.device, **changed)


@dataclass(frozen=True)
class ActionContext:
    """One action's `job`, in a user's `session`. `is_local` says that the request came from this machine."""

    app: AppContext
    session: Session
    job: Job
    is_local: bool

    @property
    def shows_paths(self) -> bool:
        """Whether this user gets the photos' absolute paths."""
        return self.app.show_paths and self.is_local

    def get_gallery(self, name: str) -> posehub.Gallery:
        """Return the shared gallery `name`, or the current version of the user's own."""
        if name not in self.session.galleries:
            return self.app.get_gallery(name)
        version = self.session.galleries[name].current
        if version is None or version.gallery is None:
            advice = "Add your photos under “My own photos”" if name == OWN_PHOTOS else "Choose a zip of photos"
            raise posehub.InputError(f"{advice} first.")
        return version.gallery

    def may_show_originals(self, gallery_name: str) -> bool:
        """Whether this user may see the photos of `gallery_name` at full size, and play its videos."""
        if gallery_name == "figures" or gallery_name in self.session.galleries or self.app.originals == "everyone":
            return True
        return self.app.originals == "local" and self.is_local
