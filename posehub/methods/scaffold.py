"""Writes a new plugin package from the templates."""

from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from string import Template

from posehub.errors import InputError
from posehub.files import atomic_write_directory
from posehub.methods import registry

TRAINING_STEPS = {"lifter": 1800, "matcher": 900}  # by trainable kind; under a minute on one CPU core


def _get_module_name(name: str) -> str:
    return f"posehub_{name.lower().replace('-', '_')}"


def render_plugin(name: str, kind: str, trainable: bool = False) -> dict[str, str]:
    """Return the text of each file, by path, of a package with a method of this `name` and `kind`.

    If `trainable`, the method is a small network, and the package has a training script and a model card.
    """
    module = _get_module_name(name)
    identifier = module.removeprefix("posehub_")
    values = {"name": name, "kind": kind, "module": module, "identifier": identifier, "Base": kind.title()}
    values["Class"] = identifier.title().replace("_", "") + kind.title()

    def render_template(template: str) -> str:
        return Template((files("posehub.methods") / f"templates/{template}.txt").read_text("utf-8")).substitute(values)

    method_path, test_path = f"{module}/__init__.py", f"tests/test_{identifier}.py"
    templates = {"pyproject.toml": "pyproject.toml", "README.md": "README.md"}
    templates |= {method_path: f"{kind}.py", test_path: "test.py"}
    if trainable:
        if kind not in TRAINING_STEPS:
            raise InputError(f"a trainable plugin must be a {' or a '.join(TRAINING_STEPS)}, not a {kind}")
        values |= {part: render_template(f"trainable_{kind}_{part}.py") for part in ("methods", "loss")}
        values |= {"steps": str(TRAINING_STEPS[kind]), "pyproject": render_template("pyproject.toml")}
        templates = {
            "pyproject.toml": "trainable_pyproject.toml",
            "README.md": "trainable_README.md",
            "train.py": "trainable_train.py",
            method_path: "trainable_method.py",
            f"{module}/network.py": "trainable_network.py",
            f"{module}/weights/README.md": "trainable_card.md",
            test_path: "trainable_test.py",
        }
    return {path: render_template(template) for path, template in templates.items()}


def write_plugin(directory: Path, kind: str, trainable: bool = False) -> None:
    """Create `directory` with the files of `render_plugin`. The method takes the directory's name."""
    name = directory.name
    if not registry.NAME.fullmatch(name) or not name[-1].isalnum():
        raise InputError(f"{name!r} cannot be a plugin's name: start with a letter, and use letters, digits, - and _")
    if directory.expanduser().exists():
        raise InputError(f"{directory} already exists; it was left as it is")
    if name in registry.get_registry().methods[kind] or find_spec(_get_module_name(name)):
        raise InputError(f"the name {name!r} is taken by an installed method or module; choose another")
    texts = render_plugin(name, kind, trainable)
    with atomic_write_directory(directory) as temporary:
        for path, text in texts.items():
            (temporary / path).parent.mkdir(parents=True, exist_ok=True)
            (temporary / path).write_text(text, "utf-8")
