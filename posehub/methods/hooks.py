"""The hooks that a plugin implements. Each calls `register` once for each of its classes."""

from collections.abc import Callable

import pluggy

from posehub.methods.base import Detector, Lifter, Matcher

hookspec = pluggy.HookspecMarker("posehub")
hookimpl = pluggy.HookimplMarker("posehub")


@hookspec
def register_detectors(register: Callable[[type[Detector]], None]) -> None:
    """Call `register` with each subclass of `posehub.Detector`."""


@hookspec
def register_lifters(register: Callable[[type[Lifter]], None]) -> None:
    """Call `register` with each subclass of `posehub.Lifter`."""


@hookspec
def register_matchers(register: Callable[[type[Matcher]], None]) -> None:
    """Call `register` with each subclass of `posehub.Matcher`."""
