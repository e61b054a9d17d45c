"""Independent draws from the prior, where it is a product of known distributions cut to a set."""

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.prior_proposal import Proposal
from lavbridge.density.values import constrain, evaluate
from lavbridge.model.constraints import symbolic
from lavbridge.model.graph import connected
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role

_MIN_ACCEPTANCE = 0.005


def draw_directly(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """n draws of a standard form's parameters, or None if a sampler is needed."""
    tape, sets = spec.program.prior, _independent_sets(spec)
    valid = constrain(tape, np.zeros(len(tape.parameters)))
    if not np.isfinite(valid[1]):
        sets = [list(range(len(tape.parameters)))]
    draws, found = np.empty((n, len(tape.parameters))), np.zeros(len(sets), dtype=np.int64)
    tried, size = 0, max(n, 1000)
    while found.min() < n:
        proposals = _propose(spec, size, rng)
        if proposals is None:
            return None
        for j in np.flatnonzero(found < n):
            trial = np.tile(valid[0], (size, 1))
            trial[:, sets[j]] = proposals[:, sets[j]]
            kept = trial[np.isfinite(evaluate(tape, trial)[1])][: n - found[j], sets[j]]
            draws[found[j] : found[j] + len(kept), sets[j]] = kept
            found[j] += len(kept)
        tried += size
        if found.min() < min(n, _MIN_ACCEPTANCE * tried):
            return None
    return draws


def _independent_sets(spec: Spec) -> list[list[int]]:
    """Sets of parameters that no constraint joins, so that each can be rejected apart from the rest.

    Only auxiliary parameters are split off. A diagnosis model cuts each item's prior, and all the
    cuts together would leave next to nothing.
    """
    rows, relations = spec.rows, spec.relations
    resolver = symbolic(rows, relations)
    instructions, inputs = resolver.writer.instructions, resolver.writer.inputs
    links = [
        [instructions[slot][3] for slot in inputs(resolver.expression(constraint.excess).terms)]
        for constraint in relations.constraints
    ]
    links.append([k for k in relations.parameters if rows[k].is_cell or k in spec.graph.logits])
    position = {k: j for j, k in enumerate(relations.parameters)}
    whole = any(constraint.op == "==" for constraint in relations.constraints)
    sets = connected(relations.parameters, [relations.parameters] if whole else links)
    return [[position[k] for k in members] for members in sets]


def _propose(spec: Spec, n: int, rng: Generator) -> Floats | None:
    """Draws from the prior before it is cut by inequalities and positive definiteness."""
    leaders = spec.relations.parameters
    derived = set(spec.relations.leader.values()) - set(leaders)
    if any(k in spec.priors or spec.rows[k].role is not Role.COEFFICIENT for k in derived):
        return None
    with np.errstate(all="ignore"):
        proposal = Proposal(spec, leaders, np.zeros(len(leaders)), n, rng)
        values = proposal.defaults.rescaled()
    return np.column_stack([values[k] for k in leaders]) if proposal.is_exact else None


def with_random_signs(spec: Spec, parameters: Floats, rng: Generator) -> Floats:
    """Turn each factor at random where its prior is symmetric. The standard form may have given it a sign."""
    tape = spec.program.prior
    for signs in spec.program.flips.signs[:, spec.program.parameters] if spec.form.moves else ():
        same = np.isclose(evaluate(tape, parameters)[1], evaluate(tape, parameters * signs)[1])
        parameters = np.where(
            (same & (rng.random(same.shape) < 0.5))[..., None], parameters * signs, parameters
        )
    return parameters
