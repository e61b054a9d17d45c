"""Tables of response probabilities over a grid of factor values, and their derivatives.

A block has three *sheets*: its items on the first factor, on the second, and on both. A sheet has
a column for each grid point and these rows, each computed once however many people share it:

- the three `FIXED_ROWS`: cuts at minus and plus infinity, and ones for a missing response;
- a *cut* for each threshold and value of the item's own covariates: F((c - loadings . f) / sd);
- a *response* for each category between two cuts: its probability;
- *products* of two earlier rows: the probability of answers to several items.

In the partial credit model, (c - loadings . f) / sd is the log odds of the category below a
threshold against the one above. Its cuts hold the cumulative probabilities that follow from those.
"""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.lanes import WIDTH, load, splat, store
from lavbridge.kernels.quantiles import normal_cdf, normal_density

BELOW_ALL, ABOVE_ALL, NO_RESPONSE = FIXED_ROWS = (0, 1, 2)
FIRST_CUT = len(FIXED_ROWS)
LINKS = ("probit", "logit", "gpcm")
PROBIT, LOGIT, PARTIAL_CREDIT = range(len(LINKS))
_TINY = 1e-300


class Items(NamedTuple):
    """Sheet 3 * block + k is a block's k-th. Table rows are -1 where there is none."""

    rows: Ints  # (block, item, 3): the table rows of its two loadings and its residual variance
    cut_start: Ints  # (sheet + 1,): offsets into cuts
    cut_item: Ints  # (cut,)
    cut_rows: Ints  # (cut, k): c is the sum of these table rows' values times `cut_weights`
    cut_weights: Floats
    pair_start: Ints  # (sheet + 1,): offsets into `pairs`
    n_responses: Ints  # (sheet,): its first pairs are responses, and the rest are products
    pairs: Ints  # (pair, 2): the sheet's rows for a response's lower and upper cut, or to multiply
    link: int  # its place in LINKS
    cut_step: Ints  # (cut,): its threshold, from 0; a partial credit item has all of them in a run
    curvature: Floats  # (item,): the most that a log probability bends, for a slope of 1


class Sheet(NamedTuple):
    """A sheet's work arrays. Rows lie `stride` apart, and the cuts' densities follow them."""

    value: Floats  # a cut holds F where that is under a half, and otherwise F - 1
    mass: Floats  # the expected number of people at each point: the derivative in log value
    points: Floats  # (2, point): the factors' values


@kernel
def _tail_and_density(link: int, x: float) -> tuple[float, float]:
    """The residual's distribution function at -|x|, and its density at x."""
    if link != PROBIT:
        tail = 1.0 / (1.0 + math.exp(min(abs(x), 690.0)))
        return tail, tail * (1.0 - tail)
    x = min(abs(x), 37.0)
    return normal_cdf(-x), normal_density(x)


@kernel
def item_slopes(rows: Ints, values: Floats) -> tuple[float, float, float]:
    """An item's two loadings over its residual SD, and one over that SD."""
    scale = 1.0 / math.sqrt(values[rows[2]])
    first = values[rows[0]] * scale if rows[0] >= 0 else 0.0
    return first, values[rows[1]] * scale if rows[1] >= 0 else 0.0, scale


@kernel
def _cut_value(rows: Ints, weights: Floats, values: Floats) -> float:
    cut = 0.0
    for k in range(rows.size):
        cut += weights[k] * values[rows[k]]
    return cut


@kernel
def _extent(items: Items, s: int, n: int) -> tuple[int, int, int]:
    """A sheet's stride, the row of its first pair, and its number of rows."""
    first_pair = FIRST_CUT + items.cut_start[s + 1] - items.cut_start[s]
    n_rows = first_pair + items.pair_start[s + 1] - items.pair_start[s]
    return max(n, WIDTH), first_pair, n_rows


@kernel
def _ends_run(items: Items, s: int, c: int) -> bool:
    """Whether a cut is the last threshold of a partial credit item."""
    last = c + 1 == items.cut_start[s + 1] or items.cut_step[c + 1] == 0
    return bool(items.link == PARTIAL_CREDIT and last)


@kernel
def _accumulate_steps(value: Floats, first: int, last: int, stride: int, spare: int) -> None:
    """Turn a run's log odds at one point into cuts. Each tail is summed from its own end."""
    log_weight, top = 0.0, 0.0
    for at in range(first, last + 1, stride):
        log_weight -= value[at]
        value[at], top = log_weight, max(top, log_weight)
    above, below = 0.0, math.exp(-top)
    for at in range(last, first - 1, -stride):
        value[at] = math.exp(value[at] - top)
        above += value[at]
        value[spare + at] = above
    scale = 1.0 / (below + above)
    for at in range(first, last + 1, stride):
        weight, above = value[at], value[spare + at]
        value[at] = below * scale if below < above else -max(above * scale, _TINY)
        value[spare + at] = 1.0
        below += weight


@kernel
def _pull_back_steps(sheet: Sheet, first: int, last: int, stride: int, spare: int) -> None:
    """From derivatives in a run's cuts F to those in its log odds: F_min (1 - F_max) for each pair."""
    value, mass, later, earlier = sheet.value, sheet.mass, 0.0, 0.0
    for at in range(last, first - 1, -stride):
        mass[spare + at] = later
        later += mass[at] * (-value[at] if value[at] < 0 else 1.0 - value[at])
    for at in range(first, last + 1, stride):
        below = 1.0 + value[at] if value[at] < 0 else value[at]
        above = -value[at] if value[at] < 0 else 1.0 - value[at]
        earlier += mass[at] * below
        mass[at] = above * earlier + below * mass[spare + at]


@kernel
def fill_sheet(items: Items, s: int, sheet: Sheet, n: int, values: Floats) -> None:
    """Compute a sheet's rows at its n points, and clear their mass."""
    value, points, (stride, first_pair, n_rows) = sheet.value, sheet.points, _extent(items, s, n)
    for q in range(n):
        value[BELOW_ALL * stride + q], value[ABOVE_ALL * stride + q] = 0.0, -1e-305
        value[NO_RESPONSE * stride + q] = 1.0
    for row in range(FIRST_CUT, first_pair):
        c = items.cut_start[s] + row - FIRST_CUT
        first, second, scale = item_slopes(items.rows[s // 3, items.cut_item[c]], values)
        cut = scale * _cut_value(items.cut_rows[c], items.cut_weights[c], values)
        for q in range(n):
            x = cut - first * points[0, q] - second * points[1, q]
            if items.link == PARTIAL_CREDIT:
                value[row * stride + q] = x
            else:
                tail, value[(n_rows + row) * stride + q] = _tail_and_density(items.link, x)
                value[row * stride + q] = -tail if x > 0 else tail
        if _ends_run(items, s, c):
            start = (row - items.cut_step[c]) * stride
            for q in range(n):
                _accumulate_steps(value, start + q, row * stride + q, stride, n_rows * stride)
    for row in range(first_pair, n_rows):
        pair = items.pair_start[s] + row - first_pair
        a, b, out = items.pairs[pair, 0] * stride, items.pairs[pair, 1] * stride, row * stride
        if row < first_pair + items.n_responses[s]:
            lower, upper, response = value[a:], value[b:], value[out:]
            for q in range(n):
                straddles = (upper[q] < 0.0) & (lower[q] >= 0.0)
                response[q] = max(upper[q] - lower[q] + (1.0 if straddles else 0.0), _TINY)
        else:
            for q in range(0, stride, WIDTH):
                store(value, out + q, load(value, a + q) * load(value, b + q))
    for q in range(0, n_rows * stride, WIDTH):
        store(sheet.mass, q, splat(0.0))


@kernel
def pull_back_sheet(
    items: Items, s: int, sheet: Sheet, n: int, values: Floats, d_values: Floats
) -> None:
    """Pass the rows' mass down to the cuts, and from there into `d_values`."""
    value, mass, points = sheet.value, sheet.mass, sheet.points
    stride, first_pair, n_rows = _extent(items, s, n)
    for row in range(n_rows - 1, first_pair - 1, -1):
        pair = items.pair_start[s] + row - first_pair
        a, b, own = items.pairs[pair, 0] * stride, items.pairs[pair, 1] * stride, row * stride
        sign = 1.0
        if row < first_pair + items.n_responses[s]:
            people, probability, sign = mass[own:], value[own:], -1.0
            for q in range(n):
                people[q] /= probability[q]
        for q in range(0, stride, WIDTH):
            store(mass, a + q, load(mass, a + q) + splat(sign) * load(mass, own + q))
            store(mass, b + q, load(mass, b + q) + load(mass, own + q))
    for row in range(first_pair - 1, FIRST_CUT - 1, -1):
        c = items.cut_start[s] + row - FIRST_CUT
        if _ends_run(items, s, c):
            start = (row - items.cut_step[c]) * stride
            for q in range(n):
                _pull_back_steps(sheet, start + q, row * stride + q, stride, n_rows * stride)
        rows, slope, density = (
            items.rows[s // 3, items.cut_item[c]],
            mass[row * stride :],
            value[(n_rows + row) * stride :],
        )
        d_cut, d_first, d_second = 0.0, 0.0, 0.0
        for q in range(n):
            d_cut += slope[q] * density[q]
            d_first -= slope[q] * density[q] * points[0, q]
            d_second -= slope[q] * density[q] * points[1, q]
        first, second, scale = item_slopes(rows, values)
        cut = scale * _cut_value(items.cut_rows[c], items.cut_weights[c], values)
        for k in range(items.cut_rows.shape[1]):
            d_values[items.cut_rows[c, k]] += scale * d_cut * items.cut_weights[c, k]
        for axis in range(2):
            if rows[axis] >= 0:
                d_values[rows[axis]] += scale * (d_second if axis else d_first)
        d_values[rows[2]] -= 0.5 * scale**2 * (cut * d_cut + first * d_first + second * d_second)
