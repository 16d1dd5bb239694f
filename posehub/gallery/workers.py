"""Worker processes, for work whose Python code would otherwise hold the main process's interpreter lock."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from importlib import import_module
from multiprocessing.connection import Connection

from posehub.devices import cores
from posehub.errors import GalleryError

MAX_PROCESS_COUNT = 32


def can_start_processes() -> bool:
    """Return whether there are several cores, and this process may have children, which a daemon process may not."""
    return cores() > 1 and not multiprocessing.current_process().daemon


def _initialize_worker(parent_pipe: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit at the end of `parent_pipe`, so that a killed parent leaves no orphan."""

    def exit_with_parent() -> None:
        try:
            parent_pipe.poll(None)
        finally:
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


@contextmanager
def start_processes(module_name: str) -> Iterator[Executor]:
    """Yield a pool with a process for each core. They import `module_name` at once, while the caller does other work.

    Unlike multiprocessing, loky neither forks nor imports `__main__`, so scripts need no guard, and threads are safe.
    """
    import loky

    read_end, write_end = multiprocessing.Pipe(duplex=False)
    with read_end, write_end:
        process_count = min(cores(), MAX_PROCESS_COUNT)
        pool = loky.ProcessPoolExecutor(
            process_count,
            context=loky.backend.get_context("loky"),
            initializer=_initialize_worker,
            initargs=(read_end,),
            env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        try:
            for _ in range(process_count):
                pool.submit(_import_module, module_name)
            yield pool
        except BrokenExecutor as error:
            advice = "Is memory short? What was read so far is saved"
            raise GalleryError(f"a worker process ended unexpectedly. {advice}") from error
        finally:
            pool.shutdown()


def _import_module(module_name: str) -> None:
    import_module(module_name)  # a module cannot be returned to the parent
