"""A file is replaced whole or not at all."""

import errno
import os

import pytest

from lavbridge import LavbridgeError
from lavbridge.posterior.files.atomic import write_files


def test_a_disk_that_is_found_full_only_at_the_last_sync_replaces_nothing(tmp_path, monkeypatch):
    def sync(descriptor):
        if os.fstat(descriptor).st_size == len(b"second"):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync)
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    with pytest.raises(LavbridgeError, match=r"table\.csv: No space left.*Free some space"):
        write_files({path: b"first", tmp_path / "table.csv": b"second"})
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "private.nc", tmp_path / "latest.nc"
    path.touch(0o600)
    link.symlink_to(path)
    write_files({link: b"new"})
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "problem"), [("", "is a folder"), ("a/b", "there is no folder")])
def test_a_path_that_cannot_be_a_file(tmp_path, name, problem):
    with pytest.raises(LavbridgeError, match=problem):
        write_files({tmp_path / name: b""})
