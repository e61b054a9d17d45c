"""The likelihood of a cognitive diagnosis model, with the profiles summed out or given.

Either way its gradient is that of the complete data's counts: expected ones, or those last drawn.
"""

import math
from typing import NamedTuple

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.cdm.items import RIGHT, WRONG, Items, add_item_derivatives, set_log_chances
from lavbridge.kernels.cdm.population import (
    Population,
    Shares,
    add_population_derivatives,
    set_shares,
)
from lavbridge.kernels.cdm.sums import (
    BLOCK,
    Sums,
    Walk,
    add_answers,
    gather_mass,
    move_answers,
    weigh,
)
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import dot, fill
from lavbridge.kernels.structure import Implied, Structure
from lavbridge.kernels.target import casewise, log_likelihood


class Responses(NamedTuple):
    """The distinct response patterns in blocks. The last is filled up with patterns nobody has."""

    signs: Ints  # (block, item, BLOCK): 1 right, -1 wrong, 0 missing
    frequency: Floats  # (block, BLOCK)
    totals: Floats  # (item, answer)
    pattern: Ints  # (case,), counted through the blocks


class ProfilesWork(NamedTuple):
    """Work arrays."""

    shares: Shares
    sums: Sums
    log_chance: Floats  # (cell, answer)
    answers: Floats  # (cell, answer): how many there are
    members: Floats  # (profile,): how many there are
    by_pattern: Floats  # (block, BLOCK)


class Profiles(NamedTuple):
    """Unless `summed`, a completion keeps `answers` and `members` up to date."""

    items: Items
    population: Population
    walk: Walk
    responses: Responses
    summed: bool
    work: ProfilesWork
    cost: float


@kernel
def set_chances(model: Profiles, values: Floats) -> None:
    """The items' and the profiles' chances at the table's values."""
    set_log_chances(model.items, values, model.work.log_chance)
    set_shares(model.population, values, model.work.shares)


@kernel
def weigh_block(model: Profiles, block: int) -> None:
    """`weigh`, and each pattern's log-likelihood less the first profile's into `by_pattern`."""
    work, signs = model.work, model.responses.signs[block]
    weigh(model.items, model.walk, signs, work.log_chance, work.shares.log_share, work.sums)
    for i in range(BLOCK):
        work.by_pattern[block, i] = work.sums.top[i] + math.log(work.sums.total[i])


@kernel
def _sum_out(model: Profiles, derive: bool) -> float:
    work, responses, value = model.work, model.responses, 0.0
    fill(work.answers, 0.0)
    fill(work.members, 0.0)
    for item in range(responses.totals.shape[0]):
        first = model.items.start[item]
        for answer in (WRONG, RIGHT):
            work.answers[first, answer] = responses.totals[item, answer]
            value += responses.totals[item, answer] * work.log_chance[first, answer]
    for block in range(responses.frequency.shape[0]):
        weigh_block(model, block)
        value += dot(responses.frequency[block], work.by_pattern[block], BLOCK)
        if derive:
            gather_mass(model.walk, responses.frequency[block], work.sums, work.members)
            move_answers(model.items, model.walk, responses.signs[block], work.sums, work.answers)
    return value


@implements(log_likelihood, Profiles)
def _log_likelihood(model: Profiles, structure: Structure, implied: Implied, derive: bool) -> float:
    work = model.work
    set_chances(model, implied.values)
    if model.summed:
        value = _sum_out(model, derive)
    else:
        value = dot(work.members, work.shares.log_share, work.members.size)
        for cell in range(work.answers.shape[0]):
            value += dot(work.answers[cell], work.log_chance[cell], 2)
    if derive:
        add_item_derivatives(model.items, work.log_chance, work.answers, implied.d_values)
        add_population_derivatives(model.population, work.members, work.shares, implied.d_values)
    return value


@implements(casewise, Profiles)
def _casewise(model: Profiles, structure: Structure, implied: Implied, out: Floats) -> None:
    work, signs, pattern = model.work, model.responses.signs, model.responses.pattern
    set_chances(model, implied.values)
    for block in range(signs.shape[0]):
        weigh_block(model, block)
        for item in range(signs.shape[1]):
            first = work.log_chance[model.items.start[item]]
            add_answers(signs[block, item], first[WRONG], first[RIGHT], work.by_pattern[block])
    for case in range(out.size):
        out[case] = work.by_pattern[pattern[case] // BLOCK, pattern[case] % BLOCK]
