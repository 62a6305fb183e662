import os
import stat
import subprocess
import sys

import pytest

from genx_metric._utils.atomic import atomic_folder, atomic_write
from genx_metric.errors import StorageError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no modes and no flock")


def write(path, data=b"new", **options):
    with atomic_write(path, **options) as file:
        file.write(data)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o440])
def test_overwriting_keeps_the_mode_and_group_and_hides_the_draft(mode, tmp_path):
    write(path := tmp_path / "a", b"old")
    group = 1234 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    os.chown(path, -1, group)
    path.chmod(mode)
    with atomic_write(path) as file:
        assert os.fstat(file.fileno()).st_mode & 0o077 == 0
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (mode, group)


def test_a_new_file_has_the_usual_mode(tmp_path):
    write(tmp_path / "a")
    (tmp_path / "b").touch()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "b").stat().st_mode


def test_a_link_is_written_through_unless_that_is_declined(tmp_path):
    (link := tmp_path / "link").symlink_to("real/a")
    for data in (b"first", b"second"):
        write(link, data)
        assert link.is_symlink() and (tmp_path / "real/a").read_bytes() == data
    write(link, follow_link=False)
    assert not link.is_symlink() and (tmp_path / "real/a").read_bytes() == b"second"


def test_only_a_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(StorageError, match="not a file"):
        write(tmp_path / "pipe")


def test_the_next_write_removes_a_killed_draft_and_no_other(tmp_path):
    code = (
        "import os; from genx_metric._utils.atomic import *\n"
        "with atomic_write('a'), atomic_folder(Path('b')) as b:\n"
        "    (b / 'c').touch(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert [path.suffix for path in tmp_path.iterdir()] == [".tmp", ".tmp"]
    (foreign := tmp_path / f".{'0' * 32}.tmp").touch()
    with atomic_write(tmp_path / "running"):
        write(tmp_path / "d")
    assert {path.name for path in tmp_path.iterdir()} == {"running", "d", foreign.name}


def test_a_folder_that_fails_leaves_the_old_one(tmp_path):
    write(tmp_path / "out/a", b"old")
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out") as folder:
        (folder / "a").write_text("new")
        raise KeyboardInterrupt
    assert list(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out/a"]
    assert (tmp_path / "out/a").read_text() == "old"
