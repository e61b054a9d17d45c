"""Draws each person's profile, one attribute at a time, and reduces the data to counts."""

from typing import NamedTuple

from numpy.random import Generator

from lavbridge.arrays import Floats, Ints
from lavbridge.kernels.cdm.likelihood import Profiles, set_chances
from lavbridge.kernels.jit import implements, kernel
from lavbridge.kernels.linalg import fill
from lavbridge.kernels.nuts import complete
from lavbridge.kernels.ragged import Ragged
from lavbridge.kernels.tape import forward, gather
from lavbridge.kernels.target import Target


class Masteries(NamedTuple):
    """One chain's profiles. They are left alone where the likelihood sums them out."""

    profile: Ints  # (person,)
    answers: Ints  # (person, item): WRONG, RIGHT or MISSING
    flipped: Ints  # (profile, attribute): the profile that differs in it, or -1 if there is none
    cell: Ints  # (profile, item), counted within the item
    items_of: Ragged  # for each attribute


@kernel
def _moved(state: Masteries, model: Profiles, person: int, rng: Generator) -> int:
    """Offer each attribute its other value, which mixes faster than drawing it afresh (Liu 1996)."""
    log_chance, log_share = model.work.log_chance, model.work.shares.log_share
    answers, old = state.answers[person], state.profile[person]
    for k in range(state.flipped.shape[1]):
        new = state.flipped[old, k]
        if new < 0:
            continue
        gain = log_share[new] - log_share[old]
        for at in range(state.items_of.start[k], state.items_of.start[k + 1]):
            item = state.items_of.items[at]
            first, answer = model.items.start[item], answers[item]
            gain += log_chance[first + state.cell[new, item], answer]
            gain -= log_chance[first + state.cell[old, item], answer]
        if gain + rng.standard_exponential() > 0.0:
            old = new
    return int(old)


@implements(complete, Masteries)
def _complete(state: Masteries, target: Target, u: Floats, rng: Generator) -> bool:
    model = target.likelihood
    if model.summed:
        return False
    forward(target.tape, u, target.slots)
    gather(target.slots, target.tape.outputs, target.implied.values)
    set_chances(model, target.implied.values)
    counts, start = model.work.answers, model.items.start
    fill(counts, 0.0)
    fill(model.work.members, 0.0)
    for person in range(state.profile.size):
        profile = _moved(state, model, person, rng)
        state.profile[person] = profile
        model.work.members[profile] += 1.0
        for item in range(state.answers.shape[1]):
            counts[start[item] + state.cell[profile, item], state.answers[person, item]] += 1.0
    return True
