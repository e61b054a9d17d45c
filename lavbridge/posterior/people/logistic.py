"""What is unseen about cases whose items have a logistic link.

Without their items, all nodes are normal, each item standing for its linear predictor. The items
bear on the other nodes only through their factors, whose posterior comes from the quadrature.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.quadrature_scores import FactorPosterior, Located
from lavbridge.density.values import implied_moments
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.nodes import (
    item_probabilities,
    normal_part,
    ordinal_nodes,
    residual_variances,
)
from lavbridge.posterior.people.chain import Chain
from lavbridge.posterior.people.noise import Noise

# Multiples of these, modulo one, cover the square evenly.
_EVEN_STEPS = np.sqrt([2.0, 3.0])


def add_responses(spec: Spec, values: Floats, nodes: Floats, group: Ints, noise: Noise) -> None:
    """Turn logistic items' linear predictors into draws of y* or, under "gpcm", of codes."""
    items, sd = np.flatnonzero(ordinal_nodes(spec)), np.sqrt(residual_variances(spec, values))
    for j, u in zip(items.tolist(), noise(0, len(items)).clip(1e-16).T, strict=True):
        if spec.link == "logit":
            nodes[:, j] += sd[group, j] * np.log(u / (1 - u))
        else:
            chances = item_probabilities(spec, values, j, group, nodes[:, j], 0 * u)
            nodes[:, j] = (chances.cumsum(axis=1)[:, :-1] < u[:, None]).sum(axis=1)


class LogisticChain:
    """As `Chain`, for one level. It has no state to mix, so it needs no sweeps."""

    def __init__(self, spec: Spec, cases: Cases, noise: Noise, latent: bool = True) -> None:
        self._spec, self._cases, self._noise = spec, cases, noise
        self._items = np.flatnonzero(ordinal_nodes(spec))
        self._n_kept = len(spec.graph.nodes if latent else spec.graph.observed)
        is_item = np.isin(spec.data.names, list(spec.data.categories))
        self._normal = Chain(
            spec, replace(cases, values=np.where(is_item, np.nan, cases.values)), noise
        )
        self._seen = ~np.isnan(cases.values[:, spec.data.columns(spec.graph.observed)])
        self._factors = FactorPosterior(spec, cases) if self._seen[:, self._items].any() else None

    def visit(self, values: Floats, sweeps: int) -> Iterator[Floats]:
        """Stop at each row of table values. Yields that row."""
        linear = normal_part(self._spec, values)
        if self._factors is not None:
            self._factors.size_for(values)
        for turn, _ in enumerate(self._normal.visit(linear, sweeps=0)):
            self._values, self._turn = values[turn], turn
            yield self._values

    def draw(self) -> list[Floats]:
        """A joint draw of all nodes. An unanswered item has its y* or, under "gpcm", its code."""
        nodes = self._normal.draw()[0]
        if self._factors is not None:
            located = self._factors.locate(self._values, self._noise(0, 2))
            nodes = self._moved(nodes, located.draws, self._slopes(self._factors))
        add_responses(self._spec, self._values, nodes, self._cases.group, self._noise)
        nodes[:, self._items] = np.where(self._seen[:, self._items], np.nan, nodes[:, self._items])
        return [nodes[:, : self._n_kept]]

    def moments(self) -> list[tuple[Floats, Floats]]:
        """The nodes' means and variances given the data.

        An item's are those of its linear predictor given a draw of the factors, which is normal.
        """
        mean, variance = self._normal.moments()[0]
        if self._factors is None:
            return [(mean, variance)]
        shape = (len(mean), 2)
        uniforms = np.broadcast_to((self._turn + 0.5) * _EVEN_STEPS % 1, shape)
        located, slopes = self._factors.locate(self._values, uniforms), self._slopes(self._factors)
        drawn = self._moved(mean, located.draws, slopes)
        mean = self._moved(mean, located.mean, slopes)
        variance = variance + _variance_change(located, slopes)
        mean[:, self._items], variance[:, self._items] = drawn[:, self._items], 0.0
        return [(mean, np.maximum(variance, 0.0))]

    def _moved(self, nodes: Floats, factors: Floats, slopes: Floats) -> Floats:
        assert self._factors is not None
        return np.asarray(
            nodes + np.einsum("cnf,cf->cn", slopes, factors - nodes[:, self._factors.nodes])
        )

    def _slopes(self, factors: FactorPosterior) -> Floats:
        """Each node's regression on the factors, given the continuous variables: (case, node, factor)."""
        cov, f = implied_moments(self._spec.graph, self._values)[1], len(factors.nodes)
        slopes = [
            np.linalg.solve(cov[block][np.ix_(given, given)], cov[block, given]).T[
                :, len(given) - f :
            ]
            for block, given in factors.strata
        ]
        return np.asarray(np.array(slopes)[factors.stratum])


def _variance_change(located: Located, slopes: Floats) -> Floats:
    return np.asarray((slopes @ (located.cov - located.prior_cov) * slopes).sum(axis=2))
