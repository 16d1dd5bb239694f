"""Shared by the benchmarks: timing, memory use, and a running app."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

POSEHUB = [sys.executable, "-m", "posehub"]


def measure_milliseconds[Input](function: Callable[[Input], object], inputs: Iterable[Input]) -> np.ndarray:
    """Return the wall-clock milliseconds of `function` on each of `inputs`."""
    durations = []
    for value in inputs:
        start = time.perf_counter()
        function(value)
        durations.append((time.perf_counter() - start) * 1000)
    return np.array(durations)


@contextmanager
def start_app(*galleries: object) -> Iterator[tuple[str, int]]:
    """Run `posehub serve` for `galleries` on loopback, and yield its URL and process id."""
    with socket.socket() as reservation:
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]
    server = subprocess.Popen([*POSEHUB, "serve", *map(str, galleries), "--port", str(port)])
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.3)
        time.sleep(2)
        yield f"http://127.0.0.1:{port}/", server.pid
    finally:
        server.terminate()
        server.wait()


def get_memory_megabytes(pid: object = "self", field: str = "VmRSS") -> int:
    """Return the resident memory of the process `pid`, or its peak with `field` "VmHWM". Linux only."""
    with open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(field)) // 1024
