"""What identifies a method's code in its cache key."""

import hashlib
import sys
from importlib.metadata import Distribution
from pathlib import Path

from posehub.weights import sha256


def _get_module_file(module_name: str) -> Path:
    return Path(getattr(sys.modules.get(module_name), "__file__", None) or "")


def get_release_key(distribution: Distribution, module_name: str) -> str | None:
    """Return the key of an imported top-level module of `distribution`, or None if its author can edit it in place.

    The built-in methods share one key, since a test holds them to their `version`. For another package, each release
    is a new key: its author need not change a method's `version`.
    """
    if distribution.name == "posehub":
        return "built-in"
    file, site = _get_module_file(module_name), Path(str(distribution.locate_file("")))
    installed_files = {line.partition(",")[0] for line in (distribution.read_text("RECORD") or "").splitlines()}
    is_installed_copy = file.is_relative_to(site) and file.relative_to(site).as_posix() in installed_files
    return f"{distribution.name} {distribution.version}" if is_installed_copy else None


def hash_source(module_name: str) -> str:
    """Return a hash of the Python files of an imported top-level module or package."""
    file = _get_module_file(module_name)
    files = sorted(file.parent.rglob("*.py")) if file.name == "__init__.py" else [file]
    return hashlib.sha256("".join(sha256(source) for source in files if source.is_file()).encode()).hexdigest()
