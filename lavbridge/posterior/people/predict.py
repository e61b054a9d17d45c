"""The predictive distribution of a row's unobserved responses, given its observed ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.data import Cases
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import are_numbers, cases_for, decode, value_name
from lavbridge.posterior.people.layers import modelled
from lavbridge.posterior.people.logistic import item_probabilities
from lavbridge.posterior.people.unseen import Mixture, distinct_cases, node_moments


def predict(
    posterior: Posterior, frame: pd.DataFrame | None, targets: str | Sequence[str] | None
) -> pd.DataFrame:
    """Columns for each target, or for each modelled variable. Named targets count as unobserved."""
    spec = posterior.spec
    names = spec.graph.observed if targets is None else _checked_targets(spec, targets)
    if isinstance(frame, pd.DataFrame) and not set(frame.columns) & set(spec.data.names):
        raise DataError(f"The data have none of the model's variables, {listing(spec.data.names)}.")
    cases = cases_for(spec, frame, optional=spec.graph.observed)
    if targets is not None:
        hidden = [bool({name, *name.split(":")} & set(names)) for name in spec.data.names]
        cases = replace(cases, values=np.where(hidden, np.nan, cases.values))
    distinct, position = distinct_cases(cases)
    result = pd.DataFrame(_columns(posterior, distinct, names))
    return result.iloc[position].set_axis(cases.index)


def _checked_targets(spec: Spec, targets: str | Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys([targets] if isinstance(targets, str) else targets))
    if not names:
        raise ModelError("targets is empty. Name the variables to predict.")
    for name in names:
        if name not in spec.graph.observed:
            raise ModelError(
                f"{name!r} is not one of the model's outcomes, {listing(spec.graph.observed)}."
                + suggestion(name, spec.graph.observed)
            )
        for product in spec.graph.covariates:
            if name in product.split(":"):
                raise ModelError(f"{name!r} cannot be predicted: the fit conditions on {product}.")
    return names


def _columns(posterior: Posterior, cases: Cases, names: tuple[str, ...]) -> dict[str, Any]:
    spec, categories, mixture = posterior.spec, posterior.spec.data.categories, Mixture()
    nodes = [spec.graph.observed.index(name) for name in names]
    observed, present = cases.values[:, spec.data.columns(names)], modelled(spec, cases.group)
    holes = {
        j: np.flatnonzero(np.isnan(observed[:, j]))
        for j in range(len(names))
        if names[j] in categories
    }
    totals = {j: np.zeros((len(rows), len(categories[names[j]]))) for j, rows in holes.items()}
    for values, mean, variance in node_moments(posterior, cases, level=0):
        mixture.add(mean[:, nodes], variance[:, nodes])
        for j, rows in holes.items():
            k, group = nodes[j], cases.group[rows]
            totals[j] += item_probabilities(
                spec, values, k, group, mean[rows, k], variance[rows, k]
            )
    mean, sd = np.where(present[:, nodes], mixture.mean_and_sd(), np.nan)
    columns: dict[str, Any] = {}
    for j, name in enumerate(names):
        if name in categories:
            shares = 1.0 * (observed[:, j, None] == np.arange(len(categories[name])))
            shares[holes[j]] = totals[j] / totals[j].sum(axis=1, keepdims=True)
            shares[~present[:, nodes[j]]] = np.nan
            columns |= _ordinal_columns(name, categories[name], shares)
        else:
            columns |= {name: mean[:, j], f"{name}_sd": sd[:, j]}
    return columns


def _ordinal_columns(name: str, categories: tuple[Any, ...], shares: Floats) -> dict[str, Any]:
    """The mean and SD where categories are numbers, else the likeliest; then each probability."""
    if are_numbers(categories):
        numbers = np.array(categories, dtype=float)
        mean = shares @ numbers
        sd = np.sqrt((shares * (numbers - mean[:, None]) ** 2).sum(axis=1))
        columns = {name: mean, f"{name}_sd": sd}
    else:
        likeliest = np.where(np.isnan(shares[:, 0]), np.nan, shares.argmax(axis=1))
        columns = {name: decode(likeliest, categories)}
    return columns | {
        f"{name}={value_name(category)}": shares[:, k] for k, category in enumerate(categories)
    }
