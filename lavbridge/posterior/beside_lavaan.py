"""Results beside lavaan's own, and as a lavaan object."""

from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.bridge.estimates import RowKey, Side, estimates, is_derived, lavaan_object, row_key
from lavbridge.bridge.session import RError
from lavbridge.density.values import as_rows
from lavbridge.errors import DataError, ModelError, warn
from lavbridge.model.left_out import DataLeftOut
from lavbridge.model.spec import Spec
from lavbridge.model.table import Role, Row
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.families.base import Trait
from lavbridge.posterior.same_model import difference
from lavbridge.posterior.tables import joint_estimates, row_summaries, with_medians

_RATIO_NOTE = "a weak marker makes some rows ratios, for which ours are the median and scaled MAD"


def compare_lavaan(posterior: Posterior) -> pd.DataFrame:
    """Each free row and `:=`: our mean and SD, lavaan's estimate and SE, and the gap in our SDs."""
    if reason := why_not_lavaan(posterior.parts[0], "compare_lavaan()"):
        raise ModelError(reason)
    spec, reported = posterior.spec, posterior.spec.reported
    rows = [spec.rows[k] for k in reported]
    table = with_medians(posterior, row_summaries(posterior, False, 0.95, "eti")).loc[reported]
    ours = {name: table[name].to_numpy() for name in ("mean", "sd")}
    estimate, se, problem = _pooled_estimates(posterior)
    found = not np.isnan(estimate).all()
    if not found:
        warn(f"There is nothing to compare with: {problem}")
    notes = [
        problem
        or ("lavaan's variance is negative" if row.role is Role.VARIANCE and value < 0 else "")
        for row, value in zip(rows, estimate, strict=True)
    ]
    if found and np.isnan(se).all():
        notes = [
            note or "lavaan has no standard errors: the data may not identify the model"
            for note in notes
        ]
    if found and spec.data.categories and spec.layout.options.parameterization == "delta":
        notes = [note or _delta_note(spec, row) for note, row in zip(notes, rows, strict=True)]
        se[[is_derived(spec, row) for row in rows]] = np.nan
    ratios = posterior.is_ratio[reported]
    notes = [
        note or _RATIO_NOTE * ratio for note, ratio in zip(notes, ratios.tolist(), strict=True)
    ]
    gap = (ours["mean"] - estimate) / np.where(ours["sd"] > 0, ours["sd"], np.nan)
    frame = spec.describe_rows().loc[reported, ["lhs", "op", "rhs", "group", "level", "label"]]
    return frame.assign(
        mean=ours["mean"], sd=ours["sd"], lavaan_est=estimate, lavaan_se=se, gap=gap, note=notes
    ).reset_index(drop=True)


def _pooled_estimates(posterior: Posterior) -> tuple[Floats, Floats, str]:
    """Estimates and standard errors by Rubin's rules, and the first problem that lavaan had."""
    estimates, errors, problems = zip(*map(_estimates, posterior.parts), strict=True)
    m = len(estimates)
    between = (1 + 1 / m) * np.var(estimates, axis=0, ddof=1) if m > 1 else 0.0
    se = np.sqrt(np.mean(np.square(errors), axis=0) + between)
    return np.mean(estimates, axis=0), se, next(filter(None, problems), "")


def _estimates(posterior: Posterior) -> tuple[Floats, Floats, str]:
    spec = posterior.spec
    found: dict[RowKey, tuple[float, float]] = {}
    try:
        side = estimates(spec, _point(posterior))
    except RError as error:
        problem = f"lavaan could not fit this model: {error}"
    else:
        problem = _problem(posterior, side) or ("" if side.value else "lavaan did not converge")
        found = {} if problem else side.value
    keys = [row_key(spec.rows[k]) for k in spec.reported]
    estimate, se = np.array([found.get(key, (np.nan, np.nan)) for key in keys]).T
    return estimate, se, problem


def _sampled_point(posterior: Posterior) -> Floats:
    return np.where(posterior.is_ratio, posterior.center, as_rows(posterior.values).mean(axis=0))


def _point(posterior: Posterior) -> Floats:
    """The estimates as sampled, then put on lavaan's scale, so that both sides are exact."""
    return posterior.family.reported(_sampled_point(posterior)[None])[0]


def _problem(posterior: Posterior, side: Side) -> str:
    """Pass lavaan's warnings on, and say why its result is not of our model, if it is not."""
    for message in side.warnings:
        warn(f"lavaan: {message}")
    found = difference(posterior.spec, _sampled_point(posterior), side.evaluation)
    return found and f"lavaan does not hold the same model on the same rows: {found}"


def why_not_lavaan(posterior: Posterior, what: str = "A lavaan object") -> str:
    """Why lavaan cannot stand for this fit, or nothing if it can."""
    data = posterior.spec.data
    try:
        posterior.family.require(Trait.NORMAL, what, "Use parameters() and draws().")
        posterior.require_one_data_set(what, "lavaan holds one data set")
    except ModelError as error:
        return str(error)
    only_moments = not isinstance(data, DataLeftOut) and data.cases is None
    if only_moments and data.description.incomplete.any():
        return (
            f"{what} needs the rows of data with missing cells, but the fit has only their moments."
        )
    return ""


def _delta_note(spec: Spec, row: Row) -> str:
    if is_derived(spec, row):
        return "lavaan derives this from the scale factor"
    items = [spec.graph.nodes.index(name) for name in spec.data.categories]
    to, source = spec.graph.paths[:, 2:].T
    if np.isin(np.intersect1d(to, source), items).any():
        return "lavaan's delta fit can miss its optimum where an item is a mediator"
    return ""


def to_r(posterior: Posterior) -> Any:
    """A lavaan object with the posterior means as estimates and their covariance as `vcov`."""
    if reason := why_not_lavaan(posterior):
        raise ModelError(reason)
    values = as_rows(posterior.reported())
    covariance = np.atleast_2d(np.cov((values - values[0]).T))
    try:
        side = lavaan_object(
            posterior.spec, _point(posterior), joint_estimates(posterior), covariance
        )
    except RError as error:
        raise DataError(f"lavaan cannot build an object for these data: {error}") from None
    if problem := _problem(posterior, side):
        raise DataError(f"{problem}. Use parameters() and draws().")
    return side.value
