"""lavaan on the same data sets, scored in the same way, with its standard errors as SDs."""

from pathlib import Path

import numpy as np
import pandas as pd

from tests.support.r import r

from .design import Design
from .scoring import positions, score, signs

SCRIPT = str(Path(__file__).with_name("standardized.R"))


def lavaan_cells(design: Design, replications: int) -> pd.DataFrame:
    """Only over the fits that converge and have standard errors, which flatters lavaan."""
    found = [_estimates(design, design.data(k)) for k in range(replications)]
    usable = [estimates for estimates in found if np.isfinite(estimates).all()]
    if not usable:
        return pd.DataFrame({"design": [design.name], "kind": "", "fits": 0})
    return score(design.quantities(), np.array(usable)).assign(design=design.name, fits=len(usable))


def _estimates(design: Design, data: pd.DataFrame) -> np.ndarray:
    keywords, quantities = design.keywords, design.quantities()
    kind = keywords.pop("kind", "sem")
    options = {
        name.replace("_", "."): tuple(value) if isinstance(value, list) else value
        for name, value in keywords.items()
    }
    if design.ordered:
        options["parameterization"] = "theta"
    table = r(
        "source(script)$value(syntax, data, kind, options)",
        script=SCRIPT,
        syntax=design.syntax,
        data=data,
        kind=kind,
        options=options,
    )
    if table is None:
        return np.full((4, len(quantities)), np.nan)
    table = pd.DataFrame(table)
    rows = zip(table["block"] - 1, table["lhs"], table["op"], table["rhs"], strict=True)
    ours = table.iloc[positions(rows, quantities)]
    estimate, se, *ends = ours[["est.std", "se", "ci.lower", "ci.upper"]].to_numpy(float).T
    sign = signs(quantities, estimate)
    return np.array([sign * estimate, se, *np.sort(sign * ends, axis=0)])
