"""The predictive distribution of a row's unobserved responses, given its observed ones."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats
from lavbridge.errors import DataError, ModelError, listing, suggestion
from lavbridge.model.data import label_text
from lavbridge.model.spec import Spec
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.nodes import modelled, ordinal_nodes
from lavbridge.posterior.people.averages import averages
from lavbridge.posterior.people.frames import are_numbers, cases_for, decode


def predict(
    posterior: Posterior, frame: pd.DataFrame | None, targets: str | Sequence[str] | None
) -> pd.DataFrame:
    """Columns for each target, or for each modelled variable. Named targets count as unobserved."""
    spec, observed = posterior.spec, posterior.spec.graph.observed
    names = observed if targets is None else _checked_targets(spec, targets)
    known = {*spec.data.names, *spec.data.levels}
    if isinstance(frame, pd.DataFrame) and not set(map(str, frame.columns)) & known:
        raise DataError(f"The data have none of the model's variables, {listing(spec.data.names)}.")
    cases = [cases_for(part.spec, frame, optional=observed) for part in posterior.parts]
    if targets is not None:
        hidden = [bool({n, *n.split(":")} & set(names)) for n in spec.data.names]
        cases = [replace(own, values=np.where(hidden, np.nan, own.values)) for own in cases]
    for name in sorted({f"{name}_sd" for name in names} & set(names)):
        raise ModelError(
            f"The column {name!r} would hold both that variable and the SD of {name[:-3]!r}. "
            "Predict them in separate calls with targets=, or rename the variable."
        )
    nodes = np.array([observed.index(name) for name in names])
    found = averages(posterior, cases, 0, nodes, nodes[ordinal_nodes(spec)[nodes]].tolist())
    columns: dict[str, Any] = {}
    blank = np.where(modelled(spec, cases[0].group), 0.0, np.nan)
    for name, j, mean, sd in zip(names, nodes, found.mean.T, found.sd.T, strict=True):
        if j in found.chances:
            shares = found.chances[j] + blank[:, [j]]
            columns |= _ordinal_columns(name, spec.data.categories[name], shares)
        else:
            columns |= {name: mean + blank[:, j], f"{name}_sd": sd + blank[:, j]}
    return pd.DataFrame(columns).set_axis(cases[0].index)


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
        f"{name}={label_text(category)}": shares[:, k] for k, category in enumerate(categories)
    }
