"""Makes a fork wait for other threads' lazy imports, whose locks the child would wait on for ever."""

import os
import sys
import threading
import time
import traceback
from types import FrameType

_PATIENCE_SECONDS = 20  # the import may itself be waiting for the thread that forks


def _imports_for_us(innermost: FrameType) -> bool:
    """Whether a thread is in an import that this package began. Any other is not ours to wait for."""
    importing = False
    for frame, _ in traceback.walk_stack(innermost):
        module = str(frame.f_globals.get("__name__"))
        if importing and module.partition(".")[0] == "lavbridge":
            return True
        importing |= module == "importlib._bootstrap"
    return False


def _wait_for_imports() -> None:
    own, deadline = threading.get_ident(), time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline and any(
        _imports_for_us(frame) for thread, frame in sys._current_frames().items() if thread != own
    ):
        time.sleep(0.01)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_wait_for_imports)
