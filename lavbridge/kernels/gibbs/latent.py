"""Draws the latent variables' cross-products with everything, without drawing a score for each row.

Given the data, a row's latent variables are N(K [z, y], V). Rotating the n rows into a root with r
rows and n - r rows of zeros leaves the noise standard normal, so r normal draws and a Wishart
draw with n - r degrees of freedom do the work of all n.
"""

from numpy.random import Generator

from lavbridge.kernels.gibbs.state import State
from lavbridge.kernels.holes import Completed
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, dot, fill, semidefinite_cholesky
from lavbridge.kernels.patterns import rows_of
from lavbridge.kernels.random import wishart_row
from lavbridge.kernels.structure import Implied


@kernel
def _set_conditional(state: State, implied: Implied, block: int) -> None:
    """K in `regression`, and the Cholesky factor of V in the first of `matrices`."""
    cov, mean, factor = implied.cov[block], implied.mean[block], state.matrices[0]
    p, n_z, m = state.precision.shape[1], mean.shape[1], state.regression.shape[0]
    for a in range(m):
        on_z, on_y = state.regression[a, :n_z], state.regression[a, n_z:]
        for j in range(n_z):
            on_z[j] = mean[p + a, j]
        for i in range(p):
            on_y[i] = dot(state.precision[block, i], cov[p + a], p)
            add_scaled(-on_y[i], mean[i], on_z, n_z)
        for b in range(a + 1):
            factor[a, b] = cov[p + a, p + b] - dot(on_y, cov[p + b], p)
        if factor[a, a] < 1e-13 * cov[p + a, p + a]:
            factor[a, a] = 0.0
    semidefinite_cholesky(factor, m)


@kernel
def draw_latent(
    state: State, implied: Implied, completed: Completed, block: int, rng: Generator
) -> None:
    """Fill the latent variables' rows and columns of a block's cross-products."""
    data, products, (first, last) = (
        completed.data,
        completed.products[block],
        rows_of(completed.data, block),
    )
    n_z, p, m = data.z.shape[1], data.y.shape[1], state.regression.shape[0]
    rank, seen, noise = last - first, n_z + p, state.vectors[0]
    df = data.count[block] - rank
    _set_conditional(state, implied, block)
    fill(products[seen:], 0.0)
    for r in range(rank + min(m, int(df))):
        wishart_row(rng, r - rank, df, noise, m)
        eta = state.scores[r]
        for a in range(m):
            eta[a] = dot(state.matrices[0, a], noise, a + 1)
            if r < rank:
                z, y = data.z[first + r], data.y[first + r]
                eta[a] += dot(state.regression[a], z, n_z) + dot(state.regression[a, n_z:], y, p)
                add_scaled(eta[a], z, products[seen + a], n_z)
                add_scaled(eta[a], y, products[seen + a, n_z:], p)
            add_scaled(eta[a], eta, products[seen + a, seen:], a + 1)
    for i in range(seen, seen + m):
        for j in range(i):
            products[j, i] = products[i, j]
