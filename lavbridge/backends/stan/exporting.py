"""A model as files for plain CmdStan."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.stan.model_data import Variables, instructions
from lavbridge.backends.stan.problem import stan_problem
from lavbridge.backends.stan.programs import source
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.density.likelihood import likelihood_and_mode
from lavbridge.density.orientation import oriented_mode
from lavbridge.density.restating import as_written
from lavbridge.density.values import constrain, evaluate
from lavbridge.errors import LavbridgeWarning, listing, warn
from lavbridge.kernels import instructions as op
from lavbridge.model import expressions
from lavbridge.model.program import Program
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.model.tape import Value, Writer

_CHAINS = 4


def export(spec: Spec) -> dict[str, bytes]:
    """The contents of `model.stan`, `data.json`, `init_1.json` to `init_4.json` and `names.csv`."""
    from stanio import dump_stan_json

    rng = np.random.default_rng(0)
    with single_threaded_blas():
        problem = stan_problem(spec.standard, likelihood_and_mode(spec.standard, rng), rng)
        u, unseen = problem.starts(_CHAINS, rng)
    white = np.linalg.solve(problem.mode.root, (u - problem.mode.u).T).T
    standard = spec.standard.program
    reference = oriented_mode(standard, constrain(standard.prior, problem.mode.u)[0])
    rows, report = _report(spec, as_written(spec, reference))
    data = problem.data | _orientation(standard, reference) | report
    texts = {
        "model.stan": source(problem.program),
        "data.json": dump_stan_json(data),
        "names.csv": _names(spec, rows),
    }
    for c in range(_CHAINS):
        extra = {"unseen": unseen[c]} if problem.n_unseen else {}
        texts[f"init_{c + 1}.json"] = dump_stan_json({"white": white[c]} | extra)
    return {name: text.encode() for name, text in texts.items()}


def _orientation(program: Program, reference: Floats) -> Variables:
    """What `density.orientation.align` does, as data."""
    flips = program.flips
    pointer = evaluate(program.prior, reference)[0] / program.unit**2
    pointers = np.zeros(flips.signs.shape)
    for flip, markers in enumerate(map(list, flips.markers)):
        pointers[flip, markers] = pointer[markers]
    return {"n_flips": len(pointers), "flips": flips.signs, "pointers": pointers}


def _report(spec: Spec, mode: Floats) -> tuple[list[int], Variables]:
    """The rows that the program reports, and a tape that takes the standard form's values to them."""
    writer, rows, tape = Writer(), spec.rows, spec.program.prior
    sampled = [writer.emit(op.FREE, 0, index=k, c2=1.0) for k in range(len(spec.standard.rows))]
    written = spec.form.to_written(sampled)
    turned = evaluate(tape, mode)[0] * evaluate(tape, oriented_mode(spec.program, mode))[0] < 0
    values = {
        k: -written[k] if turned[k] else written[k]
        for k, row in enumerate(rows)
        if row.role is not Role.DEFINED
    }
    named: dict[str, Value] = {label: values[k] for label, k in spec.relations.row_named.items()}
    for label, tree in spec.relations.definitions.items():
        # A tape has no pnorm or sin, say: such a definition, and any built on it, is left out.
        with suppress(TypeError, KeyError), np.errstate(all="ignore"):
            named[label] = writer.value(expressions.evaluate(tree, named.__getitem__))
    for k, row in enumerate(rows):
        if row.role is Role.DEFINED and row.lhs in named:
            values[k] = named[row.lhs]
    reported = [k for k in spec.reported if k in values]
    if left_out := [rows[k].name for k in spec.reported if k not in values]:
        warn(
            f"The Stan program does not report {listing(left_out)}: it evaluates only arithmetic, "
            "powers, exp and log. Add a line for each to its generated quantities.",
            LavbridgeWarning,
        )
    tape = writer.tape(writer.value(0.0), [], [], [values[k].slot() for k in reported])
    code, numbers = instructions(tape)
    return reported, {
        "n_report_slots": len(code),
        "report_code": code,
        "report_numbers": numbers,
        "n_reported": len(reported),
        "reported": tape.outputs + 1,
    }


def _names(spec: Spec, rows: Iterable[int]) -> str:
    table = spec.describe_rows().iloc[list(rows)][["group", "level", "prior"]]
    table.insert(0, "row", table.index + 1)
    table.insert(0, "name", [spec.rows[k].name for k in table.index])
    table.insert(0, "stan", [f"value[{i + 1}]" for i in range(len(table))])
    return table.to_csv(index=False)
