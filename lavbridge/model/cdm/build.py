"""From a user's arguments to a `Spec`, without R."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.errors import DataError, ModelError
from lavbridge.model.cdm.reading import read_design
from lavbridge.model.cdm.table import PRIOR_CLASSES, description, parameter_table
from lavbridge.model.defaults import class_priors
from lavbridge.model.frames import check_frame, from_frame
from lavbridge.model.layout import Layout, Variables
from lavbridge.model.options import checked_options
from lavbridge.model.priors import Prior
from lavbridge.model.spec import Spec, assemble


def cdm_spec(
    data: Any, q: Any, rule: str, hierarchy: Any, priors: Mapping[str, str] | None, missing: str
) -> Spec:
    """Check everything, and assemble the model."""
    options = checked_options("cdm", {"missing": missing})
    by_class = class_priors(priors, known=PRIOR_CLASSES)
    _check_supports(by_class)
    frame = _as_frame(data)
    design = read_design(frame, q, rule, hierarchy)
    categories = dict.fromkeys(design.items, (0, 1))
    prepared = from_frame(frame, _variables(list(design.items)), options, held=categories)
    layout = Layout(description(design), "cdm", options, parameter_table(design), design.details())
    return assemble(layout, prepared, by_class)


def _check_supports(by_class: Mapping[str, Prior]) -> None:
    for name, prior in by_class.items():
        if name in ("guess", "slip", "main") and prior.support[1] <= 0:
            raise ModelError(f"The prior {prior} does not suit {name}, which is positive.")
    chances = {name: by_class[name] for name in ("guess", "slip") if name in by_class}
    if sum(max(prior.support[0], 0) for prior in chances.values()) >= 1:
        given = " and ".join(f"{prior} on {name}" for name, prior in chances.items())
        raise ModelError(f"Under {given}, guess + slip cannot be below 1. Allow smaller values.")


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, np.ndarray) and data.ndim == 2:
        return pd.DataFrame(data, columns=[f"item{j + 1}" for j in range(data.shape[1])])
    check_frame(data, _variables([]))
    if not len(data):
        raise DataError("The data have no rows.")
    return data.rename(columns=str)


def _variables(items: list[str]) -> Variables:
    return Variables(items, items, latent=[], operators=[], columns=[], blocks=[])
