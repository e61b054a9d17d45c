"""Checks a two-class growth mixture with N = 1,000 over many seeds, each with data of its own.

./run python benchmarks/mixtures.py [--seeds N] [--backend NAME] [--cores N]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import lavbridge as lb

SYNTAX = """
i =~ 1*y1 + 1*y2 + 1*y3 + 1*y4
s =~ 0*y1 + 1*y2 + 2*y3 + 3*y4
"""
TRUTH = pd.Series(
    {"i~1": 0.0, "s~1": 0.0, "i~1.g2": 1.5, "s~1.g2": 0.8, "i~~i": 1.0, "s~~s": 0.09, "i~~s": 0.0}
    | {f"y{t}~~y{t}": 0.49 for t in range(1, 5)}
    | {"class~1.g2": np.log(0.35 / 0.65)}
)
TOO_MANY = "too many classes"


def trajectories(seed: int, n: int = 1000) -> pd.DataFrame:
    """Two overlapping classes: the entropy is about 0.7."""
    rng = np.random.default_rng(seed)
    second = rng.random((n, 1)) < 0.35
    factors = rng.normal(second * [1.5, 0.8], [1.0, 0.3])
    y = rng.normal(factors @ [np.ones(4), np.arange(4)], 0.7)
    return pd.DataFrame(y, columns=["y1", "y2", "y3", "y4"])


def timed(classes: int, seed: int, **sampling: object) -> tuple[lb.Fit, float]:
    """One fit, and its seconds."""
    data, started = trajectories(seed), time.perf_counter()
    fit = lb.growth(SYNTAX, data, classes=classes, seed=seed, progress=False, **sampling)
    return fit, time.perf_counter() - started


def main() -> None:
    """Print one line for each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--cores", type=int)
    sampling = vars(parser.parse_args())
    n = sampling.pop("seeds")
    warnings.simplefilter("ignore", lb.LavbridgeWarning)
    timed(2, 0, **sampling)

    fits, seconds = zip(*(timed(2, seed, **sampling) for seed in range(1, n + 1)), strict=True)
    draws = [fit.draws()[TRUTH.index] for fit in fits]
    covered = [(d.quantile(0.025) < TRUTH) & (d.quantile(0.975) > TRUTH) for d in draws]
    errors = [(d.mean() - TRUTH) / d.std() for d in draws]
    alarms = sum(TOO_MANY in str(fit.summary()) for fit in fits)
    print(f"2 classes: {sum(fit.converged for fit in fits)} of {n} seeds converged")
    print(f"2 classes: median {np.median(seconds):.2f} s, slowest {max(seconds):.2f} s")
    print(
        f"2 classes: 95% intervals hold the truth in {np.mean(covered):.1%} of {np.size(covered)}"
    )
    print(f"2 classes: errors are {np.sqrt(np.mean(np.square(errors))):.2f} posterior SDs (RMS)")
    print(f"2 classes: {alarms} of {n} wrongly say '{TOO_MANY}'")

    few = max(1, n // 4)
    fits, seconds = zip(*(timed(3, seed, **sampling) for seed in range(1, few + 1)), strict=True)
    alarms = sum(TOO_MANY in str(fit.summary()) for fit in fits)
    print(f"3 classes: {alarms} of {few} say '{TOO_MANY}'; median {np.median(seconds):.1f} s")


if __name__ == "__main__":
    main()
