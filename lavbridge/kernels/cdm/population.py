"""The share of people in each profile: a log-linear model in the attributes.

A set of attributes, such as a profile, is coded by the bits of an integer. With z = mastery - 1/2,

    log share(profile) = constant + sum over terms of coefficient * product of the term's z.

Yates's algorithm gives all 2^K sums in K passes, however many terms there are.
"""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import fill


class Population(NamedTuple):
    """The profiles that can occur, and the terms of the model for them."""

    n_attributes: int
    profiles: Ints  # ascending codes
    terms: Ints  # codes
    rows: Ints  # the table row of each term


class Shares(NamedTuple):
    """Work arrays."""

    share: Floats  # (profile,)
    log_share: Floats
    lattice: Floats  # (2, 2^K)


@kernel
def relative_weight(x: float) -> float:
    """exp(x) to within 1e-13, for x <= 0. A loop over it vectorizes, unlike one over math.exp."""
    t = (x if x > -60.0 else -60.0) / 64.0
    y = 1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040)))
    y = 1.0 + t * (1.0 + t * (1 / 2 + t * (1 / 6 + t * y)))
    for _ in range(6):
        y *= y
    return y


@kernel
def _yates(lattice: Floats, n_passes: int, transposed: bool) -> None:
    """Apply [[1, -1/2], [1, 1/2]] to each bit of lattice[0]. The result is in row n_passes % 2."""
    b, c = (1.0, -0.5) if transposed else (-0.5, 1.0)
    half = lattice.shape[1] // 2
    for step in range(n_passes):
        low, high, out = lattice[step % 2], lattice[step % 2, half:], lattice[1 - step % 2]
        for i in range(half):
            x, y = low[i], high[i]
            out[2 * i] = x + b * y
            out[2 * i + 1] = c * x + 0.5 * y


@kernel
def set_shares(population: Population, values: Floats, work: Shares) -> None:
    """Fill `share` and `log_share` from the table's values."""
    share, log_share, lattice = work.share, work.log_share, work.lattice
    fill(lattice[0], 0.0)
    for t in range(population.terms.size):
        lattice[0, population.terms[t]] = values[population.rows[t]]
    _yates(lattice, population.n_attributes, False)
    sums, top, total = lattice[population.n_attributes % 2], -math.inf, 0.0
    for c in range(share.size):
        log_share[c] = sums[population.profiles[c]]
        top = max(top, log_share[c])
    for c in range(share.size):
        share[c] = relative_weight(log_share[c] - top)
        total += share[c]
    shift = top + math.log(total)
    for c in range(share.size):
        share[c] /= total
        log_share[c] -= shift


@kernel
def add_population_derivatives(
    population: Population, members: Floats, work: Shares, d_values: Floats
) -> None:
    """The derivatives of members . log_share."""
    lattice, total = work.lattice, 0.0
    for c in range(members.size):
        total += members[c]
    fill(lattice[0], 0.0)
    for c in range(members.size):
        lattice[0, population.profiles[c]] = members[c] - total * work.share[c]
    _yates(lattice, population.n_attributes, True)
    for t in range(population.terms.size):
        d_values[population.rows[t]] += lattice[population.n_attributes % 2, population.terms[t]]
