"""Fixed covariates that had to be modelled, whose own density the measures leave out."""

from dataclasses import dataclass, replace

import numpy as np

from lavbridge.arrays import Floats, Ints
from lavbridge.density.likelihood import marginal_likelihood
from lavbridge.density.patterns import cases_of
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.model.data import Cases, Data
from lavbridge.model.frames import from_cases
from lavbridge.model.layout import Layout
from lavbridge.model.options import Options
from lavbridge.model.spec import Spec, assemble
from lavbridge.model.table import CONSTRAINT_OPERATORS, Role


def modelled_covariates(spec: Spec) -> tuple[str, ...]:
    """The observed nodes that are covariates at every level at which they occur."""
    variances = [row for row in spec.rows if row.role is Role.VARIANCE]
    explained = {row.lhs for row in variances if not row.modelled_covariate}
    named = {row.lhs for row in variances} - explained
    return tuple(name for name in spec.graph.observed if name in named)


def outcomes(spec: Spec) -> tuple[str, ...]:
    """The variables whose density the measures are about."""
    covariates = modelled_covariates(spec)
    return tuple(name for name in spec.graph.observed if name not in covariates)


@dataclass(frozen=True)
class CovariateModel:
    """The modelled covariates as a model of their own, under the priors of the whole model."""

    spec: Spec
    rows: list[int]  # of the whole model's table
    owner: Ints  # for each of its cases, the whole model's case

    def total(self, values: Floats) -> Floats:
        """The covariates' log density at each row of the whole model's values."""
        target = new_target(self.spec, marginal_likelihood(self.spec))
        return log_likelihoods(target, values[:, self.rows])[0]


def covariate_model(spec: Spec) -> CovariateModel | None:
    """None if no covariate is modelled. Covariates at only one of two levels make a single-level model."""
    names = modelled_covariates(spec)
    if not names:
        return None
    rows = [
        k
        for k, row in enumerate(spec.rows)
        if row.modelled_covariate and row.lhs in names and row.rhs in (*names, "")
        if row.group <= spec.data.n_groups  # latent classes share these rows
    ]
    levels = {spec.rows[k].level for k in rows}
    data, owner = _covariate_data(spec, names, levels)
    return CovariateModel(assemble(_layout(spec, rows, len(levels)), data, {}), rows, owner)


def _layout(spec: Spec, rows: list[int], n_levels: int) -> Layout:
    whole = spec.layout.table
    records = [j for j, op in enumerate(whole["op"]) if op not in CONSTRAINT_OPERATORS]
    table = {name: [column[records[k]] for k in rows] for name, column in whole.items()}
    table |= {
        "free": [int(spec.rows[k].free) for k in rows],
        "ustart": [spec.rows[k].value for k in rows],
        "exo": [0] * len(rows),
        "prior": [str(spec.priors.get(spec.relations.leader.get(k, -1), "")) for k in rows],
        "block": [spec.rows[k].group if n_levels == 1 else spec.rows[k].block + 1 for k in rows],
    }
    cluster = spec.layout.options.cluster if n_levels == 2 else None
    return Layout("", "lavaan", Options(cluster=cluster), table)


def _covariate_data(spec: Spec, names: tuple[str, ...], levels: set[int]) -> tuple[Data, Ints]:
    cases = cases_of(spec)
    values, group = cases.values[:, spec.data.columns(names)], cases.group
    owner = np.arange(len(values)) if cases.cluster is None else cases.cluster
    if len(levels) == 2:
        own, owner = replace(cases, values=values), np.unique(owner)
    else:
        if levels == {2}:
            by_row, (owner, first) = values, np.unique(owner, return_index=True)
            values, group = by_row[first], group[first]
            np.fmax.at(values, np.asarray(cases.cluster), by_row)
        own = Cases(values, group, cases.index[: len(values)])
    return from_cases(own, names, spec.data.group_labels, {}), owner
