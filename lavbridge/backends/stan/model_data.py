"""The data that every Stan program takes (`stan/include/model_data.stan`). Stan counts from 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.mode import Mode
from lavbridge.kernels import instructions as op
from lavbridge.kernels.instructions import Tape
from lavbridge.model.spec import Spec

type Variables = dict[str, Any]  # arrays are never tuples, which Stan has as a type of their own

_NO_REPORT: Mapping[str, Any] = {
    **dict.fromkeys(["n_flips", "n_report_slots", "n_reported"], 0),
    **{name: [] for name in ("flips", "pointers", "report_code", "report_numbers", "reported")},
}


def model_data(spec: Spec, mode: Mode) -> Variables:
    """The coordinates, the tape and the path diagram, with no generated quantities."""
    whitening = {"n_parameters": len(mode.u), "origin": mode.u, "scale": mode.root}
    return whitening | _prior(spec.program.folded) | _diagram(spec) | dict(_NO_REPORT)


def instructions(tape: Tape) -> tuple[Ints, Floats]:
    """A tape's code and numbers, followed by an instruction for the constant 1."""
    code = np.vstack([tape.code, [op.CONSTANT, 0, 0, 0]]) + np.array([0, 1, 1, 1])
    return code, np.vstack([tape.numbers, [0.0, 0.0, 1.0]])


def slots_of_rows(spec: Spec, rows: Ints) -> Ints:
    """The slots of some table rows. For -1 it is the first slot, which holds zero."""
    return np.where(rows < 0, 0, spec.program.folded.outputs[rows]) + 1


def slot_of_one(spec: Spec) -> int:
    """The slot that `instructions` adds."""
    return len(spec.program.folded.code) + 1


def _slots_of_cells(spec: Spec, cells: Ints, shape: tuple[int, int]) -> Ints:
    rows = np.full((spec.graph.n_blocks, *shape), -1)
    rows[cells[:, 1], cells[:, 2], cells[:, 3]] = cells[:, 0]
    return slots_of_rows(spec, rows)


def _prior(tape: Tape) -> Variables:
    (code, numbers), terms = instructions(tape), np.flatnonzero(tape.weights)
    return {
        "n_slots": len(code),
        "code": code,
        "numbers": numbers,
        # Stan puts the log Jacobian after the last slot.
        "n_terms": len(terms) + 1,
        "terms": np.append(terms, len(code)) + 1,
        "weights": np.append(tape.weights[terms], 1.0),
        "n_rows": len(tape.outputs),
        "row_slots": tape.outputs + 1,
    }


def _diagram(spec: Spec) -> Variables:
    graph, n, p = spec.graph, len(spec.graph.nodes), len(spec.graph.observed)
    causes = np.unique(graph.paths[:, 3]) if len(graph.paths) else np.zeros(1, dtype=np.int64)
    both_halves = np.vstack([graph.covariances, graph.covariances[:, [0, 1, 3, 2]]])
    covariances = _slots_of_cells(spec, both_halves, (n, n))
    if graph.n_levels == 1:
        # As in the kernels, a variable that a group lacks counts as a standard normal one.
        block, absent = np.nonzero(~graph.present[:, graph.n_z : graph.n_z + p])
        covariances[block, absent, absent] = slot_of_one(spec)
    matrices = {
        "intercepts": _slots_of_cells(spec, graph.intercepts, (n, graph.n_z)),
        "paths": _slots_of_cells(spec, graph.paths, (n, n))[:, :, causes],
        "covariances": covariances,
    }
    return {
        "n_blocks": graph.n_blocks,
        "n_z": graph.n_z,
        "n_observed": p,
        "n_nodes": n,
        "n_causes": len(causes),
        "causes": causes + 1,
        "center": graph.center,
    } | {name: slots.mT.reshape(graph.n_blocks, -1) for name, slots in matrices.items()}
