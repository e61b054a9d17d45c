"""The rows of the parameter table, translated from lavaan's."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from lavbridge.errors import DataError, ModelError, listing
from lavbridge.model.auxiliary import AUXILIARY, COMPUTED, table_records
from lavbridge.model.data import Data
from lavbridge.model.layout import Layout, refuse_unknown
from lavbridge.model.priors import Prior, parse_prior

CONSTRAINT_OPERATORS = ("==", "<", ">")
_MATRICES = {
    "lambda": "lambda", "beta": "beta", "gamma": "beta", "theta": "theta", "psi": "psi",
    "cov.x": "psi", "nu": "nu", "alpha": "alpha", "mean.x": "nu", "tau": "tau", "delta": "", "": "",
    COMPUTED: "",
}  # fmt: skip


class Role(StrEnum):
    """What a row is in the model."""

    COEFFICIENT = "coefficient"  # a loading, slope or intercept
    VARIANCE = "variance"
    COVARIANCE = "covariance"
    THRESHOLD = "threshold"
    SCALE = "scale"  # lavaan's ~*~, which the theta parameterization does not use
    DEFINED = "defined"
    AUXILIARY = "auxiliary"  # a parameter that is no cell of the path graph; its `op` is any text


@dataclass(frozen=True, slots=True)
class Row:
    """One row. `group` and `level` count from 1 and `block` from 0; a `:=` row has 0, 0 and -1."""

    lhs: str
    op: str
    rhs: str
    group: int
    level: int
    block: int
    label: str
    plabel: str
    role: Role
    prior_class: str
    free: bool
    value: float  # a fixed row's value; a free row's start(), or NaN
    prior: Prior | None  # from prior() in the syntax
    bounds: tuple[float, float]
    exogenous: bool  # a moment of a covariate under fixed_x
    modelled_covariate: bool = False  # such a moment, freed because we cannot condition on it
    computed: bool = False  # a defined row that is no expression: its family works it out
    unit: float = 1.0  # an auxiliary row's
    default: Prior | None = None  # an auxiliary row's

    @property
    def is_cell(self) -> bool:
        """Whether the row has a place in the path graph."""
        return self.role not in (Role.DEFINED, Role.SCALE, Role.AUXILIARY)

    @property
    def is_bounded(self) -> bool:
        """Whether the syntax gives the row a lower or an upper bound."""
        return self.bounds != (-math.inf, math.inf)

    @property
    def name(self) -> str:
        """The row's name among the draws, such as `f=~x2`, `x1~1.g2` or a `:=` label."""
        if self.role is Role.DEFINED:
            return self.lhs
        group = f".g{self.group}" if self.group > 1 else ""
        return f"{self.lhs}{self.op}{self.rhs}{group}" + (
            f".l{self.level}" if self.level > 1 else ""
        )

    @property
    def variables(self) -> tuple[str, ...]:
        """The one or two variables of a cell."""
        return (self.lhs,) if self.op in ("~1", "|") else (self.lhs, self.rhs)

    @property
    def target(self) -> str:
        """The variable whose equation holds this row."""
        return self.rhs if self.op == "=~" else self.lhs

    @property
    def source(self) -> str:
        """The other variable: a path's origin, or a covariance's second variable."""
        return self.lhs if self.op == "=~" else self.rhs


def table_rows(layout: Layout, data: Data) -> tuple[tuple[Row, ...], tuple[str, ...]]:
    """The rows without the constraints, and the covariates that the likelihood conditions on."""
    table = layout.table
    records = table_records(table)
    refuse_unknown([r["op"] for r in records if r["mat"] != AUXILIARY], list(table), [])
    n_blocks, n_levels = max(table["block"]), 1 if layout.options.cluster is None else 2
    if n_blocks != data.n_groups * n_levels:
        raise ModelError(
            f"The syntax has {n_blocks} blocks, but the data have {data.n_groups} group(s) "
            f"of {n_levels} level(s). At most two levels are supported."
        )
    observed = set(data.names)
    rows = [
        _auxiliary_row(record) if record["mat"] == AUXILIARY else _row(record, n_levels, observed)
        for record in _without_placeholders(records, n_levels)
        if record["op"] not in CONSTRAINT_OPERATORS
    ]
    _check_ordinal_rows([row for row in rows if row.is_cell], data)
    for name, count in Counter(row.name for row in rows if row.role is not Role.DEFINED).items():
        if count > 1:
            raise ModelError(f"Two rows would both be called {name}. Rename the variable.")
    covariates = _conditioned_covariates(rows, data)
    return tuple(_with_moment(row, covariates, data) for row in rows), covariates


def _without_placeholders(records: list[dict[str, Any]], n_levels: int) -> list[dict[str, Any]]:
    """An item with a part at each level has its thresholds at level 2, and zeros for them at level 1."""
    above = {
        (record["lhs"], record["block"] - 1)
        for record in records
        if record["op"] == "|" and n_levels == 2 and record["block"] % 2 == 0
    }
    kept = []
    for record in records:
        if record["op"] != "|" or (record["lhs"], record["block"]) not in above:
            kept.append(record)
        elif record["user"] == 1:
            raise ModelError(
                f"{record['lhs']} has a part at each level, so write its thresholds under level: 2."
            )
    return kept


def _check_ordinal_rows(rows: list[Row], data: Data) -> None:
    found: dict[tuple[int, str], set[str]] = defaultdict(set)
    for row in rows:
        if row.lhs in data.categories:
            found[row.group, row.lhs] |= {row.rhs} if row.op == "|" else set()
        elif row.op == "|":
            raise ModelError(f"{row.name} is a threshold, but {row.lhs} is not an ordinal item.")
    for (_, name), given in found.items():
        n = len(data.categories[name])
        if given != {f"t{k}" for k in range(1, n)}:
            raise ModelError(
                f"{name} has {n} categories in the data, so it needs {n - 1} threshold(s) from t1 on, "
                f"but the model has {listing(sorted(given)) or 'none'}."
            )


def _row(record: dict[str, Any], n_levels: int, observed: set[str]) -> Row:
    lhs, op, rhs, block = record["lhs"], record["op"], record["rhs"], int(record["block"]) - 1
    if record["mat"] not in _MATRICES:
        raise ModelError(
            f"{lhs} {op} {rhs} is in lavaan's matrix {record['mat']!r}, which is not supported."
        )
    if re.fullmatch(r"-?[0-9.]+(e[-+]?[0-9]+)?", label := record["label"] or ""):
        raise ModelError(
            f"{lhs} {op} {rhs} mixes numbers and labels in c(), and lavaan would take {label} for a "
            "label. Give them apart, as in c(1, NA)*c(a, b)*x."
        )
    # `f =~ 0` declares a factor without indicators, as a zero loading on itself.
    if op in ("=~", "~") and lhs == rhs and record["ustart"] != 0:
        raise ModelError(f"{lhs} {op} {rhs} makes a variable its own cause.")
    roles = {
        "~~": Role.VARIANCE if lhs == rhs else Role.COVARIANCE,
        "|": Role.THRESHOLD,
        "~*~": Role.SCALE,
        ":=": Role.DEFINED,
    }
    role, prior_class = roles.get(op, Role.COEFFICIENT), _MATRICES[record["mat"]]
    if role is Role.COVARIANCE:
        prior_class = "rho"
    elif op == "~1" and lhs in observed:
        prior_class = "nu"
    free, prior = record["free"] > 0, record.get("prior")
    lower, upper = record.get("lower", math.nan), record.get("upper", math.nan)
    return Row(
        lhs=lhs,
        op=op,
        rhs=rhs,
        group=block // n_levels + 1,
        level=block % n_levels + 1 if block >= 0 else 0,
        block=block,
        label=label,
        plabel=record["plabel"],
        role=role,
        prior_class=prior_class,
        free=free,
        value=float(record["ustart"]),
        prior=parse_prior(prior) if prior else None,
        bounds=(
            lower if free and lower > -math.inf else -math.inf,
            upper if free and upper < math.inf else math.inf,
        ),
        exogenous=bool(record["exo"]) and op in ("~~", "~1") and not free,
        computed=record["mat"] == COMPUTED,
    )


def _auxiliary_row(record: dict[str, Any]) -> Row:
    return Row(
        **{name: record[name] for name in ("lhs", "op", "rhs", "label", "plabel", "prior_class")},
        group=int(record["block"]),
        level=1,
        block=int(record["block"]) - 1,
        role=Role.AUXILIARY,
        free=record["free"] > 0,
        value=float(record["ustart"]),
        prior=None,
        bounds=(record["lower"], record["upper"]),
        exogenous=False,
        unit=record["unit"],
        default=parse_prior(record["default"]) if record["default"] else None,
    )


def _conditioned_covariates(rows: list[Row], data: Data) -> tuple[str, ...]:
    """A covariate with holes, or with a part at each level, must be modelled.

    So must those beside it, with which it is correlated.
    """
    variances = [row for row in rows if row.role is Role.VARIANCE]
    exogenous = {(row.lhs, row.level) for row in variances if row.exogenous}
    modelled = {row.lhs for row in variances if not row.exogenous}
    modelled |= {name for name, level in exogenous if (name, 3 - level) in exogenous}
    modelled |= {
        name for name, holes in zip(data.names, data.description.incomplete, strict=True) if holes
    }
    levels = {level for name, level in exogenous if name in modelled}
    kept = {name for name, level in exogenous if level not in levels}
    # A mixture's covariate that is not in the syntax is in its logits alone.
    kept |= {row.rhs for row in rows if row.prior_class == "class_slopes"} - {
        row.lhs for row in variances
    }
    return tuple(name for name in data.names if name in kept)


def _with_moment(row: Row, covariates: tuple[str, ...], data: Data) -> Row:
    """Replace lavaan's placeholder for a covariate's moment by the sample's, or free it."""
    if row.exogenous and row.lhs not in covariates:
        return replace(row, free=math.isnan(row.value), exogenous=False, modelled_covariate=True)
    if not row.exogenous or not math.isnan(row.value):
        return row
    about, group, i = data.description, row.group - 1, data.names.index(row.lhs)
    mean = about.mean if row.level == 1 else about.cluster_mean
    covariance = about.covariance if row.level == 1 else about.cluster_covariance
    if mean is None or covariance is None:
        raise DataError("A two-level model needs the rows and their clusters.")
    value = mean[group, i] if row.op == "~1" else covariance[group, i, data.names.index(row.rhs)]
    return replace(row, value=float(value))
