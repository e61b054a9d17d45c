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
from lavbridge.posterior.people.unseen import Mixture, distinct_cases


def predict(
    posterior: Posterior, frame: pd.DataFrame | None, targets: str | Sequence[str] | None
) -> pd.DataFrame:
    """Columns for each target, or for each modelled variable. Named targets count as unobserved."""
    spec = posterior.spec
    names = spec.graph.observed if targets is None else _checked_targets(spec, targets)
    if isinstance(frame, pd.DataFrame) and not set(map(str, frame.columns)) & set(spec.data.names):
        raise DataError(f"The data have none of the model's variables, {listing(spec.data.names)}.")
    hidden = [
        targets is not None and bool({n, *n.split(":")} & set(names)) for n in spec.data.names
    ]
    mixture, shares = (
        Mixture(),
        {name: np.zeros(1) for name in names if name in spec.data.categories},
    )
    index = cases_for(posterior.parts[0].spec, frame, optional=spec.graph.observed).index
    for part in posterior.shares:
        cases = cases_for(part.spec, frame, optional=spec.graph.observed)
        cases = replace(cases, values=np.where(hidden, np.nan, cases.values))
        distinct, position = distinct_cases(cases)
        mean, sd, own = _averages(part, distinct, names)
        mixture.add(mean[position], sd[position] ** 2)
        shares = {name: shares[name] + own[name][position] / len(posterior.parts) for name in own}
    columns: dict[str, Any] = {}
    for name, mean, sd in zip(names, *(x.T for x in mixture.mean_and_sd()), strict=True):
        if name in shares:
            columns |= _ordinal_columns(name, spec.data.categories[name], shares[name])
        else:
            columns |= {name: mean, f"{name}_sd": sd}
    return pd.DataFrame(columns).set_axis(index)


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


def _averages(
    posterior: Posterior, cases: Cases, names: tuple[str, ...]
) -> tuple[Floats, Floats, dict[str, Floats]]:
    """The means and SDs (case, name), and each item's probabilities (case, category)."""
    spec, categories, mixture = posterior.spec, posterior.spec.data.categories, Mixture()
    nodes = [spec.graph.observed.index(name) for name in names]
    observed, present = cases.values[:, spec.data.columns(names)], modelled(spec, cases.group)
    holes = {
        j: np.flatnonzero(np.isnan(observed[:, j]))
        for j in range(len(names))
        if names[j] in categories
    }
    totals = {j: np.zeros((len(rows), len(categories[names[j]]))) for j, rows in holes.items()}
    for term in posterior.family.terms(posterior, cases, 0):
        mixture.add(term.mean[:, nodes], term.variance[:, nodes], term.weight)
        for j, rows in holes.items():
            if len(rows):
                totals[j] += term.chances(nodes[j], rows) * term.weight.take(rows, 0, mode="clip")
    found = {}
    for j, total in totals.items():
        shares = found[names[j]] = 1.0 * (observed[:, j, None] == np.arange(total.shape[1]))
        shares[holes[j]] = total / total.sum(axis=1, keepdims=True)
        shares[~present[:, nodes[j]]] = np.nan
    mean, sd = np.where(present[:, nodes], mixture.mean_and_sd(), np.nan)
    return mean, sd, found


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
