"""Simulation-based calibration of every family of models, on every native sampler that fits it.

    python benchmarks/calibration.py [name ...] [--replications 1000] [--cores 2]

A name selects each case that starts with it. The exit status is 1 unless all pass.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd

import lavbridge as lb

# Under 30 cases are judged at once, so all pass with a chance of 97% or more if all are right.
ALPHA = 0.001
ONE_FACTOR = "f =~ y1 + y2 + y3"
TWO_LEVELS = "level: 1\n  fw =~ y1 + y2 + y3\nlevel: 2\n  fb =~ y1 + y2 + y3"
PRIORS = {
    "nu": "normal(0,1)",
    "alpha": "normal(0,.5)",
    "lambda": "normal(1,.3)",
    "beta": "normal(0,.5)",
    "theta": "gamma(6,8)[sd]",
    "psi": "gamma(10,10)[sd]",
    "rho": "beta(3,3)",
    "tau": "normal(-.3,.4)",
}


class Case(NamedTuple):
    """`route` overrides one of the choices that lavbridge makes by cost, as (name, answer)."""

    name: str
    build: Callable[[], lb.Model]
    backend: str
    route: tuple[str, Any] | None = None


def noise(n: int, p: int, categories: int = 0, holes: float = 0.0) -> pd.DataFrame:
    """Only its shape, its holes and the covariate x matter: the rest is simulated anew."""
    rng = np.random.default_rng(1)
    values = rng.integers(categories, size=(n, p)) if categories else rng.standard_normal((n, p))
    values = np.where(rng.random((n, p)) < holes, np.nan, values)
    frame = pd.DataFrame(values, columns=[f"y{k + 1}" for k in range(p)])
    cluster = np.repeat(np.arange(n), np.resize([2, 3, 5], n))[:n]
    return frame.assign(x=rng.standard_normal(n), group=np.arange(n) % 2, cluster=cluster)


def model(syntax: str, data: pd.DataFrame, **options: Any) -> Callable[[], lb.Model]:
    return lambda: lb.Model(syntax, data, **{"priors": PRIORS} | options)


def cases() -> list[Case]:
    return [*normal_cases(), *other_cases()]


def normal_cases() -> Iterator[Case]:
    paths = "f =~ y1 + y2 + a*y3 + a*y4\nf ~ b*x\ny1 ~~ y2\neffect := a*b"
    on_both = {
        "continuous": model(paths, noise(40, 4)),
        # With std_lv and a symmetric prior, only alignment tells a factor from its mirror image.
        "groups": model(
            ONE_FACTOR,
            noise(60, 3),
            group="group",
            group_equal=["loadings", "intercepts"],
            std_lv=True,
            priors=PRIORS | {"lambda": "normal(0,1)"},
        ),
        "missing": model(f"{ONE_FACTOR}\nf ~ x", noise(40, 3, holes=0.2)),
        "two-level": model(TWO_LEVELS, noise(50, 3, holes=0.05), cluster="cluster"),
        "two-level-binary": model(TWO_LEVELS, noise(40, 3, 2), cluster="cluster", ordered=True),
    }
    for name, build in on_both.items():
        yield Case(f"{name}/nuts", build, "nuts")
        yield Case(f"{name}/gibbs", build, "gibbs")
    dearest = "lavbridge.backends.choose.dearest_grid"
    for name, categories, held in (("binary", 2, "scores"), ("five-category", 5, "drawn")):
        build = model(ONE_FACTOR, noise(50, 3, categories, holes=0.05), ordered=True)
        yield Case(f"{name}/nuts-grid", build, "nuts", (dearest, np.inf))
        yield Case(f"{name}/nuts-{held}", build, "nuts", (dearest, 0.0))
        yield Case(f"{name}/gibbs", build, "gibbs")


def other_cases() -> Iterator[Case]:
    three = "f =~ y1 + y2\ng =~ y3 + y4\nh =~ y5 + y6"
    for link in ("logit", "gpcm"):
        items = {"ordered": True, "link": link}
        yield Case(f"{link}/nuts-grid", model(ONE_FACTOR, noise(50, 3, 3), **items), "nuts")
        yield Case(f"{link}-three-factors/nuts", model(three, noise(20, 6, 3), **items), "nuts")
    heavy = model(f"{ONE_FACTOR}\nf ~ x", noise(30, 3), latent_dist={"f": "student_t(4)"})
    yield Case("student-t/nuts", heavy, "nuts")
    profiles = model("y1 ~ 1\ny2 ~ 1", noise(30, 2, holes=0.05), classes=2, class_covariates=["x"])
    q = pd.DataFrame([[1, 0], [0, 1], [1, 1], [1, 0]], ["y1", "y2", "y3", "y4"], ["a", "b"])
    answers, chances = (
        noise(50, 4, 2, holes=0.05)[q.index],
        dict.fromkeys(["slip", "guess"], "beta(2,8)"),
    )
    for backend in ("nuts", "gibbs"):
        yield Case(f"mixture/{backend}", profiles, backend)
        yield Case(f"cdm/{backend}", lambda: lb.cdm_model(answers, q, priors=chances), backend)
    classes = model("y1 | t1\ny2 | t1\ny3 | t1", noise(50, 3, 2), classes=2, priors=None)
    yield Case("latent-classes/nuts", classes, "nuts")


def run(case: Case, replications: int, cores: int | None) -> bool:
    """Print one row of the table. A forced route holds only in this process, so it takes one core."""
    started = time.perf_counter()
    forced = patch(case.route[0], return_value=case.route[1]) if case.route else nullcontext()
    with forced:
        result = case.build().calibrate(
            replications,
            alpha=ALPHA,
            backend=case.backend,
            chains=1,
            draws=200,
            seed=1,
            cores=1 if case.route else cores,
        )
    cells = (
        case.name,
        len(result.ranks),
        result.ranks.shape[1],
        f"{result.n_draws.median():.0f}",
        len(result.failures),
        f"{result.p_value:.2g}",
        result.verdict,
        f"{time.perf_counter() - started:.0f}",
    )
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if not result.passed:
        print(result, result.table.nsmallest(5, "p_value"), sep="\n", file=sys.stderr)
    return result.passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--replications", type=int, default=1000)
    parser.add_argument("--cores", type=int)
    given, known = parser.parse_args(), cases()
    for name in given.names:
        if not any(case.name.startswith(name) for case in known):
            parser.error(f"choose from {', '.join(case.name for case in known)}")
    print("| Case | Replications | Quantities | Draws a rank | Errors | Adjusted p | Verdict | s |")
    print("|---|---|---|---|---|---|---|---|")
    chosen = [case for case in known if case.name.startswith(tuple(given.names))]
    passed = [run(case, given.replications, given.cores) for case in chosen]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
