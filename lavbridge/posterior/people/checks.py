"""Predictive checks: a statistic of the data beside the same statistic of replicated data."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.backends.settings import whole_number
from lavbridge.backends.workers import single_threaded_blas
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError, listing, warn
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import data_frame
from lavbridge.posterior.people.simulate import compared_sets
from lavbridge.posterior.people.statistics import ready_made
from lavbridge.posterior.tables import summarize

type Check = str | Callable[..., Any]


class Discrepancies(NamedTuple):
    """Arrays are (set, statistic). Parameters and filled holes make `observed` vary."""

    names: pd.Index
    observed: Floats
    replicated: Floats
    uses_parameters: bool


@single_threaded_blas()
def discrepancies(posterior: Posterior, fn: Check, n_sets: int) -> Discrepancies:
    """Evaluate a check on the data and on one replicate for each of some evenly spaced draws."""
    observed: list[pd.Series] = []
    replicated, places = [], []
    for part, own in posterior.split(posterior.spaced(whole_number("n_sets", n_sets, 1))):
        statistic, uses_parameters = _statistic(part, fn)
        data, values = cases_of(part.spec).values, part.reported_draws(own)
        for k, (completed, new) in enumerate(compared_sets(part, own)):
            if k == 0 or uses_parameters or completed is not None:
                observed.append(statistic(data if completed is None else completed, values[k]))
            places.append(len(observed) - 1)
            replicated.append(statistic(new, values[k]))
    table = pd.DataFrame(observed + replicated)
    numbers = table.to_numpy(dtype=float)
    return Discrepancies(
        pd.Index([_flat(name) for name in table.columns], name="statistic"),
        numbers[places],
        numbers[len(observed) :],
        uses_parameters,
    )


def ppmc_table(found: Discrepancies, prob: float = 0.95) -> pd.DataFrame:
    """A row for each statistic, over the sets in which it is defined."""
    defined = ~np.isnan(found.observed) & ~np.isnan(found.replicated)
    table = np.full((len(found.names), 5), np.nan)
    for j in np.flatnonzero(defined.any(axis=0)):
        observed, replicated = found.observed[defined[:, j], j], found.replicated[defined[:, j], j]
        about = summarize(np.column_stack([observed, replicated]), prob)
        table[j] = (
            *about["mean"],
            about["lower"][1],
            about["upper"][1],
            np.mean(replicated > observed),
        )
    if (partly := ~np.isnan(found.observed).all(axis=0) & ~defined.all(axis=0)).any():
        warn(
            f"{listing(found.names[partly])}: undefined in up to {(~defined[:, partly]).sum(0).max()} "
            f"of {len(defined)} replicated data sets, which are left out.",
        )
    return pd.DataFrame(table, found.names, ["observed", "replicated", "lower", "upper", "ppp"])


def _statistic(
    posterior: Posterior, fn: Check
) -> tuple[Callable[[Floats, Floats], pd.Series], bool]:
    """The check as a function of the cases' values and the table's, and whether it reads the latter."""
    spec = posterior.spec
    if isinstance(fn, str):
        named = ready_made(spec, fn)
        return lambda values, _: named(values), False
    if not callable(fn):
        raise ModelError(f"fn must be a function or the name of a check, not {type(fn).__name__}.")
    if not _takes_parameters(fn):
        return lambda values, _: _by_name(fn(data_frame(spec, values))), False
    rows = spec.reported
    names = pd.Index([spec.rows[k].name for k in rows])

    def statistic(values: Floats, draw: Floats) -> pd.Series:
        return _by_name(fn(data_frame(spec, values), pd.Series(draw[rows], names)))

    return statistic, True


def _takes_parameters(fn: Callable[..., Any]) -> bool:
    try:
        second = list(inspect.signature(fn).parameters.values())[1]
    except IndexError, ValueError:
        return False
    positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return positional and (second.default is second.empty or second.name == "params")


def _by_name(result: Any) -> pd.Series:
    """Whatever a user's function returned, as a Series of numbers."""
    names: pd.Index
    values: Any
    try:
        if isinstance(result, pd.DataFrame):
            sides = [result.index.to_flat_index(), result.columns.to_flat_index()]
            names, values = pd.MultiIndex.from_product(sides), result.to_numpy().ravel()
        elif isinstance(result, Mapping | pd.Series):
            names = pd.Index(list(result.keys()), tupleize_cols=False)
            values = [x for _, x in result.items()]
        else:
            values = np.asarray(result).ravel()
            names = pd.RangeIndex(len(values)) if np.ndim(result) else pd.Index(["value"])
        numbers = [np.nan if x is pd.NA else float(x) for x in values]
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"A check must return a number, or an array, dict, Series or frame of numbers: {error}"
        ) from None
    if not numbers or not names.is_unique:
        raise ModelError("A check must return at least one number, and no name twice.")
    return pd.Series(numbers, names)


def _flat(name: Any) -> Any:
    return ", ".join(str(_flat(part)) for part in name) if isinstance(name, tuple) else name
