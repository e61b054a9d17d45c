"""Whole fits of ordinal items: published results and awkward data."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import lavbridge as lb
from tests.support.examples import pisa
from tests.support.items import PISA_OPTIONS, PISA_SYNTAX, PISA_TABLE, responses

NATIVE = ["nuts", "gibbs"]
ONE = "f =~ y1 + y2 + y3 + y4\n"
FIVE = [-1.5, -0.5, 0.5, 1.5]
SEEDED = {"seed": 1, "cores": 1}
SHORT = SEEDED | {"chains": 1, "draws": 250}
short_run = pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")


def one_factor(thresholds, n=500, loading=1.0, mean=0.0, seed=6):
    rng = np.random.default_rng(seed)
    scores = mean + rng.standard_normal((n, 1))
    frame = responses(rng, scores, np.full((len(thresholds), 1), loading), thresholds)
    return frame.assign(x=scores[:, 0] + rng.standard_normal(n))


def assert_recovers(fit, truth, widest=0.3):
    draws = fit.draws()[list(truth)]
    assert ((draws.mean() - pd.Series(truth)) / draws.std()).abs().max(skipna=False) < 3.5
    assert draws.std().max() < widest


def named_thresholds(thresholds):
    return {
        f"y{j + 1}|t{k + 1}": cut for j, cuts in enumerate(thresholds) for k, cut in enumerate(cuts)
    }


@pytest.fixture(scope="module")
def pupils():
    return pisa()


@pytest.mark.parametrize("backend", NATIVE)
def test_pisa_items_reproduce_the_published_table(backend, pupils):
    fit = lb.cfa(
        PISA_SYNTAX, pupils, backend=backend, draws=5000, chains=1, **PISA_OPTIONS, **SEEDED
    )
    np.testing.assert_allclose(fit.draws().mean()[PISA_TABLE.index], PISA_TABLE, atol=0.015)


@pytest.mark.parametrize("backend", NATIVE)
def test_pisa_covariates_reproduce_the_published_slopes(backend, pupils):
    syntax = PISA_SYNTAX + "\n f1 ~ female + hisei + female:hisei"
    fit = lb.sem(syntax, pupils, backend=backend, draws=5000, chains=1, **PISA_OPTIONS, **SEEDED)
    slopes = fit.draws().mean()[["f1~female", "f1~hisei", "f1~female:hisei"]]
    np.testing.assert_allclose(slopes, [-0.203, 0.442, -0.202], atol=0.02)


@short_run
def test_any_coding_gives_the_same_posterior():
    frame = one_factor([[0.0], [0.3], [-0.3], [-0.5, 0.5]], n=150)
    levels = ["never", "sometimes", "always"]
    recoded = frame.assign(
        y1=frame["y1"] + 1, y2=frame["y2"] == 1, y4=np.take([10, 20, 40], frame["y4"])
    )
    labelled = frame.assign(y4=pd.Categorical.from_codes(frame["y4"], levels, ordered=True))
    expected = lb.cfa(ONE, frame, ordered=True, **SHORT).draws()
    pd.testing.assert_frame_equal(lb.cfa(ONE, recoded, ordered=True, **SHORT).draws(), expected)
    found = lb.cfa(ONE, labelled, ordered=["y1", "y2", "y3"], **SHORT).draws()
    pd.testing.assert_frame_equal(found, expected)


def test_text_and_constant_items_are_errors_that_name_them():
    frame = one_factor([[0.0]] * 4, n=50)
    with pytest.raises(lb.DataError, match=r"'y2'.*pd\.Categorical"):
        lb.Model(ONE, frame.assign(y2=np.take(["no", "yes"], frame["y2"])), ordered=True)
    with pytest.raises(lb.DataError, match="y3"):
        lb.Model(ONE, frame.assign(y3=1), ordered=True)


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_a_category_unused_in_one_group_keeps_the_codes_aligned(backend):
    thresholds = [[-1.2, -0.02, 0.02, 1.2], FIVE, FIVE, FIVE]
    frame = one_factor(thresholds, n=800).assign(g=np.repeat(["a", "b"], 400))
    frame = frame.query("not (g == 'b' and y1 == 2)")
    equal = ["loadings", "thresholds", "intercepts"]
    fit = lb.cfa(
        ONE,
        frame,
        ordered=True,
        std_lv=True,
        group="g",
        group_equal=equal,
        backend=backend,
        **SHORT,
    )
    assert_recovers(fit, named_thresholds(thresholds) | {"f~1.g2": 0.0, "y1~~y1.g2": 1.0})


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_each_threshold_belongs_to_its_item_beside_a_continuous_one(backend):
    thresholds = [[0.8], np.linspace(-1.8, 1.2, 6), [-1.0, -0.2]]
    ordered = ["y3", "y1", "y2"]
    fit = lb.cfa(
        "f =~ y2 + x + y3 + y1",
        one_factor(thresholds),
        ordered=ordered,
        std_lv=True,
        backend=backend,
        **SHORT,
    )
    assert_recovers(fit, named_thresholds(thresholds) | {"f=~x": 1.0, "x~~x": 1.0})


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_missing_responses_that_differ_by_group_lose_no_row(backend):
    frame = one_factor([[-0.5, 0.5]] * 4, n=1200).assign(g=np.repeat(["a", "b"], 600))
    frame["y1"] = frame["y1"].mask((frame["g"] == "a") & (frame["y2"] == 2))
    frame["y3"] = frame["y3"].mask((frame["g"] == "b") & (frame["y4"] == 0))
    model = lb.Model(ONE, frame, ordered=True, std_lv=True, group="g")
    assert len(model.spec.data.cases.values) == len(frame)
    truth = {"y1|t2": 0.5, "y2|t2": 0.5, "y3|t1.g2": -0.5, "y4|t1.g2": -0.5}
    assert_recovers(model.sample(backend, **SHORT), truth, widest=0.15)


def test_a_covariate_stays_continuous_under_ordered_true():
    spec = lb.Model(ONE + "f ~ x", one_factor([[0.0]] * 4, n=50), ordered=True).spec
    assert list(spec.data.categories) == ["y1", "y2", "y3", "y4"]
    assert spec.graph.covariates == ("x",)


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_without_a_factor_it_is_a_probit_regression(backend):
    frame, priors = one_factor([[0.4]], n=200), {"tau": "normal(0,2)", "beta": "normal(0,2)"}
    fit = lb.sem(
        "y1 ~ x", frame, ordered=True, priors=priors, backend=backend, **SHORT | {"draws": 2000}
    )
    slope, cut = np.mgrid[0:1.2:61j, -0.3:1:61j]
    sign, x = 2 * frame["y1"].to_numpy() - 1, frame["x"].to_numpy()
    log_likelihood = special.log_ndtr(sign * (slope[..., None] * x - cut[..., None])).sum(axis=2)
    weight = special.softmax(log_likelihood - (slope**2 + cut**2) / 8)
    table = fit.parameters().query("free")
    exact = [(weight * slope).sum(), (weight * cut).sum()]
    assert (abs(table["mean"] - exact) < 4 * table["mcse"]).all()
    assert fit.fit_measures()["p_loo"] == pytest.approx(2, abs=0.5)


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_thresholds_built_from_item_features_and_dif(backend):
    frame = one_factor([[-0.5], [0.1], [0.3], [0.9]], n=1000).assign(sex=np.arange(1000) % 2)
    shifted = one_factor([[-0.5], [0.1], [0.3 - 0.7], [0.9]], n=1000)
    frame["y3"] = frame["y3"].where(frame["sex"] == 0, shifted["y3"])
    syntax = """
        f =~ 1*y1 + 1*y2 + 1*y3 + 1*y4
        y1 | plain*t1; y2 | long*t1; y3 | abstract*t1; y4 | both*t1
        both == long + abstract - plain
        length := long - plain
        abstraction := abstract - plain
        y3 ~ sex
    """
    fit = lb.sem(syntax, frame, ordered=True, backend=backend, **SHORT)
    draws = fit.draws()
    np.testing.assert_allclose(
        draws["y4|t1"], draws[["y1|t1", "length", "abstraction"]].sum(axis=1)
    )
    assert_recovers(fit, {"length": 0.6, "abstraction": 0.8, "y3~sex": 0.7, "f~~f": 1.0})


@short_run
@pytest.mark.parametrize("backend", NATIVE)
def test_items_that_one_or_ninety_nine_percent_answer_correctly(backend):
    thresholds = [[0.0], [0.5], [-0.5], [0.2], [3.29], [-3.29]]
    frame = one_factor(thresholds, n=400)
    # Four responses say little, so the width that is checked below is these priors'.
    priors = {"lambda": "normal(0,2.5)", "tau": "normal(0,3)"}
    fit = lb.cfa(
        ONE + "f =~ y5 + y6",
        frame,
        ordered=True,
        std_lv=True,
        priors=priors,
        backend=backend,
        **SHORT,
    )
    assert fit.parameters()["ess_bulk"].min() > 25
    assert_recovers(fit, named_thresholds(thresholds), widest=1.5)
