"""Writes files whole or not at all.

Callers build the bytes in memory, because libraries cannot be trusted with a full disk: HDF5 crashes
the process, and R's `saveRDS` may cut the file short in silence.
"""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lavbridge.errors import LavbridgeError

type PathLike = str | os.PathLike[str]

DRAFT_PREFIX = ".lavbridge-"


def writable(path: PathLike) -> Path:
    """The file that a path names, through any link. Raises an error if it cannot be replaced."""
    target = Path(os.path.realpath(os.path.expanduser(path)))
    if not os.path.isdir(target.parent):
        problem = f"there is no folder {target.parent}"
    elif os.path.isdir(target):
        problem = "it is a folder. Name a file"
    elif os.path.exists(target) and not os.path.isfile(target):
        problem = "it is not an ordinary file"
    elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if os.path.exists(p)):
        problem = "permission is denied"
    else:
        return target
    raise LavbridgeError(f"Cannot write {path}: {problem}.")


def write_files[P: PathLike](contents: Mapping[P, bytes]) -> None:
    """Write each path's bytes. No earlier file is replaced until all the new ones are on the disk."""
    targets, drafts = {path: writable(path) for path in contents}, {}
    with ExitStack() as folders:
        for path, target in targets.items():
            with _explaining(path):
                # A rename is atomic only within one file system, so a draft lies beside its target.
                folder = tempfile.TemporaryDirectory(prefix=DRAFT_PREFIX, dir=target.parent)
                drafts[path] = Path(folders.enter_context(folder), target.name)
                _write_through(drafts[path], contents[path])
                if target.exists():
                    shutil.copymode(target, drafts[path])
        for path, target in targets.items():
            with _explaining(path):
                drafts[path].replace(target)


def write_folder(path: PathLike, contents: Mapping[str, bytes]) -> Path:
    """Write files by their names into a folder, which is made if need be."""
    folder = Path(path).expanduser()
    with _explaining(path):
        folder.mkdir(parents=True, exist_ok=True)
    write_files({folder / name: content for name, content in contents.items()})
    return folder


def _write_through(path: Path, content: bytes) -> None:
    """A network drive may say that it is full only when the file is synchronized."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _explaining(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        advice = "Free some space, or write to another disk" if full else "Name another path"
        raise LavbridgeError(
            f"Cannot write {path}: {error.strerror or error}. "
            f"Any earlier file of that name is unchanged. {advice}."
        ) from None
