"""What latent classes share, and the prior on their logits."""

import numpy as np
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.density.values import constrain, evaluate
from tests.support import mixtures

DATA = mixtures.factor(200, 1, 6).assign(year=np.random.default_rng(0).normal(2000, 5, 200))
FACTOR = "f =~ x1 + x2 + x3"
MEANS = {"x1~1", "x2~1", "x3~1"}
VARIANCES = {"x1~~x1", "x2~~x2", "x3~~x3", "f~~f"}


def second_class_own(syntax, data=DATA, **options):
    spec = lb.Model(syntax, data, classes=2, **options).spec
    own = [spec.rows[k] for k in spec.program.parameters if spec.rows[k].group == 2]
    return {row.name.removesuffix(".g2") for row in own if row.is_cell}


@pytest.mark.parametrize(
    ("syntax", "options", "expected"),
    [
        ("x1 ~ 1; x2 ~~ x3", {}, MEANS),
        ("u1 | t1", {}, {"u1|t1", "u1|t2"}),
        ("x1 ~ x2", {}, {"x1~1", "x1~x2"}),
        ("x1 ~ c(b, b)*x2", {}, {"x1~1"}),
        (FACTOR, {}, {"f~1"}),
        ("f =~ u1 + u2 + u3", {"ordered": True}, {"f~1"}),
        (FACTOR + "; f ~~ c(NA, NA)*f; x3 ~~ c(a, b)*x2", {}, {"f~1", "f~~f", "x2~~x3"}),
        (FACTOR, {"group_partial": ["x2~1"]}, {"f~1", "x2~1"}),
        (FACTOR, {"group_partial": sorted(MEANS)}, MEANS),
        (FACTOR + "; f ~ 0*1", {}, set()),
        (FACTOR + "; g =~ x4 + x5 + x6; h =~ 1*f + 1*g", {}, {"h~1"}),
        (FACTOR, {"group_equal": "loadings"}, MEANS | VARIANCES),
        (FACTOR, {"group_equal": []}, MEANS | VARIANCES | {"f=~x2", "f=~x3"}),
        ("group: 1\nx1 ~ 1\ngroup: 2\nx1 ~ x2", {}, {"x1~1", "x1~x2", "x1~~x1"}),
    ],
)
def test_what_differs(syntax, options, expected):
    assert second_class_own(syntax, **options) == expected


def test_a_covariate_with_holes_does_not_define_the_classes():
    holed = mixtures.with_holes(DATA, ["x1", "x2"], 0.1)
    assert second_class_own("x1 ~ x2", holed) == {"x1~1", "x1~x2"}


@pytest.fixture(scope="module")
def three():
    return lb.Model("x1 ~ 1", DATA, classes=3, class_covariates="year")


def test_every_two_classes_have_the_stated_log_odds(three):
    draws = three.sample_prior(draws=1000, seed=1).draws()
    second, third = (
        draws[f"class~1.g{c}"] + DATA.year.mean() * draws[f"class~year.g{c}"] for c in (2, 3)
    )
    for odds in (second, third, third - second):
        assert stats.kstest(odds, stats.norm(0, 2.5).cdf).pvalue > 0.001


def test_the_tape_has_that_prior(three):
    spec, logits = three.spec, three.spec.graph.logits[1:]
    point = constrain(spec.program.prior, np.zeros(len(spec.program.parameters)))[0]
    places = np.searchsorted(spec.program.parameters, logits)
    at_means, slopes = np.array([0.7, -1.1]), np.array([0.2, 0.5])
    moved = point.copy()
    moved[places] = np.column_stack([at_means - DATA.year.mean() * slopes, slopes])
    shape, sd = np.array([[1, 0.5], [0.5, 1]]), spec.priors[logits[0, 1]].arguments[1]
    expected = sum(
        np.subtract(*stats.multivariate_normal([0, 0], s**2 * shape).logpdf([x, [0, 0]]))
        for x, s in ((at_means, 2.5), (slopes, sd))
    )
    found = np.subtract(*evaluate(spec.program.prior, np.array([moved, point]))[1])
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("syntax", "options", "message"),
    [
        (FACTOR, {"class_covariates": "x1"}, "predict the classes or depend on them"),
        (FACTOR, {"priors": {"class_odds": "normal(1,1)"}}, "favours none"),
        ("group: 1\nx1 ~ 1\ngroup: 2\nx1 ~~ x2", {}, "leave out x2"),
    ],
)
def test_refusals(syntax, options, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.Model(syntax, DATA, classes=2, **options)


def test_moments_are_not_enough():
    with pytest.raises(lb.DataError, match="needs the rows"):
        lb.Model(FACTOR, sample_cov=DATA[["x1", "x2", "x3"]].cov(), sample_nobs=200, classes=2)


def test_an_incomplete_class_covariate_is_refused_unless_its_rows_are_dropped():
    data = DATA.assign(year=DATA.year.mask(DATA.index == DATA.index[0]))
    options = {"classes": 2, "class_covariates": "year"}
    with pytest.raises(lb.DataError, match="class covariate 'year' is missing in 1 row"):
        lb.Model("x1 ~ 1", data, **options)
    assert lb.Model("x1 ~ 1", data, missing="listwise", **options).spec.data.n_dropped == 1
