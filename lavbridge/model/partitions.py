"""Reduces a Dask DataFrame to moments where its partitions lie, in one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lavbridge import capacity
from lavbridge.arrays import Floats, Ints
from lavbridge.errors import DataError, listing
from lavbridge.model import frames
from lavbridge.model.data import Data, Moments
from lavbridge.model.degenerate import check_columns
from lavbridge.model.dummies import parts_of, refuse_missing_levels
from lavbridge.model.layout import Variables
from lavbridge.model.missing_codes import check_codes, count_ends, ends, extremes, is_code
from lavbridge.model.moments import describe, merge_moments, reduce_rows
from lavbridge.model.options import Options

_CHUNK_CELLS = 2_000_000  # a partition is read in such pieces, so that its copies stay small
_FAN_IN = 4


@dataclass(frozen=True)
class _Tally:
    """What is known of some consecutive rows."""

    found: tuple[str, ...]  # under `group_label`, every label seen
    n_rows: int  # in the groups asked for
    n_observed: Ints  # (variable,), among those rows
    extremes: Floats  # (2, column), in the usable rows, with products taken apart
    labels: tuple[Any, ...] = ()  # of the groups with a usable row, by first appearance
    moments: Moments | None = None


def is_partitioned(data: object) -> bool:
    """Whether this is one of Dask's frames. Dask is not imported to find out."""
    return any(kind.__module__.startswith("dask.dataframe") for kind in type(data).__mro__)


def no_rows(frame: Any) -> pd.DataFrame:
    """A pandas frame with the columns and types of one of Dask's."""
    from dask.dataframe.utils import make_meta

    return make_meta(frame)


def from_each_partition[T](frame: Any, function: Callable[[pd.DataFrame], T]) -> list[T]:
    """A small result from each partition, at the cost of a pass over the data."""
    from dask import compute, delayed

    return list(compute(*map(delayed(function), frame.to_delayed())))


def from_partitions(
    frame: Any,
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None,
    held: frames.Categories | None,
) -> Data:
    """As `from_frame`, with the same checks, but without the rows."""
    names, empty = tuple(variables.observed), no_rows(frame)
    frames.check_frame(empty, variables)
    _refuse_needs_for_rows(list(held or frames.ordinal_names(empty, variables, options)), options)
    # The columns alone show most mistakes, before anything is read.
    _tally(empty, variables, options)
    tally = _reduced(frame, variables, options)
    frames.check_named_groups(tally.found, options)
    n_used = 0 if tally.moments is None else int(tally.moments.count.sum())
    frames.check_rows(names, tally.n_observed, tally.n_rows, n_used, options)
    assert tally.moments is not None
    _check_codes(frame, tally, variables, options)
    sizes = np.bincount(tally.moments.group, tally.moments.count).astype(np.int64)
    position, labels = frames.group_order(tally.labels, sizes, options, groups)
    moments = merge_moments([tally.moments], [position], len(labels))
    data = Data(
        names,
        labels,
        {},
        describe(moments),
        moments,
        None,
        n_dropped=tally.n_rows - n_used,
        levels=variables.levels,
    )
    check_columns(data)
    return data


def _narrowed(frame: Any, variables: Variables, options: Options) -> Any:
    used = {options.group, *variables.observed, *parts_of(variables.observed), *variables.levels}
    return frame[[name for name in frame.columns if name in used]]


def _check_codes(frame: Any, tally: _Tally, variables: Variables, options: Options) -> None:
    """Only a column whose least or greatest value could be a code takes a second pass."""
    empty = frames.with_checked_dummies(no_rows(frame), variables, options)
    names = frames.plain_names(empty, variables.observed)
    suspects = list(compress(names, is_code(tally.extremes).any(axis=0)))
    if suspects:
        count = partial(_count_ends, names=suspects, variables=variables, options=options)
        pieces = from_each_partition(_narrowed(frame, variables, options), count)
        merged = [ends(pd.concat(counts)) for counts in zip(*pieces, strict=True)]
        check_codes(dict(zip(suspects, merged, strict=True)), options.accept_codes)


def _count_ends(
    partition: pd.DataFrame, names: list[str], variables: Variables, options: Options
) -> list[pd.Series]:
    rows = _usable(partition, variables, options).frame
    return [count_ends(values) for values in frames.encode(rows, names, {}).T]


def _reduced(frame: Any, variables: Variables, options: Options) -> _Tally:
    from dask import delayed

    partitions = _narrowed(frame, variables, options).to_delayed()
    read = delayed(partial(_read, variables=variables, options=options))
    merge = delayed(partial(_merged, options=options))
    tallies = [read(partition) for partition in partitions]
    while len(tallies) > 1:
        tallies = [merge(list(some)) for some in batched(tallies, _FAN_IN, strict=False)]
    result: _Tally = tallies[0].compute()
    return result


def _refuse_needs_for_rows(ordinal: list[str], options: Options) -> None:
    needs = {
        f"Ordinal items ({listing(ordinal)}) need": ordinal,
        "cluster= needs": options.cluster is not None,
        "classes= needs": options.classes,
        "latent_dist= needs": options.latent_dist,
    }
    for subject in (subject for subject, present in needs.items() if present):
        raise DataError(
            f"{subject} the rows of the data, but a Dask DataFrame is reduced to moments. "
            "Pass the model's columns as a pandas DataFrame, from .compute()."
        )


def _read(partition: pd.DataFrame, variables: Variables, options: Options) -> _Tally:
    # Dask may not know that a Categorical is ordered until it has read it.
    _refuse_needs_for_rows(frames.ordinal_names(partition, variables, options), options)
    step = max(1, _CHUNK_CELLS // len(variables.observed))
    tally = _tally(partition.iloc[:step], variables, options)
    for first in range(step, len(partition), step):
        more = _tally(partition.iloc[first : first + step], variables, options)
        tally = _merged([tally, more], options)
    return tally


class _Usable(NamedTuple):
    frame: pd.DataFrame  # with the dummies
    values: Floats
    counts: tuple[tuple[str, ...], int, Ints]  # the first fields of a `_Tally`


def _usable(frame: pd.DataFrame, variables: Variables, options: Options) -> _Usable:
    found: list[str] = []
    if options.group_label is not None:
        frame, found = frames.in_named_groups(frame, options)
    frame = frames.with_checked_dummies(frame, variables, options)
    values = frames.encode(frame, variables.observed, {})
    holes = np.isnan(values)
    used = frames.rows_used(frame, holes, options)
    counts = tuple(found), len(frame), len(frame) - holes.sum(axis=0)
    if not used.all():
        frame, values = frame[used], values[used]
    refuse_missing_levels(frame, variables.levels, frames.MISSING_LEVEL_ADVICE)
    return _Usable(frame, values, counts)


def _tally(frame: pd.DataFrame, variables: Variables, options: Options) -> _Tally:
    frame, values, counts = _usable(frame, variables, options)
    names = frames.plain_names(frame, variables.observed)
    outer = extremes(values if names == variables.observed else frames.encode(frame, names, {}))
    group, labels = frames.group_codes(frame, options)
    if not len(values):
        return _Tally(*counts, outer)
    return _Tally(*counts, outer, labels, reduce_rows(values, group, len(labels)))


def _merged(tallies: Sequence[_Tally], options: Options) -> _Tally:
    labels = tuple(dict.fromkeys(label for tally in tallies for label in tally.labels))
    capacity.check("groups", len(labels), f"Column {options.group!r}")
    number = {label: g for g, label in enumerate(labels)}
    parts = [tally.moments for tally in tallies if tally.moments is not None]
    places = [np.array([number[label] for label in t.labels]) for t in tallies if t.labels]
    moments = merge_moments(parts, places, len(labels)) if parts else None
    if moments is not None:
        capacity.check("pattern_numbers", moments.root.size, "The Dask DataFrame")
    return _Tally(
        tuple(dict.fromkeys(text for tally in tallies for text in tally.found)),
        sum(tally.n_rows for tally in tallies),
        np.sum([tally.n_observed for tally in tallies], axis=0),
        extremes(np.concatenate([tally.extremes for tally in tallies])),
        labels,
        moments,
    )
