"""Means, SDs and categories' probabilities of what is unseen, over the draws and the imputations."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.errors import warn
from lavbridge.model.data import Cases
from lavbridge.posterior.cases import equal_rows, take
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.heavy_tails import tail_df


class Averages(NamedTuple):
    """For some nodes of one level."""

    mean: Floats  # (unit, node)
    sd: Floats
    chances: dict[int, Floats]  # by an item's node: (row, category), certain where it was seen


@single_threaded_blas()
def averages(
    posterior: Posterior, cases: Sequence[Cases], level: int, nodes: Ints, items: Sequence[int] = ()
) -> Averages:
    """From each imputation's cases, at a level from 0. Equal rows are worked out once."""
    moments, means = _Sums(), _Sums()
    chances: dict[int, Floats] = dict.fromkeys(items, np.zeros(1))
    for part, own in zip(posterior.shares, cases, strict=True):
        distinct, place = equal_rows(own)
        found = _of_one(part, take(own, distinct), level, nodes, items)
        units = place if level == 0 else slice(None)
        moments.add(found.mean[units], found.sd[units] ** 2)
        means.add(found.mean[units], np.zeros(1))
        chances = {j: chances[j] + found.chances[j][units] / len(cases) for j in items}
    # The mixture has (1 - 1/m) of the variance between imputations, and Rubin's rules (1 + 1/m).
    (mean, sd), more = moments.mean_and_sd(), np.sqrt(2 / max(len(cases) - 1, 1))
    found = Averages(mean, np.hypot(sd, more * means.mean_and_sd()[1]), chances)
    if min(posterior.spec.latent_df.values(), default=np.inf) > 2:
        return found
    df = np.stack([tail_df(*pair) for pair in zip(posterior.parts, cases, strict=True)]).min(0)
    df[:, list(items)] = np.inf
    return _where_finite(found, df[:, nodes])


def _where_finite(found: Averages, df: Floats) -> Averages:
    """A t distribution has a mean above 1 degree of freedom, and an SD above 2."""
    if n_rows := (df <= 2).any(axis=1).sum():
        warn(
            f"{n_rows} row(s) have NaN for an SD{' and a mean' * bool((df <= 1).any())}: their "
            f"answers do not bound a factor with {df.min():g} degree(s) of freedom, so none exists. "
            "Take quantiles of score_draws() or impute()."
        )
    return found._replace(
        mean=np.where(df > 1, found.mean, np.nan), sd=np.where(df > 2, found.sd, np.nan)
    )


def _of_one(
    posterior: Posterior, cases: Cases, level: int, nodes: Ints, items: Sequence[int]
) -> Averages:
    data, moments, holes, chances = posterior.spec.data, _Sums(), {}, {}
    for j in items:
        name = posterior.spec.graph.observed[j]
        codes = cases.values[:, data.names.index(name)]
        holes[j] = np.flatnonzero(np.isnan(codes))
        chances[j] = 1.0 * (codes[:, None] == np.arange(len(data.categories[name])))
    for term in posterior.family.terms(posterior, cases, level):
        moments.add(term.mean[:, nodes], term.variance[:, nodes], term.weight)
        for j, rows in holes.items():
            if len(rows):
                chances[j][rows] += term.chances(j, rows) * term.weight.take(rows, 0, mode="clip")
    shares = {j: total / total.sum(axis=1, keepdims=True) for j, total in chances.items()}
    return Averages(*moments.mean_and_sd(), shares)


class _Sums:
    """The mean and SD of a mixture, from its components' means and variances."""

    def __init__(self) -> None:
        self._n: Floats | float = 0.0

    def add(self, mean: Floats, variance: Floats, weight: Floats | float = 1.0) -> None:
        """Count one more component. Sums are taken about the first, which keeps their precision."""
        if not np.any(self._n):
            self._origin, self._sum, self._squares = mean, np.zeros_like(mean), np.zeros_like(mean)
        deviation = mean - self._origin
        self._sum += weight * deviation
        self._squares += weight * (deviation**2 + variance)
        self._n = self._n + weight

    def mean_and_sd(self) -> tuple[Floats, Floats]:
        """The mixture so far."""
        shift = self._sum / self._n
        return self._origin + shift, np.sqrt(np.maximum(self._squares / self._n - shift**2, 0.0))
