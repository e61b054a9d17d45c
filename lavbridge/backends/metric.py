"""Improves the coordinates that NUTS works in, from a window of warm-up draws."""

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.mode import triangular

_FEW_PARAMETERS = 150  # with no more, the whole root costs less than a gradient
_NEGLIGIBLE = 2e-3  # of a row's diagonal. The default priors link groups by less than this.


def improved_root(root: Floats, u: Floats, gradients: Floats) -> tuple[Floats, float]:
    """A new root of the inverse metric, and the largest change in a log variance.

    `u` and the `gradients`, which are whitened by `root`, are arrays (chain, draw, parameter).
    """
    d = u.shape[2]
    whitened = np.linalg.solve(root, (u - u.mean(axis=1, keepdims=True)).reshape(-1, d).T).T
    variances, axes = _fisher_metric(whitened, gradients.reshape(-1, d))
    return triangular(root @ (axes * np.sqrt(variances))), float(abs(np.log(variances)).max())


def longest_gaps(root: Floats) -> Ints:
    """For each row of a triangular root, the longest range of columns in which it is zero.

    Groups are independent given the parameters that they share, which come with the first group.
    So a step on many groups' parameters costs far less than the square of their number.
    """
    gaps = np.zeros((len(root), 2), dtype=np.int64)
    for i in range(len(root) if len(root) > _FEW_PARAMETERS else 0):
        row = abs(root[i, :i])
        edges = np.concatenate([[-1], np.flatnonzero(row > _NEGLIGIBLE * root[i, i]), [i]])
        k = np.argmax(np.diff(edges))
        gaps[i] = edges[k] + 1, edges[k + 1]
    return gaps


def without_gaps(root: Floats, gaps: Ints) -> Floats:
    """The root with zeros in those ranges."""
    column = np.arange(len(root))
    return root * ((column < gaps[:, :1]) | (column >= gaps[:, 1:]))


def _fisher_metric(positions: Floats, gradients: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues and vectors of the metric that minimizes the Fisher divergence.

    That is the geometric mean of the positions' covariance and the gradients' inverse one. It is
    exact for a normal target however few the draws, so a short warm-up does no harm.
    """
    shrinkage = (5 + positions.shape[1] / 4) * np.eye(positions.shape[1])
    factor = np.linalg.cholesky(gradients.T @ gradients + shrinkage)
    values, vectors = np.linalg.eigh(factor.T @ (positions.T @ positions + shrinkage) @ factor)
    half = np.linalg.solve(factor.T, vectors * np.maximum(values, 1e-300) ** 0.25)
    variances, axes = np.linalg.eigh(half @ half.T)
    return np.clip(variances, 1e-8, 1e8), axes
