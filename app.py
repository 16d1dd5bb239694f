"""Serves the app from this checkout, which need not be installed. This is the entry point of a Hugging Face Space."""

import sys
import tomllib
from collections.abc import Iterator
from importlib import metadata
from importlib.util import spec_from_file_location
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))


class CheckoutDistribution(metadata.Distribution):
    """The metadata that installing this checkout would write. The plugin registry reads its entry points."""

    def read_text(self, filename: str) -> str | None:
        project = PYPROJECT["project"]
        entry_points = [
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in project["entry-points"].items()
        ]
        files = {"METADATA": f"Name: {project['name']}\nVersion: {project['version']}\n"}
        return (files | {"entry_points.txt": "".join(entry_points)}).get(filename)

    def locate_file(self, path: Any) -> Path:
        return ROOT / path


class CheckoutFinder(metadata.DistributionFinder):
    """Finds the checkout's packages in the directories that pyproject.toml gives, and its distribution."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        directory = PYPROJECT["tool"]["setuptools"]["package-dir"].get(name)
        return directory and spec_from_file_location(name, ROOT / directory / "__init__.py")

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        if getattr(context, "name", None) in (None, PYPROJECT["project"]["name"]):
            yield CheckoutDistribution()


if __name__ == "__main__":
    sys.meta_path.insert(0, CheckoutFinder())

    from posehub_demo.hosting.space import run_space

    run_space(ROOT / "galleries")
