"""Progress reporting for long tasks."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm

# Called with the task's name, the amount done, and the total (0 if the name is only a message).
Progress = Callable[[str, int, int], None]


def ignore_progress(task: str, done: int, total: int) -> None:
    """A Progress that shows nothing."""


class TqdmProgress:
    """A Progress that shows a bar on standard error for each task that takes more than half a second."""

    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def __call__(self, task: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if not total:
            print(task, file=sys.stderr)
            return
        if self._bar is None or self._bar.desc != task:
            self._bar = tqdm(desc=task, total=total, initial=done, delay=0.5, mininterval=0.5)
        self._bar.update(done - self._bar.n)
        if done == total:
            self._bar.close()
            self._bar = None
