"""How many sweeps over y* it takes to forget the previous parameter draw."""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.values import as_rows
from lavbridge.errors import warn
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.nodes import to_codes
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.noise import independent

_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
_FORGOTTEN = 0.05  # an autocorrelation
_PILOT_ROWS, _PILOT_CLUSTERS, _PILOT_DRAWS = 100, 12, 3
# Centring hides a long memory in a short run, so a run vouches only for lags far below its length.
_PILOT_LENGTHS, _SWEEPS_A_LAG = (160, 640, 1920), 20


@remembered
def sweeps_needed(posterior: Posterior) -> int:
    """The lag at which no node's conditional mean remembers its past.

    The pilot runs on simulated rows, so the answer is the same whichever rows are scored, and for a
    fit that was saved without its data.
    """
    spec, rng = posterior.spec, posterior.generator("mixing")
    draws = as_rows(posterior.values)[posterior.spaced(_PILOT_DRAWS)]
    for length in _PILOT_LENGTHS:
        runs = [_pilot(spec, values, length, rng) for values in draws]
        histories = [np.concatenate(level, axis=1) for level in zip(*runs, strict=True)]
        for lag in _LAGS:
            if lag * _SWEEPS_A_LAG <= length and all(
                _memory(h, lag) < _FORGOTTEN for h in histories
            ):
                return lag
    warn(
        "The responses behind the ordinal items mix slowly, so scores and imputations may lag "
        "behind their parameter draws. Look for a loading or a residual correlation near its limit.",
    )
    return 2 * _LAGS[-1]


def _blank_cases(spec: Spec) -> Cases:
    """Rows with average covariates and no responses, in clusters of the usual size."""
    data, about, size = spec.data, spec.data.description, 1
    if about.n_clusters is not None:
        size = min(round(about.n.sum() / about.n_clusters.sum()), _PILOT_ROWS)
    n_units = max(_PILOT_ROWS // size, _PILOT_CLUSTERS, data.n_groups)
    unit = np.repeat(np.arange(n_units), size)
    group, index = unit % data.n_groups, pd.RangeIndex(len(unit))
    values = np.where(np.isin(data.names, spec.graph.covariates), about.mean[group], np.nan)
    if about.n_clusters is None:
        return Cases(values, group, index)
    return Cases(values, group, index, unit, pd.RangeIndex(n_units))


def _pilot(spec: Spec, values: Floats, length: int, rng: Generator) -> list[Floats]:
    """For each level, conditional means (sweep, unit, node) of rows simulated at one draw."""
    cases = _blank_cases(spec)
    chain = Chain(spec, cases, independent(rng, cases), latent=False)
    next(chain.visit(values[None], sweeps=0))
    codes = to_codes(spec, values, chain.draw()[0], cases.group)
    cases.values[:, spec.data.columns(spec.graph.observed)] = codes
    chain, history = Chain(spec, cases, independent(rng, cases)), []
    next(chain.visit(values[None], sweeps=length // _SWEEPS_A_LAG))
    for _ in range(length):
        chain.advance(1)
        history.append(
            [mean[:: math.ceil(len(mean) / _PILOT_ROWS)].copy() for mean, _ in chain.moments()]
        )
    return [np.array(level) for level in zip(*history, strict=True)]


def _memory(history: Floats, lag: int) -> float:
    """The largest autocorrelation of a node, pooled over units."""
    x = history - history.mean(axis=0)
    x = x[..., x.std(axis=(0, 1)) > 1e-9 * np.abs(history).max(axis=(0, 1))]
    products = [np.einsum("suk,suk->k", x[lag:], other) for other in (x[:-lag], x[lag:])]
    return float((products[0] / products[1]).max(initial=0.0))
