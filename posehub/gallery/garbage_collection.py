"""Limiting the garbage collector's cost while indexing creates many long-lived objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

FULL_COLLECTION_THRESHOLD = 1000  # collections of the middle generation; Python's default is 10


@contextmanager
def defer_full_collections() -> Iterator[None]:
    """Make full garbage collections rare. With torch imported, each holds the interpreter lock for about 0.1 s."""
    thresholds = gc.get_threshold()
    if thresholds[2] >= FULL_COLLECTION_THRESHOLD:  # another indexer, or the host program, has done so
        yield
        return
    gc.set_threshold(*thresholds[:2], FULL_COLLECTION_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
