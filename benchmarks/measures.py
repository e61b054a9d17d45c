"""Times fit_measures() on reference cases, compares it with blavaan's, and measures LOO's memory.

    ./run python benchmarks/measures.py FOLDER [CASE ...] [--rows N]

FOLDER is as for benchmarks/reference.py. `--rows 0` leaves out the large data set.
"""

import argparse
import json
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from reference import fit_case
from scipy import special, stats

import lavbridge as lb

# Merkle's values for the PISA items, which carry simulation error of their own.
PUBLISHED = {
    "irt_pisa": {
        "logl": -2493.3, "bic": 5075.3, "dic": 5010.8, "waic": 5010.4, "looic": 5010.4,
        "p_loo": 11.7, "margloglik": -2520.8, "ppp": 0.27,
    }
}  # fmt: skip


def reference_line(path: Path) -> str:
    """Seconds for all measures of a fresh fit, then each known measure beside the peer's."""
    case = json.loads(path.read_text())
    data = pd.read_csv(path.parent / "data" / case["data"])
    # A first, short fit loads the compiled code.
    short = case | {"options": case["options"] | {"draws": 50}}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.LavbridgeWarning)
        fit_case(short, data, "auto", 0)[0].fit_measures(["ppp", "margloglik", "looic"])
    fit = fit_case(case, data, "auto", 1)[0]
    started, cpu = time.perf_counter(), time.process_time()
    ours = fit.fit_measures()
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    blavaan = case["blavaan"].get("fit_measures") or {}
    theirs = PUBLISHED.get(path.stem) or {
        name: blavaan[name] for name in ("looic", "waic", "ppp") if name in blavaan
    }
    pairs = [f"{name} {ours[name]:.2f} ({value:.2f})" for name, value in theirs.items()]
    return "; ".join([f"{path.stem}: {seconds:.2f} s, {cpu:.2f} s of CPU", *pairs])


def regression_line() -> str:
    """Bridge sampling beside the exact value, with the variance integrated over a fine grid."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal(50)
    y = 0.5 + 0.5 * x + rng.standard_normal(50)
    priors = {"nu": "normal(0,1)", "beta": "normal(0,1)", "psi": "gamma(2,2)[prec]"}
    ours = lb.sem("y ~ x", pd.DataFrame({"y": y, "x": x}), priors=priors, seed=1).margloglik()
    precisions, step = np.linspace(0.05, 5, 500, retstep=True)
    density = [
        stats.multivariate_normal.logpdf(y, cov=1 + np.outer(x, x) + np.eye(50) / precision)
        for precision in precisions
    ]
    exact = special.logsumexp(density + stats.gamma.logpdf(precisions, 2, scale=0.5), b=step)
    return (
        f"regression: margloglik {ours['estimate']:.3f} +- {ours['error']:.3f} (exact {exact:.3f})"
    )


def memory_line(n: int) -> str:
    """The whole process's peak memory after LOO on n rows of nine indicators."""
    rng = np.random.default_rng(1)
    values = np.repeat(rng.standard_normal((n, 3)), 3, axis=1) + rng.standard_normal((n, 9))
    syntax = "\n".join(f"f{k} =~ y{3 * k} + y{3 * k + 1} + y{3 * k + 2}" for k in range(3))
    fit = lb.cfa(syntax, pd.DataFrame(values).add_prefix("y"), seed=1)
    started = time.perf_counter()
    p_loo = fit.loo().p
    seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return f"loo() on {n} rows: peak {peak / 1e9:.2f} GB, {seconds:.0f} s, p_loo {p_loo:.1f} of 30"


def main() -> None:
    """Print a line for each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", help="names of cases; all by default")
    parser.add_argument("--rows", type=int, default=100_000)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", lb.IdentificationWarning)
    paths = [arguments.folder / f"{name}.json" for name in arguments.cases]
    for path in paths or sorted(arguments.folder.glob("*.json")):
        print(reference_line(path), flush=True)
    print(regression_line(), flush=True)
    if arguments.rows:
        print(memory_line(arguments.rows))


if __name__ == "__main__":
    main()
