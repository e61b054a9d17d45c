"""Checks that each variable of a two-level model varies at the levels that name it."""

from collections.abc import Sequence

import numpy as np

from lavbridge.errors import DataError, ModelError
from lavbridge.model.data import Cases
from lavbridge.model.layout import Variables
from lavbridge.model.options import Options


def check_items(ordinal: Sequence[str], variables: Variables, options: Options) -> None:
    """Refuse the two-level models with ordinal items for which lavaan has no sound table."""
    if options.cluster is None:
        return
    for name in ordinal:
        if name not in variables.within:
            raise ModelError(
                f"An ordinal item at level 2 alone, such as {name!r}, is not supported."
            )
        if name not in variables.between:
            raise ModelError(
                f"The ordinal item {name!r} must be named at level 2 as well. To give it no part "
                f"there, write {name} ~~ 0*{name}."
            )
        for option in ("effect_coding", "marker_int_zero"):
            if options.layout.get(option):
                raise ModelError(f"{option} is not supported with ordinal items on two levels.")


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
