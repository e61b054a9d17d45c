"""Whole fits in threads, child processes and Jupyter, and the fit after Ctrl-C or an error in R."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest
from numba.core.compiler_lock import global_compiler_lock

import lavbridge as lb
from lavbridge.backends import workers
from lavbridge.bridge import lavaan, session
from tests.support.hosts import SEEDS, first_loading
from tests.support.r import r

ROOT = str(Path(__file__).parents[1])
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork.*:DeprecationWarning")


@pytest.fixture(scope="module")
def expected():
    return [first_loading(seed) for seed in SEEDS]


@pytest.fixture(autouse=True)
def _every_fit_asks_r(expected):
    lavaan._remembered.cache_clear()


@pytest.fixture
def in_r():
    """Calls an R function, given as text, as the bridge calls its own."""
    helpers = session._session().helpers

    def call(function):
        r(f"assign('in_test', {function}, envir = helpers); NULL", helpers=helpers)
        return session.call("in_test").value

    return call


def python(code):
    done = subprocess.run(
        [sys.executable, "-W", "error::UserWarning", "-c", code],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_threads_start_r_fit_and_drop_r_objects_side_by_side(expected):
    code = """
from concurrent.futures import ThreadPoolExecutor
from tests.support.hosts import SEEDS, fitted

def job(seed):
    fit = fitted(seed)
    fit.to_r()
    return float(fit.draws().iloc[:, 0].mean())

with ThreadPoolExecutor(len(SEEDS)) as pool:
    print(list(pool.map(job, SEEDS)))
"""
    assert python(code) == f"{expected}\n"


def test_a_spawned_process_fits(expected, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", ROOT)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(first_loading, SEEDS[0]).result(600) == expected[0]


def in_fork(seed):
    """Leaving the pool kills a child that hangs."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(first_loading, [seed]).get(60)


@pytest.mark.parametrize(
    "lock",
    [session._ONE_CALL_AT_A_TIME, global_compiler_lock, workers._blas_lock],
    ids=["r", "numba", "blas"],
)
def test_a_fork_fits_although_another_thread_held_a_lock(expected, lock):
    held = threading.Event()

    def hold():
        with lock:
            held.set()
            time.sleep(0.3)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(hold)
        held.wait()
        assert in_fork(SEEDS[0]) == expected[0]
    assert first_loading(SEEDS[1]) == expected[1]


def test_forks_before_and_after_r_starts_fit_and_leave_the_parents_r_alone(expected):
    code = """
import os, sys
from tests.support.hosts import SEEDS, first_loading
from tests.support.r import r

for seed in SEEDS[:2]:
    if os.fork() == 0:
        sys.exit(print(first_loading(seed)))
    os.wait()
    print(r("dir.exists(tempdir())"), flush=True)
"""
    assert python(code).split() == [str(expected[0]), "True", str(expected[1]), "True"]


def test_a_notebook_fits_shows_html_and_survives_an_interrupt(expected, monkeypatch, tmp_path):
    import nbformat
    from nbclient import NotebookClient

    for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    cells = [
        "from tests.support.hosts import SEEDS, first_loading, fitted\nfitted(1).summary()",
        "import os, signal, threading\n"
        "threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()\n"
        "fitted(1, draws=500_000)",
        "first_loading(SEEDS[1])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, allow_errors=True, timeout=600).execute(cwd=ROOT)
    summary, stopped, again = (cell.outputs[-1] for cell in notebook.cells)
    assert "<table" in summary.data["text/html"]
    assert stopped.ename == "KeyboardInterrupt"
    assert again.data["text/plain"] == str(expected[1])


def test_ctrl_c_stops_r_and_the_next_fit_works(expected, in_r):
    spin = "function() { tools::pskill(Sys.getpid(), 2); for (i in 1:1e8) sum(i); done <<- 1 }"
    with pytest.raises(KeyboardInterrupt):
        in_r(spin)
    assert not r("exists('done')")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert first_loading(SEEDS[0]) == expected[0]


def test_a_handler_that_raises_nothing_lets_r_finish(in_r):
    seen = []
    usual = signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    try:
        assert in_r("function() { tools::pskill(Sys.getpid(), 2); Sys.sleep(0.01); 7 }") == 7
    finally:
        signal.signal(signal.SIGINT, usual)
    assert seen == [1]


@pytest.mark.parametrize("error", ["stop('no')", "lavaan::cfa(1)", "numeric(1e15)"])
def test_the_next_fit_works_after_an_error_in_r(expected, in_r, error):
    with pytest.raises(session.RError):
        in_r(f"function() {error}")
    assert first_loading(SEEDS[0]) == expected[0]


@pytest.mark.parametrize("stage", ["typing", "machine code"])
def test_ctrl_c_stops_compiling_and_the_next_fit_works(expected, stage, monkeypatch):
    """One small entry is compiled afresh. LLVM hands over its machine code in a callback."""
    from numba.core.codegen import CPUCodeLibrary
    from numba.core.typeinfer import TypeInferer

    from lavbridge.density import values
    from lavbridge.kernels.jit import entry

    fresh = entry(values.constrain_each.__wrapped__)
    monkeypatch.setattr(fresh.compiled._cache, "load_overload", lambda *_: None)
    monkeypatch.setattr(values, "constrain_each", fresh)

    def interrupt(*_, **__):
        os.kill(os.getpid(), signal.SIGINT)

    def keep(library, code):
        if code:
            interrupt()
        library.kept = code

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        if stage == "typing":
            patch.setattr(TypeInferer, "unify", interrupt)
        else:
            noted = property(lambda library: vars(library).get("kept"), keep)
            patch.setattr(CPUCodeLibrary, "_compiled_object", noted, raising=False)
        first_loading(SEEDS[0])
    assert first_loading(SEEDS[0]) == expected[0]


def test_fits_leave_no_object_behind_in_r_or_python(hs):
    from rpy2.rinterface_lib._rinterface_capi import protected_rids

    def left_after(numbers):
        for number in numbers:
            fit = lb.Model(f"x1 ~ {number}*x2", hs).sample_prior(draws=10, seed=1)
            fit.to_r()
            with pytest.raises(lb.DataError):
                lb.dataset("nothing")
        del fit
        gc.collect()
        session.call("installed_versions")
        ours = ("Posterior", "Spec")
        return len(protected_rids()), sum(type(x).__name__ in ours for x in gc.get_objects())

    assert left_after([1]) == left_after([2, 3, 4])
