"""The line that a benchmark prints for one whole call."""

import time
import warnings
from collections.abc import Callable

import lavbridge as lb


def report(name: str, call: Callable[..., lb.Fit]) -> lb.Fit:
    """Time `call()`, after a short `call(draws=10, warmup=10)` that warms the process."""
    with warnings.catch_warnings(action="ignore"):
        call(draws=10, warmup=10)
    started, cpu = time.perf_counter(), time.process_time()
    fit = call()
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    print(
        f"{name}: {seconds:.2f} s ({cpu:.2f} s of CPU) on {fit.backend}, smallest ESS "
        f"{fit.parameters().query('free')['ess_bulk'].min():.0f}, converged: {fit.converged}",
        flush=True,
    )
    return fit
