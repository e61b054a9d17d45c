"""The items' part of a row's density, with its scores anchored so that they move with the parameters.

Each answer has a fixed *site* g x - h x^2 / 2, which stands in for its log probability as a
function of the x of `links.py`. With the factors' normal distribution given the continuous cells,
the sites make a normal approximation to the scores' posterior, of precision H = L L' and mean
inv(H) b. The scores are held as their place z in it:

    scores = inv(L') (inv(L) b + z).

The density is the exact one of answers and scores, times the Jacobian 1 / |L|. So the sites decide
only how well a chain mixes: the better they are, the less z says about the parameters.

An item that grows sharper comes to cut the scores off, but never pins them down. So its sites take
x times a *damping* 1 / sqrt(1 + c s), where s is the variance of its predictor over its squared scale.
"""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.held.batches import (
    AB,
    ABT,
    ATB,
    BATCH,
    add,
    add_product,
    add_times,
    assign,
    clear,
    eliminate,
    new_batches,
    product,
    set_all,
    sum_of,
)
from lavbridge.kernels.held.continuous import Given, Strata
from lavbridge.kernels.held.links import (
    CUT,
    D_CUT,
    D_MIDDLE,
    MIDDLE,
    TABLE_WIDTH,
    respond,
    set_table,
)
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, dot, fill
from lavbridge.kernels.structure import Implied


class Answers(NamedTuple):
    """Arrays of table rows hold -1 for none. Arrays over rows of data end in spare lanes."""

    link: int
    nodes: Ints  # (item,)
    sizes: Ints  # (item,): its categories
    codes: Ints  # (item, row): its size where there is no answer
    rows: Ints  # (block, item, :): its loadings first, and its squared scale last
    thresholds: Ints  # (block, item, threshold)
    direct: Ints  # (block, item, column): its slopes on `Strata.columns`
    center: Floats  # (block, column): of those columns
    sites: Floats  # (2, item, row): g and h
    softness: Floats  # (block, item): c


class AnswerWork(NamedTuple):
    """Slopes and thresholds are divided by the item's scale."""

    tables: Floats  # (item, category, TABLE_WIDTH)
    loadings: Floats  # (2, item, factor): and the derivatives in them
    d_direct: Floats  # (item, column)
    damping: Floats  # (2, block, item): and the derivative in it
    x: Floats  # (item, row)
    slope: Floats  # (item, row): of the log probability in x
    pull: Floats  # (item, BATCH): of the site, where the scores are zero
    spare: Floats  # (2, BATCH)
    squares: Floats  # five batches (k, k)
    vectors: Floats  # six batches (k, 1)


# The batches that last from one step to the next
_PRIOR, _ROOT, _SQUARE = 0, 1, 2  # the factors' precision, inv(L), and H or the derivative in it
SCORES, _CENTER, _LINEAR, _WEIGHTED, _GAP, _SLOPE = range(6)  # _CENTER is inv(L) b; _LINEAR, b


def new_answer_work(answers: Answers, k: int) -> AnswerWork:
    """Allocate the work arrays."""
    n_items, cells = len(answers.sizes), answers.codes.shape
    return AnswerWork(
        tables=np.zeros((n_items, answers.sizes.max(initial=0) + 2, TABLE_WIDTH)),
        loadings=np.zeros((2, n_items, k)),
        d_direct=np.zeros(answers.direct.shape[1:]),
        damping=np.zeros((2, *answers.softness.shape)),
        x=np.zeros(cells),
        slope=np.zeros(cells),
        pull=np.zeros((n_items, BATCH)),
        spare=np.zeros((2, BATCH)),
        squares=new_batches(5, k, k),
        vectors=new_batches(6, k, 1),
    )


@kernel
def open_block(answers: Answers, work: AnswerWork, implied: Implied, block: int) -> None:
    """Set the items' tables, loadings and damping, and clear the derivatives."""
    values = implied.values
    fill(work.damping[1], 0.0)
    fill(work.tables, 0.0)
    fill(work.loadings, 0.0)
    fill(work.d_direct, 0.0)
    for item in range(answers.sizes.size):
        rows, size = answers.rows[block, item], answers.sizes[item]
        if rows[-1] >= 0:
            scale = 1.0 / math.sqrt(values[rows[-1]])
            node = answers.nodes[item]
            signal = implied.cov[block, node, node] * scale * scale - 1.0
            work.damping[0, block, item] = 1 / math.sqrt(1 + answers.softness[block, item] * signal)
            for f in range(work.loadings.shape[2]):
                work.loadings[0, item, f] = scale * values[rows[f]] if rows[f] >= 0 else 0.0
            for c in range(1, size):
                work.tables[item, c, CUT] = scale * values[answers.thresholds[block, item, c - 1]]
            set_table(work.tables[item], size)


@kernel
def add_sites(
    answers: Answers,
    work: AnswerWork,
    strata: Strata,
    values: Floats,
    block: int,
    first: int,
    n: int,
) -> None:
    """Start H and b with the sites' parts, and x with its value where the scores are zero."""
    precision, linear, k = work.squares[_SQUARE], work.vectors[_LINEAR], work.loadings.shape[2]
    clear(precision, n)
    clear(linear, n)
    for item in range(answers.sizes.size):
        rows, direct = answers.rows[block, item], answers.direct[block, item]
        if rows[-1] < 0:
            continue
        x, codes, pull = work.x[item, first:], answers.codes[item, first:], work.pull[item]
        g, h = answers.sites[0, item, first:], answers.sites[1, item, first:]
        table, loadings, constant = work.tables[item], work.loadings[0, item], 0.0
        damping = work.damping[0, block, item]
        set_all(pull, 0.0, n)
        for c in range(direct.size):
            if direct[c] >= 0:
                slope = values[direct[c]] / math.sqrt(values[rows[-1]])
                constant += slope * answers.center[block, c]
                add_scaled(slope, strata.columns[c, first:], pull, n)
        for r in range(n):
            x[r] = pull[r] + constant - table[codes[r], MIDDLE]
            pull[r] = damping * (g[r] - damping * h[r] * x[r])
        for f in range(k):
            if rows[f] >= 0:
                add_scaled(loadings[f], pull, linear[f, 0], n)
                for other in range(k):
                    if rows[other] >= 0:
                        both = damping * damping * loadings[f] * loadings[other]
                        add_scaled(both, h, precision[f, other], n)


@kernel
def place_scores(
    work: AnswerWork, given: Given, z: Floats, n: int, density: Floats, determinant: Floats
) -> None:
    """Set the scores, and add their normal density and Jacobian. This destroys the factors' cov."""
    prior, root, precision = work.squares[_PRIOR], work.squares[_ROOT], work.squares[_SQUARE]
    scores, center, linear = work.vectors[SCORES], work.vectors[_CENTER], work.vectors[_LINEAR]
    gap, weighted = work.vectors[_GAP], work.vectors[_WEIGHTED]
    eliminate(given.cov[0], root, True, determinant, n)
    product(ATB, root, root, prior, n)
    add(1.0, prior, precision, n)
    add_product(1.0, AB, prior, given.mean[0], linear, n)
    eliminate(precision, root, True, determinant, n)
    product(AB, root, linear, center, n)
    product(ATB, root, center, scores, n)
    add_product(1.0, ATB, root, z, scores, n)
    assign(1.0, scores, gap, n)
    add(-1.0, given.mean[0], gap, n)
    product(AB, prior, gap, weighted, n)
    for f in range(gap.shape[0]):
        add_times(-0.5, gap[f, 0], weighted[f, 0], density, n)


@kernel
def add_answers(
    answers: Answers, work: AnswerWork, block: int, first: int, n: int, density: Floats
) -> None:
    """Add the answers' log probability, and set the derivative of the density in the scores."""
    scores, d_scores = work.vectors[SCORES], work.vectors[_SLOPE]
    chance, joint = work.spare[0], work.spare[1]
    assign(-1.0, work.vectors[_WEIGHTED], d_scores, n)
    set_all(joint, 1.0, n)
    for item in range(answers.sizes.size):
        rows, loadings = answers.rows[block, item], work.loadings[0, item]
        if rows[-1] < 0:
            continue
        x, slope = work.x[item, first:], work.slope[item, first:]
        for f in range(loadings.size):
            if rows[f] >= 0:
                add_scaled(loadings[f], scores[f, 0], x, n)
        codes = answers.codes[item, first : first + n]
        respond(answers.link, work.tables[item], answers.sizes[item], codes, x, chance, slope)
        for f in range(loadings.size):
            if rows[f] >= 0:
                add_scaled(loadings[f], slope, d_scores[f, 0], n)
        for r in range(n):
            joint[r] *= chance[r]
            if joint[r] < 1e-100:
                density[r] += math.log(joint[r])
                joint[r] = 1.0
    for r in range(n if answers.sizes.size else 0):
        density[r] += math.log(joint[r])


@kernel
def pull_back_scores(work: AnswerWork, given: Given, z: Floats, n: int) -> None:
    """Replace H and b by the derivatives in them, and set those in the factors' mean and cov.

    With q = inv(L) times the derivative in the scores, that in H is -inv(L') X inv(L), where X is
    the symmetric part of I / 2 + q center' + the lower triangle of z q', with its diagonal halved.
    """
    prior, root, d_precision = work.squares[_PRIOR], work.squares[_ROOT], work.squares[_SQUARE]
    inner, half, center = work.squares[3], work.squares[4], work.vectors[_CENTER]
    gap, d_linear, q = work.vectors[_GAP], work.vectors[_LINEAR], work.vectors[_WEIGHTED]
    product(AB, root, work.vectors[_SLOPE], q, n)
    product(ATB, root, q, d_linear, n)
    for f in range(q.shape[0]):
        for other in range(q.shape[0]):
            set_all(inner[f, other], -0.5 if f == other else 0.0, n)
            add_times(-0.5, z[max(f, other), 0], q[min(f, other), 0], inner[f, other], n)
    add_product(-0.5, ABT, q, center, inner, n)
    add_product(-0.5, ABT, center, q, inner, n)
    product(AB, inner, root, half, n)
    product(ATB, root, half, d_precision, n)
    assign(1.0, d_precision, inner, n)
    add_product(1.0, ABT, d_linear, given.mean[0], inner, n)
    add_product(-0.5, ABT, gap, gap, inner, n)
    product(AB, inner, prior, half, n)
    assign(-0.5, prior, given.cov[1], n)
    add_product(-1.0, AB, prior, half, given.cov[1], n)
    add(1.0, d_linear, gap, n)
    product(AB, prior, gap, given.mean[1], n)


@kernel
def pull_back_sites(
    answers: Answers, work: AnswerWork, strata: Strata, block: int, first: int, n: int
) -> None:
    """Gather the derivatives in the items' own parameters: directly, and by way of H and b."""
    d_precision, d_linear, d_x = work.squares[_SQUARE], work.vectors[_LINEAR], work.spare[0]
    for item in range(answers.sizes.size):
        rows, direct = answers.rows[block, item], answers.direct[block, item]
        if rows[-1] < 0:
            continue
        g, h = answers.sites[0, item, first:], answers.sites[1, item, first:]
        slope, codes = work.slope[item, first:], answers.codes[item, first:]
        loadings, table = work.loadings[0, item], work.tables[item]
        damping = work.damping[0, block, item]
        set_all(d_x, 0.0, n)
        for f in range(loadings.size):
            if rows[f] < 0:
                continue
            add_times(-damping * damping * loadings[f], h, d_linear[f, 0], d_x, n)
            by_b, by_h = dot(work.pull[item], d_linear[f, 0], n), 0.0
            for other in range(loadings.size):
                if rows[other] >= 0:
                    by_h += 2.0 * damping * loadings[other] * dot(h, d_precision[f, other], n)
            directly = dot(slope, work.vectors[SCORES, f, 0], n)
            work.loadings[1, item, f] += directly + by_b + damping * by_h
            d_damping = 2.0 * by_b / damping - dot(g, d_linear[f, 0], n) + by_h
            work.damping[1, block, item] += loadings[f] * d_damping
        for r in range(n):
            table[codes[r], D_MIDDLE] -= d_x[r]
            d_x[r] += slope[r]
        for c in range(direct.size):
            if direct[c] >= 0:
                at_center = answers.center[block, c] * sum_of(d_x, n)
                work.d_direct[item, c] += at_center + dot(d_x, strata.columns[c, first:], n)


@kernel
def _add_unscaled(implied: Implied, row: int, variance_row: int, slope: float) -> None:
    """Add the derivative in a row's value over the root of another's."""
    if row >= 0:
        variance = implied.values[variance_row]
        unscaled = slope / math.sqrt(variance)
        implied.d_values[row] += unscaled
        implied.d_values[variance_row] -= 0.5 * unscaled * implied.values[row] / variance


@kernel
def close_block(answers: Answers, work: AnswerWork, implied: Implied, block: int) -> None:
    """Add what was gathered to the implied derivatives."""
    for item in range(answers.sizes.size):
        rows, table, size = answers.rows[block, item], work.tables[item], answers.sizes[item]
        if rows[-1] < 0:
            continue
        node, variance = answers.nodes[item], implied.values[rows[-1]]
        damping, d_damping = work.damping[0, block, item], work.damping[1, block, item]
        d_cov = (
            -0.5
            * answers.softness[block, item]
            * damping
            * damping
            * damping
            * d_damping
            / variance
        )
        implied.d_cov[block, node, node] += d_cov
        implied.d_values[rows[-1]] -= d_cov * implied.cov[block, node, node] / variance
        for f in range(work.loadings.shape[2]):
            _add_unscaled(implied, rows[f], rows[-1], work.loadings[1, item, f])
        for c in range(work.d_direct.shape[1]):
            _add_unscaled(implied, answers.direct[block, item, c], rows[-1], work.d_direct[item, c])
        for c in range(size):
            table[max(c, 1), D_CUT] += 0.5 * table[c, D_MIDDLE]
            table[min(c + 1, size - 1), D_CUT] += 0.5 * table[c, D_MIDDLE]
        for c in range(1, size):
            _add_unscaled(
                implied, answers.thresholds[block, item, c - 1], rows[-1], table[c, D_CUT]
            )
