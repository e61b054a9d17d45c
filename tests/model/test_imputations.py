"""A list of imputed frames gives one fit, which agrees with the fit to the data with holes."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.examples import holzinger
from tests.support.imputed import rubin

ONE = "f =~ x4 + x5 + x6"
MODEL = f"{ONE}\nx1 ~ b*f\ntwice := 2*b"


@pytest.fixture(scope="module")
def holes():
    """x1 and x5 are missing at random, given x4 and x6."""
    data, rng = holzinger(), np.random.default_rng(3)
    gone = rng.random((2, len(data))) < [0.2 + 0.5 * (data.x4 > 3), 0.1 + 0.4 * (data.x6 < 2)]
    return data.assign(x1=data.x1.mask(gone[0]), x5=data.x5.mask(gone[1]))


@pytest.fixture(scope="module")
def full_information(holes):
    return lb.sem(MODEL, holes, std_lv=True, seed=1, cores=1)


@pytest.fixture(scope="module")
def pooled(full_information):
    return lb.sem(MODEL, full_information.impute(30), std_lv=True, seed=1, cores=1)


def test_the_pooled_fit_agrees_with_full_information(full_information, pooled):
    a, b = (fit.parameters().query("sd > 0") for fit in (pooled, full_information))
    assert pooled.converged
    assert (abs(a["mean"] - b["mean"]) < 4.5 * np.hypot(a.mcse, b.mcse)).all()
    # A variance between m imputations has a relative standard error of sqrt(2 / (m - 1)).
    between = pd.DataFrame([fit.parameters()["mean"] for fit in pooled.imputations]).var()[a.index]
    error = np.hypot(between * np.sqrt(2 / 29), b.sd**2 * np.sqrt(2 / b.ess_tail))
    assert (abs(a.sd**2 - b.sd**2) < 4.5 * error).all()
    assert (between / a.sd**2).max() > 0.3


def test_it_follows_rubins_rules(pooled):
    each = [fit.draws() for fit in pooled.imputations]
    means, variances = (
        pd.DataFrame([f(d) for d in each]) for f in (pd.DataFrame.mean, pd.DataFrame.var)
    )
    total, df = rubin(means.to_numpy(), variances.to_numpy())
    assert (abs(pooled.draws().mean() - means.mean()) < 0.01 * np.sqrt(total)).all()
    np.testing.assert_allclose(pooled.draws().var(), total * df / (df - 2), rtol=0.015)


def test_factors_point_one_way_though_the_first_loading_changes_sign(hs):
    noise = np.random.default_rng(1).standard_normal(len(hs))
    frames = [hs.assign(weak=noise + sign * 0.3 * hs.x4) for sign in (1, -1, 1)]
    fit = lb.cfa("f =~ weak + x4 + x5 + x6", frames, std_lv=True, seed=1, cores=1)
    assert fit.converged
    assert (fit.draws()["f=~x5"] > 0).all()
    assert [part.draws()["f=~weak"].mean() > 0 for part in fit.imputations] == [True, False, True]


def test_a_seed_fixes_the_draws_and_each_imputation_has_its_own(hs):
    with pytest.warns(lb.ConvergenceWarning, match="In imputation 1"):
        a, b = (lb.cfa(ONE, [hs, hs], draws=20, seed=4, cores=1) for _ in range(2))
    pd.testing.assert_frame_equal(a.draws(), b.draws())
    assert not np.allclose(*(part.draws() for part in a.imputations))


def test_priors_groups_and_categories_are_shared(hs):
    first = hs.assign(u=np.digitize(hs.x1, [4, 6]) * 2)
    second = first.assign(u=first.u.replace(0, 1), x4=10 * first.x4)[::-1]
    second = second.reset_index(drop=True)
    options = {"group": "school", "ordered": ["u"]}
    specs = lb.Model(f"{ONE} + u", [first, second], **options).specs
    assert specs[0].priors == specs[1].priors
    assert {spec.data.group_labels for spec in specs} == {("Pasteur", "Grant-White")}
    for spec, frame in zip(specs, (first, second), strict=True):
        assert spec.data.categories == {"u": (0, 1, 2, 4)}
        np.testing.assert_array_equal(
            np.take([0, 1, 2, 4], spec.data.cases.values[:, 3].astype(int)), frame.u
        )


def test_rows_are_matched_by_label_or_else_by_position(hs):
    specs = lb.Model(ONE, [hs, hs[::-1], hs.set_axis(hs.index + 100)]).specs
    for spec in specs:
        np.testing.assert_array_equal(spec.data.cases.values, hs[["x4", "x5", "x6"]])


def test_text_categories_follow_the_categorical(hs):
    levels = ["low", "mid", "high", "top"]
    u = pd.Categorical.from_codes(np.digitize(hs.x1, [4, 5, 6]), levels, ordered=True)
    frames = [hs.assign(u=u)[u != gone][:200] for gone in ("mid", "high")]
    assert lb.Model("u ~ x4", frames).spec.data.categories == {"u": tuple(levels)}
    frames[1]["u"] = frames[1].u.cat.reorder_categories(levels[::-1])
    with pytest.raises(lb.DataError, match="no one order"):
        lb.Model("u ~ x4", frames)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[1:], "300 rows and the first has 301"),
        (lambda d: d.drop(columns="x5"), "'x5', which is not a column"),
        (lambda d: d.assign(sex=d.sex + 1), "groups of 'sex' must be 1, 2"),
        (lambda d: d.assign(x1=d.x1.mask(d.index == 0)), "holes in some imputations"),
        (lambda d: d.assign(x6=pd.Categorical(d.x6 > 2, ordered=True)), "whether x6"),
        (lambda d: "a.csv", "not str"),
    ],
)
def test_frames_that_are_not_alike_are_refused_by_number(hs, change, message):
    with pytest.raises(lb.DataError, match=f"^Imputation 3: .*{message}"):
        lb.Model(f"{ONE}\nf ~ x1", [hs, hs, change(hs)], group="sex")


def test_lists_of_none_one_and_two(hs, tmp_path):
    with pytest.raises(lb.DataError, match="empty"):
        lb.Model(ONE, [])
    model = lb.Model(ONE, [hs])
    pd.testing.assert_frame_equal(model.table, lb.Model(ONE, hs).table)
    with pytest.raises(lb.ModelError, match="one data set"):
        model.with_data((hs, hs)).export_stan(tmp_path)
