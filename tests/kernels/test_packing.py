"""Compiled code reads from a packed NamedTuple what Python reads from the plain one."""

from copy import deepcopy
from typing import Any, NamedTuple

import numba
import numpy as np
import pytest

from lavbridge.kernels.packing import packed


class Inner(NamedTuple):
    flag: Any
    table: Any


class Outer(NamedTuple):
    count: Any
    pair: Any
    scale: Any
    out: Any


def weigh(record):
    for k in range(2):
        own = record.pair[k]
        if own.flag:
            row = own.table[1]
            record.out[k] += record.count * record.scale * row[2] + own.table.size


compiled = numba.njit(weigh)
TABLE = np.arange(24).reshape(4, 6) - 5


@pytest.mark.parametrize(
    "table", [TABLE.astype(np.int16), TABLE.T / 3, TABLE[::-1, ::2], TABLE > 0]
)
@pytest.mark.parametrize("flags", [(True, np.False_), (np.True_, True)])
def test_fields_of_each_kind_and_layout(table, flags):
    pair = tuple(Inner(flag, table) for flag in flags)
    ours, theirs = (Outer(np.int64(-3), pair, -0.25, np.zeros(2)) for _ in range(2))
    compiled(packed(ours))
    weigh(theirs)
    assert ours.out.tolist() == theirs.out.tolist() and ours.out.any()


def test_a_copy_writes_to_its_own_arrays():
    original = packed(Outer(1, (Inner(True, TABLE > 0),) * 2, 1.0, np.zeros(2)))
    copy = deepcopy(original)
    compiled(copy)
    assert copy.record.out.all() and not original.record.out.any()
