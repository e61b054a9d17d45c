"""The posterior of the items' factors for any cases, by quadrature."""

from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.quadrature import refined
from lavbridge.density.quadrature_layout import item_model, lay_out
from lavbridge.density.values import implied_moments, structure_of
from lavbridge.errors import DataError
from lavbridge.kernels.lanes import WIDTH
from lavbridge.kernels.quadrature import Grid
from lavbridge.kernels.quadrature_scores import locate_factors
from lavbridge.kernels.structure import new_implied
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec

# Draws are spread over the grid's cells, so these are smaller than a sum alone would need.
_GRID = Grid(spacing=0.6, reach=6.0, capacity=WIDTH)


class Located(NamedTuple):
    """Arrays (case, factor) and (case, factor, factor)."""

    draws: Floats
    mean: Floats
    cov: Floats
    prior_cov: Floats  # given covariates and continuous variables alone


class FactorPosterior:
    """`nodes` are the factors. Each of `strata` is a block with its seen continuous nodes and those."""

    def __init__(self, spec: Spec, cases: Cases) -> None:
        model = item_model(spec, cases)
        if model is None:
            raise _out_of_reach(spec)
        self._spec, self._parts, self.nodes = spec, lay_out(spec, model), model.factors
        conditions, _, answers = self._parts
        blocks = np.repeat(range(spec.graph.n_blocks), np.diff(conditions.stratum_start))
        self.strata = [
            (block, nodes[: n + len(self.nodes)])
            for block, nodes, n in zip(blocks, conditions.nodes, conditions.n_seen, strict=True)
        ]
        self.stratum = (
            np.searchsorted(answers.start[conditions.start], answers.of_case, "right") - 1
        )
        self._order = np.argsort(answers.of_case)
        self._implied = new_implied(structure_of(spec.graph), len(spec.rows))

    def size_for(self, values: Floats) -> None:
        """Choose a grid that suits some rows of table values."""
        likelihood = refined(self._spec, self._parts, values, _GRID)
        if likelihood is None:
            raise _out_of_reach(self._spec)
        self._likelihood = likelihood

    def locate(self, values: Floats, uniforms: Floats) -> Located:
        """At one row of table values, from two uniform numbers for each case."""
        implied, n, d = self._implied, len(self._order), len(self.nodes)
        implied.values[:] = values
        implied.mean[:], implied.cov[:] = implied_moments(self._spec.graph, values)
        draws, mean, cov = np.array(uniforms, order="C"), np.empty((n, 2)), np.empty((n, 2, 2))
        if not locate_factors(self._likelihood, implied, self._order, draws, mean, cov):
            raise _out_of_reach(self._spec)
        prior = self._likelihood.work.factors.cov[self.stratum]
        return Located(draws[:, :d], mean[:, :d], cov[:, :d, :d], prior[:, :d, :d])


def _out_of_reach(spec: Spec) -> DataError:
    return DataError(
        f'With link="{spec.link}", these rows cannot be scored: each needs every variable that acts '
        "directly on an item, and answers that are not all but impossible under the model."
    )
