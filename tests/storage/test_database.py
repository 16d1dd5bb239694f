from pathlib import PurePosixPath, PureWindowsPath

import pytest

from posehub.storage.database import Database, build_sqlite_uri


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (PurePosixPath("/home/a b/50%?#.posehub"), "file:///home/a%20b/50%25%3F%23.posehub"),
        (PureWindowsPath(r"C:\Users\Zoë\g.posehub"), "file:///C:/Users/Zo%C3%AB/g.posehub"),
        (PureWindowsPath(r"\\nas\photos\g.posehub"), "file:////nas/photos/g.posehub"),
    ],
)
def test_uris_have_no_host(path, expected):
    assert build_sqlite_uri(path, "ro") == f"{expected}?mode=ro"


def test_special_characters_in_a_path_are_escaped(tmp_path):
    Database(file := tmp_path / "50%41 #1 é.posehub", "rwc").fetch_rows("CREATE TABLE t (x)")
    assert list(tmp_path.iterdir()) == [file]
