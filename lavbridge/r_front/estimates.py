"""A fit's facts, table and draws."""

from typing import Any

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.arrays import Floats
from lavbridge.model.data import label_text
from lavbridge.model.table import Role
from lavbridge.posterior import summary, tables
from lavbridge.posterior.matrices import as_blocks
from lavbridge.posterior.standardize import Standardization, Standardized, warn_of_unitless


def about(fit: lb.Fit) -> dict[str, Any]:
    """The facts that R needs often."""
    spec, sample = fit._posterior.spec, fit._posterior.sample
    options, groups = spec.layout.options, spec.data.group_labels
    return {
        "n_chains": sample.parameters.shape[0],
        "n_iterations": sample.parameters.shape[1],
        "n_cases": float(spec.data.description.n.sum()),
        "prior_only": sample.prior_only,
        "converged": fit.converged,
        "has_ratios": bool(fit._posterior.is_ratio.any()),
        "variables": list(spec.data.names),
        "nominal": list(spec.data.levels),
        "group": options.group,
        "cluster": options.cluster,
        "group_labels": [label_text(label) for label in groups],
        "text_groups": all(isinstance(label, str) for label in groups),
        "lavaans_rows": all(row.role is not Role.AUXILIARY for row in spec.rows),
        "group_kind": fit._posterior.family.groups[0],
    }


def header(fit: lb.Fit) -> dict[str, Any]:
    """The lines above the summary's tables."""
    return {"verdict": summary.verdict(fit._posterior), "facts": summary.facts(fit._posterior)}


def _columns(fit: lb.Fit, table: pd.DataFrame) -> dict[str, Any]:
    rows = fit._posterior.spec.rows
    return table.drop(columns="group_label").to_dict("list") | {
        "name": [row.name for row in rows],
        "block": [row.block + 1 for row in rows],
        "section": [fit._posterior.family.section(row) for row in rows],
        "exogenous": [row.exogenous for row in rows],
    }


def rows(fit: lb.Fit) -> dict[str, Any]:
    """The columns that say which parameter each row is."""
    return _columns(fit, fit._posterior.spec.describe_rows())


def _asked(standardized: bool | str, cov_std: bool) -> Standardized:
    return standardized if cov_std else Standardization(str(standardized), cov_std=False)


def parameters(
    fit: lb.Fit, standardized: bool | str, prob: float, interval: str, cov_std: bool = True
) -> dict[str, Any]:
    """The columns of `Fit.parameters`, and those of `rows`."""
    return _columns(fit, fit.parameters(_asked(standardized, cov_std), prob, interval))


def shown(fit: lb.Fit, prob: float, interval: str) -> dict[str, Any]:
    """`parameters` as the summary shows them, with medians for the ratios that a weak marker gives."""
    return _columns(fit, tables.with_medians(fit._posterior, fit.parameters(False, prob, interval)))


def derived(fit: lb.Fit, prob: float, interval: str) -> dict[str, Any]:
    """The family's further tables, by title."""
    found = tables.derived(fit._posterior, prob, interval)
    return {title: x.reset_index(names="name").to_dict("list") for title, x in found.items()}


def row_draws(fit: lb.Fit, standardized: bool | str, cov_std: bool = True) -> Floats:
    """Every row of the table, shaped (draw, row), one chain after another."""
    values = fit._posterior.reported(_asked(standardized, cov_std))
    warn_of_unitless(fit._posterior.spec, standardized)
    return values.reshape(-1, values.shape[-1])


def drawn_rows(fit: lb.Fit, standardized: bool | str) -> list[int]:
    """The numbers, from 1, of the rows that `Fit.draws` has."""
    return [k + 1 for k in fit._posterior.drawn_rows(standardized)]


def matrices(fit: lb.Fit, what: str) -> list[dict[str, Any]]:
    """Each block's matrices, as their cells by column and their labels."""
    return [
        {
            name: {"cells": x.to_numpy(float).ravel("F"), "labels": [[*x.index], [*x.columns]]}
            for name, x in block.items()
        }
        for block in as_blocks(fit.matrices(what))
    ]


def covariance(fit: lb.Fit) -> Floats:
    """The covariance matrix of the free rows."""
    free = [row.free for row in fit._posterior.spec.rows]
    return np.atleast_2d(np.cov(row_draws(fit, False)[:, free].T))


def r_squared(fit: lb.Fit, prob: float, interval: str) -> dict[str, Any]:
    """The columns of `Fit.r_squared`, and the number from 1 of each outcome's variance row."""
    table = fit.r_squared(prob, interval).drop(columns="group_label")
    return table.assign(row=[k + 1 for k in tables.outcome_rows(fit._posterior.spec)]).to_dict(
        "list"
    )


def summarize(draws: Floats, prob: float, interval: str = "eti") -> dict[str, Floats]:
    """The usual summaries of each column."""
    return tables.summarize(np.array(draws), prob, interval)


def modes(draws: Floats) -> Floats:
    """The peak of each column's kernel density estimate."""
    from arviz_stats.base import array_stats

    result = np.array(draws[0], dtype=float)
    finite = np.isfinite(draws).all(axis=0)
    result[~finite] = np.nan
    for j in np.flatnonzero(finite & (draws != draws[0]).any(axis=0)):
        grid, density, _ = array_stats.kde(draws[:, j], bw="silverman")
        result[j] = grid[np.argmax(density)]
    return result
