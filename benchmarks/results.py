"""CPU time and extra memory of each result of a fit, at a usual size and with ten times the rows.

python benchmarks/results.py [continuous] [probit] [logit]
"""

import sys
import threading
import time
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import psutil

import lavbridge as lb

THREE = "f =~ y1 + y2 + y3\ng =~ y4 + y5 + y6\nh =~ y7 + y8 + y9"
ONE = "f =~ " + " + ".join(f"y{j}" for j in range(1, 10))
CASES = {
    "continuous": (THREE, {}),
    "probit": (ONE, {"ordered": True}),
    "logit": (ONE, {"ordered": True, "link": "logit"}),
}
RESULTS: dict[str, Callable[[lb.Fit], object]] = {
    "summary": lambda fit: fit.summary(standardized=True),
    "ppp": lambda fit: fit.fit_measures("ppp"),
    "loo": lambda fit: fit.loo(),
    "margloglik": lambda fit: fit.margloglik(),
    "fit_indices": lambda fit: fit.fit_indices(),
    "residuals": lambda fit: fit.residuals(),
    "reliability": lambda fit: fit.reliability(),
    "sensitivity": lambda fit: fit.sensitivity(),
    "ppmc": lambda fit: fit.ppmc(),
    "scores": lambda fit: fit.scores(),
    "score_draws(100)": lambda fit: fit.score_draws(n_draws=100),
    "predict": lambda fit: fit.predict(targets="y1"),
    "impute(20)": lambda fit: fit.impute(20),
    "simulate(100)": lambda fit: fit.simulate(100),
}


def simulated(case: str, n: int) -> pd.DataFrame:
    """Nine indicators, of three factors if they are continuous and else of one."""
    rng = np.random.default_rng(1)
    y = rng.normal(size=(n, 1)) + rng.normal(size=(n, 9))
    if case == "continuous":
        y += rng.normal(size=(n, 3)).repeat(3, axis=1)
    else:
        y = (y[..., None] > [-0.7, 0.7]).sum(axis=2)
    return pd.DataFrame(y, columns=[f"y{j}" for j in range(1, 10)])


def measured(result: Callable[[lb.Fit], object], fit: lb.Fit) -> tuple[float, float]:
    """CPU seconds, and the megabytes by which resident memory rose at its peak."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher, start = threading.Thread(target=watch), time.process_time()
    watcher.start()
    result(fit)
    done.set()
    watcher.join()
    return time.process_time() - start, (max(sizes) - sizes[0]) / 2**20


def main(cases: list[str]) -> None:
    """A first, small fit takes the imports and the loading of kernels out of the figures."""
    warnings.simplefilter("ignore", lb.LavbridgeWarning)
    for case in cases:
        syntax, options = CASES[case]
        first = lb.cfa(syntax, simulated(case, 100), seed=1, chains=1, draws=100, **options)
        for result in RESULTS.values():
            result(first)
        fits = {n: lb.cfa(syntax, simulated(case, n), seed=1, **options) for n in (500, 5000)}
        for name, result in RESULTS.items():
            figures = [(n, *measured(result, fit)) for n, fit in fits.items()]
            text = "   ".join(f"N = {n}: {s:5.2f} s {mb:4.0f} MB" for n, s, mb in figures)
            print(f"{case:<11}{name:<17}{text}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
