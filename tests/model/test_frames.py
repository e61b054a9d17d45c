"""From a user's frame to numbers."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.examples import HS
from tests.support.tables import priors, rows

ONE = "f =~ x1 + x2 + x3"


def values(frame, syntax=ONE, **options):
    return lb.Model(syntax, frame, **options).spec.data.cases.values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda d: d.rename(columns={"x1": "X1"}),
            "'x1', which is not a column.*Did you mean 'X1'",
        ),
        (
            lambda d: d.assign(x2=d.x2.astype(object).mask(d.index == 4, "n/a")),
            "'x2', row 4: 'n/a' is text",
        ),
        (lambda d: d.assign(x2=d.x2.mask(d.index == 5, -np.inf)), "'x2', row 5: -inf is infinite"),
        (lambda d: d.assign(x2=pd.Timestamp("2020")), "'x2' holds datetime"),
        (lambda d: d.assign(x2=d.x2 * 1j), "'x2' holds complex"),
        (lambda d: d.assign(x2=[[1]] * len(d)), "'x2'"),
        (lambda d: d.assign(x2=0.1), "'x2' is constant"),
        (lambda d: d.assign(x1=0), "'x1' is constant"),
        (lambda d: d.assign(x2=np.nan), "'x2' has no observed value"),
        (lambda d: d.assign(x2=5 - 2 * d.x7), "'x2' and 'x7' are duplicates"),
        (lambda d: d.assign(x9=d.x7 + d.x8), "x7, x8, x9 is a linear combination"),
        (lambda d: pd.concat([d, d.x3], axis=1), "2 columns named 'x3'"),
        (lambda d: d[:0], "0 rows"),
        (lambda d: d.to_numpy(), "must be a pandas DataFrame"),
    ],
)
def test_bad_data_are_named(hs, change, message):
    with pytest.raises(lb.DataError, match=message):
        lb.Model(HS, change(hs))


def test_a_duplicate_is_found_when_no_row_is_complete(hs):
    items = hs.filter(like="x").assign(x2=hs.x7)
    holes = np.random.default_rng(1).random(items.shape) < 0.5
    with pytest.raises(lb.DataError, match="'x2' and 'x7' are duplicates"):
        lb.Model(HS, items.mask(holes))


def test_groups_need_labels_and_variation(hs):
    with pytest.raises(lb.DataError, match=r"'grade', row 300.*missing group label"):
        lb.Model(ONE, hs, group="grade")
    with pytest.raises(lb.DataError, match="of 'id' has one usable row"):
        lb.Model(ONE, hs, group="id")
    hs["x2"] = hs.x2.mask(hs.school == "Pasteur", 3.3)
    with pytest.raises(lb.DataError, match="'x2' is constant in group 'Pasteur'"):
        lb.Model(ONE, hs, group="school")


@pytest.mark.parametrize(
    "dtype", ["int64", "Int64", "float", pd.CategoricalDtype([0, 1, 2]), object]
)
def test_groups_are_in_order_of_first_appearance(hs, dtype):
    hs = hs[1:].assign(sex=hs.sex.astype(int).astype(dtype))
    assert lb.Model(ONE, hs, group="sex").spec.data.group_labels == (2, 1)
    for labels in ([1, 2], ["1", "2"]):
        data = lb.Model(ONE, hs, group="sex", group_label=labels).spec.data
        assert data.group_labels == (1, 2)
        assert np.array_equal(data.cases.group + 1, hs.sex.astype(int))


def test_group_label_can_leave_a_group_out(hs):
    data = lb.Model(ONE, hs, group="ageyr", group_label=[14, 12]).spec.data
    assert list(data.description.n) == [(hs.ageyr == 14).sum(), (hs.ageyr == 12).sum()]
    with pytest.raises(lb.DataError, match="has 40"):
        lb.Model(ONE, hs, group="ageyr", group_label=[14, 40])


@pytest.mark.parametrize(
    ("dtype", "marker"),
    [
        ("Float64", pd.NA),
        ("Int64", pd.NA),
        (object, None),
        (object, pd.NA),
        (object, pd.NaT),
        ("category", np.nan),
        ("string", pd.NA),
        ("double[pyarrow]", None),
    ],
)
def test_every_missing_marker_counts(hs, dtype, marker):
    hs["x1"] = hs.x1.round()
    expected = values(hs.assign(x1=hs.x1.mask(hs.index == 3)))
    hs["x1"] = hs.x1.astype(dtype)
    hs.loc[3, "x1"] = marker
    assert np.array_equal(values(hs), expected, equal_nan=True)
    assert np.isnan(values(hs, ordered=[] if dtype == "string" else "x1")[3, 0])


@pytest.mark.filterwarnings("error")
def test_r_s_missing_value_becomes_a_quiet_one(hs):
    hs["x2"] = hs.x2.mask(hs.index == 3, np.uint64(0x7FF00000000007A2).view(float))
    assert np.isnan(values(hs, "x1 ~ x2 + x3") - 1).sum() == 1


def test_empty_rows_are_counted_and_listwise_drops_more(hs):
    hs.loc[:2, ["x1", "x2", "x3"]] = np.nan
    hs.loc[10, "x2"] = np.nan
    for missing, dropped in (("fiml", 3), ("ml", 3), ("ml.x", 3), ("listwise", 4)):
        data = lb.Model(ONE, hs, missing=missing).spec.data
        assert (data.n_dropped, len(data.cases.index), data.cases.index[0]) == (
            dropped,
            301 - dropped,
            3,
        )


def test_a_covariate_with_holes_is_modelled_under_default_priors(hs):
    model = lb.Model("x1 ~ grade + x2", hs, priors=lb.dpriors())
    assert model.spec.data.n_dropped == 0 and rows(model)["grade~~x2"].free
    assert priors(model)["grade~1"] != priors(model)["x1~1"] == "normal(0,32)"
    listwise = lb.Model("x1 ~ grade + x2", hs, missing="listwise")
    assert listwise.spec.graph.covariates == ("grade", "x2")


def test_an_interaction_is_the_uncentred_product(hs):
    assert np.array_equal(values(hs, "x1 ~ x2 + x3 + x2:x3")[:, 3], hs.x2 * hs.x3)


@pytest.mark.parametrize(
    "recode",
    [
        lambda high: high,
        lambda high: high.astype("boolean"),
        lambda high: high.astype(object),
        lambda high: 10.0 + 30 * high,
        lambda high: pd.Categorical(1 + high, [2, 1]),
        lambda high: pd.Categorical(np.where(high, "a", "z"), ["z", "unused", "a"], ordered=True),
    ],
)
def test_ordinal_codes_follow_the_order_of_the_values(hs, recode):
    high = hs.x1 > 5
    assert np.array_equal(values(hs.assign(x1=recode(high)), ordered="x1")[:, 0], high)


def test_which_columns_are_ordinal(hs):
    hs["x1"] = pd.cut(hs.x1, 3)
    hs["x2"], hs["ageyr"] = hs.x2 > 6, pd.Categorical(hs.ageyr, ordered=True)
    assert list(lb.Model("x1 + x2 ~ ageyr", hs).spec.data.categories) == ["x1"]
    data = lb.Model("x1 + x2 ~ ageyr + x3", hs, ordered=True).spec.data
    assert list(data.categories) == ["x1", "x2"]
    assert np.array_equal(data.cases.values[:, 2], hs.ageyr.astype(float))


def test_bad_ordinal_items_are_named(hs):
    for change, message in [
        ({"x1": hs.school}, "'x1' holds text.*pd.Categorical"),
        ({"x1": 1}, "'x1' is constant"),
        ({"x1": pd.Categorical(["a"] * 301, ["a", "b"], ordered=True)}, "'x1' is constant"),
        ({"x1": hs.id}, "'x1' has 301 different values"),
    ]:
        with pytest.raises(lb.DataError, match=message):
            lb.Model(ONE, hs.assign(**change), ordered="x1")
    with pytest.raises(lb.DataError, match=r"ordered names 'x11'.*Did you mean 'x1'"):
        lb.Model(ONE, hs, ordered=["x11"])
    with pytest.raises(lb.DataError, match=r"'school'.*is text.*unordered Categorical"):
        lb.Model("x1 ~ school", hs.assign(school=pd.Categorical(hs.school, ordered=True)))


def test_arrow_s_booleans_are_numbers(hs):
    high = hs.x2 > 6
    assert np.array_equal(values(hs.assign(x2=high.astype("bool[pyarrow]")))[:, 1], high)


def test_moments_by_group_may_come_from_groupby(hs):
    groups = hs.groupby("school")[["x1", "x2", "x3"]]
    moments = {"sample_mean": groups.mean()[::-1], "sample_nobs": groups.size()}
    model = lb.Model(ONE, sample_cov={name: part.cov() for name, part in groups}, **moments)
    assert np.array_equal(model.spec.data.description.mean, groups.mean())
