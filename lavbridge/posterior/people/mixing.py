"""How many sweeps over y* it takes to forget the previous parameter draw."""

import warnings
from weakref import WeakKeyDictionary

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.errors import LavbridgeWarning
from lavbridge.model.data import Cases
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.frames import take
from lavbridge.posterior.people.noise import independent

# Centring hides long memories in a short pilot, so the list stops well short of its length.
_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_FORGOTTEN = 0.05  # an autocorrelation
_PILOT_ROWS, _PILOT_DRAWS, _PILOT_SWEEPS = 100, 3, 200
_known: WeakKeyDictionary[Posterior, int] = WeakKeyDictionary()


def spaced(posterior: Posterior, n: int) -> Ints:
    """n draws, numbered through all chains and evenly spaced. Draws recur if there are too few."""
    chains, draws = posterior.sample.parameters.shape[:2]
    return (2 * np.arange(n) + 1) * (chains * draws) // (2 * n)


def sweeps_needed(posterior: Posterior) -> int:
    """The lag at which no node's conditional mean remembers its past, in a pilot on the fit's data.

    Zero without ordinal items. It is the same for any rows that are scored later.
    """
    if not posterior.spec.data.categories:
        return 0
    if posterior not in _known:
        _known[posterior] = _first_forgotten(_pilot(posterior))
    return _known[posterior]


def _pilot_cases(cases: Cases) -> Cases:
    """Evenly spaced rows, or whole clusters."""
    unit = np.arange(len(cases.values)) if cases.cluster is None else cases.cluster
    n_units = int(unit.max()) + 1
    wanted = min(n_units, max(8, _PILOT_ROWS * n_units // len(unit)))
    return take(cases, np.flatnonzero(np.isin(unit, np.arange(wanted) * n_units // wanted)))


def _pilot(posterior: Posterior) -> list[Floats]:
    """For each level, the conditional means shaped (sweep, parameter draw and unit, node)."""
    spec, cases = posterior.spec, _pilot_cases(cases_of(posterior.spec))
    chain = Chain(spec, cases, independent(posterior.generator("mixing"), cases))
    values = posterior.values.reshape(-1, len(spec.rows))[spaced(posterior, _PILOT_DRAWS)]
    runs = []
    for _ in chain.visit(values, sweeps=16):
        history = []
        for _ in range(_PILOT_SWEEPS):
            chain.advance(1)
            history.append([mean[:_PILOT_ROWS] for mean, _ in chain.moments()])
        runs.append([np.array(level) for level in zip(*history, strict=True)])
    return [np.concatenate(level, axis=1) for level in zip(*runs, strict=True)]


def _memory(history: Floats, lag: int) -> float:
    """The largest autocorrelation of a node, pooled over units."""
    x = history - history.mean(axis=0)
    x = x[..., x.std(axis=(0, 1)) > 1e-9 * np.abs(history).max(axis=(0, 1))]
    products = [np.einsum("suk,suk->k", x[lag:], other) for other in (x[:-lag], x[lag:])]
    return float((products[0] / products[1]).max(initial=0.0))


def _first_forgotten(histories: list[Floats]) -> int:
    for lag in _LAGS:
        if all(_memory(history, lag) < _FORGOTTEN for history in histories):
            return lag
    warnings.warn(
        "The responses behind the ordinal items mix slowly, so scores and imputations may lag "
        "behind their parameter draws. Look for a loading or a residual correlation near its limit.",
        LavbridgeWarning,
        stacklevel=2,
    )
    return 4 * _LAGS[-1]
