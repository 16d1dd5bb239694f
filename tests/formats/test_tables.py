import csv
import io

import pytest

from posehub.formats.tables import format_csv, format_markdown


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@A1", " =1", "\t1", "\uff1d1"])
def test_csv_escapes_formulas(text):
    rows = list(csv.reader(io.StringIO(format_csv([{"label": text, "score": -1.5}]).removeprefix("\ufeff"))))
    assert rows == [["label", "score"], [f"'{text}", "-1.5"]]


def test_markdown_escapes_table_syntax():
    assert format_markdown([{"label": "a|<b>\nc", "share": 0.5}]).splitlines()[2] == r"| a\|\<b\> c | 0.500 |"
