"""Output files keep their metadata, and are never replaced by another kind of file."""

import errno
import os
import stat
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from support import jaxcheck, write

from jaxcheck.atomic import write_atomically

FIXABLE_SOURCE = "import torch\ntorch.cuda.synchronize()\n"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs os.setxattr")


def encode_acl(user_id):
    entries = [(0x01, 6, -1), (0x02, 4, user_id), (0x04, 4, -1), (0x10, 4, -1), (0x20, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def read_xattrs(path):
    return {name: os.getxattr(path, name) for name in os.listxattr(path)}


@linux_only
@pytest.mark.parametrize("has_hard_link", [False, True])
def test_fix_keeps_acl_xattrs_and_hard_links(project, has_hard_link):
    write(project, {"a.py": FIXABLE_SOURCE})
    os.setxattr("a.py", "user.origin", b"lab")
    os.setxattr("a.py", "system.posix_acl_access", encode_acl(1234))
    if has_hard_link:
        os.link("a.py", "../link.py")
    expected = read_xattrs("a.py"), Path("a.py").stat().st_mode
    assert jaxcheck("lint", "--fix").returncode == 0
    assert "is_available" in Path("a.py").read_text()
    assert (read_xattrs("a.py"), Path("a.py").stat().st_mode) == expected
    assert not has_hard_link or Path("a.py").samefile("../link.py")
    assert {path.name for path in project.iterdir()} == {"a.py", "pyproject.toml"}


@linux_only
def test_replaced_file_does_not_inherit_default_acl(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    os.setxattr(tmp_path, "system.posix_acl_default", encode_acl(1234))
    write_atomically(path, b"new")
    assert read_xattrs(path) == {}


def test_failed_in_place_write_restores_content(tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_text("previous content")
    os.link(path, tmp_path / "link")

    def fail_on_new_content(_):
        if path.read_text() == "new":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail_on_new_content)
    with pytest.raises(OSError, match="No space"):
        write_atomically(path, b"new")
    assert path.read_text() == "previous content"


def test_backup_is_kept_if_the_content_cannot_be_restored(tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_text("previous content")
    os.link(path, tmp_path / "link")

    def truncate_and_fail(target, _):
        target.write_text("")
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr("jaxcheck.atomic._overwrite_in_place", truncate_and_fail)
    with pytest.raises(OSError, match="is kept in"):
        write_atomically(path, b"new")
    assert [backup.read_text() for backup in tmp_path.glob(".jaxcheck-*")] == ["previous content"]


def test_write_baseline_refuses_fifo_and_source_file(project):
    write(project, {"a.py": FIXABLE_SOURCE})
    os.mkfifo("fifo")
    for name in ("fifo", "a.py"):
        result = jaxcheck("lint", "--write-baseline", name)
        assert (result.returncode, name in result.stderr) == (2, True)
    assert stat.S_ISFIFO(Path("fifo").stat().st_mode)
    assert Path("a.py").read_text() == FIXABLE_SOURCE


@pytest.mark.parametrize("option", ["record -o", "run --html"])
def test_output_option_refuses_other_kinds_before_running(project, option):
    source = "import time\ntime.sleep(600)\n"
    write(project, {"train.py": source, "index.html": "<!doctype html><title>Mine</title>"})
    os.mkfifo("fifo")
    for name in ("train.py", "index.html", "fifo"):
        result = jaxcheck(*option.split(), name, "train.py")
        assert (result.returncode, f"will not replace {name}" in result.stderr) == (2, True)
    assert Path("train.py").read_text() == source


@pytest.mark.parametrize("option", ["record -o", "run --html"])
def test_output_option_replaces_empty_file_and_its_own_kind(project, option):
    write(project, {"train.py": "import jaxcheck\njaxcheck.mark(step=True, x=1)\n", "out": ""})
    for _ in range(2):
        assert jaxcheck(*option.split(), "out", "train.py").returncode == 0
    assert Path("out").stat().st_size


@pytest.mark.parametrize(("source", "expected_status"), [("x = 1\n", 0), (FIXABLE_SOURCE, 1)])
def test_closed_pipe_keeps_exit_status_and_prints_nothing(project, source, expected_status):
    write(project, {"a.py": source})
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "jaxcheck", "lint"]
    result = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (result.returncode, result.stderr) == (expected_status, b"")


def test_unwritable_output_exits_2_and_unencodable_output_is_escaped(project):
    write(project, {"train.py": "raise ValueError('caf\\xe9')"})
    command = [sys.executable, "-m", "jaxcheck", "run", "train.py"]
    with Path("/dev/full").open("w") as full_device:
        result = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "Error: [Errno 28] No space left on device\n")
    result = jaxcheck("run", "train.py", env=os.environ | {"PYTHONIOENCODING": "koi8-r"})
    assert (result.returncode, "ValueError: caf" in result.stdout) == (2, True)
