import pytest

import posehub
from posehub.formats.text import read_csv_rows


def read_rows(tmp_path, text):
    (file := tmp_path / "list.csv").write_text(text)
    return list(read_csv_rows(file, ["url", "credit"]))


@pytest.mark.parametrize(
    "later_rows", ["c,Cy\nd,Di\n", 'c,"Cy"\nd,Di\n', "c,Cy\n" * 40_000], ids=["end", "quote", "long"]
)
def test_unclosed_quote_is_an_error_that_names_its_line(tmp_path, later_rows):
    with pytest.raises(posehub.InputError, match=r"line 3: .*quote"):
        read_rows(tmp_path, f'url,credit\na,Ann\nb,"Bo\n{later_rows}')


def test_valid_quoting(tmp_path):
    rows = read_rows(tmp_path, 'url,credit\na,"Ann,\n""A"" Ltd"\nb,Bo 5\'11"\n')
    assert rows == [(2, {"url": "a", "credit": 'Ann,\n"A" Ltd'}), (4, {"url": "b", "credit": "Bo 5'11\""})]
