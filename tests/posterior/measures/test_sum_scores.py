"""The items of omega's sum, and its direction."""

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from tests.support.chosen import fit_at
from tests.support.examples import HS
from tests.support.measures import short_fit
from tests.support.r import r

LOADINGS = {f"{f}=~x{3 * i + j}": 0.8 for i, f in enumerate("abc") for j in (1, 2, 3)}
THREE = "a =~ x1 + x2 + x3\n b =~ x4 + x5 + x6\n c =~ x7 + x8 + x9\n"


@pytest.mark.filterwarnings("ignore::lavbridge.IdentificationWarning")
def test_small_cross_loadings_do_not_join_the_scale():
    data = lb.dataset("bfi", "psych").filter(regex=r"^[NC]\d").dropna().head(800)
    q = pd.DataFrame({f: data.columns.str.startswith(f) * 1 for f in "NC"}, index=data.columns)
    plain, crossed = (
        short_fit(lb.Model(lb.q_syntax(q, cross_loadings=prior), data, std_lv=True)).reliability()
        for prior in (None, "normal(0,.1)")
    )
    assert crossed["n_items"].tolist() == [5, 5]
    assert crossed["mean"].to_numpy() == pytest.approx(plain["mean"], abs=0.04)
    assert crossed["note"][0] == "cross-loading items left out: C1, C2, C3, C4, C5"


@pytest.mark.parametrize(("cross", "n_items"), [(0.2, 3), (0.6, 4)])
def test_a_correlated_factor_earns_no_credit(hs, cross, n_items):
    model = lb.Model(THREE + "a =~ x9", hs, std_lv=True)
    errors = {f"x{j}~~x{j}": 0.5 for j in range(1, 10)}
    fit = fit_at(model, LOADINGS | errors | {"a=~x9": cross, "a~~c": 0.4})
    assert fit.reliability()["n_items"].tolist() == [n_items, 3, 3]
    own = 2.4 + cross
    total = own**2 + 0.8**2 + 2 * 0.4 * own * 0.8 + 4 * 0.5
    found = fit.reliability(items={"a": ["x1", "x2", "x3", "x9"]})
    assert found["mean"][0] == pytest.approx(own**2 / total)


def test_a_bifactor_model_keeps_its_weak_loadings(hs):
    general = {f"g=~x{j}": 0.2 if j < 5 else 2.0 for j in range(1, 10)}
    syntax = THREE + "g =~ " + " + ".join(f"x{j}" for j in range(1, 10))
    fit = fit_at(lb.Model(syntax, hs, std_lv=True, orthogonal=True), LOADINGS | general)
    assert fit.reliability()["n_items"].tolist() == [3, 3, 3, 9]


@pytest.mark.parametrize(
    ("items", "message"),
    [
        (["x1"], "must give each factor"),
        ({"visal": ["x1"]}, "Did you mean 'visual'"),
        ({"visual": ["x1", "speed"]}, "not an item"),
        ({"visual": ["x1", "x1"]}, "each once"),
        ({"visual": []}, "one or more"),
    ],
)
def test_wrong_items_are_named(hs, items, message):
    with pytest.raises(lb.ModelError, match=message):
        fit_at(lb.Model(HS, hs)).reliability(items=items)


@pytest.mark.parametrize("std_lv", [False, True])
def test_the_sum_runs_with_the_scores_under_a_reversed_first_item(hs, std_lv):
    data = hs.assign(x4=-hs["x4"])
    fit = short_fit(lb.Model("f =~ x4 + x5 + x6", data, std_lv=std_lv))
    assert fit.reliability()["note"].item() == "reversed before summing: x5, x6"
    assert np.corrcoef(fit.scores()["f"], data["x4"] - data["x5"] - data["x6"])[0, 1] > 0.98
    assert "Most items of f load negatively" in fit.summary()
    turned = short_fit(lb.Model("f =~ x5 + x4 + x6", data, std_lv=std_lv))
    assert "negatively" not in turned.summary()
    assert turned.reliability()["mean"][0] == pytest.approx(fit.reliability()["mean"][0], abs=0.005)


SEMTOOLS = """
fit <- lavaan::cfa(syntax, data, std.lv = TRUE, parameterization = "theta",
                   ordered = if (ordinal) names(data))
omega <- semTools::compRelSEM(fit, obs.var = FALSE, higher = intersect("g", lavaan::lavNames(fit, "lv")))
list(names = names(lavaan::coef(fit)), values = as.numeric(lavaan::coef(fit)), omega = as.numeric(omega))
"""


@pytest.mark.parametrize(
    ("more", "ordinal"),
    [("a =~ x9", False), ("a =~ x9", True), ("g =~ a + b + c", False)],
)
def test_omega_is_semtools_at_lavaans_estimates(hs, more, ordinal):
    data = hs.filter(regex=r"^x\d")
    if ordinal:
        data = data.apply(pd.qcut, q=3, labels=False)
    theirs = r(SEMTOOLS, syntax=THREE + more, data=data, ordinal=ordinal)
    model = lb.Model(THREE + more, data, std_lv=True, ordered=list(data) if ordinal else None)
    fit = fit_at(model, dict(zip(theirs["names"], theirs["values"], strict=True)))
    assert fit.reliability()["mean"].to_numpy() == pytest.approx(theirs["omega"], abs=1e-4)
