"""Names for the array types used in annotations, and a way to take a long array in parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]


def batches(x: NDArray[Any], cells_each: int, cells: int = 2**20) -> list[NDArray[Any]]:
    """Split the first axis so that a batch needs about `cells` numbers, at `cells_each` for an entry."""
    size = max(1, cells // cells_each)
    return np.split(x, range(size, len(x), size))
