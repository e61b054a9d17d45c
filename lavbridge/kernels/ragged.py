"""Lists of lists of integers, for kernels."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from lavbridge.arrays import Ints


class Ragged(NamedTuple):
    """List k is items[start[k] : start[k + 1]]."""

    start: Ints
    items: Ints


def ragged(lists: Iterable[Sequence[int]]) -> Ragged:
    """Pack some lists."""
    parts = [np.zeros(0, dtype=np.int64), *(np.asarray(part, dtype=np.int64) for part in lists)]
    return Ragged(np.cumsum([len(part) for part in parts]), np.concatenate(parts))
