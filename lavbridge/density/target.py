"""Builds and evaluates the posterior density."""

from copy import deepcopy
from typing import Any

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.mirrors import mirror_signs
from lavbridge.density.values import as_rows, structure_of
from lavbridge.kernels.density import log_density_each
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.structure import new_implied
from lavbridge.kernels.tape import new_slots
from lavbridge.kernels.target import Target, casewise_each, log_likelihood_each
from lavbridge.model.spec import Spec


def new_target(spec: Spec, likelihood: Any, tape: Tape | None = None) -> Target:
    """A posterior with work arrays of its own. The prior is the folded one unless a tape is given."""
    tape, structure = tape or spec.program.folded, structure_of(spec.graph)
    own = likelihood._replace(work=deepcopy(likelihood.work))
    return Target(
        tape,
        structure,
        own,
        new_implied(structure, len(spec.rows)),
        new_slots(tape),
        np.zeros(len(tape.code)),
        mirror_signs(spec),
    )


def gradient_cost(target: Target) -> float:
    """The rough microseconds of one gradient. It is a formula, so that a seed fixes what it decides."""
    structure, nodes = target.structure, target.implied.cov.shape[1]
    moments = 0.004 * nodes * len(structure.paths) + 0.002 * target.implied.cov.size
    return float(target.likelihood.cost + moments + 0.012 * len(target.slots))


def log_densities(target: Target, u: Floats, *, derive: bool = True) -> tuple[Floats, Floats]:
    """The log density at each row of u, and its gradient if wanted."""
    rows = as_rows(u)
    density, gradient = np.empty(len(rows)), np.zeros((len(rows), rows.shape[1] * derive))
    log_density_each(target, rows, density, gradient)
    return density, gradient


def log_likelihoods(
    target: Target, values: Floats, *, derive: bool = False
) -> tuple[Floats, Floats]:
    """The log-likelihood at each row of table values, and its gradient in them if wanted."""
    rows = as_rows(values)
    total, gradient = np.empty(len(rows)), np.zeros((len(rows), rows.shape[1] * derive))
    log_likelihood_each(target, rows, total, gradient)
    return total, gradient


def casewise_log_likelihoods(target: Target, values: Floats, n_cases: int) -> Floats:
    """An array (row of values, case), from a likelihood that was built with `casewise=True`."""
    rows = as_rows(values)
    out = np.empty((len(rows), n_cases))
    casewise_each(target, rows, out)
    return out
