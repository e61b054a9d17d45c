"""Short views of a model's table."""

import numpy as np


def rows(model):
    """Each row by its name among the draws."""
    return {row.name: row for row in model.spec.rows}


def priors(model):
    """Each free row's prior string, by name."""
    names = [row.name for row in model.spec.rows]
    return {name: prior for name, prior in zip(names, model.table.prior, strict=True) if prior}


def ties(model):
    """The sets of two or more rows that are one parameter."""
    spec, sets = model.spec, {}
    for k, leader in spec.relations.leader.items():
        sets.setdefault(leader, set()).add(spec.rows[k].name)
    return {frozenset(names) for names in sets.values() if len(names) > 1}


def outline(model):
    """What is free, fixed, tied and derived, whatever the order of the rows."""
    values = {
        name: "free" if row.free else row.rhs if row.op == ":=" else np.round(row.value, 10)
        for name, row in rows(model).items()
    }
    return values, ties(model), len(model.spec.program.parameters)


def means(fit, standardized=False):
    """Posterior means by name."""
    return fit.draws(standardized).mean()
