"""Runs chains on threads in short compiled chunks, which gives a progress bar and Ctrl-C."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any

from lavbridge.backends.settings import Settings

_CHUNK_SECONDS = 0.1


class Progress:
    """One bar for a whole fit, whose total grows with each stage. By default it needs a screen."""

    def __init__(self, wanted: bool | None, unit: str = "draw") -> None:
        self._bar: Any = None
        if wanted or (wanted is None and (sys.stderr.isatty() or "ipykernel" in sys.modules)):
            from tqdm import tqdm

            self._bar = tqdm(total=0, unit=unit, leave=bool(wanted), delay=0 if wanted else 0.5)

    def begin(self, stage: str, iterations: int) -> None:
        """Announce more iterations, over all chains."""
        if self._bar is not None:
            self._bar.total += iterations
            self._bar.set_description(stage, refresh=False)

    def advance(self, iterations: int) -> None:
        """Count finished iterations."""
        if self._bar is not None:
            self._bar.update(iterations)

    def close(self) -> None:
        """Finish the bar."""
        if self._bar is not None:
            self._bar.close()


def run_chains(
    settings: Settings,
    progress: Progress,
    stage: str,
    n: int,
    advance: Callable[[int, slice], None],
) -> None:
    """Call `advance(chain, part)` for consecutive parts of range(n), for each chain.

    Parts are sized by the clock, so a chain's draws must not depend on where they end.
    """
    stop, done, shown = threading.Event(), [0] * settings.chains, 0
    size = [2]

    def run(chain: int) -> None:
        while done[chain] < n and not stop.is_set():
            part, started = slice(done[chain], min(n, done[chain] + size[0])), time.perf_counter()
            advance(chain, part)
            each = (time.perf_counter() - started) / (part.stop - part.start)
            size[0], done[chain] = max(1, int(_CHUNK_SECONDS / max(each, 1e-7))), part.stop

    advance(0, slice(0))  # any compiling happens here, where Ctrl-C can stop it
    progress.begin(stage, n * settings.chains)
    with ThreadPoolExecutor(min(settings.cores, settings.chains)) as pool:
        try:
            waiting = {pool.submit(run, chain) for chain in range(settings.chains)}
            while waiting:
                finished, waiting = wait(waiting, _CHUNK_SECONDS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                total = sum(done)
                progress.advance(total - shown)
                shown = total
        finally:
            stop.set()


_blas_lock = threading.Lock()
_blas_limits: list[Any] = []
if hasattr(os, "register_at_fork"):  # a child must not inherit the lock while another thread has it
    os.register_at_fork(
        before=_blas_lock.acquire,
        after_in_parent=_blas_lock.release,
        after_in_child=_blas_lock.release,
    )


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last of any concurrent fits ends."""
    with _blas_lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _blas().limit(limits=1))
    try:
        yield
    finally:
        with _blas_lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
