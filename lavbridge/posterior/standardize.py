"""lavaan's standardized solutions, draw by draw."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.density.values import set_defined
from lavbridge.errors import ModelError, listing, warn
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role
from lavbridge.posterior.dimensions import NoUnit, Scale, Variable, defined_units, powers
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.moments import total_variances

TYPES = ("std.all", "std.lv", "std.nox")


class Standardization(NamedTuple):
    """lavaan's `type` and `cov.std`: whether a covariance is divided by the residuals' SDs."""

    type: str = "std.all"
    cov_std: bool = True


type Standardized = bool | str | Standardization

STD_ALL = Standardization()


def standardization(standardized: Standardized) -> Standardization | None:
    """What the argument `standardized` asks for."""
    if isinstance(standardized, Standardization):
        return standardized
    if isinstance(standardized, bool | np.bool_):
        return STD_ALL if standardized else None
    if not isinstance(standardized, str) or standardized not in TYPES:
        raise ModelError(
            f"standardized cannot be {standardized!r}. "
            f"Use True, False or one of {listing(map(repr, TYPES))}."
        )
    return Standardization(standardized)


def scaled_variables(spec: Spec, how: Standardization) -> set[Variable]:
    """Those that get unit variance: all, the latent ones, or all but the covariates under `fixed_x`."""
    family_of(spec).require(Trait.PATHS, "A standardized solution", "Leave out standardized=.")
    graph = spec.graph
    names = graph.latent if how.type == "std.lv" else graph.covariates + graph.nodes
    found = {(block, name) for block in range(graph.n_blocks) for name in names}
    if how.type == "std.nox":
        found -= {(r.block, r.lhs) for r in spec.rows if r.exogenous or r.modelled_covariate}
    return found


def standardize(spec: Spec, values: Floats, how: Standardization = STD_ALL) -> Floats:
    """Rows (..., table row) on the reported scale, each divided by its unit.

    A `:=` that has no unit is NaN.
    """
    scaled, rows = scaled_variables(spec, how), spec.rows
    position = {name: j for j, name in enumerate(spec.graph.covariates + spec.graph.nodes)}
    variance_row = {(r.block, r.lhs): k for k, r in enumerate(rows) if r.role is Role.VARIANCE}
    sd = _sd(total_variances(spec, values))
    changes = [any((row.block, name) in scaled for name in row.variables) for row in rows]
    raw = np.where(changes, family_of(spec).as_variances(values), values)
    set_defined(spec, raw)

    def size(scale: Scale) -> Floats | float:
        if scale.covariance_row < 0:
            return sd[..., scale.block, position[scale.name]] if scale[:2] in scaled else 1.0
        row = rows[scale.covariance_row]
        if not how.cov_std:
            return unit_size(powers(row))
        ends = [(row.block, name) for name in row.variables]
        own = [variance_row[end] for end in ends if end in scaled and end in variance_row]
        return np.asarray(_sd(raw[..., own]).prod(axis=-1))

    def unit_size(unit: Iterable[tuple[Scale, float]]) -> Floats | float:
        total: Floats | float = 1.0
        for scale, power in sorted(unit):
            total = total * size(scale) ** power
        return total

    result, units = raw.copy(), defined_units(spec, scaled)
    for k, row in enumerate(rows):
        if row.role is Role.DEFINED and not row.computed:
            unit = units[row.lhs]
            result[..., k] /= np.nan if isinstance(unit, NoUnit) else unit_size(unit)
        elif row.role is Role.SCALE and changes[k]:
            result[..., k] = 1.0
        elif row.role is Role.COVARIANCE:
            result[..., k] /= size(Scale(row.block, "", k))
        else:
            result[..., k] /= unit_size(powers(row))
    return result


def _sd(variance: Floats) -> Floats:
    """What does not vary is left in its own units."""
    return np.sqrt(np.where(variance <= 0, 1.0, variance))


def unitless(spec: Spec, standardized: Standardized) -> dict[str, str]:
    """For each `:=` that has no standardized value, a message that says why."""
    if (how := standardization(standardized)) is None:
        return {}
    return {
        name: f"{name} has no {how.type} value: {unit}. Report it unstandardized, or combine "
        "the standardized rows that you mean with hypothesis() or from the draws."
        for name, unit in defined_units(spec, scaled_variables(spec, how)).items()
        if isinstance(unit, NoUnit)
    }


def warn_of_unitless(spec: Spec, standardized: Standardized) -> None:
    """Say why a result holds NaN."""
    for message in unitless(spec, standardized).values():
        warn(message)
