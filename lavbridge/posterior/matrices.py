"""The rows of the table in lavaan's matrices: lambda, theta, psi, beta, nu, alpha and the rest."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import count, product
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.bridge.estimates import RowKey, free_rows, is_derived, row_key
from lavbridge.bridge.session import RError
from lavbridge.bridge.starts import starting_values
from lavbridge.density.values import implied_moments
from lavbridge.errors import ModelError, warn
from lavbridge.model.auxiliary import table_records
from lavbridge.model.spec import Family, Spec
from lavbridge.posterior.delta import on_reported_scale
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families import family_of
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.tables import joint_estimates

type Block = dict[str, pd.DataFrame]
type Matrices = Block | list[Block]
type _Record = dict[str, Any]

_SYMMETRIC = ("theta", "psi", "cov.x")
_GIVEN_COVARIATES = {"beta": "gamma", "psi": "cov.x", "alpha": "mean.x"}


def model_matrices(spec: Spec, what: str) -> Matrices:
    """The free rows' numbers, or lavaan's starting values on these data."""
    _check(spec, what)
    if what == "free":
        return _free(spec)
    fixed = {row_key(row): math.nan if row.free else row.value for row in spec.rows}
    try:
        starts = starting_values(spec.as_groups() if spec.family is Family.MIXTURE else spec)
    except RError as error:
        warn(f"The free cells are NaN, as lavaan has no starting values for these data: {error}")
        starts = {}
    return _filled(spec, fixed | starts, 0.0)


def fit_matrices(posterior: Posterior, what: str) -> Matrices:
    """The free rows' numbers, or the posterior means."""
    spec = posterior.spec
    _check(spec, what)
    if what == "free":
        return _free(spec)
    means = joint_estimates(posterior)
    if spec.family is Family.NORMAL and spec.data.categories:
        means = _with_consistent_scales(spec, means)
    return _filled(spec, dict(zip(map(row_key, spec.rows), means, strict=True)), 0.0)


def as_blocks(matrices: Matrices) -> list[Block]:
    """A list even for one block."""
    return matrices if isinstance(matrices, list) else [matrices]


def long_table(posterior: Posterior) -> pd.DataFrame:
    """A row for each cell of each matrix, with its block from 1, its number and its estimate."""
    free, est = (as_blocks(fit_matrices(posterior, what)) for what in ("free", "est"))
    cells = [
        (block + 1, name, row, column, matrix.at[row, column], est[block][name].at[row, column])
        for block, matrices in enumerate(free)
        for name, matrix in matrices.items()
        for row, column in product(*matrix.axes)
    ]
    return pd.DataFrame(cells, columns=["block", "matrix", "row", "column", "free", "est"])


def _check(spec: Spec, what: str) -> None:
    if not isinstance(what, str) or what not in ("free", "est"):
        raise ModelError(f'matrices() takes "free" or "est", not {what!r}.')
    family_of(spec).require(Trait.PATHS, "matrices()", "Use parameters().")


def _with_consistent_scales(spec: Spec, means: Floats) -> Floats:
    """An item's scale factor is 1 / sd(y*). Means break that, so lavaan derives one side anew."""
    if spec.layout.options.parameterization == "theta":
        return on_reported_scale(spec, means)
    position = {row_key(row): k for k, row in enumerate(spec.rows)}
    items = [row for row in spec.rows if is_derived(spec, row)]
    residuals = [position[row_key(row)] for row in items]
    scales = [position.get(row_key(replace(row, op="~*~"))) for row in items]
    wanted = np.array([1.0 if k is None else means[k] ** -2 for k in scales])
    block, node = np.array([(row.block, spec.graph.nodes.index(row.lhs)) for row in items]).T
    # Each pass settles one more item of a chain in which items predict items.
    for _ in spec.data.categories:
        means[residuals] += wanted - implied_moments(spec.graph, means)[1][block, node, node]
    return means


def _free(spec: Spec) -> Matrices:
    free, numbers = free_rows(spec), count(1)
    keys = map(_key, table_records(spec.layout.table))
    return _filled(spec, {key: next(numbers) for key in keys if key in free}, 0)


def _key(record: _Record) -> RowKey:
    return record["lhs"], record["op"], record["rhs"], record["block"]


def _filled(spec: Spec, values: Mapping[RowKey, float], zero: float) -> Matrices:
    """Each block's matrices. An integer `zero` means numbers of rows, and so no constant cell."""
    records = defaultdict(list)
    for record in table_records(spec.layout.table):
        if record["block"] > 0:
            records[record["block"]].append(record)
    blocks = [_block(spec, records[block], values, zero) for block in sorted(records)]
    return blocks if len(blocks) > 1 else blocks[0]


def _block(
    spec: Spec, records: list[_Record], values: Mapping[RowKey, float], zero: float
) -> Block:
    # With ordinal items lavaan's matrices are conditional on the covariates.
    covariates = spec.graph.covariates if spec.data.categories else ()
    labels = _labels(records, spec.data.names, covariates)
    cells = [_cell(record, covariates) for record in records]
    used = {"lambda", "theta", "psi", *(name for name, _, _ in cells)}
    used |= {"nu", "alpha"} if spec.data.has_means else set()
    found = {name: pd.DataFrame(zero, *axes) for name, axes in labels.items() if name in used}
    if isinstance(zero, float):
        for name in found["lambda"].index.intersection(found["lambda"].columns):
            found["lambda"].at[name, name] = 1.0
        if "delta" in found:
            found["delta"] += 1.0
    for record, (name, row, column) in zip(records, cells, strict=True):
        matrix = found.get(name)
        if matrix is None or row not in matrix.index or (column and column not in matrix):
            raise ModelError(
                f"matrices() is not available for this model: lavaan's matrices have no cell for "
                f"{record['lhs']} {record['op']} {record['rhs']}. Use parameters()."
            )
        column = column or matrix.columns[0]
        matrix.at[row, column] = values.get(_key(record), zero)
        if name in _SYMMETRIC:
            matrix.at[column, row] = matrix.at[row, column]
    return found


def _cell(record: _Record, covariates: tuple[str, ...]) -> tuple[str, str, str]:
    """A row's matrix, and its labels there. The only column of a vector is left blank."""
    lhs, op, rhs, name = (record[part] for part in ("lhs", "op", "rhs", "mat"))
    if (rhs or lhs) in covariates and op != "|":
        name = _GIVEN_COVARIATES[name]
    special = {"=~": (rhs, lhs), "|": (f"{lhs}|{rhs}", ""), "~*~": (lhs, "")}
    return name, *special.get(op, (lhs, rhs))


def _labels(
    records: list[_Record], columns: tuple[str, ...], covariates: tuple[str, ...]
) -> dict[str, tuple[list[str], list[str]]]:
    """The rows and columns of every matrix, from the cells that lavaan gave to the variances.

    An observed variable in a regression stands among the latent ones too. It then has no row in
    theta, and takes the first place that is left there.
    """
    at: dict[str, dict[int, str]] = defaultdict(dict)
    for record in records:
        if record["op"] == "|" or (record["op"] == "~~" and record["lhs"] == record["rhs"]):
            at[record["mat"]][int(record["row"])] = _cell(record, ())[1]
    latent, observed, thresholds = (
        [name for _, name in sorted(at[matrix].items())] for matrix in ("psi", "theta", "tau")
    )
    places = (place for place in count(1) if place not in at["theta"])
    for name in latent:
        if name in columns:
            observed.insert(next(places) - 1, name)
    x = [name for name in observed if name in covariates]
    y, eta = ([name for name in names if name not in x] for names in (observed, latent))
    return {
        "lambda": (y, eta),
        "theta": (y, y),
        "psi": (eta, eta),
        "beta": (eta, eta),
        "nu": (y, ["intercept"]),
        "alpha": (eta, ["intercept"]),
        "tau": (thresholds, ["threshold"]),
        "delta": (y, ["scales"]),
        "gamma": (eta, x),
        "cov.x": (x, x),
        "mean.x": (x, ["intercepts"]),
    }
