"""A Dask DataFrame gives the moments, and the errors, that the same rows give in pandas."""

from itertools import pairwise

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge import capacity
from lavbridge.model import partitions
from lavbridge.model.data import Moments

MODEL = "f =~ y1 + y2 + y3\nf ~ x + z + x:z"
ONE = "f =~ y1 + y2 + y3"
Y = ["y1", "y2", "y3"]


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
        yield


@pytest.fixture(scope="module")
def rows():
    """Sorted by y1, with a group that comes late and a column that is empty at first."""
    rng = np.random.default_rng(1)
    x, z, f = rng.standard_normal((3, 600))
    y = (f + 0.5 * x + 0.3 * x * z)[:, None] + 0.7 * rng.standard_normal((600, 3))
    frame = pd.DataFrame(y, columns=Y).assign(x=x, z=z, note="unused")
    frame = frame.sort_values("y1", ignore_index=True)
    frame["g"] = np.where(frame.index > 450, "a", rng.choice(["c", "b"], 600))
    frame[Y] = frame[Y].mask(rng.random((600, 3)) < 0.15)
    frame.loc[:120, "y3"] = np.nan
    return frame


def in_parts(frame, cuts=(0, 0, 1, 100, 100, 103, 320, 480, 600, 600)):
    pieces = [frame[a:b] for a, b in pairwise(cuts)]
    return dd.from_map(pieces.__getitem__, range(len(pieces)), meta=frame[:0])


def products(moments: Moments):
    return np.array([root.T @ root for root in np.split(moments.root, moments.start[1:-1])])


def assert_same(ours, theirs, tolerance=1e-9):
    assert (ours.group_labels, ours.n_dropped) == (theirs.group_labels, theirs.n_dropped)
    for field in ("group", "count", "observed"):
        np.testing.assert_array_equal(getattr(ours.moments, field), getattr(theirs.moments, field))
    np.testing.assert_allclose(products(ours.moments), products(theirs.moments), atol=tolerance)


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (ONE, {}),
        (MODEL, {"group": "g"}),
        (MODEL, {"group": "g", "missing": "listwise"}),
        (ONE, {"group": "g", "group_label": ["a", "c"]}),
    ],
)
def test_moments_equal_those_of_the_rows(rows, syntax, options, monkeypatch):
    monkeypatch.setattr(partitions, "_CHUNK_CELLS", 400)
    model, whole = lb.Model(syntax, in_parts(rows), **options), lb.Model(syntax, rows, **options)
    assert_same(model.spec.data, whole.spec.data)
    pd.testing.assert_frame_equal(model.table, whole.table)


def test_large_means_cost_no_precision(rows):
    far = rows.assign(**{name: rows[name] + 1e9 for name in Y})
    near = far.assign(**{name: far[name] - 1e9 for name in Y})
    ours, exact = (lb.Model(ONE, d, group="g").spec.data for d in (in_parts(far), near))
    np.testing.assert_allclose(ours.description.covariance, exact.description.covariance, atol=1e-7)
    np.testing.assert_allclose(
        ours.description.mean - 1e9, exact.description.mean, atol=np.spacing(1e9)
    )


def test_each_partition_is_read_once(rows):
    read = []

    def piece(k):
        read.append(k)
        return rows[100 * k : 100 * k + 100]

    lb.Model(MODEL, dd.from_map(piece, range(6), meta=rows[:0]), group="g")
    assert sorted(read) == list(range(6))


def test_parquet_and_with_data(rows, tmp_path):
    in_parts(rows[::-1].astype({"g": "category", "x": "Float64"})).to_parquet(tmp_path)
    model = lb.Model(MODEL, rows, group="g")
    assert_same(model.with_data(dd.read_parquet(tmp_path)).spec.data, model.spec.data)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda d: d.rename(columns={"y1": "Y1"}), {}),
        (lambda d: d.assign(f=1), {}),
        (lambda d: d.assign(y2=d.y2.mask(d.index == 333, np.inf)), {}),
        (lambda d: d.assign(x=d.x.astype(str).mask(d.index == 400, "n/a")), {}),
        (lambda d: d.assign(x=pd.Timestamp("2020")), {}),
        (lambda d: d.assign(y2=np.nan), {}),
        (lambda d: d.assign(y2=0.1), {}),
        (lambda d: d.assign(y2=1e9 + 0.1), {}),
        (lambda d: d.assign(y2=3 * d.y1 + 1), {}),
        (lambda d: d.assign(y2=d.y1 + d.x), {}),
        (lambda d: d.assign(y2=d.y2.mask(d.g == "b", 0.3)), {"group": "g"}),
        (lambda d: d.assign(y2=d.y2.where(d.y3.isna())), {"missing": "listwise"}),
        (lambda d: d[:0], {}),
        (lambda d: d.assign(g=d.g.mask(d.index == 200)), {"group": "g"}),
        (lambda d: d.assign(g=d.g.mask(d.index == 200, "lone")), {"group": "g"}),
        (lambda d: d, {"group": "G"}),
        (lambda d: d, {"group": "g", "group_label": ["a", "d"]}),
        (lambda d: d, {"group_label": ["a"]}),
        (lambda d: d.y1, {}),
    ],
)
def test_errors_are_those_of_pandas(rows, change, options):
    frame = change(rows)
    with pytest.raises(lb.LavbridgeError) as expected:
        lb.Model(MODEL, frame, **options)
    with pytest.raises(expected.type) as raised:
        lb.Model(MODEL, in_parts(frame), **options)
    assert str(raised.value) == str(expected.value)


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (ONE, {"ordered": ["y1"]}),
        (ONE, {"classes": 2}),
        (ONE, {"latent_dist": {"f": "student_t(4)"}}),
        (f"level: 1\n{ONE}\nlevel: 2\ny1 ~~ y1", {"cluster": "g"}),
    ],
)
def test_models_that_need_rows_are_refused_before_any_is_read(rows, syntax, options):
    unreadable = dd.from_map(lambda k: 1 / 0, [0], meta=rows[:0])
    with pytest.raises(lb.DataError, match="the rows of the data, but a Dask DataFrame"):
        lb.Model(syntax, unreadable, **options)


def test_too_many_patterns_are_refused(rows, monkeypatch):
    low = capacity.CEILINGS["pattern_numbers"]._replace(most=50)
    monkeypatch.setitem(capacity.CEILINGS, "pattern_numbers", low)
    with pytest.raises(lb.DataError, match="listwise"):
        lb.Model(MODEL, in_parts(rows))


def test_the_fit_is_that_of_the_rows_and_says_what_needs_them(rows):
    ours, theirs = (lb.sem(MODEL, d, seed=1, cores=1) for d in (in_parts(rows), rows))
    a, b = (fit.parameters().query("free") for fit in (ours, theirs))
    assert (abs(a["mean"] - b["mean"]) < 4.5 * np.hypot(a.mcse, b.mcse)).all()
    assert "600" in str(ours.summary())
    for result in (ours.scores, lambda: ours.impute(2), ours.compare_lavaan, ours.to_r):
        with pytest.raises(lb.LavbridgeError, match="needs the rows"):
            result()
