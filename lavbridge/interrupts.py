"""Keeps Ctrl-C whole across C code that calls back into Python, where its exception would be lost."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

# Another program in the process, such as R with reticulate, can set a handler that Python does not see.
_get_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int)(("PyOS_getsig", ctypes.pythonapi))
_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    ("PyOS_setsig", ctypes.pythonapi)
)


@contextmanager
def interrupts_held(hurry: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Raise the exception of a Ctrl-C only as the block ends, and put back the handlers it found.

    `hurry` is called as soon as the signal is seen, and may ask the block to end.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    in_python, in_c = signal.getsignal(signal.SIGINT), _get_handler(signal.SIGINT)
    raised: list[BaseException] = []

    def hold(number: int, frame: FrameType | None) -> None:
        try:
            assert callable(in_python)
            in_python(number, frame)
        except BaseException as error:
            raised.append(error)
            hurry()

    try:
        if callable(in_python):
            signal.signal(signal.SIGINT, hold)
            _set_handler(signal.SIGINT, in_c)
        yield
    finally:
        if in_python is not None:
            signal.signal(signal.SIGINT, in_python)
        _set_handler(signal.SIGINT, in_c)
        if raised:
            raise raised[0] from None
