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
from lavbridge.model.table import CONSTRAINT_OPERATORS
from lavbridge.posterior.nodes import modelled_covariates


def covariate_rows(spec: Spec) -> list[int]:
    """The table's rows for the modelled covariates' moments."""
    names = {"", *modelled_covariates(spec)}
    return [k for k, r in enumerate(spec.rows) if r.modelled_covariate and {r.lhs, r.rhs} <= names]


def n_outcome_parameters(spec: Spec) -> int:
    """The number of parameters that are no moments of the modelled covariates."""
    return len(np.setdiff1d(spec.program.parameters, covariate_rows(spec)))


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
    # Latent classes share these rows.
    rows = [k for k in covariate_rows(spec) if spec.rows[k].group <= spec.data.n_groups]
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
