"""Lays out continuous, single-level data for `kernels.patterns`."""

import numpy as np

from lavbridge.arrays import Bools, Floats, Ints
from lavbridge.errors import DataError
from lavbridge.kernels.patterns import Patterns, new_pattern_work
from lavbridge.model.data import Cases
from lavbridge.model.moments import reduce_rows, sort_by_pattern
from lavbridge.model.spec import Spec


def cases_of(spec: Spec) -> Cases:
    """The rows of the data, for what cannot be done without them."""
    if spec.data.cases is None:
        raise DataError("This needs the rows of the data, but the model has only their moments.")
    return spec.data.cases


def pattern_likelihood(spec: Spec, *, casewise: bool = False) -> Patterns:
    """The likelihood on the data's moments or, with `casewise`, on their rows."""
    data, graph, moments = spec.data, spec.graph, spec.data.moments
    case: Ints = np.zeros(0, dtype=np.int64)
    if casewise:
        cases = cases_of(spec)
        moments = reduce_rows(cases.values, cases.group, data.n_groups, keep_rows=True)
        case = sort_by_pattern(~np.isnan(cases.values), cases.group)[0]
    y_columns = data.columns(graph.observed)
    z = moments.root[:, [0, *(1 + data.columns(graph.covariates))]]
    observed = (
        moments.observed[:, y_columns]
        & graph.present[moments.group, graph.n_z :][:, : len(y_columns)]
    )
    return new_patterns(
        z,
        moments.root[:, 1 + y_columns],
        moments.start,
        moments.group,
        moments.count,
        observed,
        case,
    )


def new_patterns(
    z: Floats, y: Floats, start: Ints, block: Ints, count: Floats, observed: Bools, case: Ints
) -> Patterns:
    """`start`, `block`, `count` and `observed` describe each pattern; they are sorted by block."""
    p, holes, n_blocks = y.shape[1], (~observed).sum(axis=1), int(block[-1]) + 1
    cost = n_blocks * (1.5 + 0.012 * p**2 + 1e-4 * p**3) + len(y) * (0.002 * p + 1e-4 * p**2)
    cost += float(np.sum((holes > 0) * 0.05 + 0.01 * holes**2 + 3e-4 * holes * p * np.diff(start)))
    return Patterns(
        z=np.array(z, order="C"),
        y=np.array(y * np.repeat(observed, np.diff(start), axis=0), order="C"),
        case=case.astype(np.int64),
        block_start=np.searchsorted(block, np.arange(n_blocks + 1)),
        row_start=start.astype(np.int64),
        missing_start=np.concatenate([[0], np.cumsum(holes)]),
        missing=np.nonzero(~observed)[1].copy(),
        count=count.astype(float),
        work=new_pattern_work(len(y), len(count), z.shape[1], p),
        cost=cost,
    )
