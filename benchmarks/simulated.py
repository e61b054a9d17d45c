"""Simulated factor models for the benchmarks."""

import numpy as np
import pandas as pd


def factor_model(
    items: int, factors: int, n: int, missing: float = 0.0, seed: int = 0
) -> tuple[str, pd.DataFrame]:
    """Syntax and data for a simple structure with factors correlated .3 and cells missing at random."""
    rng = np.random.default_rng(seed)
    scores = rng.multivariate_normal(np.zeros(factors), 0.7 * np.eye(factors) + 0.3, n)
    own, loadings = np.arange(items) * factors // items, rng.uniform(0.5, 0.85, items)
    values = scores[:, own] * loadings + rng.standard_normal((n, items)) * np.sqrt(1 - loadings**2)
    values[rng.random(values.shape) < missing] = np.nan
    names = np.array([f"x{j + 1}" for j in range(items)])
    syntax = "\n".join(f"f{k + 1} =~ " + " + ".join(names[own == k]) for k in range(factors))
    return syntax, pd.DataFrame(values, columns=names)
