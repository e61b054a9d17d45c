"""The likelihood of ordinal items that are independent given at most two factors.

The factors are summed out on an equally spaced grid, laid anew for each parameter value. Given
the responses y* behind a person's answers, the factors are normal with the precision

    P = inv(cov) + sum over items of loading loading' / residual variance,

so the integrand is a mixture of such normals. By Poisson summation, steps of s / sqrt(P_aa) along
each axis a then leave a relative error of at most about 2 exp(-2 pi^2 / s^2) in one dimension, and
three times that in two, whatever the answers. The sum hardly depends on where the grid lies, so
the derivatives hold the grid still.

Under the logistic links P is a bound on the log integrand's curvature, with the sharpest item
counted twice for its poles. That is a rule and no proof; `density.quadrature` checks the result.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import as_variable, implements, kernel
from lavbridge.kernels.lanes import WIDTH, load, splat, store
from lavbridge.kernels.linalg import fill
from lavbridge.kernels.quadrature_factors import (
    Conditions,
    FactorWork,
    condition_factors,
    lay_normal,
    new_factor_work,
    pull_back_factors,
)
from lavbridge.kernels.quadrature_items import (
    FIRST_CUT,
    PROBIT,
    Items,
    Sheet,
    fill_sheet,
    item_slopes,
    pull_back_sheet,
)
from lavbridge.kernels.quadrature_sums import margins, multiply, spread, take_moments, window_around
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.target import casewise, log_likelihood

# A condition's mean (2) and covariance (3) in steps, and its window (2) on the first axis.
type Weighed = tuple[float, float, float, float, float, int, int]


class Answers(NamedTuple):
    """The distinct response patterns, sorted by condition."""

    start: Ints  # (condition + 1,): offsets into patterns
    people: Floats  # (pattern,)
    rows: Ints  # (pattern, column): the sheets' rows whose product is its probability
    column_start: Ints  # (block, 4): the columns that belong to each sheet
    most_answered: int  # the most items that one person answered
    of_case: Ints  # (case,): its pattern


class Grid(NamedTuple):
    """How fine and how wide the grid is."""

    spacing: float  # s
    reach: float  # SDs to each side of each condition's mean
    capacity: int  # the most points on an axis; a multiple of WIDTH


class QuadratureWork(NamedTuple):
    """Work arrays. Positions and variances on the grid are in steps."""

    factors: FactorWork
    sheets: tuple[Sheet, Sheet, Sheet]
    wanted: Floats  # (block, 2): the points that each axis needs, be there room or not
    size: Ints  # (3,): each sheet's points
    origin: Floats  # (2,)
    step: Floats  # (2,)
    blur: Floats  # (2,): variance added so that a grid short of room still resolves the factors
    weight: Floats  # (3, point): a condition's normal weights on each axis, then ones
    plane: Floats  # (2, point * point): its weights on both, and those times a person's third sheet
    window: Ints  # (point, 2): where each of the plane's rows has weight
    own: Floats  # (4, point): a person's probabilities on each axis, and their posterior
    mass: Floats  # (2, point): a condition's expected number of people at each point
    offsets: Ints  # (column,): where a person's rows start
    log_probability: Floats  # (pattern,)


class Quadrature(NamedTuple):
    """Single-level data with ordinal items."""

    conditions: Conditions
    items: Items
    answers: Answers
    grid: Grid
    work: QuadratureWork
    cost: float


def sheet_sizes(items: Items, n_factors: int, capacity: int) -> list[tuple[int, int]]:
    """The most rows, densities included, and points that each of the three sheets needs."""
    rows = (2 * (FIRST_CUT + np.diff(items.cut_start)) + np.diff(items.pair_start)).reshape(-1, 3)
    crossed = n_factors == 2 and np.diff(items.cut_start)[2::3].any()
    points = [capacity * (n_factors > 0), capacity * (n_factors > 1), capacity**2 * crossed]
    return [(int(r), max(int(n), WIDTH)) for r, n in zip(rows.max(axis=0), points, strict=True)]


def new_work(conditions: Conditions, items: Items, answers: Answers, n: int) -> QuadratureWork:
    """Allocate the work arrays for n points on an axis."""
    d = len(conditions.factors)
    first, second, both = (
        Sheet(np.zeros(rows * points), np.zeros(rows * points), np.zeros((2, points)))
        for rows, points in sheet_sizes(items, d, n)
    )
    return QuadratureWork(
        new_factor_work(conditions),
        (first, second, both),
        np.zeros((len(items.rows), 2)),
        np.array([1, 0, 0]),
        origin=np.zeros(2),
        step=np.ones(2),
        blur=np.zeros(2),
        weight=np.array([np.arange(n) == 0, np.zeros(n), np.ones(n)]),
        plane=np.zeros((2, n * n * (d == 2))),
        window=np.zeros((n, 2), dtype=np.int64),
        own=np.zeros((4, n)),
        mass=np.zeros((2, n)),
        offsets=np.zeros(answers.rows.shape[1], dtype=np.int64),
        log_probability=np.zeros(len(answers.people)),
    )


@kernel
def _lay_axis(data: Quadrature, values: Floats, block: int, axis: int) -> bool:
    """Place an axis of a block's grid. Returns False if the factors have no density."""
    conditions, work, grid = data.conditions, data.work, data.grid
    low, high, precision, information, sharpest = math.inf, -math.inf, 0.0, 0.0, 0.0
    for s in range(conditions.stratum_start[block], conditions.stratum_start[block + 1]):
        cov = work.factors.cov[s]
        given_other = cov[axis, axis] - cov[0, 1] ** 2 / cov[1 - axis, 1 - axis]
        if not given_other > 1e-12 * abs(cov[axis, axis]):
            return False
        precision, reach = (
            max(precision, 1.0 / given_other),
            grid.reach * math.sqrt(cov[axis, axis]),
        )
        for c in range(conditions.start[s], conditions.start[s + 1]):
            mean = work.factors.mean[c, axis]
            if not abs(mean) < math.inf:
                return False
            low, high = min(low, mean - reach), max(high, mean + reach)
    for item in range(data.items.rows.shape[1]):
        if data.items.rows[block, item, 2] >= 0:
            slope = item_slopes(data.items.rows[block, item], values)[axis]
            own = data.items.curvature[item] * slope**2
            information, sharpest = information + own, max(sharpest, own)
    precision += min(information, data.answers.most_answered * sharpest)
    precision += 0.0 if data.items.link == PROBIT else sharpest
    fine = grid.spacing / math.sqrt(precision)
    work.wanted[block, axis] = wanted = (high - low) / fine + 1.0
    if not 1.0 < wanted < 1e12:
        return False
    n = min(WIDTH * int(wanted / WIDTH + 1.0), grid.capacity)
    step = max(fine, (high - low) / (n - 1))
    work.size[axis], work.step[axis] = n, step
    work.origin[axis] = 0.5 * (low + high - step * (n - 1))
    work.blur[axis] = (1.0 - (fine / step) ** 2) / grid.spacing**2
    for q in range(n):
        work.sheets[axis].points[axis, q] = work.origin[axis] + q * step
    return True


@kernel
def _lay_plane(work: QuadratureWork, crossed: bool) -> None:
    """The third sheet's points, with the second factor moving fastest."""
    work.size[2], points = work.size[0] * work.size[1] * crossed, work.sheets[2].points
    for q in range(work.size[2]):
        points[0, q] = work.sheets[0].points[0, q // work.size[1]]
        points[1, q] = work.sheets[1].points[1, q % work.size[1]]


@kernel
def _sum_line(
    data: Quadrature, block: int, begin: int, end: int, first: int, last: int, derive: bool
) -> None:
    """Sum patterns over one factor, or none."""
    work, answers = data.work, data.answers
    value, mass, stride = work.sheets[0].value, work.sheets[0].mass, max(work.size[0], WIDTH)
    offsets, own = work.offsets[: answers.column_start[block, 1]], work.own[0]
    for pattern in range(begin, end):
        for k in range(offsets.size):
            offsets[k] = answers.rows[pattern, k] * stride
        probability = multiply(value, offsets, work.weight[0], own, first, last)
        work.log_probability[pattern] = math.log(probability)
        if derive:
            scale = answers.people[pattern] / probability
            spread(mass, offsets, own, scale, work.mass[0], first, last)


@kernel
def _spread_plane(work: QuadratureWork, offsets: Ints, scale: float, first: int, last: int) -> None:
    """Add a person's posterior over both factors to the mass of their rows in the third sheet."""
    n, mass, plane, g = work.size[1], work.sheets[2].mass, work.plane[1], work.own[1]
    for i in range(first, last):
        for j in range(work.window[i, 0], work.window[i, 1], WIDTH):
            people = load(plane, i * n + j) * load(g, j) * splat(scale * work.own[0, i])
            for k in range(offsets.size):
                at = offsets[k] + i * n + j
                store(mass, at, load(mass, at) + people)


@kernel
def _sum_plane(
    data: Quadrature, block: int, begin: int, end: int, first: int, last: int, derive: bool
) -> float:
    """Sum patterns over two factors. Returns the sum of i j over their people."""
    work, answers, columns = data.work, data.answers, data.answers.column_start[block]
    (one, two, both), own, window, n = work.sheets, work.own, work.window, work.size[1]
    on_one, on_two = work.offsets[: columns[1]], work.offsets[columns[1] : columns[2]]
    on_both, ones, steps = work.offsets[columns[2] : columns[3]], work.weight[2], work.weight[1]
    left, right = (
        min(window[first, 0], window[last - 1, 0]),
        max(window[first, 1], window[last - 1, 1]),
    )
    plane, moment = work.plane[min(on_both.size, 1)], 0.0
    for pattern in range(begin, end):
        for sheet in range(3):
            for k in range(columns[sheet], columns[sheet + 1]):
                work.offsets[k] = answers.rows[pattern, k] * work.size[sheet]
        multiply(one.value, on_one, work.weight[0], own[0], first, last)
        multiply(two.value, on_two, ones, own[1], left, right)
        for j in range(left, right):
            steps[j], own[3, j] = own[1, j] * j, 0.0
        for i in range(first, last if on_both.size else first):
            start, end = i * n + window[i, 0], i * n + window[i, 1]
            multiply(both.value, on_both, work.plane[0], plane, start, end)
        probability, product = margins(plane, window, n, own, steps, first, last)
        work.log_probability[pattern] = math.log(probability)
        if derive:
            scale = answers.people[pattern] / probability
            moment += scale * product
            for j in range(left, right, WIDTH):
                store(own[3], j, load(own[3], j) * load(own[1], j))
            spread(one.mass, on_one, own[2], scale, work.mass[0], first, last)
            spread(two.mass, on_two, own[3], scale, work.mass[1], left, right)
            if on_both.size:
                _spread_plane(work, on_both, scale, first, last)
    return moment


@kernel
def prepare_block(data: Quadrature, implied: Implied, block: int, derive: bool) -> bool:
    """Lay a block's grid and fill its sheets. Returns False if the factors have no density."""
    work, columns = data.work, data.answers.column_start[block]
    condition_factors(data.conditions, work.factors, implied, block, derive)
    for axis in range(data.conditions.factors.size):
        if not _lay_axis(data, implied.values, block, axis):
            return False
    _lay_plane(work, columns[3] > columns[2])
    for k in range(3):
        fill_sheet(data.items, 3 * block + k, work.sheets[k], work.size[k], implied.values)
    return True


@kernel
def weigh(data: Quadrature, s: int, c: int) -> Weighed:
    """Put a condition's normal weights on the grid."""
    work, factors, reach = data.work, data.work.factors, data.grid.reach
    h, k, n = work.step[0], work.step[1], work.size[1]
    x, y = (factors.mean[c, 0] - work.origin[0]) / h, (factors.mean[c, 1] - work.origin[1]) / k
    xx, yy = factors.cov[s, 0, 0] / h**2 + work.blur[0], factors.cov[s, 1, 1] / k**2 + work.blur[1]
    xy, first, last = factors.cov[s, 0, 1] / (h * k), 0, WIDTH
    if data.conditions.factors.size > 0:
        first, last = window_around(x, xx, reach, work.size[0])
        lay_normal(work.weight[0], first, last, x, xx)
    if data.conditions.factors.size == 2:
        rest = yy - xy**2 / xx
        for i in range(first, last):
            center = y + xy / xx * (i - x)
            left, right = window_around(center, rest, reach, n)
            work.window[i, 0], work.window[i, 1] = left, right
            lay_normal(work.plane[0, i * n :], left, right, center, rest)
    return x, y, xx, xy, yy, first, last


@kernel
def sum_patterns(
    data: Quadrature, block: int, begin: int, end: int, first: int, last: int, derive: bool
) -> float:
    """Set some patterns' log probabilities under the weights, and with `derive` add their mass."""
    if data.conditions.factors.size == 2:
        return _sum_plane(data, block, begin, end, first, last, derive)
    _sum_line(data, block, begin, end, first, last, derive)
    return 0.0


@kernel
def _derive_weights(data: Quadrature, s: int, c: int, weighed: Weighed, product: float) -> None:
    """By Fisher's identity, from the moments of the condition's people about its mean."""
    (x, y, xx, xy, yy, first, last), work = weighed, data.work
    h, k, n, determinant = work.step[0], work.step[1], data.conditions.people[c], xx * yy - xy**2
    sx, sxx = take_moments(work.mass[0], x, first, last)
    sy, syy = take_moments(work.mass[1], y, 0, work.size[1])
    pxx, pxy, pyy = yy / determinant, -xy / determinant, xx / determinant
    d_mean, d_cov = work.factors.d_mean[c], work.factors.d_cov[s]
    d_mean[0], d_mean[1] = (pxx * sx + pxy * sy) / h, (pxy * sx + pyy * sy) / k
    sxx, syy, sxy = sxx - n * xx, syy - n * yy, product - x * sy - y * sx - n * (x * y + xy)
    d_cov[0, 0] += 0.5 * (pxx**2 * sxx + 2.0 * pxx * pxy * sxy + pxy**2 * syy) / h**2
    if data.conditions.factors.size == 2:
        d_cov[1, 1] += 0.5 * (pxy**2 * sxx + 2.0 * pxy * pyy * sxy + pyy**2 * syy) / k**2
        d_cov[0, 1] += 0.5 * (pxy * (pxx * sxx + pyy * syy) + (pxx * pyy + pxy**2) * sxy) / (h * k)
        d_cov[1, 0] = d_cov[0, 1]


@implements(log_likelihood, Quadrature)
def _sum_over_grid(data: Quadrature, structure: Structure, implied: Implied, derive: bool) -> float:
    """This leaves each pattern's log-likelihood in the work arrays."""
    work, conditions, items, answers = data.work, data.conditions, data.items, data.answers
    value = 0.0
    fill(work.factors.d_cov, 0.0)
    for block in range(items.rows.shape[0]):
        strata = conditions.stratum_start[block], conditions.stratum_start[block + 1]
        if strata[0] == strata[1]:
            continue
        if not prepare_block(data, implied, block, derive):
            return math.nan
        for s in range(strata[0], strata[1]):
            for c in range(conditions.start[s], conditions.start[s + 1]):
                weighed, begin, end = weigh(data, s, c), answers.start[c], answers.start[c + 1]
                product = sum_patterns(data, block, begin, end, weighed[5], weighed[6], derive)
                if derive:
                    _derive_weights(data, s, c, weighed, product)
                for pattern in range(begin, end):
                    work.log_probability[pattern] += work.factors.log_density[c]
                    value += answers.people[pattern] * work.log_probability[pattern]
        if derive:
            for k in range(3):
                sheet, n = work.sheets[k], work.size[k]
                pull_back_sheet(items, 3 * block + k, sheet, n, implied.values, implied.d_values)
            pull_back_factors(conditions, work.factors, implied, block)
    return value


@implements(casewise, Quadrature)
def _casewise(data: Quadrature, structure: Structure, implied: Implied, out: Floats) -> None:
    failed = math.isnan(log_likelihood(data, structure, implied, as_variable(False)))
    for case in range(out.size):
        out[case] = math.nan if failed else data.work.log_probability[data.answers.of_case[case]]
