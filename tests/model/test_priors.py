"""Prior strings: where they land, what they refuse, and that draws follow them."""

import contextlib

import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import lavbridge as lb
from lavbridge.backends import choose
from lavbridge.density.values import evaluate
from lavbridge.model.priors import FAMILIES, parse_prior
from tests.support.examples import HS
from tests.support.tables import priors

KNOWN = {
    "normal(1,.5)": stats.norm(1, 0.5),
    "student_t(4,-1,2)": stats.t(4, -1, 2),
    "cauchy(1,.5)": stats.cauchy(1, 0.5),
    "double_exponential(.5,2)": stats.laplace(0.5, 2),
    "lognormal(.3,.6)": stats.lognorm(0.6, scale=np.exp(0.3)),
    "gamma(2,3)": stats.gamma(2, scale=1 / 3),
    "inv_gamma(3,2)": stats.invgamma(3, scale=2),
    "exponential(2)": stats.expon(scale=0.5),
    "beta(2,5)": stats.beta(2, 5),
    "uniform(.25,3)": stats.uniform(0.25, 2.75),
}
POWERS = {"[sd]": 0.5, "[var]": 1.0, "[prec]": -1.0, "": -1.0}
SATURATED = "x1 ~~ x2 + x3 + x4\nx2 ~~ x3 + x4\nx3 ~~ x4"


@pytest.fixture(params=["direct", "nuts"])
def prior_draws(request, monkeypatch):
    """Draws from a model's prior, by each of the two routes."""
    if request.param == "nuts":
        monkeypatch.setattr(choose, "draw_directly", lambda *_: None)

    def draw(model, standardized=False):
        fit = model.sample_prior(draws=1500, seed=1, cores=1)
        assert fit.backend == request.param
        return fit.draws(standardized)

    return draw


def assert_follows(draws, cdf):
    """The shares below some quantiles are right, within Monte Carlo error."""
    uniform = cdf(np.asarray(draws)).reshape(4, -1)
    for share in (0.05, 0.3, 0.5, 0.7, 0.95):
        below = (uniform < share).astype(float)
        error = np.sqrt(share * (1 - share) / array_stats.ess(below, method="mean"))
        assert abs(below.mean() - share) < 4.5 * error


def cut(distribution, lower, upper=np.inf):
    low, high = distribution.cdf([lower, upper])
    return lambda x: (distribution.cdf(x) - low) / (high - low)


@pytest.mark.parametrize("text", KNOWN)
def test_log_densities_equal_scipy_s_with_each_jacobian(hs, text):
    x = np.array([[0.4], [0.9]])

    def density(syntax):
        return evaluate(lb.Model(syntax, hs).spec.program.prior, x)[1]

    assert density(f"x1 ~ prior('{text}')*1; x1 ~~ 1*x1") == pytest.approx(
        KNOWN[text].logpdf(x[:, 0])
    )
    for scale, power in list(POWERS.items())[: 4 if text == "gamma(2,3)" else 2]:
        expected = KNOWN[text].logpdf(x**power) + np.log(abs(power) * x ** (power - 1))
        found = density(f"x1 ~ 0*1; x1 ~~ prior('{text}{scale}')*x1")
        assert found == pytest.approx(expected[:, 0])


@pytest.mark.parametrize("scale", ["[sd]", "[var]", "[prec]"])
def test_variances_follow_each_family_on_each_scale(hs, prior_draws, scale):
    lines = [f"x{k} ~ 0*1; x{k} ~~ prior('{text}{scale}')*x{k}" for k, text in enumerate(KNOWN)]
    draws = prior_draws(lb.Model(lines, hs.assign(x0=hs.agemo)))
    for k, known in enumerate(KNOWN.values()):
        assert_follows(draws[f"x{k}~~x{k}"] ** POWERS[scale], cut(known, 0))


def test_coefficients_follow_each_family(hs, prior_draws):
    # Its own inequality keeps the Cauchy tails within a sampler's reach.
    lines = [f"id ~ b{k}*prior('{text}')*x{k}" for k, text in enumerate(KNOWN)]
    draws = prior_draws(lb.Model([*lines, "b2 > -5; b2 < 9"], hs.assign(x0=hs.agemo)))
    for k, known in enumerate(KNOWN.values()):
        assert_follows(draws[f"id~x{k}"], cut(known, -5, 9) if k == 2 else known.cdf)


@pytest.mark.parametrize(("text", "eta"), [("lkj_corr(1.5)", 1.5), ("beta(1,1)", 1.0)])
def test_each_correlation_of_an_lkj_block_has_its_known_margin(hs, prior_draws, text, eta):
    draws = prior_draws(lb.Model(SATURATED, hs, priors={"rho": text}), standardized=True)
    for name in ("x1~~x2", "x1~~x4", "x3~~x4"):
        assert_follows(draws[name], stats.beta(eta + 1, eta + 1, -1, 2).cdf)


def test_single_correlations_take_any_family(hs, prior_draws):
    lines = [
        "x1 ~~ prior('beta(2,5)')*x2",
        "x3 ~~ prior('normal(.5,.5)')*x4",
        "x5 ~~ prior('uniform(0,.5)')*x6",
    ]
    draws = prior_draws(lb.Model(lines, hs), standardized=True)
    assert_follows(draws["x1~~x2"], stats.beta(2, 5, -1, 2).cdf)
    assert_follows(draws["x3~~x4"], cut(stats.norm(0.5, 0.5), -1, 1))
    assert_follows(draws["x5~~x6"], stats.uniform(0, 0.5).cdf)


def test_a_pattern_has_the_product_of_its_priors_cut_to_positive_definite(hs, prior_draws):
    # With two cells the set is the unit disc, whose margin is the semicircle.
    draws = prior_draws(lb.Model("x1 ~~ x2 + x3", hs), standardized=True)
    assert_follows(draws["x1~~x3"], stats.semicircular.cdf)
    assert_follows(draws["x1~~x2"] ** 2 + draws["x1~~x3"] ** 2, stats.uniform.cdf)


def test_inverse_wishart(hs, prior_draws):
    model = lb.Model(HS, hs, "cfa", priors={"psi": "inv_wishart(7,2)"})
    draws = prior_draws(model)
    assert_follows(draws["speed~~speed"], stats.invgamma((7 - 2) / 2, scale=1).cdf)
    correlation = draws["visual~~speed"] / np.sqrt(draws["visual~~visual"] * draws["speed~~speed"])
    assert_follows(correlation, stats.beta(2.5, 2.5, -1, 2).cdf)


def test_thresholds_take_their_prior_on_the_first_and_on_log_gaps(hs, prior_draws):
    model = lb.Model(
        "x1 ~ x2",
        hs.assign(x1=np.digitize(hs.x1, [4, 6])),
        ordered=True,
        priors={"tau": "normal(.5,.7)"},
    )
    draws = prior_draws(model)
    assert_follows(draws["x1|t1"], stats.norm(0.5, 0.7).cdf)
    assert_follows(np.log(draws["x1|t2"] - draws["x1|t1"]), stats.norm(0.5, 0.7).cdf)


def test_ties_count_once_and_inequalities_cut(hs, prior_draws):
    syntax = "x1 ~ a*x2 + a*x3 + b*x4 + d*x5 + e*x6 + g*x7 + lower(8)*x8\nb > d\ne == a*g"
    draws = prior_draws(lb.Model(syntax, hs, priors={"beta": "normal(0,1)"}))
    assert_follows(draws["x1~x3"], stats.norm.cdf)
    assert_follows(draws["x1~x4"], lambda x: stats.norm.cdf(x) ** 2)
    assert_follows(draws["x1~x8"], stats.truncnorm(8, np.inf).cdf)
    assert np.allclose(draws["x1~x6"], draws["x1~x2"] * draws["x1~x7"])


def test_a_tied_covariance_takes_its_prior_on_its_first_cell(hs, prior_draws):
    syntax = "x1 ~~ c*x2 + 1*x1; x2 ~~ 4*x2; x3 ~~ c*x4 + 9*x3; x4 ~~ 9*x4"
    draws = prior_draws(lb.Model(syntax, hs, priors={"rho": "beta(3,2)"}))
    assert_follows(draws["x3~~x4"] / 2, stats.beta(3, 2, -1, 2).cdf)


def test_under_a_linear_equality_each_prior_counts(hs):
    model = lb.Model("x1 ~ a*x2 + b*x3\na + b == 1", hs, priors={"beta": "normal(0,1)"})
    draws = model.sample_prior(seed=1, cores=1).draws()
    assert_follows(draws["x1~x2"], stats.norm(0.5, np.sqrt(0.5)).cdf)


def test_prior_draws_ignore_the_outcomes_when_priors_are_explicit(hs):
    other = hs.assign(x1=hs.x1 * 7 + hs.x9, x5=-hs.x5)
    a, b = (
        lb.Model(HS, d, "cfa", priors=lb.dpriors()).sample_prior(draws=50, seed=2)
        for d in (hs, other)
    )
    assert a.draws().equals(b.draws()) and a.converged


@pytest.mark.parametrize(
    "terms",
    [
        "x2 + P*x3 + x4",
        "P*x3 + x4 + x2",
        "x4 + x2 + b*P*x3",
        "P*b*x3 + x2 + x4",
        "b*x3 + x2 + x4 + P*x3",
    ],
)
def test_a_prior_lands_on_its_row_and_no_other(hs, terms):
    syntax = "x1 ~ " + terms.replace("P", "prior('cauchy(0,3)')")
    found = priors(lb.Model(syntax, hs, priors={"beta": "normal(0,2)", "tau": "normal(0,1)"}))
    assert [found[f"x1~x{k}"] for k in (2, 3, 4)] == ["normal(0,2)", "cauchy(0,3)", "normal(0,2)"]


def test_classes_are_lavaan_s_matrices(hs):
    table = lb.Model(
        HS + "\ng =~ visual + textual + speed\nageyr ~ g\nx1 ~~ x2\nspeed ~ 1", hs
    ).table
    found = dict(zip(table.lhs + table.op + table.rhs, table.prior_class, strict=True))
    expected = {"g=~speed": "beta", "speed=~x8": "lambda", "ageyr~~ageyr": "psi", "x1~~x1": "theta"}
    expected |= {"ageyr~1": "nu", "speed~1": "alpha", "x1~~x2": "rho", "ageyr~g": "beta"}
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("syntax", "options", "message"),
    [
        (HS, {"priors": {"lamda": "normal(0,1)"}}, "Did you mean 'lambda'"),
        (HS, {"priors": {"nu": "normal(0)"}}, r"normal\(mu, sigma\)"),
        (HS, {"priors": {"nu": "normal(0,-1)"}}, "sigma must be positive"),
        (HS, {"priors": {"nu": "uniform(2,1)"}}, "lower must be below"),
        (HS, {"priors": {"nu": "normal(0,1)[sd]"}}, "does not suit x1~1"),
        (HS, {"priors": {"psi": "gamma(1,1)[se]"}}, r"not \[se\]"),
        (HS, {"priors": {"psi": "uniform(-2,-1)[sd]"}}, "variance is positive"),
        (HS, {"priors": {"psi": "inv_wishart(2,1)"}}, "improper"),
        (HS, {"priors": {"lambda": "lkj_corr(1)"}}, "for a covariance"),
        (HS, {"priors": "normal(0,1)"}, "must map"),
        (
            HS,
            {"priors": {"psi": "inv_wishart(5,1)"}, "group": "sex", "group_equal": "lv.variances"},
            "untied",
        ),
        ("x1 ~~ x2 + x3", {"priors": {"theta": "inv_wishart(5,1)"}}, "to be free"),
        ("f =~ prior('normal(0,1)')*x1 + x2 + x3", {}, "is fixed"),
        ("x1 ~ a*prior('normal(0,1)')*x2 + a*prior('normal(0,2)')*x3", {}, "Tied parameters"),
    ],
)
def test_bad_priors_are_named(hs, syntax, options, message):
    with pytest.raises(lb.ModelError, match=message):
        lb.Model(syntax, hs, **options)


NUMBERS = st.floats().map(repr) | st.sampled_from(["", "1", ".5", "1_0", "a", "-", "1e400"])
ALMOST = st.builds(
    "{}({}){}".format,
    st.sampled_from([*FAMILIES, "dnorm"]),
    st.lists(NUMBERS, max_size=3).map(",".join),
    st.sampled_from([*POWERS, "[", "[]"]),
)


@settings(max_examples=400)
@given(ALMOST | st.text(max_size=20))
def test_any_text_gives_a_prior_or_a_model_error(text):
    with contextlib.suppress(lb.ModelError):
        prior = parse_prior(text)
        assert parse_prior(str(prior)) == prior
