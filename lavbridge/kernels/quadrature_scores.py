"""Each person's posterior over the factors, from the quadrature's grid: its moments, and a draw."""

import math

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import entry, kernel
from lavbridge.kernels.quadrature import Quadrature, prepare_block, sum_patterns, weigh
from lavbridge.kernels.quadrature_sums import take_moments
from lavbridge.kernels.structure import Implied


@kernel
def _quantile(mass: Floats, first: int, last: int, u: float) -> tuple[int, float]:
    """The point in whose cell a share u of the mass is reached, and the place in it, in steps."""
    left = 0.0
    for q in range(first, last):
        left += u * mass[q]
    for q in range(first, last):
        if left < mass[q]:
            return q, q - 0.5 + left / mass[q]
        left -= mass[q]
    return last - 1, last - 0.5


@kernel
def _draw(data: Quadrature, crossed: bool, first: int, last: int, u: Floats) -> None:
    """Turn two uniform numbers into a place on the grid, for the pattern that was last summed."""
    work = data.work
    i, u[0] = _quantile(work.mass[0], first, last, u[0])
    if data.conditions.factors.size == 2:
        left, right, row = work.window[i, 0], work.window[i, 1], work.weight[1]
        for j in range(left, right):
            row[j] = work.plane[1 if crossed else 0, i * work.size[1] + j] * work.own[1, j]
        u[1] = _quantile(row, left, right, u[1])[1]


@entry
def locate_factors(
    data: Quadrature, implied: Implied, cases: Ints, draws: Floats, mean: Floats, cov: Floats
) -> bool:
    """Set `mean` (case, 2), `cov` (case, 2, 2) and `draws` (case, 2), which enters as uniform numbers.

    `cases` are in the order of their patterns. A draw is spread evenly over its cell of the grid,
    then drawn in towards the mean by the variance that this adds. Returns False on failure.
    """
    work, conditions, answers, done = data.work, data.conditions, data.answers, 0
    for block in range(data.items.rows.shape[0]):
        strata = conditions.stratum_start[block], conditions.stratum_start[block + 1]
        if strata[0] < strata[1] and not prepare_block(data, implied, block, False):
            return False
        for s in range(strata[0], strata[1]):
            for c in range(conditions.start[s], conditions.start[s + 1]):
                x, y, _, _, _, first, last = weigh(data, s, c)
                for pattern in range(answers.start[c], answers.start[c + 1]):
                    product = sum_patterns(data, block, pattern, pattern + 1, first, last, True)
                    if not work.log_probability[pattern] > -math.inf:
                        return False
                    n = answers.people[pattern]
                    mine, done = cases[done : done + int(n)], done + int(n)
                    for case in mine:
                        _draw(data, work.size[2] > 0, first, last, draws[case])
                    sx, sxx = take_moments(work.mass[0], x, first, last)
                    sy, syy = take_moments(work.mass[1], y, 0, work.size[1])
                    center = x + sx / n, y + sy / n
                    variance = sxx / n - (sx / n) ** 2, syy / n - (sy / n) ** 2
                    between = (product / n - center[0] * center[1]) * work.step[0] * work.step[1]
                    for case in mine:
                        cov[case, 0, 1] = cov[case, 1, 0] = between
                        for a in range(conditions.factors.size):
                            shrink = math.sqrt(abs(variance[a]) / (variance[a] + 1.0 / 12.0))
                            mean[case, a] = work.origin[a] + work.step[a] * center[a]
                            cov[case, a, a] = work.step[a] ** 2 * variance[a]
                            away = work.step[a] * shrink * (draws[case, a] - center[a])
                            draws[case, a] = mean[case, a] + away
    return True
