"""The normal likelihood of rows in which the y* of lopsided items are held as quantiles.

Where nearly everyone answers an item alike, its y* say far more about its loadings than its
responses do, and holding them would pin the loadings. So a row is built one variable at a time,
y = m + L e with cov = L L' and those items last, and such a cell keeps the quantile w of its
innovation within the interval (a, b) that its category allows (Geweke, Hajivassiliou and Keane):

    Phi(e) = (1 - w) Phi(a) + w Phi(b).

It then adds log(Phi(b) - Phi(a)), as it would with y* integrated out. A missing cell keeps e itself.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.anchored import from_places, to_places
from lavbridge.kernels.jit import as_variable, implements, kernel
from lavbridge.kernels.linalg import add_scaled, cholesky, dot, fill, solve_upper
from lavbridge.kernels.patterns import LOG_2_PI, Patterns, rows_of
from lavbridge.kernels.quantiles import normal_cdf, normal_density, normal_quantile
from lavbridge.kernels.structure import Implied, Structure, transpose
from lavbridge.kernels.target import log_likelihood

KNOWN, MISSING = -2, -1
_CHUNK = 128  # rows at a time, so that the work arrays stay in the processor's cache


class SequentialWork(NamedTuple):
    """A step is a variable's place in the order. The columns of a chunk are z, then e by step."""

    weighted: Floats  # (row, p): minus the derivative in a known y
    place: Floats  # (step, row): w, or e where missing
    weights: Floats  # (step, column): the mean's coefficients, then L
    d_weights: Floats
    square: Floats  # (2, p, p)
    columns: Floats  # (column, row of the chunk)
    d_columns: Floats
    vector: Floats  # (row of the chunk,): a step's conditional means, or the derivatives in them
    ends: Floats  # (step, row of the chunk, end, 3): a or b; the derivatives of e and the density in it


class Sequential(NamedTuple):
    """The rows that `kernels.anchored` wraps. `y` is that of `data`, whose missing cells it fills."""

    y: Floats
    data: Patterns
    order: Ints  # (step,): nodes
    code: Ints  # (step, row): a category held as a quantile, KNOWN or MISSING
    cuts: Ints  # (group, step, category + 1): the table row of each end, or -1 for none
    work: SequentialWork
    cost: float


def new_sequential(data: Patterns, order: Ints, code: Ints, cuts: Ints) -> Sequential:
    """Allocate the work arrays, with each held cell at its median."""
    (n, p), n_z = data.y.shape, data.z.shape[1]
    wide, tall = (p, n_z + p), (n_z + p, _CHUNK)
    shapes = [wide, wide, (2, p, p), tall, tall, (_CHUNK,), (p, _CHUNK, 2, 3)]
    work = SequentialWork(np.zeros((n, p)), 0.5 * (code >= 0), *map(np.zeros, shapes))
    cost = data.cost + 0.012 * code.size + 0.06 * np.count_nonzero(code >= 0)
    return Sequential(data.y, data, order, code, cuts, work, float(cost))


@kernel
def _set_weights(rows: Sequential, structure: Structure, implied: Implied, group: int) -> bool:
    """False if the covariance is singular. A variable that the group lacks is standard normal."""
    factor, weights, p, n_z = rows.work.square[0], rows.work.weights, rows.order.size, structure.n_z
    for j in range(p):
        for k in range(j + 1):
            factor[j, k] = implied.cov[group, rows.order[j], rows.order[k]]
        if not structure.present[group, n_z + rows.order[j]]:
            factor[j, j] = 1.0
    singular = math.isnan(cholesky(factor, p))
    for j in range(p):
        for k in range(n_z + j + 1):
            weights[j, k] = implied.mean[group, rows.order[j], k] if k < n_z else factor[j, k - n_z]
    return not singular


@kernel
def _set_means(rows: Sequential, step: int, first: int, n: int) -> float:
    """The chunk's conditional means at a step, in `vector`. Returns their SD."""
    work, z = rows.work, rows.data.z
    for k in range(z.shape[1] if step == 0 else 0):
        for r in range(n):
            work.columns[k, r] = z[first + r, k]
    fill(work.vector, 0.0)
    for k in range(z.shape[1] + step):
        add_scaled(work.weights[step, k], work.columns[k], work.vector, n)
    return work.weights[step, z.shape[1] + step]


@kernel
def _interval(cuts: Ints, c: int, values: Floats, mean: float, sd: float) -> tuple[float, ...]:
    """(sign, a, b, mass below a, mass between), mirrored into the left tail, which is precise."""
    a = (values[cuts[c]] - mean) / sd if cuts[c] >= 0 else -math.inf
    b = (values[cuts[c + 1]] - mean) / sd if cuts[c + 1] >= 0 else math.inf
    sign = -1.0 if a > -b else 1.0
    below = normal_cdf(min(sign * a, sign * b))
    return sign, a, b, below, normal_cdf(max(sign * a, sign * b)) - below


@kernel
def _set_end(end: Floats, x: float, share: float, e: float, scale: float) -> None:
    if math.isinf(x):
        end[0] = end[1] = end[2] = 0.0
    else:
        end[0] = x
        end[1] = share * math.exp(0.5 * (e * e - x * x))
        end[2] = scale * normal_density(x)


@kernel
def _forward(rows: Sequential, values: Floats, group: int, step: int, first: int, n: int) -> float:
    """A step's innovations and y* for a chunk. Returns its log density."""
    work, node, sd = rows.work, rows.order[step], _set_means(rows, step, first, n)
    innovation, total = work.columns[rows.data.z.shape[1] + step], 0.0
    code, place, constant = rows.code[step], work.place[step], math.log(sd) + 0.5 * LOG_2_PI
    for r in range(n):
        c, w, mean = code[first + r], place[first + r], work.vector[r]
        if c == KNOWN:
            e = (rows.y[first + r, node] - mean) / sd
            total -= 0.5 * e * e + constant
        elif c == MISSING:
            e = w
        else:
            sign, a, b, below, mass = _interval(rows.cuts[group, step], c, values, mean, sd)
            e = min(max(sign * normal_quantile(below + mass * (w if sign > 0 else 1.0 - w)), a), b)
            total += math.log(mass)
            _set_end(work.ends[step, r, 0], a, 1.0 - w, e, -1.0 / mass)
            _set_end(work.ends[step, r, 1], b, w, e, 1.0 / mass)
            rows.y[first + r, node] = mean + sd * e
        innovation[r] = e
    return total


@kernel
def _backward(
    rows: Sequential, d_values: Floats, group: int, step: int, first: int, n: int
) -> None:
    """Pass a step's derivatives on to its weights, its thresholds and the earlier innovations."""
    work, node, own = rows.work, rows.order[step], rows.data.z.shape[1] + step
    sd, d_sd, cuts, d_mean = work.weights[step, own], 0.0, rows.cuts[group, step], work.vector
    for r in range(n):
        c, e, d_e = rows.code[step, first + r], work.columns[own, r], work.d_columns[own, r]
        d_mean[r] = 0.0
        if c == KNOWN:
            d_mean[r] = work.weighted[first + r, node] = (e - d_e) / sd
            d_sd += d_mean[r] * e - 1.0 / sd
        for side in range(2 if c >= 0 else 0):
            if cuts[c + side] >= 0:
                end = work.ends[step, r, side]
                d_cut = (end[2] + d_e * end[1]) / sd
                d_values[cuts[c + side]] += d_cut
                d_mean[r] -= d_cut
                d_sd -= d_cut * end[0]
    work.d_weights[step, own] += d_sd
    for k in range(own):
        work.d_weights[step, k] += dot(d_mean, work.columns[k], n)
        add_scaled(work.weights[step, k], d_mean, work.d_columns[k], n)


@kernel
def _add_derivatives(rows: Sequential, implied: Implied, group: int) -> None:
    """d_cov += inv(L') M inv(L), where M is symmetric with half the lower triangle of L' dL."""
    work, order, p, n_z = rows.work, rows.order, rows.order.size, rows.data.z.shape[1]
    factor, product = work.square[0], work.square[1]
    for i in range(p):
        add_scaled(1.0, work.d_weights[i], implied.d_mean[group, order[i]], n_z)
        for j in range(i + 1):
            total = 0.0
            for k in range(i, p):
                total += factor[k, i] * work.d_weights[k, n_z + j]
            product[i, j] = product[j, i] = 0.5 * total
    for _ in range(2):
        for i in range(p):
            solve_upper(factor, product[i], p)
        transpose(work.square[1:])
    for i in range(p):
        for j in range(p):
            implied.d_cov[group, order[i], order[j]] += product[i, j]


@implements(log_likelihood, Sequential)
def _log_likelihood(
    rows: Sequential, structure: Structure, implied: Implied, derive: bool
) -> float:
    total, p = 0.0, rows.order.size
    for group in range(rows.cuts.shape[0]):
        if not _set_weights(rows, structure, implied, group):
            return math.nan
        fill(rows.work.d_weights, 0.0)
        start, stop = rows_of(rows.data, group)
        for first in range(start, stop, _CHUNK):
            n = min(_CHUNK, stop - first)
            for step in range(p):
                total += _forward(rows, implied.values, group, step, first, n)
            fill(rows.work.d_columns, 0.0)
            for step in range(p - 1 if derive else -1, -1, -1):
                _backward(rows, implied.d_values, group, step, first, n)
        if derive:
            _add_derivatives(rows, implied, group)
    return total


@implements(from_places, Sequential)
def _from_places(rows: Sequential, structure: Structure, implied: Implied) -> None:
    log_likelihood(rows, structure, implied, as_variable(False))


@kernel
def _hold(rows: Sequential, values: Floats, group: int, step: int, first: int, n: int) -> None:
    """The inverse of `_forward`."""
    work, sd = rows.work, _set_means(rows, step, first, n)
    for r in range(n):
        c, mean = rows.code[step, first + r], work.vector[r]
        e = w = (rows.y[first + r, rows.order[step]] - mean) / sd
        if c >= 0:
            sign, _, _, below, mass = _interval(rows.cuts[group, step], c, values, mean, sd)
            w = min(max((normal_cdf(sign * e) - below) / mass, 0.0), 1.0)
            w = w if sign > 0 else 1.0 - w
        work.columns[rows.data.z.shape[1] + step, r], work.place[step, first + r] = e, w


@implements(to_places, Sequential)
def _to_places(rows: Sequential, structure: Structure, implied: Implied, drawn: bool) -> None:
    data = rows.data
    for group in range(rows.cuts.shape[0]):
        _set_weights(rows, structure, implied, group)
        start, stop = rows_of(data, group)
        for step in range(rows.order.size if drawn else 0):
            node = rows.order[step]
            for r in range(start, stop):
                if rows.code[step, r] == MISSING:
                    fitted = dot(data.z[r], implied.mean[group, node], structure.n_z)
                    rows.y[r, node] = fitted + data.work.residual[r, node]
        for first in range(start, stop, _CHUNK):
            for step in range(rows.order.size):
                _hold(rows, implied.values, group, step, first, min(_CHUNK, stop - first))
