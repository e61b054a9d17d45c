"""A model on other data is the model that lavaan would have laid out for them, or an error."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.bridge import lavaan
from lavbridge.model import reuse
from tests.support.examples import HS, holzinger

ONE = "f =~ x1 + x2 + x3"
BLOCKS = f"group: Grant-White\n{ONE}\ngroup: Pasteur\nf =~ x1 + 0.5*x2 + x3"
LEVELS = "level: 1\nw =~ x1 + x2 + x3\nw ~ x4\nlevel: 2\nb =~ x1 + x2 + x3\nb ~ size"
SCHOOLS = ["Pasteur", "Grant-White"]


@pytest.fixture(scope="module")
def first():
    data = holzinger()
    room = np.arange(len(data)) // 10
    return data.assign(u=np.digitize(data.x4, [2, 3, 4]), room=room, size=np.sin(room))


@pytest.fixture(scope="module")
def second(first):
    """Fewer rows, in the opposite order, in other units, with holes in a covariate."""
    data = first[:20:-1]
    return data.assign(x1=100 * data.x1 + 7, x4=data.x4.mask(data.index % 9 == 0))


def assert_same(model, fresh):
    pd.testing.assert_frame_equal(model.table, fresh.table)
    np.testing.assert_array_equal(model.spec.data.moments.root, fresh.spec.data.moments.root)
    for ours, theirs in zip(model.spec.program.folded, fresh.spec.program.folded, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        (HS, {"std_lv": True, "priors": {"lambda": "normal(1,.5)"}}),
        (HS, {"missing": "listwise"}),
        ("x1 ~ x4 + x5 + x4:x5", {"missing": "listwise"}),
        ("x1 ~ x4 + x5\nx5 ~ 1", {"fixed_x": False}),
        (f"{ONE} + u\nf ~ x5", {"ordered": ["u"]}),
        ("u ~ x5\nu | t1 + t2 + t3", {}),
        ("u ~ x5", {"ordered": True}),
        (LEVELS, {"cluster": "room"}),
        (ONE, {"group": "school", "group_label": ["Grant-White"]}),
    ],
)
def test_it_equals_a_fresh_model(first, second, syntax, options):
    model = lb.Model(syntax, first, **options)
    assert_same(model.with_data(second), lb.Model(syntax, second, **options))
    ours, theirs = reuse.variables_of(model.spec), lavaan.variables(syntax)
    for field in ("observed", "endogenous", "latent", "thresholded", "within", "between"):
        assert set(getattr(ours, field)) == set(getattr(theirs, field)) - {""}, field


@pytest.mark.parametrize(
    ("syntax", "options"), [(BLOCKS, {}), (ONE, {"group_equal": ["loadings", "intercepts"]})]
)
def test_groups_keep_the_models_order(first, second, syntax, options):
    model = lb.Model(syntax, first, group="school", **options).with_data(second)
    assert second.school.iloc[0] != SCHOOLS[0]
    assert_same(model, lb.Model(syntax, second, group="school", group_label=SCHOOLS, **options))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[d.school == "Pasteur"], "differ in Grant-White"),
        (lambda d: d.assign(school=d.school.mask(d.index < 30, "New")), "differ in New"),
        (lambda d: d[d.u != 1], "4 categories of 'u'.*have 0, 2, 3"),
        (lambda d: d.assign(u=d.u.mask(d.index == 3, 9)), "4 categories of 'u'"),
        (lambda d: d.assign(x2=pd.Categorical(d.x2 > 6, ordered=True)), "whether x2 is ordinal"),
        (lambda d: d.drop(columns="x3"), "'x3', which is not a column"),
        (lambda d: d.assign(x2=1.0), "'x2' is constant"),
        (lambda d: None, "must be a pandas DataFrame"),
    ],
)
def test_data_that_need_another_table_are_refused(first, change, message):
    model = lb.Model(f"{ONE} + u", first, group="school", ordered=["u"])
    with pytest.raises(lb.DataError, match=message):
        model.with_data(change(first))


def test_a_model_from_moments_takes_rows_only_if_its_table_suits_them(first):
    tests = first[["x1", "x2", "x3"]]
    cov, mean = tests.cov(), tests.mean()
    with_means = lb.Model(ONE, sample_cov=cov, sample_mean=mean, sample_nobs=99)
    assert_same(with_means.with_data(first), lb.Model(ONE, first))
    with pytest.raises(lb.DataError, match="without means"):
        lb.Model(ONE, sample_cov=cov, sample_nobs=99).with_data(first)
    groups = lb.Model(ONE, sample_cov=[cov] * 2, sample_mean=[mean] * 2, sample_nobs=[99] * 2)
    with pytest.raises(lb.DataError, match="no column of them"):
        groups.with_data(first)


def test_an_item_can_keep_a_category_that_the_data_lack(first, second):
    spec = lb.Model(f"{ONE} + u", first, ordered=["u"]).spec
    [held] = reuse.with_data_sets(spec, second[second.u != 1], same_categories=True)
    assert held.data.categories == spec.data.categories
    assert held.data.description.category_counts["u"][1] == 0


def test_a_pickle_is_small_and_works_without_rpy2(first):
    model = lb.Model(HS, first)
    assert len(pickle.dumps(model)) < 60_000
    program = (
        "import pickle, sys; sys.modules['rpy2'] = None\n"
        "model, data = pickle.load(sys.stdin.buffer)\n"
        "print(model.with_data(data[:100]).spec.data.description.n, 'dask' in sys.modules)"
    )
    command, given = [sys.executable, "-c", program], pickle.dumps((model, first))
    done = subprocess.run(command, input=given, capture_output=True, check=True)
    assert done.stdout.split() == [b"[100.]", b"False"]
