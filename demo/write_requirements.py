"""Write the repository's requirements.txt, which a Space installs: python demo/write_requirements.py"""

import tomllib
from pathlib import Path

from posehub.files import atomic_write
from posehub_demo.hosting.space import render_requirements

ROOT = Path(__file__).parents[1]
HEADER = "# For a Hugging Face Space. Generated from pyproject.toml by: python demo/write_requirements.py\n"


def render_file() -> str:
    """Return the text of requirements.txt."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return HEADER + render_requirements(project["dependencies"])


if __name__ == "__main__":
    with atomic_write(ROOT / "requirements.txt") as temporary:
        temporary.write_text(render_file())
