"""Populations against lavaan's, and true values against closed forms."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.planning import study
from lavbridge.planning.truth import true_values
from tests.support.r import r

FACTOR = "f =~ .8*a + .6*b + .4*c + .5*d\n"
MEASURED = "f =~ a + b + c + d\n"
CUTS = "a | -.5*t1 + .5*t2\nb | .3*t1\nc | 0*t1\nd | 0*t1\n"


def truth(population, analysis, cluster_size=None, kind="sem", **options):
    source, size = study._population(population, [(100,)], cluster_size, options)
    spec = study._analysis(analysis, kind, source, size, options)
    found = true_values(spec, source)
    return {spec.rows[k].name: found.reported[k] for k in spec.reported}, found.note


def test_values_that_are_not_given_are_those_of_lavaans_simulator():
    syntax = "f =~ .6*a + b + start(2)*c\ng =~ d + l*e + .5*e + l*h\nf ~ .5*x\nb ~ 3*1\na | -.5*t1 + 1*t2"
    theirs = r(
        "{ d <- suppressWarnings(lavaan::simulateData(m, sample.nobs = 50000, seed = 1))"
        "; d <- d[sort(names(d))]; c(colMeans(d), cov(d)) }",
        m=syntax,
    )
    frame = study._population(syntax, [(2,)], None, {})[0].simulate(
        [50_000], 1, np.random.default_rng(1)
    )
    frame = frame.sort_index(axis=1)
    ours = np.concatenate([frame.mean(), frame.cov().to_numpy().ravel()])
    assert ours == pytest.approx(np.array(theirs), abs=0.04, rel=0.03)


@pytest.mark.parametrize(
    ("population", "analysis", "options", "expected"),
    [
        (FACTOR, MEASURED, {"std_lv": True}, {"f=~a": 0.8, "a~~a": 1, "a~1": 0}),
        (FACTOR, MEASURED, {}, {"f=~b": 0.75, "f~~f": 0.64}),
        (FACTOR, "other =~ b + a + c", {}, {"other=~a": 0.8 / 0.6, "other~~other": 0.36}),
        (FACTOR, MEASURED, {"effect_coding": "loadings"}, {"f=~a": 0.8 / 0.575, "f~~f": 0.575**2}),
        (FACTOR + "f ~ .5*x", MEASURED, {"std_lv": True}, {"f=~a": 0.8 * 1.25**0.5}),
        (FACTOR + "f ~ 2*1", MEASURED, {}, {"a~1": 1.6, "b~1": 1.2}),
        (
            FACTOR + "f ~ .5*x\ny ~ .3*f",
            MEASURED + "f ~ p*x\ny ~ q*f + x\npq := p*q",
            {},
            {"f~x": 0.4, "y~f": 0.375, "y~x": 0, "pq": 0.15},
        ),
        (FACTOR + CUTS, MEASURED, {"std_lv": True}, {"f=~a": 0.8 / 0.6, "a|t2": 0.5 / 0.6}),
        (
            FACTOR + CUTS,
            MEASURED,
            {"std_lv": True, "parameterization": "delta"},
            {"f=~a": 0.8, "a|t2": 0.5},
        ),
        (FACTOR + CUTS + "a ~~ 1*a", MEASURED, {"std_lv": True}, {"f=~a": 0.8, "f=~b": 0.75}),
        (FACTOR + CUTS + "f ~ 1*1", MEASURED, {"link": "logit"}, {"f=~b": 0.75, "b|t1": -0.3}),
        (
            FACTOR + "f ~ c(0, .5)*1\nf ~~ c(1, 2)*f",
            MEASURED,
            {"group_equal": ["loadings", "intercepts"]},
            {"f~1.g2": 0.4, "f~~f.g2": 1.28, "f=~b.g2": 0.75},
        ),
        (
            f"level: 1\n{FACTOR}f ~ .5*x\nlevel: 2\ng =~ .5*a + .5*b + .25*c + .5*d\ng ~ .4*w",
            f"level: 1\n{MEASURED}f ~ x\nlevel: 2\nh =~ a + b + c + d\nh ~ w",
            {"cluster_size": 5},
            {"f~x": 0.4, "h=~c.l2": 0.5, "h~w.l2": 0.2, "h~~h.l2": 0.25},
        ),
    ],
)
def test_truth_is_on_the_analysis_models_scale(population, analysis, options, expected):
    found, note = truth(population, analysis, **options)
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert "cannot reproduce" not in note and not np.isnan(list(found.values())).any()


def test_an_omitted_confounder_moves_the_truth_and_says_so():
    found, note = truth("y ~ .3*x + .4*z\nx ~~ .5*z\nx ~ 10*1", "y ~ x")
    assert found == pytest.approx({"y~x": 0.5, "y~~y": 1.12, "y~1": -2}) and "y~x" in note


def test_a_misspecified_analysis_is_held_to_the_populations_rows_in_its_own_units():
    found, note = truth(FACTOR + "c ~~ .3*d", "f =~ a + b + k*c + k*d")
    assert "cannot reproduce" in note and np.isnan(found["f=~c"])
    assert (found["f=~b"], found["f~~f"]) == pytest.approx((0.75, 0.64))


@pytest.mark.parametrize(
    ("population", "analysis", "options"),
    [
        (FACTOR + CUTS, MEASURED, {"ordered": False}),
        (FACTOR + "c ~~ .3*d", "other =~ a + b + c + d", {}),
        (FACTOR + "c ~~ .3*d", MEASURED, {"effect_coding": "loadings"}),
        (FACTOR + "c ~~ .3*d\nf ~ .5*x", MEASURED, {"std_lv": True}),
        (FACTOR, "other =~ a + b", {}),
        (f"level: 1\n{FACTOR}level: 2\ng =~ a + b + c + d", MEASURED, {"cluster_size": 5}),
    ],
)
def test_truth_is_absent_where_the_scales_cannot_be_matched(population, analysis, options):
    found, note = truth(population, analysis, **options)
    assert note and np.isnan([x for name, x in found.items() if "=~" in name]).all()


@pytest.mark.parametrize(
    ("population", "keywords", "message"),
    [
        ("y ~ .3*x + .2*x:z", {}, "product"),
        ("y ~ a*x\na > 0", {}, "constraint"),
        ("y ~ 2*x\ny | 0*t1", {}, "no room"),
        ("y ~ .3*x\ny | 1*t1 + 0*t2", {}, "cannot satisfy"),
        ("y ~ .3*x\ny ~~ -1*y", {}, "covariance matrix"),
        ("y ~ .3*x\nx | 0*t1", {}, "use groups"),
        ("y ~ .3*z", {}, "names 'x'"),
        ("y ~ .3*x", {"ordered": ["y"]}, "no thresholds"),
        ("y ~ .3*x", {"group": "sex"}, "one group"),
        ("y ~ c(.3, .2)*x", {"n": [(9, 9, 9)]}, "2 groups"),
        ("y ~ .3*x", {"n": []}, "sample sizes"),
        ("y ~ .3*x", {"cluster_size": 5}, "level:"),
        ("y ~ .3*x", {"classes": 2}, "does not take classes"),
        ("y ~ .3*x", {"truth": {"y~z": 1}}, "Did you mean"),
        ("y ~ .3*x", {"prob": 95}, "prob"),
    ],
)
def test_what_cannot_be_simulated_is_refused(population, keywords, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.power(population, "y ~ x", **{"n": 50} | keywords)
