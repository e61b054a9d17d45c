"""A file is replaced whole or not at all."""

import errno

import pytest

from lavbridge import LavbridgeError
from lavbridge.posterior.files.atomic import replacing


def test_a_full_disk_leaves_the_earlier_file_and_no_draft(tmp_path):
    path = tmp_path / "fit.nc"
    path.write_text("earlier")
    with pytest.raises(LavbridgeError, match=r"fit\.nc: No space left"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "earlier"


def test_links_and_permissions_survive(tmp_path):
    path, link = tmp_path / "private.nc", tmp_path / "latest.nc"
    path.touch(0o600)
    link.symlink_to(path)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "problem"), [("", "is a folder"), ("a/b", "there is no folder")])
def test_a_path_that_cannot_be_a_file(tmp_path, name, problem):
    with pytest.raises(LavbridgeError, match=problem), replacing(tmp_path / name):
        pass
