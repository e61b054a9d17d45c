"""Writes files whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lavbridge.errors import LavbridgeError

type PathLike = str | os.PathLike[str]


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


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` if the block ends without an error."""
    target = writable(path)
    try:
        # A rename is atomic only within one file system, so the draft lies beside its target.
        with tempfile.TemporaryDirectory(prefix=".lavbridge-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise LavbridgeError(f"Cannot write {path}: {error.strerror or error}.") from None
