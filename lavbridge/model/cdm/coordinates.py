"""Coordinates in which the LCDM's posterior is smooth.

The table's own coordinates keep an interaction above minus the smaller main effect, which puts a
kink into the ridge that the data leave. Here an item's whole rise comes first, as the data fix it
well, and each partial mastery is placed between those below it and the top. Logits and effects
differ by a linear map of determinant one, so the density of the effects is unchanged.
"""

import math
from dataclasses import replace
from functools import reduce
from itertools import count

import numpy as np

from lavbridge.kernels import instructions as op
from lavbridge.model.cdm.design import Design, members
from lavbridge.model.spec import Spec
from lavbridge.model.tape import Value, Writer

_FIRST_INTERCEPT, _FIRST_RISE = -1.4, 2.8


def for_sampling(spec: Spec) -> Spec:
    """A model whose `folded` and `search` tapes map another u to the same rows and parameters.

    Those tapes only run forwards. Priors that set further limits keep the table's coordinates.
    """
    design = Design.from_details(spec.layout.details)
    if design.rule != "lcdm" or any(_sets_limits(spec, k) for k in spec.priors):
        return spec
    writer, indices = Writer(), count()
    step = min(1.0, 10 / math.sqrt(spec.data.description.n.sum()))

    def place(code: int, lower: int = 0, upper: int = 0, start: float = 0.0) -> Value:
        return writer.emit(code, lower, upper, next(indices), 1.0, start, step)

    values = []
    for item in range(len(design.items)):
        values.append(place(op.FREE, start=_FIRST_INTERCEPT))
        codes, top = design.effects(item)[1:], place(op.BEYOND, start=_FIRST_RISE)
        rise, effect = {0: writer.value(0.0), codes[-1]: top}, dict[int, Value]()
        for code in codes:
            if code not in rise:
                below = [rise[code ^ 1 << k] for k in members(design.foremost(code))]
                rise[code] = place(op.BETWEEN, reduce(Value.maximum, below).slot(), top.slot())
            parts = [value for part, value in effect.items() if part & code == part]
            effect[code] = (rise[code] - writer.sum(parts)).stored()
        values += effect.values()
    values += [place(op.FREE) for _ in design.terms]
    density = writer.sum([spec.priors[k].log_density(value) for k, value in enumerate(values)])
    slots = [value.slot() for value in values]
    tape = writer.tape(density, [], slots, slots + [0] * len(design.attributes))
    program = replace(spec.program, folded=tape, search=tape, spread=np.full(len(slots), step / 2))
    return replace(spec, program=program)


def _sets_limits(spec: Spec, k: int) -> bool:
    lower, upper = spec.priors[k].support
    return upper < math.inf or lower > (0 if spec.rows[k].prior_class == "main" else -math.inf)
