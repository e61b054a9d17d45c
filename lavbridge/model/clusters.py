"""Checks that each variable of a two-level model varies at the levels that name it."""

from collections.abc import Sequence

import numpy as np

from lavbridge.errors import DataError
from lavbridge.model.data import Cases
from lavbridge.model.layout import Variables


def settle_levels(cases: Cases, names: Sequence[str], variables: Variables) -> None:
    """Check the variables, and give a level-2 variable's value to every row of its cluster."""
    cluster, labels = cases.cluster, cases.cluster_labels
    if cluster is None or labels is None:
        return
    if len(labels) < 2:
        raise DataError(f"Column {labels.name!r} has one cluster. A two-level model needs several.")
    for name, values in zip(names, cases.values.T, strict=True):
        seen, shared = ~np.isnan(values), np.full(len(labels), np.nan)
        shared[cluster[seen]] = values[seen]
        differs = abs(values - shared[cluster]) > 1e-12 * np.nanmax(abs(values))
        if name not in variables.within:
            if differs.any():
                label = labels[cluster[differs][:1]].tolist()[0]
                raise DataError(
                    f"{name!r} is named only at level 2, but varies inside cluster {label!r}. "
                    "Give it one value for each cluster, such as its mean, or name it at level 1 too."
                )
            values[:] = shared[cluster]
        elif not differs.any() and (name in variables.endogenous or name in variables.between):
            raise DataError(
                f"{name!r} is named at level 1, but varies inside no cluster of {labels.name!r}. "
                "Name it only at level 2."
            )
