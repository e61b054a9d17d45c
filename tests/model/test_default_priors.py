import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.backends.prior import draw_directly
from lavbridge.density.values import constrain, unconstrain
from lavbridge.model.default_priors.terms import LOADINGS
from lavbridge.posterior.measures.prior_mass import log_prior_mass

FIXED = "\nx1 ~~ 0.5*x1\nx2 ~~ 0.5*x2\nx1 + x2 ~ 4*1"
GROUPS = {"group": "school", "group_equal": ["loadings", "intercepts", "residuals"]}
CURVE = "s =~ 1*x1 + x2 + x3\nx1 ~~ 1*x1\nx2 ~~ 1*x2\nx3 ~~ 1*x3"
SMALL = {
    "one factor": ("f =~ x1 + x2" + FIXED, {}),
    "a marker under causes": ("f =~ x1 + x2\nf ~ x3 + ageyr" + FIXED, {}),
    "a marker with a stated variance": ('f =~ x1 + x2\nf ~~ prior("gamma(3,3)[sd]")*f' + FIXED, {}),
    "a marker beside a stated loading": ('f =~ x1 + prior("normal(1,1)")*x2\nf ~ x3' + FIXED, {}),
    "bounded loadings": ("f =~ lower(0)*x1 + lower(0)*x2" + FIXED, {"std_lv": True}),
    "ordered slopes": ("x1 ~ a*x2 + b*x3\na > b + 1", {}),
    "latent causes": ("f =~ x1\ng =~ x2\nh =~ x3\nh ~ f + g\nx1 + x2 + x3 ~ 4*1", {}),
    "tied lags": ("f =~ x1\ng =~ x2\nh =~ x3\ng ~ a*f\nh ~ a*g\nx1 + x2 + x3 ~ 4*1", {}),
    "groups": ("f =~ x1 + x2\nx1 ~~ 0.5*x1\nx2 ~~ 0.5*x2", GROUPS),
    "growth": ("i =~ 1*x1 + 1*x2\ns =~ 70*x1 + 71*x2\nx1 ~~ 1*x1\nx2 ~~ 1*x2", {"kind": "growth"}),
    "a latent basis": (CURVE, {"kind": "growth"}),
    "a latent basis with a stated mean": (
        CURVE,
        {"kind": "growth", "priors": {"alpha": "normal(0,3)"}},
    ),
    "fixed loadings at two orders": (
        "f =~ x1\ng =~ x2\nf ~~ v*f\ng ~~ v*g\nh =~ 1*f + 1*g\nh ~ x3\nx1 + x2 ~ 4*1",
        {},
    ),
    "thresholds": ("f =~ u + sex", {"ordered": ["u", "sex"]}),
    "a probit slope": ("u ~ x1", {"ordered": ["u"]}),
}


@pytest.mark.parametrize("name", SMALL)
def test_draws_follow_the_density_and_it_has_the_mass_found(hs, name):
    """Under draws from p, the mean of q / p is 1 for any density q within p's support."""
    syntax, options = SMALL[name]
    spec = lb.Model(syntax, hs.assign(u=pd.qcut(hs.x4, 3, labels=False)), **options).spec.standard
    rng = np.random.default_rng(1)
    tape = spec.program_with(spec.defaults, informed=False).prior
    draws = draw_directly(spec, 100_000, rng)
    log_mass, mass_error = log_prior_mass(spec, draws[0], rng)
    u = unconstrain(tape, draws)
    log_p = constrain(tape, u)[1] - log_mass
    for center in np.quantile(u, [0.4, 0.5, 0.6], axis=0):
        sd = 0.3 * np.subtract(*np.quantile(u, [0.75, 0.25], axis=0))
        ratios = np.exp(stats.norm(center, sd).logpdf(u).sum(axis=1) - log_p)
        error = np.hypot(stats.sem(ratios), mass_error)
        assert error < 0.1
        assert abs(ratios.mean() - 1) < 4.5 * error


def follows(draws, distribution):
    return stats.kstest(draws, distribution.cdf).pvalue > 1e-4


def prior_draws(syntax, data, standardized=False, **options):
    return lb.Model(syntax, data, **options).sample_prior(seed=1).draws(standardized)


@pytest.mark.parametrize("options", [{}, {"std_lv": True}, {"effect_coding": True}])
def test_a_loading_times_its_factor_s_sd_is_t_in_the_indicator_s_unit(hs, options):
    draws = prior_draws("f =~ x1 + x2 + x3", hs, **options)
    scaled = draws["f=~x2"] * np.sqrt(draws.get("f~~f", 1.0)) / hs.x2.std(ddof=0)
    assert follows(scaled**2 / LOADINGS.scale**2, stats.f(1, 3))


def test_a_standardized_slope_between_factors_has_the_arcsine_prior_of_their_correlation(hs):
    draws = prior_draws("f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\ng ~ f", hs, True, std_lv=True)
    assert follows(draws["g~f"], stats.arcsine(-1, 2))
    draws = prior_draws("f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6", hs, True)
    assert follows(draws["f~~g"], stats.arcsine(-1, 2))


def test_no_group_is_the_reference(hs):
    data = hs.assign(g=np.arange(len(hs)) % 3)
    draws = prior_draws("f =~ x1 + x2 + x3", data, group="g", group_equal="loadings", std_lv=True)
    log_ratio = stats.norm(0, 2 * np.sqrt(2))
    assert follows(np.log(draws["f~~f.g2"]), log_ratio)
    assert follows(np.log(draws["f~~f.g3"] / draws["f~~f.g2"]), log_ratio)


def test_a_stated_prior_is_its_parameter_s_marginal_among_defaults(hs):
    syntax = 'f =~ x1 + prior("normal(1,.5)")*x2 + x3\nf ~~ prior("gamma(3,3)[sd]")*f\nf ~ x4'
    draws = prior_draws(syntax, hs)
    assert follows(draws["f=~x2"], stats.norm(1, 0.5))
    assert follows(np.sqrt(draws["f~~f"]), stats.gamma(3, scale=1 / 3))


def test_the_table_states_them(hs):
    table = lb.Model("f =~ x1 + x2 + x3\nf ~ ageyr\nx4 ~ f", hs).table
    texts = dict(zip(table.lhs + table.op + table.rhs, table.prior, strict=True))
    assert texts["f=~x2"] == "multi_t(3,0,1.4)[std]"
    assert texts["f~ageyr"] == "multi_t(1,0,1)[std]"
    assert texts["x4~f"] == "multi_t(2,0,3.5)[std]"
    assert texts["f~~f"] == "implied[loadings]"
    assert texts["x1~1"] == "normal(4.94,11.65)[mean]"
