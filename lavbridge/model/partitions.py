"""Reduces a Dask DataFrame to moments where its partitions lie, in one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from typing import Any

import numpy as np
import pandas as pd

from lavbridge import capacity
from lavbridge.arrays import Ints
from lavbridge.errors import DataError, listing
from lavbridge.model import frames
from lavbridge.model.data import Data, Moments
from lavbridge.model.degenerate import check_columns
from lavbridge.model.layout import Variables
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
    labels: tuple[Any, ...] = ()  # of the groups with a usable row, by first appearance
    moments: Moments | None = None


def is_partitioned(data: object) -> bool:
    """Whether this is one of Dask's frames. Dask is not imported to find out."""
    return any(kind.__module__.startswith("dask.dataframe") for kind in type(data).__mro__)


def from_partitions(
    frame: Any,
    variables: Variables,
    options: Options,
    groups: tuple[Any, ...] | None,
    held: frames.Categories | None,
) -> Data:
    """As `from_frame`, with the same checks, but without the rows."""
    from dask.dataframe.utils import make_meta

    names, empty = tuple(variables.observed), make_meta(frame)
    frames.check_frame(empty, variables)
    _refuse_needs_for_rows(list(held or frames.ordinal_names(empty, variables, options)), options)
    # The columns alone show most mistakes, before anything is read.
    _tally(empty, variables, options)
    tally = _reduced(frame, variables, options)
    frames.check_named_groups(tally.found, options)
    n_used = 0 if tally.moments is None else int(tally.moments.count.sum())
    frames.check_rows(names, tally.n_observed, tally.n_rows, n_used, options)
    assert tally.moments is not None
    sizes = np.bincount(tally.moments.group, tally.moments.count).astype(np.int64)
    position, labels = frames.group_order(tally.labels, sizes, options, groups)
    moments = merge_moments([tally.moments], [position], len(labels))
    data = Data(
        names, labels, {}, describe(moments), moments, None, n_dropped=tally.n_rows - n_used
    )
    check_columns(data)
    return data


def _reduced(frame: Any, variables: Variables, options: Options) -> _Tally:
    from dask import delayed

    used = {options.group, *variables.observed}
    used |= {part for name in variables.observed for part in name.split(":")}
    partitions = frame[[name for name in frame.columns if name in used]].to_delayed()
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
    frames.check_predictors(partition, variables, options)
    step = max(1, _CHUNK_CELLS // len(variables.observed))
    tally = _tally(partition.iloc[:step], variables, options)
    for first in range(step, len(partition), step):
        more = _tally(partition.iloc[first : first + step], variables, options)
        tally = _merged([tally, more], options)
    return tally


def _tally(frame: pd.DataFrame, variables: Variables, options: Options) -> _Tally:
    found: list[str] = []
    if options.group_label is not None:
        frame, found = frames.in_named_groups(frame, options)
    values = frames.encode(frame, variables.observed, {})
    holes = np.isnan(values)
    used = frames.rows_used(holes, options)
    counts = tuple(found), len(frame), len(frame) - holes.sum(axis=0)
    if not used.all():
        frame, values = frame[used], values[used]
    group, labels = frames.group_codes(frame, options)
    if not len(values):
        return _Tally(*counts)
    return _Tally(*counts, labels, reduce_rows(values, group, len(labels)))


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
        labels,
        moments,
    )
