"""The p-value and residuals of any model that can simulate data.

Each of some parameter draws gives several replicated data sets, whose mean statistics stand for
what that draw implies. The data's holes are drawn given the rest and the replicates have none, so
cells that are missing at random do not pass for misfit.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.effort import remembered
from lavbridge.posterior.nodes import modelled, outcomes
from lavbridge.posterior.people.unseen import completions_with_replicates, replicates

_SETS_A_DRAW, _FEWEST_DRAWS, _MOST_DRAWS, _BUDGET_CELLS = 5, 40, 200, 2e7
_BIN_EDGES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
_NORMAL_SCORES = np.linspace(-3.0, 3.0, 25)


class _Group(NamedTuple):
    """A group's rows, and its variables with the covariates first."""

    rows: Ints
    names: list[str]
    n_covariates: int
    n_categories: Ints  # zero for a continuous variable


class _Comparison(NamedTuple):
    """Statistics of the completed data (draw, statistic) and of replicates (draw, set, statistic)."""

    observed: Floats
    replicated: Floats


class SimulatedResiduals(NamedTuple):
    """Observed less implied statistics."""

    cells: list[tuple[str, str, str, int]]  # lhs, op, rhs and group from 0
    observed: Floats
    draws: Ints  # numbered through all chains
    residuals: Floats  # (draw, cell)


@remembered
def simulated_ppp(posterior: Posterior) -> float:
    """How often a replicate is further than the data from the mean of its draw's other replicates.

    The distance is a sum of squares over `_Tables`, each in units of its sampling SD. With
    imputations, the data's statistics are averaged over them, and their spread between imputations
    is added to the replicates', as in Rubin's rules.
    """
    first, m = posterior.parts[0], len(posterior.parts)
    values = first.reported_draws(first.spaced(_SETS_A_DRAW))
    sets = replicates(first, values, first.generator("pilot"), "response")
    groups = _groups(first.spec)
    pilots = zip(*(_by_group(first.spec, groups, y) for y in sets), strict=True)
    tables = [_Tables(group, np.vstack(own)) for group, own in zip(groups, pilots, strict=True)]
    draws = first.spaced(max(_n_draws(first.spec) // m, 5))
    found = [_compare(part, draws, tables) for part in posterior.parts]
    observed, replicated = (np.array(arrays) for arrays in zip(*found, strict=True))
    implied = replicated.mean(axis=2, keepdims=True)
    gaps = observed[:, :, None] - implied
    between = gaps.mean(axis=1, keepdims=True) - gaps.mean(axis=(0, 1), keepdims=True)
    replicated -= implied
    # The floor keeps a cell that no replicate filled from outweighing all others.
    weights = 1 / ((replicated**2).mean(axis=(0, 1, 2)) + 0.25)
    shift = replicated / (_SETS_A_DRAW - 1)  # from the mean of the other sets to that of all
    replicated += shift + between * np.sqrt((m + 1) / max(m - 1, 1))
    excess = (replicated**2 - (gaps - between + shift) ** 2) @ weights
    return float(np.mean((excess > 0) + (excess == 0) / 2))


@remembered
def simulated_residuals(posterior: Posterior) -> SimulatedResiduals:
    """Correlations, variances, means and cumulative shares, for one data set."""
    spec, groups = posterior.spec, _groups(posterior.spec)
    if not all(name in spec.data.categories for name in spec.graph.observed):
        posterior.family.as_variances(posterior.values[0, :1])  # refuses if there are none
    draws = posterior.spaced(min(_n_draws(spec), posterior.n_draws))
    moments = [_Moments(spec, group) for group in groups]
    observed, replicated = _compare(posterior, draws, moments)
    residuals = observed - replicated.mean(axis=1)
    # Each draw's few replicates add a known variance, which is taken out again.
    mean, total = residuals.mean(axis=0), residuals.var(axis=0, ddof=int(len(draws) > 1))
    noise = replicated.var(axis=1, ddof=1).mean(axis=0) / _SETS_A_DRAW
    kept = np.sqrt(np.maximum(total - noise, 0.0) / np.maximum(total, 1e-300))
    cells = [(*cell, g) for g, own in enumerate(moments) for cell in own.cells]
    return SimulatedResiduals(cells, observed.mean(axis=0), draws, mean + kept * (residuals - mean))


def _n_draws(spec: Spec) -> int:
    affordable = _BUDGET_CELLS / (_SETS_A_DRAW * cases_of(spec).values.size)
    return int(np.clip(affordable, _FEWEST_DRAWS, _MOST_DRAWS))


def _groups(spec: Spec) -> list[_Group]:
    data, observed, explained, groups = spec.data, spec.graph.observed, outcomes(spec), []
    given = [name for name in data.names if name not in explained]
    for g, present in enumerate(modelled(spec, np.arange(data.n_groups))):
        absent = {name for name, there in zip(observed, present, strict=True) if not there}
        seen = np.diag(data.description.n_observed[g]) > 0
        absent |= {name for name, there in zip(data.names, seen, strict=True) if not there}
        names = [name for name in dict.fromkeys([*given, *observed]) if name not in absent]
        sizes = np.array([len(data.categories.get(name, ())) for name in names])
        rows = np.flatnonzero(cases_of(spec).group == g)
        groups.append(_Group(rows, names, len(set(given) - absent), sizes))
    return groups


def _by_group(spec: Spec, groups: list[_Group], y: Floats) -> list[Floats]:
    """Each group's (row, variable), from the observed nodes and the data's covariates."""
    values = cases_of(spec).values.copy()
    values[:, spec.data.columns(spec.graph.observed)] = y
    return [values[group.rows][:, spec.data.columns(tuple(group.names))] for group in groups]


def _compare(
    posterior: Posterior, draws: Ints, statistics: Sequence[Callable[[Floats], Floats]]
) -> _Comparison:
    spec, groups = posterior.spec, _groups(posterior.spec)
    values, rng = posterior.reported_draws(draws), posterior.generator("replicated")

    def of(y: Floats) -> Floats:
        parts = zip(statistics, _by_group(spec, groups, y), strict=True)
        return np.concatenate([statistic(own) for statistic, own in parts])

    observed, replicated = [], []
    for completed, sets in completions_with_replicates(posterior, values, rng, _SETS_A_DRAW):
        observed.append(of(completed))
        replicated.append([of(y) for y in sets])
    return _Comparison(np.array(observed), np.array(replicated))


class _Tables:
    """One group's sums and counts, which a pilot of replicated rows makes nearly uncorrelated.

    They are the sums and cross-products of the whitened variables, and the counts in each
    variable's categories or bins. Bins of the first principal component and of the distance from
    the centre see the shape of the factors. Continuous variables count by their normal scores,
    since the moments of heavy tails are too erratic to judge by.
    """

    def __init__(self, group: _Group, pilot: Floats) -> None:
        from scipy.special import ndtr

        self._q, self._sizes = group.n_covariates, group.n_categories
        continuous = self._q + np.flatnonzero(group.n_categories[self._q :] == 0)
        self._knots = {j: np.quantile(pilot[:, j], ndtr(_NORMAL_SCORES)) for j in continuous}
        scores = self._scores(pilot)
        self._mean, sd = scores.mean(axis=0), scores.std(axis=0)
        sd[sd <= 1e-12 * abs(self._mean)] = np.inf
        standard = (scores - self._mean) / sd
        correlation = standard.T @ standard / len(standard) + 1e-6 * np.eye(len(sd))
        root = np.linalg.cholesky(correlation)
        self._whitening = np.linalg.inv(root).T / sd[:, None]
        self._axis = np.linalg.svd(root[self._q :, self._q :])[2][0]
        self._pairs = np.tri(len(sd), dtype=bool)[self._q :]
        self._edges = np.quantile(self._shapes(scores, self._whitened(scores)), _BIN_EDGES, axis=0)

    def __call__(self, values: Floats) -> Floats:
        scores = self._scores(values)
        z = self._whitened(scores)
        outcomes, shapes = z[:, self._q :], self._shapes(scores, z)
        below = np.array([(shapes <= edge).sum(axis=0) for edge in self._edges])
        counts = [
            np.bincount(values[:, j].astype(np.int64), minlength=self._sizes[j])
            for j in self._q + np.flatnonzero(self._sizes[self._q :] > 2)
        ]
        bins = np.diff(below, axis=0, prepend=0, append=len(z)).ravel()
        return np.concatenate([outcomes.sum(axis=0), (outcomes.T @ z)[self._pairs], bins, *counts])

    def _scores(self, values: Floats) -> Floats:
        scores = values.copy()
        for j, knots in self._knots.items():
            scores[:, j] = np.interp(values[:, j], knots, _NORMAL_SCORES)
        return scores

    def _whitened(self, scores: Floats) -> Floats:
        return np.asarray((scores - self._mean) @ self._whitening)

    def _shapes(self, scores: Floats, z: Floats) -> Floats:
        outcomes = z[:, self._q :]
        distance = np.einsum("ij,ij->i", outcomes, outcomes)
        # Equal response patterns must fall in one bin, whatever their rounding errors.
        joint = np.column_stack([outcomes @ self._axis, distance]).round(9)
        return np.hstack([joint, scores[:, list(self._knots)]])


class _Moments:
    """One group's correlations, then its variances and means over the observed SDs, then its shares."""

    def __init__(self, spec: Spec, group: _Group) -> None:
        names, q, sizes = group.names, group.n_covariates, group.n_categories
        sd = np.nanstd(
            cases_of(spec).values[group.rows][:, spec.data.columns(tuple(names))], axis=0
        )
        outcome = np.arange(len(names)) >= q
        self._pairs = np.tri(len(names), k=-1, dtype=bool) & np.outer(outcome & (sd > 0), sd > 0)
        self._continuous = np.flatnonzero(outcome & (sizes == 0) & (sd > 0))
        self._sd = sd[self._continuous]
        self._cuts = [(j, k) for j in range(q, len(names)) for k in range(1, sizes[j])]
        self.cells = [
            *((names[j], "~~", names[i]) for i, j in np.argwhere(self._pairs).tolist()),
            *((names[j], "~~", names[j]) for j in self._continuous),
            *((names[j], "~1", "") for j in self._continuous),
            *((names[j], "|", f"t{k}") for j, k in self._cuts),
        ]

    def __call__(self, values: Floats) -> Floats:
        mean = values.mean(axis=0)
        centred = values - mean
        cov = centred.T @ centred / len(values)
        sd = np.sqrt(np.diag(cov))
        item, cut = np.array(self._cuts, dtype=np.int64).reshape(-1, 2).T
        parts = (
            (cov / np.maximum(np.outer(sd, sd), 1e-300))[self._pairs],
            (sd[self._continuous] / self._sd) ** 2,
            mean[self._continuous] / self._sd,
            (values[:, item] < cut).mean(axis=0),
        )
        return np.concatenate(parts)
