"""What a user calls for cognitive diagnosis: `cdm`, and `cdm_model` for the model before sampling."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lavbridge.api import Frames, Model
from lavbridge.fit import Fit
from lavbridge.fitting import settings_from
from lavbridge.model.cdm.build import cdm_spec


def cdm_model(
    data: Frames,
    q: Any,
    rule: str = "dina",
    hierarchy: Any = None,
    *,
    priors: Mapping[str, str] | None = None,
    missing: str = "fiml",
) -> Model:
    """A cognitive diagnosis model with its data and priors. It needs no R.

    Args:
        data: A row for each person, and a column of 0, 1 or NaN for each item. It is not changed.
            A list of such frames is taken as multiple imputations.
        q: Zeros and ones, with a row for each item and a column for each attribute. An index of
            item names is matched by name; an array, or a frame of numbered rows, by position.
        rule: "dina" (an item needs all its attributes), "dino" (any) or "lcdm" (each adds to the logit).
        hierarchy: Pairs such as `[("add", "multiply")]`, or "add -> multiply": nobody masters
            the second attribute without the first.
        priors: Prior strings by class: guess, slip, intercept, main, interaction, attribute, association.
        missing: "fiml" uses every response, and "listwise" only complete rows.
    """
    if isinstance(data, list | tuple) and data and isinstance(data[0], pd.DataFrame):
        first = cdm_model(data[0], q, rule, hierarchy, priors=priors, missing=missing)
        return first.with_data(data)
    return Model.from_spec(cdm_spec(data, q, rule, hierarchy, priors, missing))


def cdm(
    data: Frames,
    q: Any,
    rule: str = "dina",
    hierarchy: Any = None,
    *,
    priors: Mapping[str, str] | None = None,
    missing: str = "fiml",
    **sampling: Any,
) -> Fit:
    """Fit a cognitive diagnosis model. Takes the keywords of `cdm_model` and `Model.sample`."""
    settings_from(sampling, ["rule", "hierarchy", "priors", "missing"])
    return cdm_model(data, q, rule, hierarchy, priors=priors, missing=missing).sample(**sampling)
