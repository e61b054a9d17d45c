"""The logit and partial credit links: against mirt, against brute force, and through every method."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import special

import lavbridge as lb
from lavbridge.density.likelihood import likelihood_and_mode, marginal_likelihood
from lavbridge.density.quadrature import values_at
from lavbridge.density.target import log_likelihoods, new_target
from lavbridge.density.values import constrain
from lavbridge.posterior.plots.curves import Measurement
from tests.support.chosen import fit_at
from tests.support.held import mixed_data
from tests.support.items import by_brute_force
from tests.support.r import r
from tests.support.science import posterior_means

ITEMS = ["Comfort", "Work", "Future", "Benefit"]
SCIENCE = "f =~ " + " + ".join(ITEMS)
MIRT = """
fit <- mirt::mirt(frame, 1, kind, verbose = FALSE, quadpts = 101, TOL = 1e-5)
items <- mirt::coef(fit, IRTpars = TRUE, simplify = TRUE)$items
list(items = as.vector(t(items[, grepl("^[ab]", colnames(items))])), logl = mirt::extract.mirt(fit, "logLik"))
"""


@pytest.fixture(scope="module", params=["2PL", "graded", "gpcm"])
def science(request):
    """Our model of mirt's Science data under wide priors, and mirt's fit. The 2PL has two categories."""
    frame, kind = lb.dataset("Science", "mirt")[ITEMS].astype(float), request.param
    frame = (frame > 2).astype(float) if kind == "2PL" else frame
    link, wide = (
        "gpcm" if kind == "gpcm" else "logit",
        dict.fromkeys(["lambda", "tau"], "normal(0,10)"),
    )
    model = lb.Model(SCIENCE, frame, ordered=True, std_lv=True, link=link, priors=wide)
    return model, r(MIRT, frame=frame, kind=kind)


@pytest.fixture(scope="module")
def fit(science):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stated priors that look vague")  # they are meant to
        return science[0].sample(seed=1, cores=1, chains=2)


def test_the_likelihood_equals_mirts(science):
    spec, theirs = science[0].spec, science[1]
    values, names = values_at(spec, 0 * spec.program.spread), [row.name for row in spec.rows]
    for item, (a, *b) in zip(ITEMS, np.reshape(theirs["items"], (4, -1)), strict=True):
        values[names.index(f"f=~{item}")] = a
        for k, difficulty in enumerate(b):
            values[names.index(f"{item}|t{k + 1}")] = a * difficulty
    target = new_target(spec, marginal_likelihood(spec, values))
    assert log_likelihoods(target, values)[0][0] == pytest.approx(theirs["logl"], abs=2e-3)


def test_the_posterior_lies_at_mirts_estimates(science, fit):
    """The mode does, and so do the means of every item but Future, whose loading has a long tail."""
    spec, a_and_b, draws = science[0].spec, np.reshape(science[1]["items"], (4, -1)), fit.draws()
    theirs = np.r_[a_and_b[:, 0], (a_and_b[:, :1] * a_and_b[:, 1:]).ravel()]
    mode = constrain(spec.program.prior, likelihood_and_mode(spec, np.random.default_rng(1))[1].u)[
        0
    ]
    assert (abs(mode - theirs) / draws.std()).max(skipna=False) < 0.5
    gaps = abs(draws.mean() - theirs) / draws.std()
    assert gaps[~gaps.index.str.contains("Future")].max(skipna=False) < 0.5
    assert draws["f=~Future"].mean() > draws["f=~Future"].median() > a_and_b[2, 0]
    table = fit.irt()
    gaps = np.reshape(abs(table["median"] - a_and_b.ravel()) / table["sd"], (4, -1))
    assert np.delete(gaps, 2, axis=0).max() < 0.5
    assert fit.irt("probit")["mean"][0] == pytest.approx(table["mean"][0] / 1.702)


def test_the_long_tail_is_the_true_posteriors(science, fit):
    spec = science[0].spec
    codes = spec.data.cases.values[:, spec.data.columns(tuple(ITEMS))].astype(int)
    counts = np.zeros(codes.max(axis=0) + 1)
    np.add.at(counts, tuple(codes.T), 1)
    exact, error = posterior_means(fit.draws().to_numpy(), counts, spec.link)
    table = fit.parameters().query("free")
    assert (abs(table["mean"] - exact) / np.hypot(table["mcse"], error)).max(skipna=False) < 4.5


@pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")
@pytest.mark.parametrize(
    ("link", "syntax", "factors"),
    [
        ("logit", "f =~ y1 + y2 + y3 + y4 + y5\n h =~ c\n h ~ f\n f + y2 ~ x", ["f"]),
        ("gpcm", "f =~ y1 + y2 + y3\n h =~ y3 + y4 + y5 + c\n h ~ f + x", ["f", "h"]),
    ],
    ids=["logit", "gpcm"],
)
def test_scores_predictions_and_imputations_at_fixed_parameters(link, syntax, factors):
    frame = mixed_data()
    ordered = ["y1", "y2", "y3", "y4", "y5"]
    fit = fit_at(lb.Model(syntax, frame, ordered=ordered, link=link, group="g"), repeats=400)
    spec, values = fit._posterior.spec, fit._posterior.values[0, 0]
    mean, sd = [], []
    for log_p, given, variance in by_brute_force(spec, values, factors):
        mean.append(given @ special.softmax(log_p))
        sd.append(np.sqrt((given - mean[-1][:, None]) ** 2 @ special.softmax(log_p) + variance))
    scores, draws = fit.scores(), fit.score_draws()
    for name in ("f", "h"):
        exact, spread = (np.array(x)[:, spec.graph.nodes.index(name)] for x in (mean, sd))
        np.testing.assert_allclose(scores[[name, f"{name}_sd"]].T, [exact, spread], atol=1e-4)
        z = ((draws[name].to_numpy().T - exact) / np.maximum(spread, 1e-6))[:, spread > 1e-6]
        assert abs(z.mean(axis=0)).max() < 4 / len(z) ** 0.5
        assert z.var() == pytest.approx(1, abs=4 * (2.5 / z.size) ** 0.5)
    # A hole's predictive probability is the likelihood with it filled in, over that without.
    assert spec.data.categories["y3"] == (0, 1, 2, 3)
    holes, filled = frame["y3"].isna(), []
    for code in range(4):
        spec.data.cases.values[holes, spec.data.names.index("y3")] = code
        filled.append([special.logsumexp(p) for p, _, _ in by_brute_force(spec, values, factors)])
    spec.data.cases.values[holes, spec.data.names.index("y3")] = np.nan
    exact = special.softmax(filled, axis=0).T[holes]
    np.testing.assert_allclose(fit.predict().filter(like="y3=")[holes], exact, atol=0.01)
    imputed = np.array([full["y3"][holes] for full in fit.impute(100)])
    shares = (imputed[..., None] == np.arange(4)).mean(axis=(0, 1))
    np.testing.assert_allclose(shares, exact.mean(axis=0), atol=4 * 0.5 / imputed.size**0.5)
    one = frame.iloc[[3]]
    pd.testing.assert_frame_equal(fit.scores(one), scores.iloc[[3]], atol=1e-4)


def test_replicates_look_like_the_data(fit):
    shares = fit.ppmc(lambda data: data.eq(data.max()).mean(), n_sets=100)
    assert shares["ppp"].between(0.1, 0.9).all()


def test_curves_and_standardized_loadings_follow_the_link(fit):
    spec, values, draws = fit._posterior.spec, fit._posterior.values[0, :1], fit.draws().iloc[0]
    curves, a = Measurement(spec, values, 0).curves("Work", "f"), draws["f=~Work"]
    chances = curves.response[0]
    log_odds = a * curves.x - draws["Work|t1"]
    above = chances[:, 1] if spec.link == "gpcm" else chances[:, 1:].sum(axis=1)
    np.testing.assert_allclose(np.log(above / chances[:, 0]), log_odds, atol=1e-6)
    if chances.shape[1] == 2:
        np.testing.assert_allclose(curves.information[0], a**2 * chances.prod(axis=1), rtol=1e-5)
    table = fit.parameters(standardized=True).query("rhs == 'Work'").set_index("op")
    standardized = fit.draws(standardized=True)["f=~Work"]
    assert standardized.iloc[0] == pytest.approx(a / np.sqrt(a**2 + np.pi**2 / 3))
    assert table["mean"]["~~"] == pytest.approx(1 - (standardized**2).mean())


@pytest.mark.parametrize("science", ["gpcm"], indirect=True)
def test_the_rest_of_a_fit_works_or_refuses_by_name(fit, tmp_path):
    measures = fit.fit_measures(["p_loo", "ppp"])
    assert measures["p_loo"] == pytest.approx(16, abs=3)
    assert 0.03 < measures["ppp"] < 0.3  # one factor is a little too few for these items
    assert "gpcm" in str(fit.summary())
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lb.load(tmp_path / "fit.nc").irt(), fit.irt())
    refused = [fit.compare_lavaan, fit.to_r]
    for method in [*refused, lambda: fit.simulate(1, scale="link")]:
        with pytest.raises(lb.ModelError, match='link="gpcm"'):
            method()


@pytest.mark.parametrize(
    ("syntax", "options"),
    [
        ("f =~ y1 + y2 + y3 + y4\n y1 ~~ y2", {}),
        ("f =~ y1 + y2\n h =~ y3 + y4\n k =~ y5 + y1", {"backend": "stan"}),
        ("f =~ y1 + y2 + y3", {"backend": "gibbs"}),
        ("f =~ y1 + y2 + y3", {"parameterization": "delta"}),
        ("f =~ y1 + y2 + y3", {"ordered": False}),
    ],
)
def test_what_has_no_logistic_route_never_falls_back_on_probit(syntax, options):
    with pytest.raises(lb.ModelError, match='link="logit"'):
        lb.cfa(syntax, mixed_data(), link="logit", **{"ordered": True} | options)


def test_partial_credit_steps_need_no_order():
    model = lb.Model("f =~ y1 + y2 + y3", mixed_data(), ordered=True, link="gpcm")
    draws = model.sample_prior(seed=1).draws()
    assert (draws["y3|t2"] > draws["y3|t1"]).mean() == pytest.approx(0.5, abs=0.04)
