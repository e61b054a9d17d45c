"""Sources of uniform numbers. Each takes a level, from 0, and a count, and serves every unit."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.model.data import Cases
from lavbridge.posterior.cases import first_rows

type Noise = Callable[[int, int], Floats]


def independent(rng: Generator, cases: Cases) -> Noise:
    """Fresh numbers for every unit."""
    sizes = len(cases.values), 0 if cases.cluster_labels is None else len(cases.cluster_labels)
    return lambda level, count: rng.random((sizes[level], count))


def keyed(rng: Generator, cases: Cases) -> Noise:
    """Independent numbers that follow from a row's label and contents, not from its neighbours."""
    rows = pd.DataFrame(np.nan_to_num(cases.values, nan=np.inf), cases.index)
    keys = [_distinct(rows.assign(group=cases.group))]
    if cases.cluster_labels is not None:
        groups = cases.group[first_rows(cases)]
        keys.append(_distinct(pd.DataFrame({"group": groups}, cases.cluster_labels)))
        rows = rows.assign(cluster=keys[1][cases.cluster])
        keys[0] = _distinct(rows)

    def noise(level: int, count: int) -> Floats:
        salted = keys[level][:, None] + rng.integers(2**64, size=count, dtype=np.uint64)
        bits = pd.util.hash_array(salted.ravel()) >> np.uint64(11)
        return np.asarray(bits.view(np.int64) * 2.0**-53).reshape(salted.shape)

    return noise


def stratified(rng: Generator, n_draws: int, per_draw: int) -> Noise:
    """One row of numbers that all units share: a Latin hypercube over `n_draws` parameter draws.

    For averages only. Equal rows get equal results, with a fraction of the Monte Carlo error.
    """
    columns = rng.standard_normal((n_draws, per_draw))
    columns -= columns.mean(axis=0)
    # Chance correlations among the columns would be the main error in a variance.
    blocks = np.array_split(columns, 1 + per_draw // n_draws, axis=1)
    signed = [q * np.sign(np.diag(r)) for q, r in map(np.linalg.qr, blocks)]
    strata = np.hstack(signed).argsort(axis=0).argsort(axis=0)
    table, used = ((strata + rng.random(strata.shape)) / n_draws).ravel(), 0

    def noise(_level: int, count: int) -> Floats:
        nonlocal used
        used += count
        return table.take(np.arange(used - count, used), mode="wrap")[None]

    return noise


def _distinct(frame: pd.DataFrame) -> np.ndarray:
    """A hash of each row with its label. Exact repeats are told apart by their turn."""
    hashes = pd.util.hash_pandas_object(frame).to_numpy()
    turn = pd.Series(hashes).groupby(hashes).cumcount().to_numpy(dtype=np.uint64)
    return np.asarray(pd.util.hash_array(hashes + turn))
