"""The installed methods, found through the `posehub` entry points. A broken plugin is recorded and skipped."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import pluggy

from posehub.errors import InputError, MethodError
from posehub.methods import hooks
from posehub.methods.base import API_VERSION, Detector, Lifter, Matcher, Method
from posehub.methods.origins import get_release_key
from posehub.methods.validation import is_compatible, wrap_method_errors

KINDS: dict[str, type[Method]] = {"detector": Detector, "lifter": Lifter, "matcher": Matcher}
DEFAULTS = {"detector": "dino", "lifter": "mdn", "matcher": "blend"}
NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]*")


@dataclass(frozen=True)
class PluginLoadFailure:
    """Why the plugin or method `name` of `package` cannot be used."""

    name: str
    package: str
    reason: str

    def __str__(self) -> str:
        return f"the plugin {self.name!r} ({self.package}) {self.reason}"


class Registry:
    """Method classes by kind and name, and the `problems` of the plugins that failed to load.

    release_keys: `get_release_key` of each plugin's top-level module, by module name.
    """

    def __init__(self, plugin_entry_points: Iterable[EntryPoint]) -> None:
        self.methods: dict[str, dict[str, type[Method]]] = {kind: {} for kind in KINDS}
        self.problems: list[PluginLoadFailure] = []
        self.release_keys: dict[str, str | None] = {}
        packages = [(f"{p.dist.name} {p.dist.version}" if p.dist else p.module, p) for p in plugin_entry_points]
        # The first registration of a name wins, and built-ins come first, so a plugin never replaces one.
        for package, entry_point in sorted(packages, key=lambda pair: (not pair[0].startswith("posehub "), *pair)):
            try:
                self._load_plugin(entry_point, package)
            except (Exception, SystemExit) as error:
                self.problems.append(
                    PluginLoadFailure(entry_point.name, package, f"failed to load: {type(error).__name__}: {error}")
                )

    def _load_plugin(self, entry_point: EntryPoint, package: str) -> None:
        # A manager for each plugin keeps one's failure from stopping the others' hooks.
        manager = pluggy.PluginManager("posehub")
        manager.add_hookspecs(hooks)
        manager.register(entry_point.load(), entry_point.name)
        manager.check_pending()
        if entry_point.dist:
            module_name = entry_point.module.partition(".")[0]
            self.release_keys[module_name] = get_release_key(entry_point.dist, module_name)
        for kind in KINDS:
            getattr(manager.hook, f"register_{kind}s")(register=partial(self._register, kind, package))

    def _register(self, kind: str, package: str, method: type[Method]) -> None:
        name = getattr(method, "name", None)
        if not (isinstance(method, type) and issubclass(method, KINDS[kind])):
            reason = f"must be registered as a subclass of posehub.{KINDS[kind].__name__}"
        elif not (isinstance(name, str) and NAME.fullmatch(name)):
            reason = "needs a `name` of letters, digits, - and _"
        elif method.api_version != API_VERSION:
            reason = f"was written for plugin API {method.api_version}, and this PoseHub has API {API_VERSION}"
        elif name in self.methods[kind]:
            reason = f"takes a {kind} name that {self.methods[kind][name].package} already has; rename it"
        else:
            method.package = package
            self.methods[kind][name] = method
            return
        self.problems.append(PluginLoadFailure(str(name or method), package, reason))

    def find(self, kind: str, name: str) -> type[Method]:
        """Return the class of the method with `kind` and `name`, or raise a MethodError that lists the choices."""
        if name in self.methods[kind]:
            return self.methods[kind][name]
        reasons = "".join(f" ({problem})" for problem in self.problems if problem.name == name)
        raise MethodError(f"there is no {kind} {name!r}{reasons}; choose from: {', '.join(self.methods[kind])}")


@cache
def get_registry() -> Registry:
    """Return the registry of this environment. It loads no weights."""
    return Registry(entry_points(group="posehub"))


@lru_cache(maxsize=32, typed=True)
def _create_instance(method: Any, weights: str | None, device: str | None, **settings: Any) -> Any:
    with wrap_method_errors(f"the {method.kind} {method.name!r}"):
        return method(weights, device, **settings)


def parse_spec(spec: str) -> tuple[str, str | None, dict[str, str]]:
    """Split `spec`, which is NAME[@WEIGHTS][,SETTING=VALUE]..., into its name, weights and settings."""
    head, *pairs = re.split(r",(\w+)=", spec)
    name, _, weights = head.partition("@")
    if weights and os.path.isdir(path := spec.partition("@")[2]):  # a directory may have any name
        return name, path, {}
    return name, weights or None, dict(zip(pairs[::2], pairs[1::2]))


def _resolve[Kind: Method](
    base: type[Kind], spec: str | Kind | None, device: str | None, settings: dict[str, Any]
) -> Kind:
    if isinstance(spec, base) and not settings:
        return spec
    if not isinstance(spec, str | None):
        raise InputError(f"give a {base.kind} by its name, or as a posehub.{base.__name__} without further settings")
    name, weights, spec_settings = parse_spec(spec or DEFAULTS[base.kind])
    method: Any = get_registry().find(base.kind, name)
    return _create_instance(method, weights, device, **settings | spec_settings)


def detector(spec: str | Detector | None = None, device: str | None = None, **settings: Any) -> Detector:
    """Return the detector that `spec` selects, on `device` and with `settings`. Instances are cached.

    spec: `name`, `name@directory` or `name@org/repo[@revision]`; an instance; or None for the default.
    """
    return _resolve(Detector, spec, device, settings)


def lifter(spec: str | Lifter | None = None, device: str | None = None, **settings: Any) -> Lifter:
    """Return the lifter that `spec` selects, on `device` and with `settings`. Instances are cached.

    spec: `name`, `name@directory` or `name@org/repo[@revision]`; an instance; or None for the default.
    """
    return _resolve(Lifter, spec, device, settings)


def matcher(spec: str | Matcher | None = None, device: str | None = None, **settings: Any) -> Matcher:
    """Return the matcher that `spec` selects, on `device` and with `settings`. Instances are cached.

    spec: `name`, `name@directory` or `name@org/repo[@revision]`; an instance; or None for the default.
    """
    return _resolve(Matcher, spec, device, settings)


def list_combinations() -> list[tuple[str, str]]:
    """Return the names of every compatible (lifter, matcher) pair, the default first."""
    methods: dict[str, dict[str, Any]] = get_registry().methods
    pairs = [
        (a.name, b.name) for a in methods["lifter"].values() for b in methods["matcher"].values() if is_compatible(a, b)
    ]
    return sorted(pairs, key=lambda pair: pair != (DEFAULTS["lifter"], DEFAULTS["matcher"]))
