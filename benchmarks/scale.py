"""Times continuous models at scale, from a cold start, and on a grid that checks `backend="auto"`.

./run python benchmarks/scale.py [sizes] [start] [grid]
"""

import os
import subprocess
import sys
import tempfile
import time

from simulated import factor_model

import lavbridge as lb

FIRST_FIT = """
import sys, lavbridge as lb
syntax = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6; speed =~ x7 + x8 + x9"
print(lb.cfa(syntax, lb.dataset("HolzingerSwineford1939"), backend=sys.argv[1], seed=1).summary())
"""


def timed(backend: str, *shape: float) -> tuple[lb.Fit, float]:
    """One whole call on simulated data: items, factors, rows, and the share of cells missing."""
    syntax, data = factor_model(*shape)
    started = time.perf_counter()
    fit = lb.cfa(syntax, data, backend=backend, seed=1)
    return fit, time.perf_counter() - started


def warm_up() -> None:
    """Load every kernel that the cases use."""
    for backend in ("gibbs", "nuts"):
        for missing in (0.0, 0.1):
            timed(backend, 6, 2, 300, missing)


def sizes() -> None:
    """Many rows, many indicators, and many patterns of holes."""
    cases = [(9, 3, 1000), (9, 3, 1_000_000), (100, 10, 1000)]
    for backend, shape in [
        *((b, c) for b in ("gibbs", "auto") for c in cases),
        ("auto", (50, 5, 5000, 0.2)),
    ]:
        fit, seconds = timed(backend, *shape)
        print(f"{shape} {backend}: {seconds:.2f} s on {fit.backend}, converged {fit.converged}")


def start() -> None:
    """A new process that prints the summary of the nine-test CFA, with an empty cache and then a full one."""
    for backend in ("auto", "gibbs"):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("compiling", "cached", "cached"):
                started = time.perf_counter()
                command = [sys.executable, "-c", FIRST_FIT, backend]
                subprocess.run(
                    command,
                    env=os.environ | {"LAVBRIDGE_CACHE": cache},
                    capture_output=True,
                    check=True,
                )
                print(f"new process, {backend}, {state}: {time.perf_counter() - started:.2f} s")


def grid() -> None:
    """Each sampler's seconds and ESS per second, and which one "auto" takes."""
    for items, factors in [(6, 2), (12, 3), (25, 5), (50, 5), (100, 10), (150, 10)]:
        for missing in (0.0, 0.05):
            shape = items, factors, 1000, missing
            runs = {backend: timed(backend, *shape) for backend in ("gibbs", "nuts")}
            speed = {
                b: fit.parameters()["ess_bulk"].min() / seconds
                for b, (fit, seconds) in runs.items()
            }
            chosen = timed("auto", *shape)[0].backend
            each = ", ".join(f"{b} {runs[b][1]:.2f} s ({speed[b]:.0f} ESS/s)" for b in runs)
            slower = runs[chosen][1] / min(seconds for _, seconds in runs.values())
            print(
                f"{shape}: {each}; auto takes {chosen}, {slower:.2f} times the quicker one's time",
                flush=True,
            )


if __name__ == "__main__":
    warm_up()
    for name in sys.argv[1:] or ["sizes", "start", "grid"]:
        {"sizes": sizes, "start": start, "grid": grid}[name]()
