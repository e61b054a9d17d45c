"""The data of `stan/continuous.stan`, from the native layout of the same likelihood."""

from itertools import pairwise

import numpy as np

from lavbridge.arrays import Floats
from lavbridge.backends.stan.model_data import Variables
from lavbridge.kernels.patterns import Patterns


def pattern_data(patterns: Patterns) -> Variables:
    """A root for each block, and one for each pattern that has holes."""
    x, n_z = np.hstack([patterns.z, patterns.y]), patterns.z.shape[1]
    n_holes, n_rows = np.diff(patterns.missing_start), np.diff(patterns.row_start)
    holed = n_holes > 0
    return {
        "block_count": [patterns.count[a:b].sum() for a, b in pairwise(patterns.block_start)],
        "block_root": [
            square_root(x[a:b]) for a, b in pairwise(patterns.row_start[patterns.block_start])
        ],
        "n_patterns": holed.sum(),
        "block_start": np.cumsum([0, *holed])[patterns.block_start],
        "count": patterns.count[holed],
        "hole_start": np.cumsum([0, *n_holes[holed]]),
        "holes": patterns.missing + n_z + 1,
        "root_start": np.cumsum([0, *n_rows[holed]]),
        "root": x[np.repeat(holed, n_rows)].T,
    }


def square_root(rows: Floats) -> Floats:
    """A square matrix X with X X' equal to the rows' cross-products."""
    width = rows.shape[1]
    return np.linalg.qr(np.vstack([rows, np.zeros((width, width))]), mode="r").T
