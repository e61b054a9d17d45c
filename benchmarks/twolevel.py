"""Times whole calls on simulated two-level data, with default priors.

./run python benchmarks/twolevel.py [--backend NAME] [--cores N]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from timing import report

import lavbridge as lb


def schools(sizes: np.ndarray, factors: int, items: int, missing: float) -> pd.DataFrame:
    """Correlated factors at each level, each with its own items; intraclass correlations of 0.2."""
    rng = np.random.default_rng(1)

    def level(n: int) -> np.ndarray:
        scores = 0.6 * rng.standard_normal((n, 1)) + 0.8 * rng.standard_normal((n, factors))
        common = np.repeat(scores, items, axis=1)
        return 0.8 * common + 0.6 * rng.standard_normal(common.shape)

    school = np.repeat(np.arange(len(sizes)), sizes)
    y = level(len(school)) + 0.5 * level(len(sizes))[school]
    y[rng.random(y.shape) < missing] = np.nan
    return pd.DataFrame(y).add_prefix("y").assign(school=school)


def syntax(factors: int, items: int) -> str:
    """The model that made the data."""
    sums = [" + ".join(f"y{f * items + i}" for i in range(items)) for f in range(factors)]
    return "".join(
        f"level: {level}\n" + "".join(f"{name}{f} =~ {rhs}\n" for f, rhs in enumerate(sums))
        for level, name in ((1, "fw"), (2, "fb"))
    )


def main() -> None:
    """Print a line for each case, each after a short call that warms the process."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--cores", type=int)
    settings = vars(parser.parse_args()) | {"cluster": "school", "seed": 1}
    equal, unequal = np.full(250, 20), np.random.default_rng(0).integers(5, 61, 5000)
    small = schools(equal, 1, 4, 0.0)
    binary = (small.drop(columns="school") > 0).astype(int).assign(school=small["school"])[:2000]
    cases = {
        "250 clusters of 20, 4 items": (small, 1, {}),
        "5,000 clusters of 5 to 60, 12 items": (schools(unequal, 3, 4, 0.0), 3, {}),
        "250 clusters of 20, 4 items, 10% missing": (schools(equal, 1, 4, 0.1), 1, {}),
        "100 clusters of 20, 4 binary items": (binary, 1, {"ordered": True}),
    }
    for name, (data, factors, options) in cases.items():
        report(name, partial(lb.cfa, syntax(factors, 4), data, **settings, **options))


if __name__ == "__main__":
    main()
