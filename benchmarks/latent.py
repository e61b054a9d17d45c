"""Times fits that hold factor scores or weights in the sampler's state, with default priors.

./run python benchmarks/latent.py [CASE ...] [--cores N] [--results]
"""

import argparse
import time
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from timing import report

import lavbridge as lb


class Case(NamedTuple):
    """Simulated rows on correlated factors, each with items of its own."""

    people: int
    factors: int
    items: int  # on each factor
    categories: int  # zero for continuous items
    link: str = "probit"
    df: float | None = None


CASES = {
    "t": Case(1000, 3, 3, 0, df=4),
    "t-probit": Case(1000, 2, 5, 4, df=4),
    "2pl": Case(2000, 3, 10, 2, "logit"),
    "graded": Case(1000, 5, 5, 5, "logit"),
}


def simulated(case: Case) -> tuple[str, pd.DataFrame, dict[str, Any], pd.Series]:
    """The syntax, data, options and true loadings."""
    rng, owner = np.random.default_rng(1), np.repeat(range(case.factors), case.items)
    scores = rng.multivariate_normal(
        np.zeros(case.factors), 0.4 + 0.6 * np.eye(case.factors), case.people
    )
    if case.df:
        scores /= np.sqrt(rng.chisquare(case.df, scores.shape) / case.df)
    unit, noise = (1.7, rng.logistic) if case.link == "logit" else (1.0, rng.normal)
    loadings = unit * rng.uniform(0.6, 1.4, len(owner))
    y = scores[:, owner] * loadings + noise(size=(case.people, len(owner)))
    if case.categories:
        cuts = unit * 0.9 * (np.arange(1, case.categories) - case.categories / 2)
        y = np.searchsorted(cuts, y + unit * rng.uniform(-1, 1, len(owner)))
    data = pd.DataFrame(y).add_prefix("y")
    names = [f"f{f}" for f in range(case.factors)]
    lines = [f"{name} =~ " + " + ".join(data.columns[owner == f]) for f, name in enumerate(names)]
    options = {"ordered": case.categories > 0, "link": case.link, "std_lv": True}
    if case.df:
        options["latent_dist"] = dict.fromkeys(names, f"student_t({case.df})")
    truth = pd.Series(loadings, [f"f{f}=~y{j}" for j, f in enumerate(owner)])
    return "\n".join(lines), data, options, truth


def main() -> None:
    """Print a line for each case."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--cores", type=int)
    parser.add_argument("--results", action="store_true", help="time loo() and scores() too")
    given = parser.parse_args()
    for name in given.cases or CASES:
        syntax, data, options, truth = simulated(CASES[name])
        options |= {"seed": 1, "cores": given.cores}
        fit = report(name, partial(lb.cfa, syntax, data, **options))
        draws = fit.draws()[truth.index]
        covered = ((draws.quantile(0.025) < truth) & (truth < draws.quantile(0.975))).sum()
        print(f"{name}: {covered} of {len(truth)} loadings within their 95% intervals")
        for method in (fit.loo, fit.scores) if given.results else ():
            started = time.perf_counter()
            method()
            print(f"{name}: {method.__name__}() in {time.perf_counter() - started:.1f} s")


if __name__ == "__main__":
    main()
