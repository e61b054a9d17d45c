"""Predictive checks: a statistic of the data beside the same statistic of replicated data."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError, listing, warn
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import checked_count, data_frame
from lavbridge.posterior.people.mixing import spaced
from lavbridge.posterior.people.simulate import simulated
from lavbridge.posterior.people.statistics import ready_made
from lavbridge.posterior.people.unseen import reported_values
from lavbridge.posterior.tables import summarize

type Check = str | Callable[..., Any]


class Discrepancies(NamedTuple):
    """Arrays are (set, statistic). Within a data set, `observed` varies only if it `uses_parameters`."""

    names: pd.Index
    observed: Floats
    replicated: Floats
    uses_parameters: bool


def discrepancies(posterior: Posterior, fn: Check, n_sets: int) -> Discrepancies:
    """Evaluate a check on the data and on one replicate for each of some evenly spaced draws."""
    draws = spaced(posterior, checked_count("n_sets", n_sets))
    observed, replicated, repeats = [], [], []
    for part, own in posterior.split(draws):
        statistic, uses_parameters = _statistic(part, fn)
        data, values = cases_of(part.spec).values, reported_values(part, own)
        observed += [statistic(data, draw) for draw in (values if uses_parameters else values[:1])]
        repeats += [1] * len(own) if uses_parameters else [len(own)]
        sets = zip(simulated(part, own), values, strict=True)
        replicated += [statistic(new, draw) for new, draw in sets]
    table = pd.DataFrame(observed + replicated)
    numbers = table.to_numpy(dtype=float)
    return Discrepancies(
        table.columns.rename("statistic"),
        np.repeat(numbers[: len(observed)], repeats, axis=0),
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
) -> tuple[Callable[[Floats, Floats], dict[Any, float]], bool]:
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

    def statistic(values: Floats, draw: Floats) -> dict[Any, float]:
        return _by_name(fn(data_frame(spec, values), pd.Series(draw[rows], names)))

    return statistic, True


def _takes_parameters(fn: Callable[..., Any]) -> bool:
    try:
        second = list(inspect.signature(fn).parameters.values())[1]
    except (IndexError, ValueError):
        return False
    positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return positional and (second.default is second.empty or second.name == "params")


def _by_name(result: Any) -> dict[Any, float]:
    """Whatever a user's function returned, as numbers with flat names."""
    if isinstance(result, pd.DataFrame):
        result = pd.Series(
            result.to_numpy().ravel(),
            pd.MultiIndex.from_product(
                [result.index.to_flat_index(), result.columns.to_flat_index()]
            ),
        )
    try:
        if not isinstance(result, Mapping | pd.Series):
            array = np.asarray(result)
            result = dict(enumerate(array.ravel())) if array.ndim else {"value": array.item()}
        numbers = {_flat(name): np.nan if x is pd.NA else float(x) for name, x in result.items()}
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"A check must return a number, or an array, dict, Series or frame of numbers: {error}"
        ) from None
    if not numbers or len(numbers) < len(result):
        raise ModelError("A check must return at least one number, and no name twice.")
    return numbers


def _flat(name: Any) -> Any:
    return ", ".join(str(_flat(part)) for part in name) if isinstance(name, tuple) else name
