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


def diagnose(draws: Floats, *, hasty: bool = False) -> Diagnostics:
    """Rank-normalized split R-hat, and bulk and tail ESS, of draws shaped (chain, draw, quantity).

    `hasty` stops at the first R-hat that fails, for a caller who will then draw more anyway.
    """
    from arviz_stats.base import array_stats

    result = Diagnostics(*np.full((3, draws.shape[2]), np.nan))
    for columns, x in _usable(draws):
        half = x.shape[2] // 2
        split = np.concatenate([x[:, :, :half], x[:, :, -half:]], axis=1)
        scores, ordered = _normal_scores(split)
        middle = ordered.shape[1] // 2
        median = ordered[:, middle - 1 : middle + 1].mean(axis=1)
        folded = _normal_scores(abs(split - median[:, None, None]))[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            result.rhat[columns] = np.fmax(
                *array_stats.rhat(np.stack([scores, folded]), method="identity")
            )
            if hasty and result.failing.any():
                break
            tails = split <= np.quantile(x, [0.05, 0.95], axis=(1, 2), keepdims=True)
            sizes = array_stats.ess(np.stack([scores, *tails]), method="identity")
        result.ess_bulk[columns], result.ess_tail[columns] = sizes[0], sizes[1:].min(axis=0)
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


def _normal_scores(x: Floats) -> tuple[Floats, Floats]:
    """Blom's scores of each quantity's ranks, with ties averaged, and its sorted values."""
    from scipy.special import ndtri

    flat = x.reshape(len(x), -1)
    n, order = flat.shape[1], np.argsort(flat, axis=1)
    order += n * np.arange(len(x))[:, None]
    ordered = flat.take(order)
    # Twice the rank is the sum of the first and last places that hold a value.
    first, last = np.tile(np.arange(n, dtype=np.int32), (2, len(x), 1))
    tied = ordered[:, 1:] == ordered[:, :-1]
    first[:, 1:][tied], last[:, :-1][tied] = 0, n
    twice = np.maximum.accumulate(first, 1) + np.minimum.accumulate(last[:, ::-1], 1)[:, ::-1]
    scores = np.empty(flat.size)
    scores[order] = ndtri((np.arange(2 * n) / 2 + 1 - 3 / 8) / (n + 1 / 4)).take(twice)
    return scores.reshape(x.shape), ordered
