"""Many fits of the nine-test CFA, each on its own data: `python benchmarks/many.py [fits] [cores]`."""

import sys
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import psutil

import lavbridge as lb

SYNTAX = """
visual  =~ x1 + x2 + x3
textual =~ x4 + x5 + x6
speed   =~ x7 + x8 + x9
"""


def resident_megabytes() -> float:
    """Of this process and its workers."""
    total, driver = 0, psutil.Process()
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total / 1e6


def main(n_fits: int = 1000, cores: int = 2) -> None:
    data = lb.dataset("HolzingerSwineford1939", "lavaan")[[f"x{k}" for k in range(1, 10)]]
    model, rng, memory = lb.Model(SYNTAX, data, kind="cfa"), np.random.default_rng(1), []
    # The population has the moments that the fitted model predicts.
    sets = pd.concat(model.sample(seed=1).simulate(200))
    mean, cov = sets.mean(), sets.cov()

    def models():
        for k in range(n_fits):
            if k in (n_fits // 4, n_fits // 2, n_fits - 1):
                memory.append(resident_megabytes())
            rows = rng.multivariate_normal(mean, cov, len(data))
            yield model.with_data(pd.DataFrame(rows, columns=mean.index))

    started, before = time.perf_counter(), sum(psutil.Process().cpu_times()[:4])
    means = lb.sample_many(models(), keep=lambda fit: fit.draws().mean(), seed=1, cores=cores)
    seconds, cpu = time.perf_counter() - started, sum(psutil.Process().cpu_times()[:4]) - before
    print(f"{n_fits} fits on {cores} core(s): {seconds:.1f} s, {cpu / n_fits:.3f} CPU-s a fit")
    print(f"converged: {means.converged.sum()}; failed: {len(means.failures)}")
    print("MB in all processes at 25%, 50% and 100%:", *(f"{size:.0f}" for size in memory))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
