"""Every kind of index and label comes back with its type."""

import datetime as dt
import enum
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from lavbridge import LavbridgeWarning
from lavbridge.posterior.files.labels import index_from, index_record, to_json, untagged

LABELS = [
    *(
        None,
        True,
        0,
        2**70,
        1.0,
        float("inf"),
        "1",
        "",
        "größe\n\x00",
        "$",
        b"\xff",
        ("a", (1, 2.5)),
    ),
    *(dt.date(2024, 2, 29), dt.time(9, 30), dt.datetime(2024, 1, 1, 12), dt.timedelta(1, 2, 3)),
    *(pd.Timestamp("2024-01-01 00:00:00.000000001"), pd.Timestamp("2024-07-01", tz="Asia/Tokyo")),
    *(pd.Timedelta(5, "ns"), pd.Period("2024Q3"), pd.Interval(0, 1.5, "left")),
    *(Decimal("1.10"), UUID(int=7), pd.NA, pd.NaT),
]
DAYS = pd.DatetimeIndex(["2024-03-30", "2024-04-01", None])
INDEXES = [
    pd.RangeIndex(10, 0, -3, name="id"),
    pd.Index([3, 3, 2**62], name=0),
    pd.Index([1, 2**64 - 1], dtype="uint64"),
    pd.Index([0.1, np.nan], dtype="float32"),
    pd.Index([True, False]),
    pd.Index(["a", None, "NA"], name=("two", "parts")),
    pd.Index(["a", None], dtype="string"),
    pd.Index([1, None], dtype="Int32"),
    pd.Index([1, None], dtype="int64[pyarrow]"),
    pd.Index(LABELS, dtype=object, tupleize_cols=False),
    pd.Index([(1, 2), (3, 4)], tupleize_cols=False),
    DAYS,
    DAYS.as_unit("s").tz_localize("Europe/Vienna"),
    DAYS.tz_localize(dt.timezone(dt.timedelta(hours=5, minutes=30))),
    DAYS - DAYS[0],
    DAYS.to_period("M"),
    pd.interval_range(0, 3),
    pd.CategoricalIndex(["b", None, "a"], ["c", "b", "a"], ordered=True, name="c"),
    pd.CategoricalIndex(pd.cut([1, 5, 9], 2)),
    pd.MultiIndex.from_arrays([["a", "a", None], DAYS, [1, 2, 2]], names=["who", None, 3]),
]


def round_trip(value):
    return json.loads(json.dumps(to_json(value), allow_nan=False), object_hook=untagged)


@pytest.mark.parametrize("label", LABELS, ids=ascii)
def test_labels(label):
    back = round_trip(label)
    assert type(back) is type(label) and repr(back) == repr(label)


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_indexes(index):
    pd.testing.assert_index_equal(index_from(round_trip(index_record(index))), index, exact=True)


def test_numpy_scalars_keep_their_values():
    given = [np.int8(3), np.float32(0.5), np.True_, np.str_("a"), np.datetime64("2024-01-01")]
    assert round_trip(given) == given


def test_a_time_zone_without_a_name_keeps_the_instants():
    index = DAYS[:2].tz_localize("dateutil/Europe/Vienna")
    assert (index_from(round_trip(index_record(index))) == index).all()


def test_any_other_label_becomes_text_with_a_warning():
    with pytest.warns(LavbridgeWarning, match="type Arm are saved as text"):
        assert round_trip(enum.Enum("Arm", "control").control) == "Arm.control"
