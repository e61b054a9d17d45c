"""What is unseen about some cases, given their data and one parameter draw after another.

Given y*, everything is normal, so latent variables, missing cells and cluster effects are drawn or
averaged exactly. Only y* needs a Markov chain, whose state carries over to the next parameter draw.
"""

from collections.abc import Iterator

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import implied_moments, in_chunks
from lavbridge.kernels import conditioning
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.nodes import cuts_of
from lavbridge.posterior.people.layers import lay_out
from lavbridge.posterior.people.noise import Noise

_BURN_IN = 4  # extra visits to the first parameter draw
_SWEEPS_AT_ONCE = 4  # bounds the memory that random numbers take
_NO_MATRICES = np.zeros((0, 0, 0))


def loadings_of(spec: Spec, values: Floats) -> Floats:
    """The paths from level-1 latent to observed nodes (latent, observed), summed over groups."""
    graph, p = spec.graph, len(spec.graph.observed)
    row, block, to, source = graph.paths.T
    direct = (to < p) & (source >= p) & (block % graph.n_levels == 0)
    loadings = np.zeros((len(graph.latent), p))
    np.add.at(loadings, (source[direct] - p, to[direct]), values[row[direct]])
    return loadings


class Chain:
    """Results are arrays (unit, node), one for each level.

    At level 1 an observed node is the whole variable; at level 2 it is the cluster's part of it.
    Without `latent`, only the observed nodes are kept.
    """

    def __init__(self, spec: Spec, cases: Cases, noise: Noise, latent: bool = True) -> None:
        self._spec, self._noise, self._p = spec, noise, len(spec.graph.observed)
        self._n_nodes = len(spec.graph.nodes) if latent else self._p
        self._layers = lay_out(spec, cases, self._n_nodes)
        self._cluster = np.array([] if cases.cluster is None else cases.cluster, dtype=np.int64)

    def visit(self, values: Floats, sweeps: int) -> Iterator[Floats]:
        """Stop at each row of table values, with y* updated by so many sweeps. Yields that row."""
        graph, n, burn_in = self._spec.graph, self._n_nodes, _BURN_IN
        for chunk in in_chunks(graph, values):
            means, covs = implied_moments(graph, chunk)
            means[..., 0] += graph.center[:, graph.n_z :]
            for draw, mean, cov in zip(chunk, means, covs, strict=True):
                self._place(mean[:, :n], np.ascontiguousarray(cov[:, :n, :n]))
                if sweeps:
                    self._cuts = cuts_of(self._spec, draw).ravel()
                    self._loadings = loadings_of(self._spec, draw)
                    self.advance(sweeps * (1 + burn_in))
                    burn_in = 0
                yield draw

    def visit_moments(self, mean: Floats, cov: Floats, cuts: Floats, sweeps: int) -> None:
        """Stop at centred moments of the observed nodes that no model implies, at one level."""
        graph, mean = self._spec.graph, mean.copy()
        mean[..., 0] += graph.center[:, graph.n_z : graph.n_z + self._p]
        self._place(mean, np.ascontiguousarray(cov))
        # The first principal component stands for the factors.
        self._cuts, self._loadings = cuts.ravel(), np.linalg.eigh(cov[0])[1].T[-1:].copy()
        self.advance(sweeps)

    def advance(self, sweeps: int) -> None:
        """Update y* at the current parameters."""
        if len(self._layers) == 1:
            for done in range(0, sweeps, _SWEEPS_AT_ONCE):
                count = min(sweeps - done, _SWEEPS_AT_ONCE)
                self._update(0, self._cov, self._means[0], self._loadings, count)
            return
        for _ in range(sweeps):
            between = self._between_mean()
            self._update(1, self._between_cov, between, self._loadings[:0], 1)
            self._draw(1, self._between_cov, between)
            self._update(0, self._cov, self._shifted(between), self._loadings, 1)

    def draw(self) -> list[Floats]:
        """A joint draw of all nodes."""
        if len(self._layers) == 1:
            return [self._draw(0, self._cov, self._means[0].copy())]
        between = self._draw(1, self._between_cov, self._between_mean())
        return [self._draw(0, self._cov, self._shifted(between)), between]

    def moments(self) -> list[tuple[Floats, Floats]]:
        """The means and variances of all nodes, given the data and the current y*."""
        if len(self._layers) == 1:
            return [self._moments(0, self._cov, self._means[0].copy(), _NO_MATRICES)]
        between = self._moments(1, self._between_cov, self._between_mean(), _NO_MATRICES)
        spread = np.empty((len(between[0]), self._p, self._p))
        conditioning.condition_covariances(self._layers[1].rows, self._between_cov, spread)
        return [self._moments(0, self._cov, self._shifted(between[0]), spread), between]

    def _place(self, coefficients: Floats, cov: Floats) -> None:
        """Take new parameters.

        The rows of a cluster carry information H on its observed nodes y. With C the covariance at
        level 2, they leave C - G H C[y, :], where G = C[:, y] inv(I + H C[y, y]). C may be singular.
        """
        self._means, self._cov = [layer.mean(coefficients) for layer in self._layers], cov
        if len(self._layers) > 1:
            p, between = self._p, cov[self._layers[1].block]
            information = np.zeros((len(between), p, p))
            self._score(information)
            gain = np.linalg.solve(np.eye(p) + between[:, :p, :p] @ information, between[:, :p])
            self._gain = gain.swapaxes(1, 2)
            self._between_cov = between - self._gain @ information @ between[:, :p]

    def _score(self, information: Floats = _NO_MATRICES) -> Floats:
        score, mean = np.zeros((len(self._means[1]), self._p)), self._shifted(self._means[1])
        rows = self._layers[0].rows
        conditioning.add_information(rows, self._cov, mean, self._cluster, score, information)
        return score

    def _between_mean(self) -> Floats:
        """The clusters' nodes given their rows, before the variables of level 2 only are seen."""
        return np.asarray(self._means[1] + np.einsum("ckj,cj->ck", self._gain, self._score()))

    def _shifted(self, between: Floats) -> Floats:
        mean = self._means[0].copy()
        mean[:, : self._p] += between[self._cluster, : self._p]
        return mean

    def _update(self, level: int, cov: Floats, mean: Floats, loadings: Floats, sweeps: int) -> None:
        width, rows = sum(loadings.shape), self._layers[level].rows
        uniforms = self._noise(level, sweeps * width).reshape(-1, sweeps, width)
        conditioning.update_responses(rows, cov, mean, self._cuts, loadings, uniforms)

    def _draw(self, level: int, cov: Floats, mean: Floats) -> Floats:
        uniforms = self._noise(level, self._n_nodes)
        conditioning.condition_draws(self._layers[level].rows, cov, mean, uniforms)
        return mean

    def _moments(
        self, level: int, cov: Floats, mean: Floats, spread: Floats
    ) -> tuple[Floats, Floats]:
        variance, rows = np.empty(mean.shape), self._layers[level].rows
        conditioning.condition_moments(rows, cov, mean, variance, self._cluster, spread)
        return mean, variance
