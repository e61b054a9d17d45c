"""Lays out rows for `kernels.holes`."""

import numpy as np

from lavbridge.arrays import Ints
from lavbridge.density.patterns import new_patterns
from lavbridge.kernels.holes import Holes, new_holes
from lavbridge.kernels.patterns import Patterns


def with_extra_rows(rows: Patterns) -> tuple[Holes, Ints]:
    """Append to each pattern the zero rows that `Holes` describes. Returns where they went in too."""
    n_root, n_missing = np.diff(rows.row_start), np.diff(rows.missing_start)
    n_extra = np.minimum(n_missing, rows.count.astype(np.int64) - n_root)
    at = np.repeat(rows.row_start[1:], n_extra)
    observed = np.ones((len(n_root), rows.y.shape[1]), dtype=bool)
    observed[np.repeat(np.arange(len(n_root)), n_missing), rows.missing] = False
    block = np.repeat(np.arange(len(rows.block_start) - 1), np.diff(rows.block_start))
    z = np.insert(rows.z, at, 0.0, axis=0)
    y = np.insert(rows.y, at, 0.0, axis=0)
    start = np.cumsum([0, *(n_root + n_extra)])
    return new_holes(new_patterns(z, y, start, block, rows.count, observed, rows.case), n_extra), at
