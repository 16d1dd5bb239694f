"""Selects the torch device, counts CPU cores, and locates the cache directory."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache, cached_property
from pathlib import Path

import platformdirs
from threadpoolctl import ThreadpoolController

from posehub.errors import InputError

__all__ = ["cache_folder", "choose_device", "cores", "one_thread", "redirect_matplotlib_cache", "sole_user"]

CGROUP = Path("/sys/fs/cgroup")


def _may_have_gpu() -> bool:
    """Return whether a GPU driver is installed. This avoids importing torch, which takes seconds."""
    if sys.platform == "darwin" or os.path.exists("/dev/kfd"):  # Metal; ROCm
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _probe_device(device: str) -> str:
    """Run a small computation on `device`, and return the error message, or "" if it works.

    torch also lists GPUs whose driver is too old, or for which it has no kernels.
    """
    import torch

    if os.environ.get("SPACES_ZERO_GPU"):  # on ZeroGPU, the GPU exists only inside a call that requests it
        return ""
    try:
        (torch.ones(2, 2, device=device) @ torch.ones(2, 2, device=device)).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition("\n")[0]
    return ""


@cache
def choose_device(wanted: str | None = None) -> str:
    """Return the torch device to use: `wanted`, or by default the first of CUDA, MPS and CPU that works.

    Raises InputError if `wanted` is unavailable or does not work.
    """
    if wanted == "cpu" or (wanted in (None, "auto") and not _may_have_gpu()):
        return "cpu"
    import torch

    device_counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    available = [device_type for device_type, count in device_counts.items() if count]
    if wanted in (None, "auto"):
        return next(device_type for device_type in available if device_type == "cpu" or not _probe_device(device_type))
    device_type, _, index = str(wanted).partition(":")
    if device_type not in available or index not in ("", *map(str, range(device_counts[device_type]))):
        raise InputError(f"the device {wanted!r} is not available; choose from: auto, {', '.join(available)}")
    if device_type != "cpu" and (error_message := _probe_device(str(wanted))):
        raise InputError(
            f"the device {wanted!r} cannot run ({error_message}); choose cpu, or update torch or the driver"
        )
    return "cpu" if device_type == "cpu" else str(wanted)


_mps_lock = threading.RLock()


def sole_user(device: str) -> AbstractContextManager[object]:
    """Return a context to hold while using `device`.

    It is a lock for MPS, where concurrent threads crash the process.
    """
    return _mps_lock if device.startswith("mps") else nullcontext()


@cache
def _get_cpu_quota() -> float:
    """Return the CPU quota, in cores, of this Space or container; infinity if there is none."""
    if variable := os.environ.get("CPU_CORES"):
        with suppress(ValueError):
            return float(variable)
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups 2, then 1
        with suppress(OSError, ValueError):  # "max" and -1 mean no limit
            quota, period = map(int, " ".join((CGROUP / name).read_text() for name in files).split())
            return quota / period if quota > 0 else math.inf
    return math.inf


def cores() -> int:
    """Return the number of CPU cores that this process may use, given its affinity and quota."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(core_count, _get_cpu_quota())))


class _BlasThreadLimiter:
    """A reentrant context manager that limits numpy's BLAS to one thread while any caller is inside it."""

    def __init__(self) -> None:
        self._lock, self._active_count = threading.Lock(), 0

    @cached_property
    def _blas(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._active_count += 1
            if self._active_count == 1:
                self._limit = self._blas.limit(limits=1)
        try:
            yield
        finally:
            with self._lock:
                self._active_count -= 1
                if not self._active_count:
                    self._limit.restore_original_limits()


# For the small matrix products of one query. Idle BLAS threads busy-wait, which would halve the detector's speed.
one_thread = _BlasThreadLimiter()


def _get_cache_root() -> Path:
    return Path(os.environ.get("POSEHUB_CACHE") or platformdirs.user_cache_dir("posehub")).expanduser()


def redirect_matplotlib_cache() -> None:
    """Keep matplotlib's font list in PoseHub's cache. For the command and the app: a host program keeps its own."""
    os.environ.setdefault("MPLCONFIGDIR", str(_get_cache_root() / "matplotlib"))


def cache_folder(name: str) -> Path:
    """Create and return the private subdirectory `name` of $POSEHUB_CACHE, or of the user's cache directory."""
    directory = _get_cache_root() / name
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot use the cache directory {directory} ({error.strerror}); set POSEHUB_CACHE") from error
    return directory
