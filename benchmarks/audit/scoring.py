"""Fits a design's replications, and scores the estimates against the truth."""

import time
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import lavbridge as lb
from lavbridge.diagnostics import diagnose
from lavbridge.errors import DataError, LavbridgeWarning

from .design import Design, Quantity

MIN_COVERAGE, MAX_BIAS = 0.91, 1 / 3
# Interval ends from a tail ESS of m lose about 0.8 / m of coverage: half a point at 160.
SAMPLING = {"chains": 1, "draws": 500}
MAX_RHAT, MIN_ESS = 1.05, 50


class Audit(NamedTuple):
    """`cells` has a row for each kind of parameter, and `failures` each error by replication."""

    cells: pd.DataFrame
    failures: dict[int, Any]


def audit(design: Design, replications: int, folder: Path | None = None, **sampling: Any) -> Audit:
    """Failed fits are counted and left out. Fits that did not converge are scored with the rest."""
    started, quantities = time.process_time(), design.quantities()
    with warnings.catch_warnings(action="ignore", category=LavbridgeWarning):
        model = lb.Model(design.syntax, design.data(0), **design.keywords)
        fits = lb.sample_many(
            _models(design, model, replications),
            keep=partial(_estimates, quantities),
            checkpoint=folder and folder / design.name,
            **SAMPLING | {"seed": design.seed, "progress": False} | design.sampling | sampling,
        )
    kept = [fit for k, fit in enumerate(fits) if k not in fits.failures]
    if not kept:
        raise RuntimeError(f"Every fit of {design.name} failed, as in {fits[0]}")
    cells = score(quantities, np.array([fit["estimates"] for fit in kept])).assign(
        design=design.name,
        fits=len(kept),
        failed=len(fits.failures),
        converged=np.mean([fit["converged"] for fit in kept]),
        diverged=np.mean([fit["diverged"] for fit in kept]),
        tail_ess=np.median([fit["tail_ess"] for fit in kept]),
        cpu=time.process_time() - started,
    )
    return Audit(cells, fits.failures)


def _models(design: Design, model: lb.Model, replications: int) -> Iterator[lb.Model]:
    for data in map(design.data, range(replications)):
        try:
            yield model.with_data(data)
        except DataError:  # an item has an empty category, and so one threshold fewer
            yield lb.Model(design.syntax, data, **design.keywords)


def positions(
    rows: Iterable[tuple[int, str, str, str]], quantities: Sequence[Quantity]
) -> list[int]:
    """Where the quantities are among a table's rows, each given as (block, lhs, op, rhs)."""
    found = {
        (0, lhs, op, "") if op == ":=" else (block, lhs, op, rhs): k
        for k, (block, lhs, op, rhs) in enumerate(rows)
    }
    return [found[q.block, q.lhs, q.op, q.rhs] for q in quantities]


def signs(quantities: Sequence[Quantity], values: np.ndarray) -> np.ndarray:
    """The 1 or -1 for each of values (..., quantity) that orients each factor as in the truth.

    A factor is reflected in each draw in which its loadings' inner product with the true ones is
    negative. Otherwise a reversed marker would mirror it always, and a weak marker in some draws.
    """
    loadings: dict[tuple[int, str], list[int]] = {}
    touched: dict[tuple[int, str], list[int]] = {}
    for k, q in enumerate(quantities):
        if q.op == "=~":
            loadings.setdefault((q.block, q.lhs), []).append(k)
        for end in q.ends:
            touched.setdefault((q.block, end), []).append(k)
    found, truth = np.ones_like(values), np.array([q.truth for q in quantities])
    for factor, own in loadings.items():
        mirrored = (found[..., own] * values[..., own]) @ truth[own] < 0
        found[..., touched[factor]] *= np.where(mirrored, -1, 1)[..., None]
    return found


def _estimates(quantities: Sequence[Quantity], fit: lb.Fit) -> dict[str, Any]:
    posterior = fit._posterior
    rows = ((row.block, row.lhs, row.op, row.rhs) for row in posterior.spec.rows)
    draws = posterior.reported(True)[..., positions(rows, quantities)]
    draws = draws * signs(quantities, draws)
    # With this rule the k-th of n draws is the k / (n + 1) quantile, so few draws do not narrow it.
    ends = np.quantile(draws, [0.025, 0.975], axis=(0, 1), method="weibull")
    found = diagnose(draws)
    diverged = bool(np.any(posterior.sample.statistics.get("diverging", False)))
    mixed = np.all(found.rhat < MAX_RHAT) and np.all(found.ess_bulk > MIN_ESS)
    return {
        "estimates": np.array([draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)), *ends]),
        "converged": bool(mixed and not diverged),
        "diverged": diverged,
        "tail_ess": float(np.median(found.ess_tail)),
    }


def score(quantities: Sequence[Quantity], estimates: np.ndarray) -> pd.DataFrame:
    """Coverage and bias by kind, from (replication, [estimate, sd, lower, upper], quantity).

    A quantity's bias is its mean error over its mean SD, negative towards zero (downwards, for a
    truth of zero). Monte Carlo errors are over replications, within which quantities correlate.
    """
    estimate, sd, lower, upper = estimates.transpose(1, 0, 2)
    truth, kinds = np.array([q.truth for q in quantities]), [q.kind for q in quantities]
    measures = {
        "coverage": (lower <= truth) & (truth <= upper),
        "bias": np.where(truth < 0, -1, 1) * (estimate - truth) / sd.mean(axis=0),
    }
    columns = {}
    for name, values in measures.items():
        by_kind = pd.DataFrame(values.T).groupby(kinds, sort=False).mean()
        columns |= {name: by_kind.mean(axis=1), f"{name}_mcse": by_kind.sem(axis=1)}
    return pd.DataFrame(columns).rename_axis("kind").reset_index()


def shortfall(cells: pd.DataFrame) -> pd.Series:
    """How much of its allowance a cell uses, on the worse of its measures. Over 1 is a miss."""
    coverage = (0.95 - cells["coverage"]) / (0.95 - MIN_COVERAGE)
    return np.maximum(coverage, cells["bias"].abs() / MAX_BIAS).round(9)
