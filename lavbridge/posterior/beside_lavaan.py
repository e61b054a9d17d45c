"""Results beside lavaan's own, and as a lavaan object."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.bridge import lavaan
from lavbridge.errors import LavbridgeWarning, ModelError
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.tables import summarize


def compare_lavaan(posterior: Posterior) -> pd.DataFrame:
    """Each free row and `:=`: our mean and SD, lavaan's estimate and SE, and the gap in our SDs."""
    _require_lavaans_link(posterior.spec, "compare_lavaan()")
    spec, reported = posterior.spec, posterior.spec.reported
    rows, ours = [spec.rows[k] for k in reported], summarize(posterior.reported()[..., reported])
    table, problem = lavaan.estimates(spec)
    theirs: dict[tuple[Any, ...], tuple[float, float]] = {}
    if table is None:
        warnings.warn(
            f"There is nothing to compare with: {problem}", LavbridgeWarning, stacklevel=3
        )
    else:
        keys = zip(table["lhs"], table["op"], table["rhs"], table["block"], strict=True)
        theirs = dict(zip(keys, zip(table["est"], table["se"], strict=True), strict=True))
    estimate, se = np.array(
        [theirs.get((r.lhs, r.op, r.rhs, r.block + 1), (np.nan, np.nan)) for r in rows]
    ).T
    notes = [
        problem
        or ("lavaan's variance is negative" if row.role is Role.VARIANCE and value < 0 else "")
        for row, value in zip(rows, estimate, strict=True)
    ]
    if table is not None and np.isnan(se).all():
        notes = [
            note or "lavaan has no standard errors: the data may not identify the model"
            for note in notes
        ]
    if (
        table is not None
        and spec.data.categories
        and spec.layout.options.parameterization == "delta"
    ):
        notes = [note or _delta_note(spec, row) for note, row in zip(notes, rows, strict=True)]
        se[[_is_item_variance(spec, row) for row in rows]] = np.nan
    gap = (ours["mean"] - estimate) / np.where(ours["sd"] > 0, ours["sd"], np.nan)
    frame = spec.describe_rows().loc[reported, ["lhs", "op", "rhs", "group", "level", "label"]]
    return frame.assign(
        mean=ours["mean"], sd=ours["sd"], lavaan_est=estimate, lavaan_se=se, gap=gap, note=notes
    ).reset_index(drop=True)


def _require_lavaans_link(spec: Spec, what: str) -> None:
    if spec.link != "probit":
        raise ModelError(
            f'{what} is not available with link="{spec.link}": lavaan would read the items as probit. '
            "Use parameters(), draws() and irt()."
        )


def _is_item_variance(spec: Spec, row: Row) -> bool:
    return row.role is Role.VARIANCE and row.lhs in spec.data.categories


def _delta_note(spec: Spec, row: Row) -> str:
    if _is_item_variance(spec, row):
        return "lavaan derives this from the scale factor"
    items = [spec.graph.nodes.index(name) for name in spec.data.categories]
    to, source = spec.graph.paths[:, 2:].T
    if np.isin(np.intersect1d(to, source), items).any():
        return "lavaan's delta fit can miss its optimum where an item is a mediator"
    return ""


def to_r(posterior: Posterior) -> Any:
    """A lavaan object with the posterior means as estimates and their covariance as `vcov`."""
    _require_lavaans_link(posterior.spec, "A lavaan object")
    values = posterior.reported().reshape(-1, len(posterior.spec.rows))
    covariance = np.atleast_2d(np.cov((values - values[0]).T))
    return lavaan.lavaan_object(posterior.spec, summarize(values)["mean"], covariance)
