"""A model's data: the rows where we have them, and always their moments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from lavbridge.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Cases:
    """The rows that the model uses, in the user's order."""

    values: Floats  # (row, variable): NaN where missing; ordinal items as codes from 0
    group: Ints
    index: pd.Index
    cluster: Ints | None = None  # numbered from 0 by first appearance, distinct across groups
    cluster_labels: pd.Index | None = None


@dataclass(frozen=True)
class Moments:
    """For each group and pattern of holes, a root of the cross-products of [1, data - center].

    Patterns are sorted by group. A root has no more rows than its pattern.
    """

    center: Floats  # (group, variable): the means of the observed cells
    root: Floats  # (root row, 1 + variable), zero where missing
    start: Ints  # (pattern + 1,): offsets into root rows
    group: Ints  # (pattern,)
    count: Floats  # (pattern,)
    observed: Bools  # (pattern, variable)


@dataclass(frozen=True)
class Description:
    """The summaries from which default priors, starting values and fixed-x moments come."""

    n: Floats  # (group,)
    n_observed: Floats  # (group, variable, variable): rows in which both are seen
    mean: Floats  # (group, variable)
    covariance: Floats  # (group, variable, variable), pairwise, with divisor n
    n_patterns: int
    category_counts: Mapping[str, Floats]  # over all groups
    n_clusters: Floats | None = None  # (group,)
    cluster_mean: Floats | None = None  # as `mean`, over the clusters' means
    cluster_covariance: Floats | None = None

    @property
    def _weights(self) -> Floats:
        counts = np.diagonal(self.n_observed, axis1=1, axis2=2)
        return counts / counts.sum(axis=0)

    @property
    def incomplete(self) -> Bools:
        """Whether each variable has a missing cell."""
        return (np.diagonal(self.n_observed, axis1=1, axis2=2) < self.n[:, None]).any(axis=0)

    @property
    def pooled_mean(self) -> Floats:
        """Each variable's mean over all groups."""
        return (self._weights * self.mean).sum(axis=0)

    @property
    def pooled_sd(self) -> Floats:
        """Each variable's standard deviation over all groups."""
        within = np.diagonal(self.covariance, axis1=1, axis2=2)
        return np.sqrt((self._weights * (within + (self.mean - self.pooled_mean) ** 2)).sum(axis=0))

    def pooled_covariance(self, columns: Ints) -> Floats:
        """Some variables' pairwise covariances over all groups."""
        shift, cells = (self.mean - self.pooled_mean)[:, columns], (..., *np.ix_(columns, columns))
        n, products = (
            self.n_observed[cells],
            self.covariance[cells] + shift[:, None] * shift[..., None],
        )
        return (n * products).sum(axis=0) / np.maximum(n.sum(axis=0), 1)

    @property
    def correlation(self) -> Floats:
        """Rough correlations within groups, for starting values."""
        within = (self.covariance * self.n_observed).sum(0) / np.maximum(self.n_observed.sum(0), 1)
        return within / np.outer(self.pooled_sd, self.pooled_sd)


@dataclass(frozen=True)
class Data:
    """The variables that a model names. `cases` is None where only moments were given."""

    names: tuple[str, ...]
    group_labels: tuple[Any, ...]
    categories: Mapping[str, tuple[Any, ...]]  # each ordinal item's values, in order
    description: Description
    moments: Moments
    cases: Cases | None
    has_means: bool = True
    n_dropped: int = 0
    # Each categorical predictor's values, the reference first. `names` has its dummies.
    levels: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    @property
    def n_groups(self) -> int:
        """The number of groups, at least one."""
        return len(self.group_labels)

    def columns(self, names: tuple[str, ...]) -> Ints:
        """The positions of the named variables."""
        position = {name: j for j, name in enumerate(self.names)}
        return np.array([position[name] for name in names], dtype=np.int64)


def label_text(label: object) -> str:
    """A group's label as R and model syntax write it, so that 1, 1.0 and "1" name one group."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
