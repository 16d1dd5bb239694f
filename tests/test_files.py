import errno
import os
import stat

import pytest

from posehub.files import atomic_write, atomic_write_directory


def write_file(path, text):
    with atomic_write(path) as temporary:
        temporary.write_text(text)


def test_target_is_replaced_only_when_the_block_ends(tmp_path):
    (target := tmp_path / "sheet.png").write_text("old")
    with atomic_write(target) as temporary:
        temporary.write_text("new")
        assert (temporary.parent, temporary.suffix, target.read_text()) == (tmp_path, ".png", "old")
    assert target.read_text() == "new" and list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("existing", [{}, {"out.csv": "old"}])
def test_failure_leaves_the_directory_unchanged(tmp_path, error, existing):
    for name, text in existing.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(type(error)), atomic_write(tmp_path / "out.csv") as temporary:
        temporary.write_text("partial")
        raise error
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == existing


def test_errors_name_the_target(tmp_path):
    with pytest.raises(FileNotFoundError) as raised:
        write_file(tmp_path / "missing" / "out.csv", "new")
    assert raised.value.filename == str(tmp_path / "missing" / "out.csv")
    with pytest.raises(IsADirectoryError):
        write_file(tmp_path, "new")


def test_tilde_is_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write_file("~/out.csv", "new")
    assert (tmp_path / "out.csv").read_text() == "new"


def test_longest_file_name_is_accepted(tmp_path):
    write_file(target := tmp_path / ("n" * 251 + ".csv"), "new")
    assert target.read_text() == "new"


def test_new_file_follows_umask_and_existing_file_keeps_its_mode(tmp_path):
    (reference := tmp_path / "reference").write_text("")
    write_file(target := tmp_path / "out.csv", "old")
    assert target.stat().st_mode == reference.stat().st_mode
    target.chmod(0o640)
    with atomic_write(target) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == 0o600
    assert stat.S_IMODE(target.stat().st_mode) == 0o640


def test_read_only_file_is_refused(tmp_path, monkeypatch):
    (target := tmp_path / "out.csv").write_text("old")
    target.chmod(0o444)
    if os.geteuid() == 0:  # root may write to any file
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(PermissionError):
        write_file(target, "new")
    assert target.read_text() == "old"


def test_symlink_is_followed_even_when_dangling(tmp_path):
    (link := tmp_path / "latest.csv").symlink_to("real")
    for text in "first", "second":
        write_file(link, text)
        assert link.is_symlink() and (tmp_path / "real").read_text() == text


def test_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(pipe, "new")
        assert reader.read() == "new" and pipe.is_fifo()


@pytest.mark.parametrize("exists", [False, True])
def test_directory_is_written_completely_or_not_at_all(tmp_path, exists):
    target = tmp_path / "output"
    if exists:
        target.mkdir()
    with pytest.raises(KeyboardInterrupt), atomic_write_directory(target) as temporary:
        (temporary / "first").touch()
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == [target] * exists
    with atomic_write_directory(target) as temporary:
        (temporary / "first").touch()
    assert sorted(tmp_path.rglob("*")) == [target, target / "first"]
