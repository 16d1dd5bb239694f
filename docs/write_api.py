"""Generate docs/api.md from the docstrings of the public names: make docs

The sources are parsed, not imported, so this needs no torch.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[1]
OUTPUT_PATH = ROOT / "docs" / "api.md"
# The modules that plugins may import. `training` contributes the submodules in its `__all__`.
PLUGIN_MODULES = ("geometry", "skeleton", "weights", "devices", "nets", "testing", "training")
HEADER = """# API reference

`make docs` generates this page from the docstrings; edit those instead. Shapes are in brackets: N and B count people,
and 19 is the number of keypoints. The [glossary](glossary.md) defines the terms.
"""
_FIELD_LINE = re.compile(r"^([a-z_]\w*(?:, \w+)*): ", re.MULTILINE)
_VARIADIC_PREFIXES = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def format_docstring(member: griffe.Object) -> str:
    """Return the docstring of `member` as Markdown, with its `name: description` lines as a list."""
    return _FIELD_LINE.sub(r"- `\1`: ", member.docstring.value) if member.docstring else ""


def format_signature(name: str, parameters: griffe.Parameters, returns: object = None) -> str:
    """Return a call signature as a code block, with one parameter per line if it is long."""
    parts = []
    for parameter in parameters:
        if parameter.name in ("self", "cls") or parameter.name.startswith("_"):
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        prefix = _VARIADIC_PREFIXES.get(parameter.kind, "")
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {parameter.default}" if parameter.default is not None and not prefix else ""
        parts.append(f"{prefix}{parameter.name}{annotation}{default}")
    result = f" -> {returns}" if returns else ""
    if len(signature := f"{name}({', '.join(parts)}){result}") > 110:
        signature = f"{name}(\n{''.join(f'    {part},\n' for part in parts)}){result}"
    return f"```python\n{signature}\n```"


def iter_class_blocks(name: str, member: griffe.Class, documented: dict[str, str]) -> Iterator[str]:
    """Yield the Markdown blocks of a class: its constructor, docstring, attributes, properties and methods.

    `documented` maps the path of each member written so far to its class, so that inherited ones appear once.
    """
    if member.parameters:
        yield format_signature(name, member.parameters)
    yield format_docstring(member)
    children = {key: child for key, child in member.all_members.items() if not key.startswith("_")}
    attributes = [
        f"`{key}`"
        for key, child in children.items()
        if child.is_attribute and not child.docstring and "class-attribute" in child.labels
        if key not in member.parameters
    ]
    if attributes:
        yield f"Class attributes: {', '.join(attributes)}."
    paths = {key: child.canonical_path for key, child in children.items() if child.docstring}
    if shared := [key for key, path in paths.items() if documented.setdefault(path, name) != name]:
        yield f"As in `{documented[paths[shared[0]]]}`: {', '.join(f'`{key}`' for key in shared)}."
    for key, child in children.items():
        if child.docstring and key not in shared:
            yield f"#### `{name}.{key}`"
            if child.is_function:
                yield format_signature(key, child.parameters, child.returns)
            yield format_docstring(child)


def list_public_members(module: griffe.Module) -> dict[str, griffe.Object]:
    """Return the members in the `__all__` of `module`, or else those that it defines without a leading underscore."""
    defined = (name for name, member in module.members.items() if not member.is_alias and not name.startswith("_"))
    # griffe skips tuple assignments, so a name that it lacks is a constant.
    members = {name: module.members.get(name, griffe.Attribute(name)) for name in map(str, module.exports or defined)}
    return {name: member.final_target if member.is_alias else member for name, member in members.items()}


def iter_module_blocks(module: griffe.Module) -> Iterator[str]:
    """Yield the Markdown blocks of `module`, then those of the submodules that it exports."""
    members = list_public_members(module)
    yield f"## `{module.path}`"
    yield format_docstring(module)
    documented: dict[str, str] = {}
    constants = [
        f"`{name} = {member.value}`" if isinstance(member.value, str) else f"`{name}`"  # only literals are strings
        for name, member in members.items()
        if member.is_attribute
    ]
    if constants:
        yield f"Constants and aliases: {', '.join(constants)}."
    for name, member in members.items():
        if member.is_class:
            yield f"### `{name}`"
            yield from iter_class_blocks(name, member, documented)
        elif member.is_function:
            yield from (f"### `{name}`", format_signature(name, member.parameters, member.returns))
            yield format_docstring(member)
    for member in members.values():
        if member.is_module and not member.is_subpackage:
            yield from iter_module_blocks(member)


def generate_api_reference() -> str:
    """Return the content of docs/api.md for the sources in this checkout."""
    package = griffe.load("posehub", search_paths=[ROOT], allow_inspection=False)
    modules = [package, *(package.modules[name] for name in PLUGIN_MODULES)]
    contents = "Modules: " + ", ".join(f"[`{module.path}`](#{module.path.replace('.', '')})" for module in modules)
    blocks = [HEADER.rstrip(), contents, *(block for module in modules for block in iter_module_blocks(module))]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(generate_api_reference(), "utf-8", newline="\n")
