"""docs/api.md is generated from the docstrings."""

import runpy
from importlib import import_module

import pytest

from conftest import ROOT


@pytest.fixture(scope="module")
def generated():
    return runpy.run_path(str(ROOT / "docs" / "write_api.py"))["generate_api_reference"]()


def test_api_reference_is_current(generated):
    is_current = (ROOT / "docs" / "api.md").read_text("utf-8") == generated
    assert is_current, "docs/api.md is out of date; run `make docs`"


@pytest.mark.parametrize("module_name", ["posehub", "posehub.geometry", "posehub.weights", "posehub.testing"])
def test_api_reference_lists_every_exported_name(generated, module_name):
    section = generated.partition(f"\n## `{module_name}`\n")[2].partition("\n## ")[0]
    names = import_module(module_name).__all__
    assert [name for name in names if f"`{name}`" not in section and f"`{name} = " not in section] == []
