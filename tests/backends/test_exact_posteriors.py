"""Each native sampler, by each of its routes, against the exact posterior of a tiny model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.backends import choose
from tests.support import tiny
from tests.support.exact import Tiny, gamma, normal

MIXED = [[0.3], [-0.8, 0.6], [-1.5, -0.5, 0.5, 1.5]]
MODELS = {
    "continuous": tiny.continuous(),
    "default priors": tiny.default_priors(),
    "two levels": tiny.two_levels(),
    "two-level items": tiny.two_level_items(),
    "binary": tiny.items("probit", [[0.0], [-0.5], [1.8]]),
    "probit": tiny.items("probit", MIXED),
    "logit": tiny.items("logit", MIXED),
    "gpcm": tiny.items("gpcm", MIXED),
    "t factor": tiny.heavy_tails(),
    "mixture": tiny.mixture(),
    "dina": tiny.diagnosis("dina"),
    "lcdm": tiny.diagnosis("lcdm"),
}
# What each route replaces in `choose`, which otherwise goes by cost.
ROUTES = {
    "grid": {"dearest_grid": lambda _: np.inf, "_SAMPLERS": {}},
    "scores": {"_marginal": lambda *_: None, "prefers_scores": lambda _: True},
    "y*": {"_marginal": lambda *_: None, "prefers_scores": lambda _: False},
}
BOTH = ["nuts", "gibbs"]


def assert_exact(name, backend, build=lb.Model, draws=4000, **options):
    model = build(**MODELS[name].arguments, **options)
    fit = model.sample(backend, chains=2, draws=draws, seed=1, cores=1)
    MODELS[name].assert_matches(fit.draws())


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("name", ["continuous", "two levels", "two-level items", "mixture"])
def test_stated_priors(name, backend):
    assert_exact(name, backend)


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("std_lv", [False, True], ids=["marker", "std_lv"])
def test_default_priors(std_lv, backend):
    assert_exact("default priors", backend, draws=8000, std_lv=std_lv)


@pytest.mark.parametrize(
    ("name", "route"),
    [
        *((name, route) for name in ("binary", "logit", "gpcm") for route in ("grid", "scores")),
        ("probit", "grid"),
        ("probit", "y*"),
        ("t factor", "scores"),
    ],
)
def test_items_by_nuts(name, route, monkeypatch):
    for attribute, replacement in ROUTES[route].items():
        monkeypatch.setattr(choose, attribute, replacement)
    assert_exact(name, "nuts")


@pytest.mark.parametrize("name", ["binary", "probit"])
def test_items_by_gibbs(name):
    assert_exact(name, "gibbs")


@pytest.mark.parametrize("backend", BOTH)
@pytest.mark.parametrize("rule", ["dina", "lcdm"])
def test_cognitive_diagnosis(rule, backend):
    assert_exact(rule, backend, lb.cdm_model)


def test_the_check_itself_on_a_closed_form():
    """Four zeros around an unknown mean, and ten with an unknown variance."""
    model = Tiny(
        {},
        {"m": normal(5, 1), "y~~y": gamma(3, 2, power=-1)},
        lambda rows: -2 * rows["m"] ** 2 - 5 * np.log(rows["y~~y"]),
    )
    rng, index = np.random.default_rng(1), pd.Index(np.repeat([0, 1], 2000), name="chain")
    mean, variance = stats.norm(1, 5**-0.5), stats.invgamma(8, scale=2)
    draws = pd.DataFrame(
        {"m": mean.rvs(4000, random_state=rng), "y~~y": variance.rvs(4000, random_state=rng)}, index
    )
    np.testing.assert_allclose(model.exact.value.loc["m"], [mean.mean(), mean.std()], rtol=2e-3)
    model.assert_matches(draws)
    with pytest.raises(AssertionError, match="from the exact posterior"):
        model.assert_matches(draws * [1, 1.1])
    with pytest.raises(AssertionError, match="could pass"):
        model.assert_matches(draws[::40])
