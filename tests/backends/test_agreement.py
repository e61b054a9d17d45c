"""Gibbs and NUTS as users run them, against each other."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends import choose
from lavbridge.backends.metric import longest_gaps
from lavbridge.density.likelihood import likelihood_and_mode
from tests.support.agreement import assert_same_posterior
from tests.support.examples import bfi
from tests.support.generated import generate


@pytest.mark.parametrize("seed", range(10, 13))
def test_generated_models(seed):
    model = generate(seed).model()
    assert_same_posterior(model.sample("gibbs", seed=1), model.sample("nuts", seed=2))


@pytest.fixture(scope="module")
def items():
    """Items with 2, 3 and 6 categories and holes, beside a continuous one, in two groups."""
    data = bfi().head(400)
    data = data.assign(N1=(data.N1 > 2).where(data.N1.notna()).astype(float), N2=(data.N2 - 1) // 2)
    data.loc[::9, "N3"] = np.nan
    options = {
        "ordered": ["N1", "N2", "N3"],
        "group": "gender",
        "group_equal": ["loadings", "thresholds"],
    }
    return "f =~ N4 + N1 + N2 + N3\nf ~ age\nN1 ~~ 1*N1\nN2 ~~ 1*N2", data, options


@pytest.mark.parametrize("backend", ["gibbs", "nuts"])
def test_drawn_responses_agree_with_quadrature(items, backend, monkeypatch):
    model = lb.Model(items[0], items[1], **items[2])
    monkeypatch.setattr(choose, "dearest_grid", lambda *_: np.inf)
    by_quadrature = model.sample("nuts", seed=1)
    monkeypatch.setattr(choose, "likelihood_and_mode", lambda *_: None)
    assert_same_posterior(model.sample(backend, seed=2), by_quadrature)


def test_held_scores_agree_with_quadrature_on_binary_items(monkeypatch):
    """Two factors and a covariate, with holes, a direct effect and an item that few endorse."""
    data = bfi().head(250)
    items = data[["N1", "N2", "N3", "C1", "C2", "C3"]]
    frame = (items > [2, 3, 5, 4, 4, 4]).astype(float).where(items.notna()).assign(x=data.gender)
    syntax = "f =~ N1 + N2 + N3\ng =~ C1 + C2 + C3\nf + C1 ~ x"
    priors = {"lambda": "normal(1,.5)"}
    model = lb.Model(syntax, frame, ordered=list(items), std_lv=True, priors=priors)
    assert choose.prefers_scores(model.spec)
    monkeypatch.setattr(choose, "dearest_grid", lambda *_: np.inf)
    by_quadrature = model.sample("nuts", seed=1)
    monkeypatch.setattr(choose, "likelihood_and_mode", lambda *_: None)
    assert_same_posterior(model.sample("nuts", seed=2), by_quadrature)


def test_a_residual_correlation_is_the_factor_that_it_stands_for():
    """Two items alone: their latent correlation is known from a grid over the exact likelihood."""
    from scipy import stats

    data = pd.DataFrame(
        [(0, 0)] * 14 + [(0, 1)] * 5 + [(1, 0)] * 6 + [(1, 1)] * 15, columns=["a", "b"]
    )
    model = lb.Model("a ~~ b\na | 0*t1\nb | 0*t1", data, ordered=True, priors={"rho": "beta(2,2)"})
    r = np.linspace(-0.999, 0.999, 2000)
    same = 0.5 + np.arcsin(r) / np.pi
    weight = same**29 * (1 - same) ** 11 * stats.beta(2, 2).pdf((r + 1) / 2)
    for backend in ("gibbs", "nuts"):
        row = model.sample(backend, seed=1).parameters().query("lhs == 'a' and rhs == 'b'").iloc[0]
        assert abs(row["mean"] - np.average(r, weights=weight)) < 4 * row["mcse"]


def test_many_groups_agree_although_nuts_skips_the_gaps_in_their_metric():
    data = bfi().head(2400).assign(g=np.arange(2400) % 20)
    model = lb.Model("f =~ N1 + N2 + N3 + N4", data.dropna(), group="g", group_equal="loadings")
    root = likelihood_and_mode(model.spec.standard, np.random.default_rng(1))[1].root
    assert np.ptp(longest_gaps(root), axis=1).sum() > 0.7 * np.tril(np.ones_like(root)).sum()
    assert_same_posterior(model.sample("nuts", seed=1), model.sample("gibbs", seed=2))
