"""Times scores, predictions, imputations and checks, and measures their coverage and memory.

./run python benchmarks/people.py [--rows N] [case ...]

The cases "incomplete" and "graded" are the slowest, and run only when named.
"""

import argparse
import resource
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import lavbridge as lb

# Factors, items for each, categories (0 for continuous), share of holes, rows in a cluster.
CASES = {
    "continuous": (3, 3, 0, 0.0, 1),
    "incomplete": (5, 5, 0, 0.05, 1),
    "binary": (1, 10, 2, 0.0, 1),
    "two-level": (1, 4, 0, 0.0, 20),
    "graded": (1, 12, 5, 0.0, 1),
}


def simulated(case: str, n: int) -> tuple[lb.Model, np.ndarray]:
    """A model with data that follow it, and the true scores on its first factor."""
    factors, items, categories, holes, size = CASES[case]
    rng = np.random.default_rng(1)

    def level(count: int) -> tuple[np.ndarray, np.ndarray]:
        scores = 0.6 * rng.standard_normal((count, 1)) + 0.8 * rng.standard_normal((count, factors))
        common = np.repeat(scores, items, axis=1)
        return 0.7 * common + 0.7 * rng.standard_normal(common.shape), scores[:, 0]

    y, true = level(n)
    sums = [" + ".join(f"y{f * items + i}" for i in range(items)) for f in range(factors)]
    syntax = "\n".join(f"f{f} =~ {rhs}" for f, rhs in enumerate(sums))
    cluster = np.arange(n) // size
    if size > 1:
        y += 0.5 * level(cluster[-1] + 1)[0][cluster]
        syntax = f"level: 1\n{syntax}\nlevel: 2\n{syntax.replace('f', 'b')}"
    if categories:
        y = np.digitize(y, np.linspace(-1.5, 1.5, categories + 1)[1:-1]).astype(float)
    y[rng.random(y.shape) < holes] = np.nan
    frame = pd.DataFrame(y).add_prefix("y").assign(school=cluster)
    options = {"ordered": bool(categories), "cluster": "school" if size > 1 else None}
    return lb.Model(syntax, frame, "cfa", std_lv=True, **options), true


def timed(call: Callable[[], Any]) -> tuple[Any, str]:
    """A call's result, and its CPU time as text."""
    started = time.process_time()
    return call(), f"{time.process_time() - started:.2f} s"


def peak_gigabytes() -> float:
    """The most memory that this process has held so far, R and the samplers included."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**30 if sys.platform == "darwin" else 2**20)


def small() -> None:
    """Each method on the Holzinger-Swineford fit."""
    syntax = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
    fit = lb.cfa(syntax, lb.dataset("HolzingerSwineford1939"), seed=1)
    methods = [fit.scores, fit.score_draws, fit.predict, fit.impute, fit.simulate, fit.ppmc]
    for method in methods:
        method()
        print(f"Holzinger-Swineford {method.__name__}(): {timed(method)[1]}")


def large(case: str, n: int) -> None:
    """Scores after a short fit."""
    model, true = simulated(case, n)
    fit = model.sample(chains=2, draws=200, seed=1)
    scores, first = timed(fit.scores)
    draws, second = timed(lambda: fit.score_draws(n_draws=19)["f0"])
    inside = (draws.min(axis=1) < true) & (true < draws.max(axis=1))  # 18 of 20 ranks
    error = ((scores["f0"] - true) / scores["f0_sd"]).std()
    print(
        f"{case}, N = {n:,}: scores {first}, 19 draws {second}, 90% coverage {inside.mean():.3f}, "
        f"SD of standardized errors {error:.3f}, peak memory {peak_gigabytes():.2f} GB"
    )


def main() -> None:
    """Print a line for each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=["small", "continuous", "binary", "two-level"])
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lb.ConvergenceWarning)  # the fits are short on purpose
    for case in arguments.cases:
        small() if case == "small" else large(case, arguments.rows)


if __name__ == "__main__":
    main()
