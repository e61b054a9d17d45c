"""Times `Model(...)` alone: its growth with the rows, and with the size of the model."""

import time

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.bridge import lavaan
from lavbridge.bridge import syntax as parser


def factor_model(n: int, n_factors: int, n_items: int) -> tuple[str, pd.DataFrame]:
    """Syntax and data for some factors with `n_items` indicators each."""
    rng = np.random.default_rng(1)
    scores = rng.standard_normal((n, n_factors)).repeat(n_items, axis=1)
    data = pd.DataFrame(scores + rng.standard_normal(scores.shape)).add_prefix("y")
    items = data.columns.to_numpy().reshape(n_factors, n_items)
    return "\n".join(f"f{k} =~ {' + '.join(row)}" for k, row in enumerate(items)), data


def seconds(syntax: str, data: pd.DataFrame, **options: object) -> float:
    """The processor time of building one model."""
    started = time.process_time()
    lb.Model(syntax, data, "cfa", **options)
    return time.process_time() - started


def seconds_afresh(syntax: str, data: pd.DataFrame, **options: object) -> float:
    """The median of five builds, each of which goes to lavaan."""
    times = []
    for _ in range(5):
        lavaan._remembered.cache_clear()
        parser.statements.cache_clear()
        times.append(seconds(syntax, data, **options))
    return float(np.median(times))


def main() -> None:
    """Print one line for each figure."""
    seconds(*factor_model(100, 2, 4))
    syntax, large = factor_model(1_000_000, 3, 3)
    print(f"9 items, N = 1,000, new syntax: {seconds_afresh(syntax, large[:1000]):.3f} s")
    print(f"9 items, N = 1,000, syntax seen before: {seconds(syntax, large[:1000]):.3f} s")
    tied = {"group": "g", "group_equal": ["loadings", "intercepts"]}
    for n_groups in (40, 100):
        data = large[: 100 * n_groups].assign(g=np.arange(n_groups).repeat(100))
        print(f"9 items, {n_groups} tied groups: {seconds_afresh(syntax, data, **tied):.2f} s")
    rng = np.random.default_rng(2)
    variants = {
        "complete": (large, {}),
        "10% missing": (large.mask(rng.random(large.shape) < 0.1), {}),
        "5 groups": (large.assign(g=rng.choice([*"abcde"], len(large))), {"group": "g"}),
        "binary": (large > 0, {"ordered": True}),
    }
    for name, (data, options) in variants.items():
        seconds(syntax, data[:1000], **options)
        extra = seconds(syntax, data, **options) - seconds(syntax, data[:1000], **options)
        print(f"N = 1,000,000 over N = 1,000, {name}: {extra:.2f} s more")
    print(f"100 items, 10 factors: {seconds(*factor_model(1000, 10, 10)):.2f} s")


if __name__ == "__main__":
    main()
