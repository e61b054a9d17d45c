"""The integral of the tape's prior, which is not 1 where the prior is cut or constrained.

The prior is a product over sets of parameters that share a term or a check. Each set's integral
is found by importance sampling from its priors, with the other sets held at one valid point. Where
only a half-line or bounds cut a set, the weights are constant and the result is exact. The joint
defaults integrate to 1 unless a limit cuts one of them, which makes all the parameters one set.
"""

from collections import defaultdict

import numpy as np
from numpy.random import Generator

from lavbridge.arrays import Floats
from lavbridge.density.prior_proposal import Proposal
from lavbridge.density.values import evaluate
from lavbridge.errors import ModelError, listing
from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape
from lavbridge.model.constraints import Circular, rows_in
from lavbridge.model.graph import connected
from lavbridge.model.limits import find_neighbours
from lavbridge.model.spec import Spec

_FIRST_DRAWS, _WANTED_ERROR, _TOLERABLE_ERROR = 256, 0.004, 0.2
_BUDGET_MICROSECONDS, _BATCH = 4e5, 4096


def log_prior_mass(spec: Spec, valid: Floats, rng: Generator) -> tuple[float, float]:
    """For a standard form: the log of the integral and its standard error, given any valid parameters."""
    joint = {k for term in spec.defaults.terms for k in term.leaders}
    tape, leaders = (
        spec.program_with(None).prior if joint else spec.program.prior,
        spec.program.parameters,
    )
    if joint & _cut_leaders(spec):
        sets = [list(range(len(leaders)))]
    else:
        sets = [[j for j in own if leaders[j] not in joint] for own in _independent_sets(tape)]
    base = float(evaluate(tape, valid)[1])
    found = np.array([_integrate(spec, tape, own, valid, rng) for own in sets if own]).reshape(
        -1, 2
    )
    return base + float(np.sum(found[:, 0] - base)), float(np.linalg.norm(found[:, 1]))


def _cut_leaders(spec: Spec) -> set[int]:
    """The leaders that a limit bears on, other than one that their own prior already meets."""
    rows, leader, near = spec.rows, spec.relations.leader, find_neighbours(spec.graph)
    cut = {k for k, row in enumerate(rows) if row.is_bounded}
    cut.update(k for c in spec.relations.constraints for k in rows_in(c, spec.relations))
    refers_to = {**near.variances, **{k: (below,) for k, below in near.below.items()}}

    def parameters(k: int) -> list[object]:
        return [leader.get(j, (rows[j].value,)) for j in refers_to.get(k, ())]

    for k, others in refers_to.items():
        if k not in leader or k in cut or parameters(k) != parameters(leader[k]):
            cut.update([k, *others, *refers_to.get(leader.get(k, k), ())])
    return {leader[k] for k in cut if k in leader}


def _independent_sets(tape: Tape) -> list[list[int]]:
    inputs = defaultdict(
        frozenset, {slot: frozenset([j]) for j, slot in enumerate(tape.parameters.tolist())}
    )
    links = []
    for slot in tape.natural.tolist():
        code, a, b, _ = tape.code[slot].tolist()
        if code < op.FREE:
            inputs[slot] = inputs[a] | inputs[b]
        if code == op.REQUIRE or tape.weights[slot] != 0:
            links.append(inputs[slot])
    return connected(range(len(tape.parameters)), set(links))


def _integrate(
    spec: Spec, tape: Tape, members: list[int], valid: Floats, rng: Generator
) -> tuple[float, float]:
    """Over some parameters, with the others at their valid values."""
    leaders = spec.program.parameters[members].tolist()

    def log_weights(n: int, spread: bool) -> Floats:
        points = np.tile(valid, (n, 1))
        proposal = Proposal(spec, leaders, valid, n, rng, spread=spread, stratified=True)
        points[:, members] = np.column_stack([proposal.row(k) for k in leaders])
        weights = evaluate(tape, points)[1] - proposal.log_density + proposal.defaults.log_share
        return np.where(np.isfinite(weights), weights, -np.inf)

    try:
        with np.errstate(all="ignore"):
            spread, (value, error) = False, _log_mean(log_weights(_FIRST_DRAWS, False))
            if error > 0.1 and (other := _log_mean(log_weights(_FIRST_DRAWS, True)))[1] < error:
                spread, (value, error) = True, other
            if error > _WANTED_ERROR:
                # A set that the first draws all but missed gets more time.
                each = 0.01 * len(spec.program.prior.natural) + 1.5 * len(members)
                most = _BUDGET_MICROSECONDS / each * (10 if error > 0.5 else 1)
                n = min(_FIRST_DRAWS * (error / _WANTED_ERROR) ** 2, most)
                batches = [log_weights(_BATCH, spread) for _ in range(int(np.ceil(n / _BATCH)))]
                value, error = _log_mean(np.concatenate(batches))
    except Circular:
        error = np.inf
    if not error <= _TOLERABLE_ERROR:
        raise ModelError(
            "The marginal likelihood cannot be found: constraints leave too little of the prior on "
            f"{listing(spec.rows[k].name for k in leaders)} to measure. Compare models with loo()."
        )
    return float(value), float(error)


def _log_mean(log_weights: Floats) -> tuple[float, float]:
    """The log of the weights' mean, and its standard error."""
    if (top := log_weights.max()) == -np.inf:
        return -np.inf, np.inf
    ratios = np.exp(log_weights - top)
    return top + np.log(ratios.mean()), ratios.std() / ratios.mean() / np.sqrt(len(ratios))
