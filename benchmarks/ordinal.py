"""Times whole calls on large sets of ordinal items, with default priors.

./run python benchmarks/ordinal.py [CASE ...] [--backend NAME] [--cores N]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import lavbridge as lb

type Case = tuple[str, pd.DataFrame, str]  # syntax, data and link


def personality() -> Case:
    """Five factors of five six-point items, from Revelle's SAPA project in psych."""
    lines = [f"{trait} =~ " + " + ".join(f"{trait}{i}" for i in range(1, 6)) for trait in "ACENO"]
    return "\n".join(lines), lb.dataset("bfi", "psych"), "probit"


def binary_items(people: int, items: int, link: str) -> Case:
    """Simulated binary items on one factor."""
    rng, shape = np.random.default_rng(1), (people, items)
    ability, slope = rng.standard_normal((people, 1)), rng.uniform(0.5, 1.5, items)
    noise = rng.standard_normal(shape) if link == "probit" else rng.logistic(size=shape) / 1.7
    data = pd.DataFrame(1 * (slope * (ability - rng.standard_normal(items)) > noise)).add_prefix(
        "y"
    )
    return "f =~ " + " + ".join(data.columns), data, link


CASES = {
    "bfi": personality,
    "long": lambda: binary_items(20_000, 60, "probit"),
    "2pl": lambda: binary_items(2000, 30, "logit"),
}


def main() -> None:
    """Print a line for each case, after a small fit of it that warms the process."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--cores", type=int)
    settings = vars(parser.parse_args()) | {"ordered": True, "seed": 1}
    for name in settings.pop("cases") or CASES:
        syntax, data, settings["link"] = CASES[name]()
        with warnings.catch_warnings(action="ignore"):
            lb.cfa(syntax, data[:300], draws=10, warmup=10, **settings)
        started, cpu = time.perf_counter(), time.process_time()
        fit = lb.cfa(syntax, data, **settings)
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        print(
            f"{name}: {seconds:.1f} s ({cpu:.1f} s of CPU) on {fit.backend}, smallest ESS "
            f"{fit.parameters().query('free')['ess_bulk'].min():.0f}, converged: {fit.converged}"
        )


if __name__ == "__main__":
    main()
