"""Sums over all profiles, for a block of response patterns at a time.

A profile's log-likelihood is that of its parent, which masters one attribute fewer, plus the terms
of the few items on which the two differ. Running the same walk backwards adds up the posterior
mass of each cell. Every inner loop is over the patterns of a block, and so vectorizes.
"""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.cdm.items import RIGHT, WRONG, Items
from lavbridge.kernels.cdm.population import relative_weight
from lavbridge.kernels.jit import kernel
from lavbridge.kernels.linalg import add_scaled, copy, fill
from lavbridge.kernels.ragged import Ragged

BLOCK = 128


class Walk(NamedTuple):
    """A region is a set of profiles, other than the first, that make up a cell or master an attribute."""

    parent: Ints  # (profile,): an earlier one
    crossed: Ragged  # for each profile, the regions that hold either it or its parent but not both
    sign: Floats  # for each of those, 1 if it holds the profile and -1 if the parent
    of_cell: Ints  # the region of each cell but an item's first
    of_attribute: Ints


class Sums(NamedTuple):
    """Work arrays, whose last axis is the pattern within a block."""

    weight: Floats  # (profile, BLOCK)
    region: Floats  # (region, BLOCK)
    top: Floats
    total: Floats


@kernel
def add_answers(signs: Ints, wrong: float, right: float, out: Floats) -> None:
    """Add `right` where the sign is 1 and `wrong` where it is -1."""
    odd, even = 0.5 * (right - wrong), 0.5 * (right + wrong)
    for i in range(out.size):
        sign = float(signs[i])
        out[i] += sign * (odd + even * sign)


@kernel
def _set_log_ratios(items: Items, walk: Walk, signs: Ints, log_chance: Floats, work: Sums) -> None:
    """Each profile's log-likelihood less the first's."""
    fill(work.region, 0.0)
    for item in range(signs.shape[0]):
        first = items.start[item]
        for cell in range(first + 1, items.start[item + 1]):
            wrong = log_chance[cell, WRONG] - log_chance[first, WRONG]
            right = log_chance[cell, RIGHT] - log_chance[first, RIGHT]
            add_answers(signs[item], wrong, right, work.region[walk.of_cell[cell]])
    fill(work.weight[0], 0.0)
    for c in range(1, walk.parent.size):
        copy(work.weight[walk.parent[c]], work.weight[c])
        for at in range(walk.crossed.start[c], walk.crossed.start[c + 1]):
            add_scaled(walk.sign[at], work.region[walk.crossed.items[at]], work.weight[c], BLOCK)


@kernel
def weigh(
    items: Items, walk: Walk, signs: Ints, log_chance: Floats, log_share: Floats, work: Sums
) -> None:
    """Make weight / total each profile's posterior chance, given `signs` shaped (item, BLOCK).

    The log-likelihood is then top + log(total), plus that of the first profile.
    """
    _set_log_ratios(items, walk, signs, log_chance, work)
    top, total = work.top, work.total
    fill(top, -math.inf)
    fill(total, 0.0)
    for c in range(log_share.size):
        weight, prior = work.weight[c], log_share[c]
        for i in range(BLOCK):
            joint = weight[i] + prior
            top[i] = joint if joint > top[i] else top[i]
    for c in range(log_share.size):
        weight, prior = work.weight[c], log_share[c]
        for i in range(BLOCK):
            weight[i] = relative_weight(weight[i] + prior - top[i])
            total[i] += weight[i]


@kernel
def gather_mass(walk: Walk, count: Floats, work: Sums, members: Floats) -> None:
    """Share out each pattern's `count`: into `region`, and added to each profile's `members`.

    This uses up `weight` and `total`.
    """
    scale = work.total
    for i in range(BLOCK):
        scale[i] = count[i] / scale[i]
    for c in range(members.size):
        weight, mass = work.weight[c], 0.0
        for i in range(BLOCK):
            weight[i] *= scale[i]
            mass += weight[i]
        members[c] += mass
    fill(work.region, 0.0)
    for c in range(members.size - 1, 0, -1):
        add_scaled(1.0, work.weight[c], work.weight[walk.parent[c]], BLOCK)
        for at in range(walk.crossed.start[c], walk.crossed.start[c + 1]):
            add_scaled(walk.sign[at], work.weight[c], work.region[walk.crossed.items[at]], BLOCK)


@kernel
def move_answers(items: Items, walk: Walk, signs: Ints, work: Sums, answers: Floats) -> None:
    """Move a block's expected answers (cell, answer) from each item's first cell to its others."""
    for item in range(signs.shape[0]):
        first, own = items.start[item], signs[item]
        for cell in range(first + 1, items.start[item + 1]):
            mass, lead, seen = work.region[walk.of_cell[cell]], 0.0, 0.0
            for i in range(BLOCK):
                signed = mass[i] * own[i]
                lead += signed
                seen += signed * own[i]
            answers[cell, RIGHT] += 0.5 * (seen + lead)
            answers[cell, WRONG] += 0.5 * (seen - lead)
            answers[first, RIGHT] -= 0.5 * (seen + lead)
            answers[first, WRONG] -= 0.5 * (seen - lead)
