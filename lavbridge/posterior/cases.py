"""The data's independent units, or cases: rows or, with two levels, clusters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Ints
from lavbridge.density.patterns import cases_of
from lavbridge.model.data import Cases
from lavbridge.model.graph import recentred
from lavbridge.model.moments import describe, reduce_rows, with_clusters
from lavbridge.model.spec import Spec


def first_rows(cases: Cases) -> Ints:
    """The position of each cluster's first row."""
    assert cases.cluster is not None
    return np.unique(cases.cluster, return_index=True)[1]


def take(cases: Cases, rows: Ints) -> Cases:
    """Some of the rows, with their clusters renumbered."""
    cluster = labels = None
    if cases.cluster is not None and cases.cluster_labels is not None:
        cluster, kept = pd.factorize(cases.cluster[rows])
        labels = cases.cluster_labels[kept]
    return Cases(cases.values[rows], cases.group[rows], cases.index[rows], cluster, labels)


def equal_rows(cases: Cases) -> tuple[Ints, Ints]:
    """One of each set of equal rows, and where each row is among those. Clusters stay whole."""
    if cases.cluster is not None:
        return np.arange(len(cases.values)), np.arange(len(cases.values))
    rows = np.column_stack([cases.group, np.nan_to_num(cases.values, nan=np.inf)])
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    return np.unique(whole, return_index=True, return_inverse=True)[1:]


def case_of_row(spec: Spec) -> Ints:
    """The number of each row's case."""
    cases = cases_of(spec)
    return np.arange(len(cases.group)) if cases.cluster is None else cases.cluster


def case_groups(spec: Spec) -> Ints:
    """The group of each case."""
    cases = cases_of(spec)
    return cases.group if cases.cluster is None else cases.group[first_rows(cases)]


def case_labels(spec: Spec) -> pd.Index:
    """The user's index, or the clusters' labels: with their groups' where labels recur."""
    cases = cases_of(spec)
    if cases.cluster_labels is None:
        return cases.index
    if cases.cluster_labels.is_unique:
        return cases.cluster_labels
    groups = pd.Index(spec.data.group_labels, name=spec.layout.options.group)[case_groups(spec)]
    return pd.MultiIndex.from_arrays([groups, cases.cluster_labels])


def row_dimension(spec: Spec) -> tuple[str, Any]:
    """The name and labels of the rows' dimension in ArviZ."""
    return _dimension(spec, "row", cases_of(spec).index)


def case_dimension(spec: Spec) -> tuple[str, Any]:
    """The same for the cases."""
    return _dimension(spec, "row" if spec.graph.n_levels == 1 else "cluster", case_labels(spec))


def _dimension(spec: Spec, name: str, labels: pd.Index) -> tuple[str, Any]:
    """xarray cannot align labels that repeat, or write tuples, or share a name with a variable."""
    while name in spec.data.names:
        name += "_"
    if not labels.is_unique:
        return name, np.arange(len(labels))
    if isinstance(labels, pd.MultiIndex):
        return name, np.array([", ".join(map(str, label)) for label in labels])
    return name, labels.to_numpy()


def distinct_cases(spec: Spec) -> tuple[Ints, Ints]:
    """One case of each response pattern, and every case's place among these."""
    cases = cases_of(spec)
    if cases.cluster is not None or not spec.data.categories:
        every = np.arange(case_of_row(spec).max() + 1)
        return every, every
    return equal_rows(cases)


def in_parts(spec: Spec, chosen: Ints, size: int) -> Iterator[tuple[slice, Spec, Ints]]:
    """The model on `size` of the chosen cases at a time, with the number that each has there.

    A part borrows a case from every group, because likelihoods expect none to be empty.
    """
    if case_of_row(spec).max() < size:
        yield slice(None), spec, chosen
        return
    owner, borrowed = case_of_row(spec), np.unique(case_groups(spec), return_index=True)[1]
    for start in range(0, len(chosen), size):
        part = slice(start, start + size)
        kept = np.union1d(chosen[part], borrowed)
        rows = np.flatnonzero(np.isin(owner, kept))
        yield part, _on_rows(spec, rows), np.searchsorted(kept, chosen[part])


def _on_rows(spec: Spec, rows: Ints) -> Spec:
    cases, data = take(cases_of(spec), rows), spec.data
    moments = reduce_rows(cases.values, cases.group, data.n_groups)
    description = describe(moments, data.description.category_counts)
    if cases.cluster is not None:
        description = with_clusters(description, cases)
    data = replace(data, description=description, moments=moments, cases=cases)
    # The graph holds the means on which the data are centred.
    return replace(spec, data=data, graph=recentred(spec.graph, data))
