"""Where fits run: in this process, in loky's processes, or on a Dask cluster.

Each place gives out the standard library's futures. Work and results travel as bytes, so that a
result that cannot travel fails alone, and Dask does not search a model for its own objects.
"""

import math
import os
import pickle
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

from lavbridge.backends.settings import Settings
from lavbridge.errors import ModelError, SetupError
from lavbridge.many.outcome import Outcome, Work, attempt, failure


class Place(Protocol):
    """Runs one piece of work on many items."""

    def room(self) -> int:
        """How many items to have under way. It bounds the memory that waiting models take."""

    def submit(self, item: Any, settings: Settings) -> Future[Any]:
        """Start on an item."""

    def outcome(self, future: Future[Any], item: Any, settings: Settings) -> Outcome:
        """What a finished future gave."""

    def close(self) -> None:
        """Stop whatever is still running."""


class Here:
    """One fit at a time, in the calling thread. Nothing is pickled."""

    def __init__(self, work: Work) -> None:
        self._work = work

    def room(self) -> int:
        return 1

    def submit(self, item: Any, settings: Settings) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(attempt(self._work, item, settings))
        return future

    def outcome(self, future: Future[Any], item: Any, settings: Settings) -> Outcome:
        return Outcome(*future.result())

    def close(self) -> None:
        pass


class Processes:
    """Fresh processes, as about half of a small fit holds the GIL. They never import `__main__`.

    `joblib.Parallel` would read the models in a thread of its own, where a call to R kills a
    session under reticulate. So this uses the executor beneath it.
    """

    def __init__(self, work: Work, n: int) -> None:
        self._work = packed(work)
        self._pool, self._spare = _Pool(n), _Pool(1)

    def room(self) -> int:
        return 2 * self._pool.size + 1  # the length of loky's queue

    def submit(self, item: Any, settings: Settings) -> Future[Any]:
        return self._pool.submit(self._work, packed(item), settings)

    def outcome(self, future: Future[Any], item: Any, settings: Settings) -> Outcome:
        """One death ends every fit under way. Each is tried again alone, which shows whose it was."""
        if isinstance(future.exception(), BrokenExecutor):
            future = self._spare.submit(self._work, packed(item), settings)
        if isinstance(error := future.exception(), BrokenExecutor):
            return Outcome(failure(error, "worker"))
        return _unpacked(future.result())

    def close(self) -> None:
        self._pool.close()
        self._spare.close()


class Cluster:
    """A Dask client's workers. Its scheduler places the fits, and repeats those of a dead worker."""

    def __init__(self, work: Work, client: Any) -> None:
        self._work, self._client = packed(work), client
        self._executor = client.get_executor(pure=False)
        self._threads, self._counted = 0, -math.inf

    def room(self) -> int:
        """Workers come and go, and an adaptive cluster grows only while fits are waiting."""
        if time.monotonic() > self._counted + 2:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return 4 * max(self._threads, 2)

    def submit(self, item: Any, settings: Settings) -> Future[Any]:
        return self._executor.submit(
            _execute, installed_version(), self._work, packed(item), settings
        )

    def outcome(self, future: Future[Any], item: Any, settings: Settings) -> Outcome:
        from distributed import KilledWorker

        if future.cancelled():
            raise SetupError("The Dask cluster cancelled a fit, or its client was closed.")
        if isinstance(error := future.exception(), KilledWorker):
            return Outcome(failure(error, "worker"))
        if isinstance(error, Exception):
            raise SetupError(f"A Dask worker could not start a fit: {error}") from error
        return _unpacked(future.result())

    def close(self) -> None:
        self._executor.shutdown(wait=False)


def check_client(client: Any) -> None:
    """Refuse what is not a running Dask client. This does not import Dask."""
    if not (hasattr(client, "get_executor") and hasattr(client, "nthreads")):
        raise ModelError(
            f"client must be a dask.distributed.Client, not {type(client).__name__}. "
            "Leave it out to use this machine's cores."
        )
    if client.status != "running" or client.asynchronous:
        raise SetupError("The Dask client must be running, and not asynchronous. Make a new one.")


def packed(value: Any) -> bytes:
    """A value for another process. Lambdas and what `__main__` defines go whole."""
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


class _Pool:
    """An executor that starts when it is first needed, and again after a death."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._executor: Any = None
        self._latest: Future[Any] = Future()

    def submit(self, *task: Any) -> Future[Any]:
        if self._executor is None:
            self._start()
        try:
            self._latest = self._executor.submit(_execute, installed_version(), *task)
        except BrokenExecutor:
            self.close()
            return self.submit(*task)
        return self._latest

    def close(self) -> None:
        if self._executor is None:
            return
        # loky's manager raises a KeyError if it is stopped while a task is not yet in its queue.
        for _ in range(100):
            if not (self._latest.running() or self._latest.done()):
                time.sleep(0.01)
        self._executor.shutdown(kill_workers=True)
        self._executor = None

    def _start(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self.size, initializer=_follow, initargs=(os.getpid(),)
        )
        try:
            self._latest = self._executor.submit(int)
            self._latest.result()
        except (BrokenExecutor, AssertionError, OSError) as error:
            raise SetupError(f"Worker processes cannot start ({error}). Use cores=1.") from error


def _follow(driver: int) -> None:
    """Leave Ctrl-C to the driver, and end when it does: loky's workers would wait for ever."""

    def watch() -> None:
        while os.getppid() == driver:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@cache
def installed_version() -> str:
    """The version of lavbridge in this process."""
    return version("lavbridge")


def _execute(drivers_version: str, work: bytes, item: bytes, settings: Settings) -> bytes:
    if drivers_version != installed_version():
        raise SetupError(
            f"It has lavbridge {installed_version()}, and the driver {drivers_version}."
        )
    try:
        loaded = pickle.loads(work), pickle.loads(item)
    except Exception as error:
        raise SetupError(
            f"A worker cannot load a model or keep ({error!r}). Install what they import there."
        ) from error
    outcome = attempt(*loaded, settings)
    try:
        return packed(outcome)
    except Exception as error:
        return packed(outcome._replace(value=failure(error, "keep")))


def _unpacked(result: bytes) -> Outcome:
    try:
        return Outcome(*pickle.loads(result))
    except Exception as error:
        return Outcome(failure(error, "keep"))
