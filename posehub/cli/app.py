"""Loads the app's functions through entry points, because the core must not import the app."""

from importlib.metadata import entry_points
from typing import Any


def load_app_function(name: str) -> Any:
    """Return the app's function `name`: `serve`, `build_space` or `push_space`."""
    return entry_points(group="posehub.app")[name].load()
