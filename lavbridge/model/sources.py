"""What may be given as `data`: a frame, a list of imputed frames, or a Dask DataFrame."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import pandas as pd

from lavbridge.model.columns import column
from lavbridge.model.data import Data
from lavbridge.model.degenerate import check_reference_levels
from lavbridge.model.dummies import Levels, parts_of
from lavbridge.model.frames import (
    Categories,
    check_frame,
    from_frame,
    in_named_groups,
    ordinal_names,
    rows_with_levels,
)
from lavbridge.model.imputations import from_imputations, in_imputation
from lavbridge.model.layout import Variables
from lavbridge.model.nominal import Seen, Uses, candidates, found_levels, seen_in
from lavbridge.model.options import Options
from lavbridge.model.partitions import from_each_partition, from_partitions, is_partitioned, no_rows


def predictor_levels(given: Any, variables: Variables, uses: Uses, options: Options) -> Levels:
    """The levels that the usable rows show of each categorical predictor."""
    several = isinstance(given, list | tuple)
    first = no_rows(given) if is_partitioned(given) else given[0] if several and given else given
    if not isinstance(first, pd.DataFrame):
        return {}  # it is refused when it is read
    check_frame(first, variables)
    names = candidates(first, uses, ordinal_names(first, variables, options))
    if not names:
        return {}
    look = partial(_seen, names=names, variables=variables, options=options)
    if is_partitioned(given):
        used = {options.group, *names, *parts_of(variables.observed)}
        pieces = from_each_partition(given[[name for name in first if name in used]], look)
    else:
        pieces = []
        for k, frame in enumerate(given if several else [given]):
            with in_imputation(k) if several else nullcontext():
                check_frame(frame, variables)
                pieces.append(look(frame))
    by_name = dict(zip(names, zip(*pieces, strict=True), strict=True))
    return found_levels(by_name, uses, first.columns, options)


def _seen(
    frame: pd.DataFrame, names: list[str], variables: Variables, options: Options
) -> list[Seen]:
    if options.group_label is not None:
        frame = in_named_groups(frame, options)[0]
    rows = rows_with_levels(frame, variables, options)
    return [seen_in(column(frame, name)[rows]) for name in names]


def data_sets(
    given: Any,
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None = None,
    held: Categories | None = None,
) -> tuple[Data, ...]:
    """One data set, or one for each imputation. The other arguments are those of `from_frame`."""
    if isinstance(given, list | tuple):
        sets = from_imputations(given, variables, options, groups, held)
    else:
        read = from_partitions if is_partitioned(given) else from_frame
        sets = (read(given, variables, options, groups, held),)
    if "regressions" not in options.layout.get("group_equal", ()):
        for data in sets:
            check_reference_levels(data)
    return sets
