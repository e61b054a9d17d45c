"""What is unseen about cases whose factors are heavy-tailed, or measured beyond the grid.

Given a case's weights and its items' factors, all nodes are normal. Only those two need a Markov
chain, the sampler's own, whose state carries over to the next parameter draw.
"""

from collections.abc import Iterator

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.density.held import States, held_items
from lavbridge.density.held_layout import coupled_nodes
from lavbridge.density.values import as_rows, structure_of
from lavbridge.errors import DataError
from lavbridge.kernels.structure import moments_each, new_implied
from lavbridge.model.data import Cases
from lavbridge.model.moments import cross_product_root, sort_by_pattern
from lavbridge.model.spec import Spec
from lavbridge.posterior.markers import marked_factors, steadied
from lavbridge.posterior.nodes import modelled, normal_part, ordinal_nodes
from lavbridge.posterior.people.layers import lay_out
from lavbridge.posterior.people.logistic import add_responses
from lavbridge.posterior.people.noise import Noise

SWEEPS = 3
_BURN_IN = 4  # extra visits to the first parameter draw
_CELLS_AT_ONCE = 2**20


def numbers_a_sweep(spec: Spec) -> int:
    """Each of two steps takes a number for each element that it moves, and one more."""
    graph = spec.graph
    is_item = np.isin(graph.nodes, list(spec.data.categories))
    k = len(set(graph.paths[is_item[graph.paths[:, 2]], 3]) - set(range(len(graph.observed))))
    return 2 * (2 * len(spec.latent_df) + k + (k > 0))


class HeldChain:
    """As `Chain`, for one level. Cases without any data get independent draws, and need no sweeps."""

    def __init__(self, spec: Spec, cases: Cases, noise: Noise, df: Floats | None = None) -> None:
        """`df` replaces the model's degrees of freedom."""
        graph = spec.graph
        self._df = np.array(list(spec.latent_df.values()), dtype=float) if df is None else df
        self._spec, self._group, self._noise = spec, cases.group, noise
        self._structure, self._coupled = structure_of(graph), coupled_nodes(spec)
        self._implied = new_implied(self._structure, len(spec.rows))
        self._layer = lay_out(spec, cases, len(graph.nodes))[0]
        y = cases.values[:, spec.data.columns(graph.observed)]
        seen = ~np.isnan(y) & modelled(spec, cases.group)
        self._known = np.pad(seen & ~ordinal_nodes(spec), [(0, 0), (0, len(graph.latent))])
        self._nodes = np.pad(np.nan_to_num(y), [(0, 0), (0, len(graph.latent))])
        self._states = _states_of(spec, cases) if seen.any() else None
        if self._states is not None:
            self._states.likelihood.weights.df[:] = self._df
            factors = self._states.likelihood.strata.factors
            self._known[:, factors] = graph.present[:, graph.n_z + factors][cases.group]
        self._order, start = sort_by_pattern(self._known, cases.group)
        self._stratum = np.repeat(np.arange(len(start) - 1), np.diff(start))

    def visit(self, values: Floats, sweeps: int) -> Iterator[Floats]:
        """Stop at each row of table values, after `SWEEPS` sweeps. Yields that row."""
        if self._states is not None:
            # Numbers that all cases share leave each one's sites the same in any company.
            rng = np.random.default_rng(0)
            self._states.place(steadied(values, marked_factors(self._spec, values)).mean(axis=0))
            self._states.settle(lambda count: rng.random((1, count)))
        for turn, draw in enumerate(values):
            self._values, implied = draw, self._implied
            linear = as_rows(normal_part(self._spec, draw))
            moments_each(self._structure, implied, linear, implied.mean[None], implied.cov[None])
            self._scales = np.ones(self._known.shape)
            weighted = self._coupled[: len(self._spec.latent_df)]
            self.weights = self._advance(1 + _BURN_IN * (turn == 0))
            self._scales[:, weighted] = self.weights**-0.5
            yield draw

    def draw(self) -> list[Floats]:
        """A joint draw of all nodes: one from the model, moved to agree with what is known."""
        from scipy.special import ndtri

        shocks = ndtri(self._noise(0, self._known.shape[1]).clip(1e-16))
        nodes, residual_cov = self._mean(), self._residual_cov()
        for block, rows in self._layer.members.items():
            residuals = shocks[rows] @ cross_product_root(residual_cov[block]) * self._scales[rows]
            nodes[rows] += residuals @ self._implied.total[block].T
        if self._known.any():
            nodes = self._conditioned(nodes)[0]
        if self._spec.link != "probit":
            add_responses(self._spec, self._values, nodes, self._group, self._noise)
        return [nodes]

    def moments(self) -> list[tuple[Floats, Floats]]:
        """The nodes' means and variances given the state; for a logistic item, its predictor's."""
        return [self._conditioned(self._mean())]

    def _advance(self, visits: int) -> Floats:
        """Move the state. Returns the weights (case, weight)."""
        from scipy.special import gammaincinv

        half, states = self._df / 2, self._states
        if states is None:
            return np.asarray(gammaincinv(half, self._noise(0, len(half)).clip(1e-16)) / half)
        states.place(self._values)
        states.sweep(lambda count: self._noise(0, count), visits * SWEEPS)
        place, factors = states.likelihood.case, states.likelihood.strata.factors
        if len(factors):
            states.evaluate()
            self._nodes[place[:, None], factors] = states.work.scores.T
        weights = np.empty((len(place), len(half)))
        weights[place] = np.exp(states.work.state[: len(half)].T / np.sqrt(half))
        return weights

    def _mean(self) -> Floats:
        graph = self._spec.graph
        return self._layer.mean(self._implied.mean) + graph.center[self._group, graph.n_z :]

    def _residual_cov(self) -> Floats:
        row, block, i, j = self._spec.graph.covariances.T
        cov = np.zeros(self._implied.cov.shape)
        cov[block, i, j] = cov[block, j, i] = self._implied.values[row]
        return cov

    def _conditioned(self, nodes: Floats) -> tuple[Floats, Floats]:
        """The nodes plus their regression on what is known less themselves, and its variance."""
        gaps, variance = (self._nodes - nodes) * self._known, np.empty(nodes.shape)
        j, size = self._coupled, max(1, _CELLS_AT_ONCE // nodes.shape[1] ** 2)
        residual_cov = self._residual_cov()[:, j[:, None], j]
        new_group = np.diff(self._group[self._order], prepend=-1) != 0
        starts = np.flatnonzero(new_group | (np.arange(len(nodes)) % size == 0))
        for places in np.split(np.arange(len(nodes)), starts[1:]):
            rows, stratum = self._order[places], self._stratum[places] - self._stratum[places[0]]
            block, scales = self._group[rows[0]], self._scales[rows[:, None], j]
            change = residual_cov[block] * (scales[:, :, None] * scales[:, None] - 1)
            cov, effects = self._implied.cov[block], self._implied.total[block][:, j]
            known = self._known[rows[np.diff(stratum, prepend=-1) != 0]]
            shift, variance[rows] = _regress(cov, effects, change, known, stratum, gaps[rows])
            nodes[rows] += shift
        return np.where(self._known, self._nodes, nodes), np.maximum(variance, 0.0) * ~self._known


def _states_of(spec: Spec, cases: Cases) -> States:
    model = held_items(spec, cases)
    if model is None:
        raise DataError(
            "These rows cannot be scored: each needs every variable that acts directly on an item "
            "that it answers, and items must be independent given their factors."
        )
    return States(spec, model)


def _regress(
    cov: Floats, effects: Floats, change: Floats, known: Bools, stratum: Ints, gaps: Floats
) -> tuple[Floats, Floats]:
    """Each row's regression on its known gaps, under the covariance cov + effects change effects'.

    `known` is shaped (stratum, node). The names are those of `kernels.held.weights`.
    """
    some = np.flatnonzero(known.any(axis=0))
    both = known[:, some, None] & known[:, None, some]
    precision = np.linalg.inv(np.where(both, cov[np.ix_(some, some)], np.eye(len(some)))) * both
    slopes = cov[:, some] @ precision
    information = effects[some].T @ precision @ effects[some]
    reach = (effects - slopes @ effects[some])[stratum]
    weighted = np.einsum("rab,rb->ra", precision[stratum], gaps[:, some])
    gain = reach @ np.linalg.solve(np.eye(change.shape[1]) + change @ information[stratum], change)
    shift = weighted @ cov[some] + np.einsum("rnj,rj->rn", gain, weighted @ effects[some])
    variance = np.diag(cov) - (slopes * cov[:, some]).sum(axis=2)
    return shift, variance[stratum] + np.einsum("rnj,rnj->rn", gain, reach)
