"""Where fits run: in this process, in loky's processes, or on a Dask cluster.

Each place reads its tasks in the calling thread, a few ahead, and yields them as they finish. Work
and results travel as bytes, so that a result that cannot travel fails alone, and Dask does not
search a model for its own objects.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from functools import cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple

from lavbridge.backends.settings import Settings
from lavbridge.errors import ModelError, SetupError
from lavbridge.many.outcome import Outcome, Work, attempt, failure


class Task(NamedTuple):
    """One item to fit. It has a digest only under a checkpoint."""

    position: int
    item: Any
    settings: Settings
    digest: str


type Finished = Generator[tuple[Task, Outcome]]


def run_here(work: Work, tasks: Iterable[Task]) -> Finished:
    """One fit at a time. Nothing is pickled."""
    for task in tasks:
        yield task, attempt(work, task.item, task.settings)


def run_on_processes(work: Work, tasks: Iterable[Task], n: int) -> Finished:
    """Fresh processes, as about half of a small fit holds the GIL. They never import `__main__`.

    `joblib.Parallel` would read the models in a thread of its own, where a call to R kills a
    session under reticulate. So this uses the executor beneath it.
    """
    submit = partial(_submit, packed(work))
    with closing(_Pool(n)) as pool, closing(_Pool(1)) as spare:
        # loky's own queue has this length.
        for task, future in _as_finished(partial(submit, pool), tasks, lambda: 2 * n + 1):
            # One death ends every fit under way. Trying each alone shows whose it was.
            if isinstance(future.exception(), BrokenExecutor):
                future = submit(spare, task)
            yield task, _outcome(future, BrokenExecutor)


def run_on_cluster(work: Work, tasks: Iterable[Task], client: Any) -> Finished:
    """Dask's scheduler places the fits, and repeats those of a dead worker."""
    from distributed import KilledWorker

    def room() -> int:
        """Workers come and go, and an adaptive cluster grows only while fits are waiting."""
        return 4 * max(sum(client.nthreads().values()), 2)

    executor = client.get_executor(pure=False)
    try:
        for task, future in _as_finished(partial(_submit, packed(work), executor), tasks, room):
            yield task, _outcome(future, KilledWorker)
    finally:
        executor.shutdown(wait=False)


def _submit(work: bytes, executor: Any, task: Task) -> Future[bytes]:
    return executor.submit(_execute, installed_version(), work, packed(task.item), task.settings)


def _as_finished(
    submit: Callable[[Task], Future[bytes]], tasks: Iterable[Task], room: Callable[[], int]
) -> Iterator[tuple[Task, Future[bytes]]]:
    """At most `room()` tasks are under way, which bounds the memory that waiting models take."""
    running: dict[Future[bytes], Task] = {}

    def finished(timeout: float) -> list[tuple[Task, Future[bytes]]]:
        # On Windows, and under R, Ctrl-C does not end a wait, so each is short.
        wait(running, timeout, FIRST_COMPLETED)
        return [(running.pop(future), future) for future in list(running) if future.done()]

    most = room()
    for task in tasks:
        running[submit(task)] = task
        yield from finished(0)
        while len(running) >= most:
            yield from finished(0.2)
            most = room()
    while running:
        yield from finished(0.2)


def _outcome(future: Future[bytes], death: type[Exception]) -> Outcome:
    if future.cancelled():
        raise SetupError("The cluster cancelled a fit, or its client was closed.")
    if isinstance(error := future.exception(), death):
        return Outcome(failure(error, "worker"))
    if isinstance(error, Exception):
        raise SetupError(f"A worker could not start a fit: {error}") from error
    try:
        return Outcome(*pickle.loads(future.result()))
    except Exception as unreadable:
        return Outcome(failure(unreadable, "keep"))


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
            self._latest = self._executor.submit(*task)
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
            f"It cannot load a model or keep ({error!r}). Install what they import there."
        ) from error
    outcome = attempt(*loaded, settings)
    try:
        return packed(outcome)
    except Exception as error:
        return packed(outcome._replace(value=failure(error, "keep")))
