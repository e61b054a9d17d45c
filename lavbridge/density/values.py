"""From u to parameters, from parameters to the table's rows, and from rows to implied moments.

Each function maps over any leading axes.
"""

import numpy as np

from lavbridge.arrays import Floats, batches
from lavbridge.density.prevalence import set_prevalences
from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape
from lavbridge.kernels.structure import Structure, moments_each, new_implied
from lavbridge.kernels.tape import constrain_each, evaluate_each, new_slots, unconstrain_each
from lavbridge.model.constraints import defined_values
from lavbridge.model.graph import Graph
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role


def as_rows(x: Floats) -> Floats:
    """A writable, contiguous matrix, so that an entry is compiled for one array type only."""
    return np.require(x, float, ["C", "W"]).reshape(-1, x.shape[-1])


def constrain(tape: Tape, u: Floats) -> tuple[Floats, Floats]:
    """The parameters, and the log prior density of u: -inf where the parameters are not valid."""
    parameters, density = np.empty(u.shape), np.empty(u.shape[:-1])
    constrain_each(tape, new_slots(tape), as_rows(u), as_rows(parameters), density.reshape(-1))
    return parameters, density


def unconstrain(tape: Tape, parameters: Floats) -> Floats:
    """The inverse of `constrain`."""
    u = np.empty(parameters.shape)
    unconstrain_each(tape, new_slots(tape), as_rows(parameters), as_rows(u))
    return u


def evaluate(tape: Tape, parameters: Floats) -> tuple[Floats, Floats]:
    """The rows' values, with zero for `:=`, and the log prior density of the parameters."""
    values = np.empty((*parameters.shape[:-1], len(tape.outputs)))
    density = np.empty(parameters.shape[:-1])
    evaluate_each(tape, new_slots(tape), as_rows(parameters), as_rows(values), density.reshape(-1))
    return values, density


def cell_values(tape: Tape, parameters: Floats) -> Floats:
    """The first part of `evaluate`, from only the instructions that the rows need: often none."""
    needed = set(tape.outputs.tolist())
    for slot in tape.natural[::-1].tolist():
        if slot in needed and tape.code[slot, 0] < op.FREE:
            needed.update(tape.code[slot, 1:3].tolist())
    return evaluate(
        tape._replace(natural=tape.natural[np.isin(tape.natural, list(needed))]), parameters
    )[0]


def row_values(spec: Spec, parameters: Floats) -> Floats:
    """The value of each row of the table, `:=` included."""
    values = cell_values(spec.program.prior, parameters)
    set_defined(spec, values)
    return values


def set_defined(spec: Spec, values: Floats) -> None:
    """Compute the `:=` rows from the others, in place."""
    with np.errstate(all="ignore"):
        defined = defined_values(
            spec.relations, lambda label: values[..., spec.relations.row_named[label]]
        )
    for k, row in enumerate(spec.rows):
        if row.role is Role.DEFINED and not row.computed:
            values[..., k] = defined[row.lhs]
    if any(row.computed for row in spec.rows):
        set_prevalences(spec, values)


def structure_of(graph: Graph) -> Structure:
    """The graph as the kernels take it."""
    cells = graph.intercepts, graph.paths, graph.covariances, graph.thresholds
    return Structure(
        graph.n_z, len(graph.observed), *cells, graph.has_loop, graph.center, graph.present
    )


def implied_moments(graph: Graph, values: Floats) -> tuple[Floats, Floats]:
    """All nodes' mean coefficients (..., block, node, z) and covariance (..., block, node, node).

    Both are conditional on the covariates, and the means are for variables less `graph.center`.
    """
    structure, rows = structure_of(graph), as_rows(values)
    implied = new_implied(structure, rows.shape[1])
    mean = np.empty((len(rows), *implied.mean.shape))
    cov = np.empty((len(rows), *implied.cov.shape))
    moments_each(structure, implied, rows, mean, cov)
    return mean.reshape(values.shape[:-1] + implied.mean.shape), cov.reshape(
        values.shape[:-1] + implied.cov.shape
    )


def in_chunks(graph: Graph, values: Floats) -> list[Floats]:
    """Split rows of values so that each part's implied moments take about 8 MB."""
    return batches(values, graph.n_blocks * len(graph.nodes) * graph.present.shape[1])
