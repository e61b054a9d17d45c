"""R-hat and effective sample sizes, from ArviZ.

ArviZ's rank-based defaults rank each parameter three times over, which takes longer than sampling
a small model. Here all parameters are ranked at once and handed to its plain estimators; the
results are the same.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints

MAX_RHAT = 1.01
MIN_ESS = 400


class Diagnostics(NamedTuple):
    """One value for each quantity; NaN for one that is constant or not finite."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats

    @property
    def failing(self) -> Bools:
        """Which quantities miss a threshold."""
        return (self.rhat >= MAX_RHAT) | (self.ess_bulk <= MIN_ESS) | (self.ess_tail <= MIN_ESS)


def diagnose(draws: Floats) -> Diagnostics:
    """Rank-normalized split R-hat, and bulk and tail ESS, of draws shaped (chain, draw, quantity)."""
    from arviz_stats.base import array_stats

    result = Diagnostics(*np.full((3, draws.shape[2]), np.nan))
    for columns, x in _usable(draws):
        half = x.shape[2] // 2
        split = np.concatenate([x[:, :, :half], x[:, :, -half:]], axis=1)
        scores = _normal_scores(split)
        folded = _normal_scores(abs(split - np.median(split, axis=(1, 2), keepdims=True)))
        tails = x <= np.quantile(x, [0.05, 0.95], axis=(1, 2), keepdims=True)
        with np.errstate(divide="ignore", invalid="ignore"):
            result.rhat[columns] = np.fmax(
                *array_stats.rhat(np.stack([scores, folded]), method="identity")
            )
            result.ess_bulk[columns] = array_stats.ess(scores, method="identity")
            result.ess_tail[columns] = array_stats.ess(tails, method="mean").min(axis=0)
    return result


def monte_carlo_error(draws: Floats) -> Floats:
    """The standard error of each quantity's mean."""
    from arviz_stats.base import array_stats

    result = np.full(draws.shape[2], np.nan)
    for columns, x in _usable(draws):
        sd = x.std(axis=(1, 2), keepdims=True)
        result[columns] = array_stats.mcse(x / sd) * sd.ravel()
    return result


def _usable(draws: Floats) -> Iterator[tuple[Ints, Floats]]:
    """The quantities that can be diagnosed, a few at a time, shaped (quantity, chain, draw)."""
    with np.errstate(invalid="ignore"):
        span = np.ptp(draws, axis=(0, 1))
    usable = np.flatnonzero(np.isfinite(span) & (span > 0) & (draws.shape[1] >= 8))
    for first in range(0, len(usable), 64):
        columns = usable[first : first + 64]
        yield columns, np.ascontiguousarray(draws[:, :, columns].transpose(2, 0, 1))


def _normal_scores(x: Floats) -> Floats:
    """Blom's scores of each quantity's ranks, with ties averaged."""
    from scipy.special import ndtri

    flat = x.reshape(len(x), -1)
    n, order = flat.shape[1], np.argsort(flat, axis=1)
    order += n * np.arange(len(x))[:, None]
    ordered = flat.take(order)
    is_first = np.ones(flat.shape, dtype=bool)
    is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(is_first)
    ties = np.diff(first, append=flat.size)
    table = ndtri((np.arange(2 * n) / 2 + 1 - 3 / 8) / (n + 1 / 4))
    scores = np.empty(flat.size)
    scores[order.ravel()] = np.repeat(table[2 * (first % n) + ties - 1], ties)
    return scores.reshape(x.shape)
