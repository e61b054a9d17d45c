"""Lays out a mixture for `kernels.mixture`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lavbridge.arrays import Floats, Ints, batches
from lavbridge.density.patterns import cases_of
from lavbridge.density.quadrature import refined
from lavbridge.density.quadrature_layout import distinct, item_model, lay_out
from lavbridge.density.target import new_target
from lavbridge.density.values import as_rows
from lavbridge.errors import DataError, ModelError, listing
from lavbridge.kernels.class_rows import new_class_rows
from lavbridge.kernels.mixture import ClassItems, Mixture, MixtureWork, memberships_each
from lavbridge.kernels.quadrature import Quadrature
from lavbridge.model.classes import stacked_cases
from lavbridge.model.data import Cases
from lavbridge.model.moments import sort_by_pattern
from lavbridge.model.spec import Spec


def mixture_likelihood(
    spec: Spec, values: Floats | None = None, cases: Cases | None = None
) -> Mixture:
    """The likelihood of the model's cases, or of others. A grid is made accurate at the values."""
    cases = cases or cases_of(spec)
    if not spec.data.categories:
        return _of_rows(spec, cases)
    model = item_model(spec, stacked_cases(cases, spec.n_classes))
    if model is None:
        raise _needs_grid()
    grid = refined(spec, lay_out(spec, model), values, within=partial(_of_items, spec, cases))
    if grid is None:
        raise _needs_grid()
    return _of_items(spec, cases, grid)


def class_covariates(spec: Spec, cases: Cases) -> Floats:
    """An array (case, 1 + covariate)."""
    names = spec.layout.options.class_covariates
    x = cases.values[:, spec.data.columns(names)]
    if np.isnan(x).any():
        raise DataError(f"Class membership depends on {listing(names)}, which may have no holes.")
    return np.column_stack([np.ones(len(x)), x])


def prior_memberships(spec: Spec, values: Floats, x: Floats) -> Floats:
    """The probabilities (..., class, case) given rows of `class_covariates` alone."""
    logits = values[..., spec.graph.logits] @ x.T
    odds = np.exp(logits - logits.max(axis=-2, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-2, keepdims=True))


def memberships(spec: Spec, likelihood: Mixture, values: Floats) -> Iterator[Floats]:
    """For each row of table values, the probabilities (class, case) given each case's data."""
    target, rows = new_target(spec, likelihood), as_rows(values)
    for chunk in batches(rows, likelihood.work.weights.size):
        out = np.empty((len(chunk), *likelihood.work.weights.shape))
        memberships_each(target, chunk, out)
        for expected in out / likelihood.people:
            yield expected[:, likelihood.of_case]


def _of_rows(spec: Spec, cases: Cases) -> Mixture:
    graph, k, n = spec.graph, spec.n_classes, len(cases.values)
    columns = np.ones((n, graph.n_z + len(graph.observed)))
    columns[:, 1:] = cases.values[:, spec.data.columns(graph.covariates + graph.observed)]
    order, start = sort_by_pattern(~np.isnan(columns), cases.group)
    z, y = np.hsplit(columns[order] - graph.center[0, : columns.shape[1]], [graph.n_z])
    rows, p = new_class_rows(z, y, start, k), y.shape[1]
    holes = np.diff(rows.missing_start)
    cost = 2 + 0.012 * p**2 + n * (0.0012 * p + 1e-4 * p * (p + 3 * graph.n_z))
    cost += float(np.sum((holes > 0) * 0.1 + 0.01 * holes**2 + 1e-3 * holes * p * np.diff(start)))
    return _mixture(spec, cases, rows, np.argsort(order), order, k * cost)


def _of_items(spec: Spec, cases: Cases, grid: Quadrature) -> Mixture:
    pattern = grid.answers.of_case.reshape(spec.n_classes, -1)
    of_case, first = distinct([*pattern, *class_covariates(spec, cases).T])
    classes = ClassItems(grid, np.array(pattern[:, first], order="C"))
    return _mixture(spec, cases, classes, of_case, first, 1.5 * grid.cost)


def _mixture(
    spec: Spec, cases: Cases, classes: Any, of_case: Ints, first: Ints, cost: float
) -> Mixture:
    """`first` gives a case of each unit."""
    x, people = class_covariates(spec, cases)[first], np.bincount(of_case).astype(float)
    setting, example = distinct(list(x.T))
    k, n, n_settings = spec.n_classes, len(first), len(example)
    shapes = [(k, n), (k, n_settings), (k, n_settings), (n,), (n,)]
    return Mixture(
        logits=np.array(spec.graph.logits, order="C"),
        x=np.array(x[example], order="C"),
        setting_people=np.bincount(setting, people).astype(float),
        setting=setting,
        people=people,
        of_case=of_case,
        known=np.zeros(0, dtype=np.int64),
        absent=-1,
        work=MixtureWork(classes, *(np.zeros(shape) for shape in shapes)),
        cost=cost + 0.01 * k * (n + 2 * n_settings),
    )


def _needs_grid() -> ModelError:
    return ModelError(
        "classes= is not supported for these ordinal items. They must load on at most two distinct "
        "factors, have no residual covariance, predict nothing, depend on no variable with missing "
        "cells, and fit on a grid in memory. Continuous variables have none of these limits."
    )
