"""Times whole calls on large sets of ordinal items, with default priors.

./run python benchmarks/ordinal.py [CASE ...] [--backend NAME] [--cores N]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri
from timing import report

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


def rare_items(factors: int) -> Case:
    """Five binary items a factor for 1,000 people. The last is answered correctly by 1% or 99%."""
    rng, shares = np.random.default_rng(1), [0.5, 0.3, 0.7, 0.4]
    scores = rng.multivariate_normal(np.zeros(factors), 0.7 * np.eye(factors) + 0.3, 1000)
    cuts = ndtri([[*shares, 0.99 if f % 2 else 0.01] for f in range(factors)]).ravel() * 2**0.5
    data = pd.DataFrame(1 * (scores.repeat(5, axis=1) + rng.normal(size=(1000, len(cuts))) < cuts))
    names = data.add_prefix("y").columns.to_numpy().reshape(factors, 5)
    syntax = "\n".join(f"f{f} =~ " + " + ".join(own) for f, own in enumerate(names))
    return syntax, data.add_prefix("y"), "probit"


CASES = {
    "rare": lambda: rare_items(2),
    "rare3": lambda: rare_items(3),
    "bfi": personality,
    "long": lambda: binary_items(20_000, 60, "probit"),
    "2pl": lambda: binary_items(2000, 30, "logit"),
}


def main() -> None:
    """Print a line for each case, with default priors."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--cores", type=int)
    settings = vars(parser.parse_args()) | {"ordered": True, "seed": 1}
    for name in settings.pop("cases") or CASES:
        syntax, data, settings["link"] = CASES[name]()
        report(name, partial(lb.cfa, syntax, data, **settings))


if __name__ == "__main__":
    main()
