"""The true value of each row of an analysis model, on that model's own scale, where it has one."""

import math
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import set_defined
from lavbridge.errors import listing
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.planning.matching import Distance, solve
from lavbridge.planning.population import Population
from lavbridge.posterior.families import family_of

type _Scales = dict[tuple[int, str], float]  # by block and name: what multiplies the variable


class Truth(NamedTuple):
    """Each table row, with NaN where it has no true value."""

    sampled: Floats
    reported: Floats
    note: str  # where the values come from, if that needs saying


def true_values(spec: Spec, population: Population) -> Truth:
    """The values that reproduce the population or, if none do, its own in the analysis's units."""
    if reason := _incomparable(spec, population.spec):
        absent = np.full(len(spec.rows), np.nan)
        return Truth(absent, absent, f"There are no true values, as {reason}.")
    own, distance = _rescaled(spec, population), Distance(spec, population)
    if not np.isnan(own[spec.program.parameters]).any() and distance.is_zero(own):
        return _finished(spec, own, "")
    if solution := solve(spec, distance):
        values, settled = solution
        moved = abs(values - own) > 1e-6 * spec.program.unit
        names = listing(spec.rows[k].name for k in spec.reported if moved[k] and settled[k])
        notes = [
            f"The true values of {names} are those that the population implies for the analysis "
            "model, and not its own rows of those names." * bool(names),
            "Parameters that the population does not identify have none." * (not settled.all()),
        ]
        truth = _finished(spec, values, " ".join(filter(None, notes)))
        return truth._replace(reported=np.where(settled, truth.reported, np.nan))
    note = "The analysis model cannot reproduce the population. "
    if spec.data.categories and spec.layout.options.parameterization == "delta":
        own = np.full(len(own), np.nan)  # the delta scale rests on the whole model being right
    if np.isnan(own[spec.program.parameters]).all():
        return Truth(
            own, own * np.nan, f"{note}Nor does it share its scale: it has no true values."
        )
    note += "True values are the population's own, in the analysis's units, where it has them."
    return _finished(spec, own, note)


def _finished(spec: Spec, values: Floats, note: str) -> Truth:
    """A fixed covariate's moments are those of each sample, so a `:=` that uses one has no truth."""
    reported = family_of(spec).reported(values[None])[0].copy()
    reported[[row.exogenous for row in spec.rows]] = np.nan
    set_defined(spec, reported)
    return Truth(values, np.array([float(f"{value:.9g}") for value in reported]), note)


def _incomparable(spec: Spec, source: Spec) -> str:
    """Why the two do not describe the same kind of data, or nothing."""
    names, graph = spec.data.names, spec.graph
    if products := [name for name in names if name not in source.data.names]:
        return f"the population has no {listing(products)}"
    items, true_items = spec.data.categories, source.data.categories
    if differing := [name for name in names if (name in items) != (name in true_items)]:
        return f"the analysis takes the ordinal {listing(differing)} for numbers"
    if graph.n_levels != source.graph.n_levels:
        return "the analysis ignores the clusters"
    for j, name in enumerate(graph.covariates, 1):
        there = source.graph.present[:, 1 + source.graph.nodes.index(name)]
        if (graph.present[:, j] != there).any():
            return f"the analysis and the population have {name} in different groups or levels"
    return ""


def _rescaled(spec: Spec, population: Population) -> Floats:
    """The population's rows of the same names, with factors and y* in the analysis's units."""
    rows, given = spec.rows, _by_name(spec, population)
    scales = _scales(spec, given, _missing_a_cause(spec, population))
    values = np.array([given[k] * _factor(row, scales) for k, row in enumerate(rows)])
    fixed = [k for k, row in enumerate(rows) if row.is_cell and not row.free and not row.exogenous]
    unmet = [k for k in fixed if not np.isclose(values[k], rows[k].value, 1e-9, 1e-12)]
    origins = [row.op in ("~1", "|") for row in rows]
    # An equality, as in effect coding, may set a scale or an origin of its own.
    has_equality = spec.relations.linear or spec.relations.nonlinear
    if has_equality or any(
        rows[k].value and not origins[k] and np.isfinite(values[k]) for k in unmet
    ):
        return np.full(len(rows), np.nan)
    if any(origins[k] for k in unmet):
        values[origins] = np.nan
    leader = spec.relations.leader
    unequal = {j for k, j in leader.items() if not np.isclose(values[k], values[j], 1e-9, 1e-12)}
    values[[k for k, j in leader.items() if j in unequal]] = np.nan
    return np.where([row.free for row in rows], values, [row.value for row in rows])


def _by_name(spec: Spec, population: Population) -> Floats:
    """A path or covariance that the population leaves out is zero, if it has both variables."""

    def key(row: Row) -> tuple[object, ...]:
        if row.op == "~~":
            return row.block, "~~", frozenset((row.lhs, row.rhs))
        return row.block, "~" if row.op == "=~" else row.op, row.target, row.source

    rows = population.spec.rows
    values = {key(row): value for row, value in zip(rows, population.values, strict=True)}
    known = {(row.block, row.lhs) for row in rows if row.role is Role.VARIANCE}
    return np.array(
        [
            values.get(key(row), 0.0)
            if row.is_cell and {(row.block, name) for name in row.variables} <= known
            else np.nan
            for row in spec.rows
        ]
    )


def _factor(row: Row, scales: _Scales) -> float:
    """What the scales multiply a row by. NaN if one of them is not known."""
    target, source = (scales.get((row.block, name), math.nan) for name in (row.target, row.source))
    if row.op in ("=~", "~"):
        return target / source
    return target if row.op in ("~1", "|") else target * source


def _missing_a_cause(spec: Spec, population: Population) -> set[tuple[int, str]]:
    """The variables whose residual in the analysis takes in a path of the population."""

    def paths(model: Spec, values: list[float]) -> set[tuple[int, str, str]]:
        return {
            (row.block, row.target, row.source)
            for row, value in zip(model.rows, values, strict=True)
            if row.op in ("=~", "~") and value != 0
        }

    kept = paths(spec, [row.free or row.value for row in spec.rows])
    return {path[:2] for path in paths(population.spec, population.values.tolist()) - kept}


def _scales(spec: Spec, given: Floats, other_residual: set[tuple[int, str]]) -> _Scales:
    """A marker or a fixed variance sets a unit. Failing those, a tie to another group carries it over."""
    rows, items = spec.rows, spec.data.categories
    continuous = [name for name in spec.data.names if name not in items]
    scales = {(block, name): 1.0 for block in range(spec.graph.n_blocks) for name in continuous}
    fixed = [
        (row, row.value / given[k])
        for k, row in enumerate(rows)
        if row.is_cell and not row.free and abs(row.value * given[k]) > 0
    ]
    while True:
        found: _Scales = {}
        for row, ratio in fixed:
            if row.role is Role.VARIANCE and (row.block, row.lhs) not in other_residual:
                found.setdefault((row.block, row.lhs), math.sqrt(ratio))
            elif row.op in ("=~", "~") and (row.block, row.target) in scales:
                found.setdefault((row.block, row.source), scales[row.block, row.target] / ratio)
        if found.keys() <= scales.keys():
            found = {
                (rows[k].block, name): scales[rows[j].block, name]
                for k, j in spec.relations.leader.items()
                for name in rows[k].variables
                if (rows[j].block, name) in scales
            }
        if found.keys() <= scales.keys():
            return scales
        scales = found | scales
