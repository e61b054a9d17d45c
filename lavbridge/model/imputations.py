"""Imputed data sets: a model for each, alike in groups, categories, parameters and priors."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from lavbridge.errors import DataError, ModelError, listing
from lavbridge.model.columns import column
from lavbridge.model.data import Data
from lavbridge.model.frames import Categories, from_frame
from lavbridge.model.layout import Layout, Variables
from lavbridge.model.options import Options
from lavbridge.model.priors import Prior
from lavbridge.model.products import check_products
from lavbridge.model.spec import Spec, assemble


def from_imputations(
    frames: Sequence[Any],
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None,
    held: Categories | None,
) -> tuple[Data, ...]:
    """Each frame's data, with the first one's order of groups and the categories seen in any."""
    if not frames:
        raise DataError("The list of imputed data sets is empty.")
    frames = [_in_order_of(frames[0], frame) for frame in frames]
    sets: list[Data] = []
    for k, frame in enumerate(frames):
        with in_imputation(k):
            sets.append(from_frame(frame, variables, options, groups, held))
            _check_alike(len(frames[0]), len(frame), sets[0], sets[k])
        groups = sets[0].group_labels
    shared = {name: _all_categories(name, frames, sets) for name in sets[0].categories}
    return tuple(
        data if data.categories == shared else from_frame(frame, variables, options, groups, shared)
        for frame, data in zip(frames, sets, strict=True)
    )


def assemble_each(
    layout: Layout, sets: Sequence[Data], by_class: Mapping[str, Prior]
) -> tuple[Spec, ...]:
    """A model for each data set, under the first one's default priors."""
    try:
        first = assemble(layout, sets[0], by_class)
    except RecursionError:
        raise ModelError(
            "A constraint, with the definitions that it uses, chains too many operations. Simplify it."
        ) from None
    check_products(first)
    specs = [first]
    for k, data in enumerate(sets[1:], 1):
        with in_imputation(k):
            specs.append(assemble(layout, data, by_class, units_from=sets[0].description))
            if differing := set(first.graph.covariates) ^ set(specs[k].graph.covariates):
                raise DataError(
                    f"The covariates ({listing(sorted(differing))}) have holes in some imputations "
                    "and none in others. Impute them in all, or pass fixed_x=False."
                )
    return tuple(specs)


def _in_order_of(first: Any, frame: Any) -> Any:
    """Results for single rows are pooled by position, so the same labels must be in the same order."""
    if not (isinstance(first, pd.DataFrame) and isinstance(frame, pd.DataFrame)):
        return frame
    wanted, own = first.index, frame.index
    if own.equals(wanted) or len(own) != len(wanted) or not (own.is_unique and wanted.is_unique):
        return frame
    order = own.get_indexer(wanted) if own.nlevels == wanted.nlevels else None
    return frame if order is None or (order < 0).any() else frame.iloc[order]


@contextmanager
def in_imputation(k: int) -> Iterator[None]:
    """Say in a DataError which imputation it concerns."""
    try:
        yield
    except DataError as error:
        raise DataError(f"Imputation {k + 1}: {error}") from None


def _check_alike(n_first: int, n: int, first: Data, data: Data) -> None:
    if n != n_first:
        raise DataError(
            f"It has {n:,} rows and the first has {n_first:,}, but a list of frames stands for "
            "imputations of the same rows. For groups, stack the frames and use group=."
        )
    if differing := sorted(first.categories.keys() ^ data.categories.keys()):
        raise DataError(
            f"It and the first disagree on whether {listing(differing)} is an ordered Categorical."
        )


def _all_categories(
    name: str, frames: Sequence[pd.DataFrame], sets: Sequence[Data]
) -> tuple[Any, ...]:
    """An order of all the values seen that agrees with each data set's own."""
    own = list(dict.fromkeys(data.categories[name] for data in sets))
    seen = {value for values in own for value in values}
    dtypes = [column(frame, name).dtype for frame in frames]
    orders = [
        *own,
        *(dtype.categories.tolist() for dtype in dtypes if getattr(dtype, "ordered", 0)),
    ]
    if all(isinstance(value, int | float) for value in seen):
        orders.append(sorted(seen))
    for order in orders:
        shared = tuple(value for value in order if value in seen)
        if all(tuple(value for value in shared if value in values) == values for values in own):
            return shared
    raise DataError(
        f"The imputations give {name!r} categories that follow no one order: "
        f"{listing(own, most=3)}. Make it the same ordered Categorical in each."
    )
