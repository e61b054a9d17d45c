"""Replicated data sets, and the data with their holes filled."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lavbridge.arrays import Floats, Ints
from lavbridge.density.patterns import cases_of
from lavbridge.errors import ModelError
from lavbridge.posterior.draws import Posterior
from lavbridge.posterior.people.frames import checked_count, data_frame
from lavbridge.posterior.people.layers import modelled, to_codes
from lavbridge.posterior.people.mixing import spaced
from lavbridge.posterior.people.unseen import (
    completions,
    covariates_of,
    replicates,
    reported_values,
)


def simulated(posterior: Posterior, draws: Ints, scale: str = "response") -> Iterator[Floats]:
    """For each draw, values (case, variable) like those of the cases, with the same holes."""
    if scale not in ("response", "link"):
        raise ModelError(f'scale must be "response" or "link", not {scale!r}.')
    spec, cases = posterior.spec, cases_of(posterior.spec)
    if scale == "link" and spec.link == "gpcm":
        raise ModelError(
            'link="gpcm" has no continuous response behind an item. Use scale="response".'
        )
    columns, values = spec.data.columns(spec.graph.observed), reported_values(posterior, draws)
    observed = cases.values[:, columns]
    redrawn = ~np.isnan(observed) & modelled(spec, cases.group)
    redrawn &= ~np.isin(spec.graph.observed, covariates_of(spec))
    sets = replicates(posterior, values, posterior.generator("simulate"))
    for draw, y in zip(values, sets, strict=True):
        new = cases.values.copy()
        y = to_codes(spec, draw, y, cases.group) if scale == "response" else y
        new[:, columns] = np.where(redrawn, y, observed)
        yield new


def imputed(posterior: Posterior, draws: Ints) -> Iterator[Floats]:
    """For each draw, the cases' values (case, variable) with the holes drawn given the rest."""
    spec, cases = posterior.spec, cases_of(posterior.spec)
    columns, values = spec.data.columns(spec.graph.observed), reported_values(posterior, draws)
    observed = cases.values[:, columns]
    holes = np.isnan(observed) & modelled(spec, cases.group)
    sets = completions(posterior, values, posterior.generator("impute"))
    for draw, y in zip(values, sets, strict=True):
        new = cases.values.copy()
        new[:, columns] = np.where(holes, to_codes(spec, draw, y, cases.group), observed)
        yield new


def simulate(posterior: Posterior, n_sets: int, scale: str) -> list[pd.DataFrame]:
    """Frames like the data, from evenly spaced draws."""
    sets = simulated(posterior, spaced(posterior, checked_count("n_sets", n_sets)), scale)
    return [data_frame(posterior.spec, values, coded=scale == "response") for values in sets]


def impute(posterior: Posterior, m: int) -> list[pd.DataFrame]:
    """Completed copies of the data, from evenly spaced draws."""
    draws = spaced(posterior, checked_count("m", m, posterior.values[..., 0].size))
    return [data_frame(posterior.spec, values) for values in imputed(posterior, draws)]
