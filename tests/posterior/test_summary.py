"""The printed summary says what the table says, in lavaan's layout."""

import re

import pytest

import lavbridge as lb
from lavbridge.posterior.measures.ppp import ppp
from tests.support.examples import holzinger

MEDIATION = """
visual =~ x1 + a*x2 + x3
textual =~ x4 + x5 + x6
textual ~ b*visual + ageyr
x1 ~~ x4
ab := a*b
"""


@pytest.fixture(scope="module")
def fit():
    return lb.sem(MEDIATION, holzinger(), seed=1, cores=1)


def line_of(text, title, name):
    """The cells that follow a name in the first section with that title."""
    section = text.split(f"\n{title}:\n")[1].split("\n\n")[0]
    return re.search(rf"(?m)^ +{re.escape(name)}  +(.*)$", section)[1].split()


def test_sections_come_in_lavaans_order(fit):
    assert re.findall(r"(?m)^(\S.*):$", fit.summary()) == [
        "Latent Variables",
        "Regressions",
        "Covariances",
        "Intercepts",
        "Variances",
        "Defined Parameters",
    ]


@pytest.mark.parametrize(
    ("title", "name", "key"),
    [
        ("Latent Variables", "x2 (a)", ("visual", "=~", "x2")),
        ("Regressions", "ageyr", ("textual", "~", "ageyr")),
        ("Covariances", ".x4", ("x1", "~~", "x4")),
        ("Intercepts", ".x5", ("x5", "~1", "")),
        ("Variances", "visual", ("visual", "~~", "visual")),
        ("Variances", ".textual", ("textual", "~~", "textual")),
        ("Defined Parameters", "ab", ("ab", ":=", "a*b")),
    ],
)
def test_a_line_holds_its_rows_numbers(fit, title, name, key):
    plain, standardized = (
        fit.parameters(std, 0.8, "hdi").set_index(["lhs", "op", "rhs"]).loc[key]
        for std in (False, True)
    )
    cells = line_of(fit.summary(True, 0.8, "hdi"), title, name)
    numbers = ["mean", "sd", "lower", "upper", "rhat"]
    varying = numbers if standardized["sd"] else ["mean"]
    at = 6 if standardized["sd"] else 1
    shown = [float(cell) for cell in (*cells[: len(varying)], cells[at])]
    assert shown == pytest.approx([*standardized[varying], plain["mean"]], abs=5.1e-4)
    assert "".join(cells[at + 1 :]) == plain["prior"]
    raw = line_of(fit.summary(False, 0.8, "hdi"), title, name)
    assert [float(cell) for cell in raw[:5]] == pytest.approx(list(plain[numbers]), abs=5.1e-4)


def test_fixed_rows_show_a_value_and_covariates_moments_nothing(fit):
    text = fit.summary()
    assert line_of(text, "Latent Variables", "x1") == ["1.000"]
    assert text.count("ageyr") == 1


def test_the_first_line_is_the_verdict(fit):
    assert fit.summary().startswith("lavbridge posterior: converged\n")
    with pytest.warns(lb.ConvergenceWarning):
        short = lb.sem(MEDIATION, holzinger(), draws=20, seed=1, cores=1)
    assert "NOT CONVERGED" in short.summary().splitlines()[0]
    assert "NOT CONVERGED" in short.summary()._repr_html_().splitlines()[0]


def test_labels_stay_text_in_html():
    data = holzinger().assign(side=lambda frame: frame["sex"].map({1: "<b>a", 2: "b & c"}))
    summary = lb.Model("x1 ~ x2", data, group="side").sample_prior(draws=10, seed=1).summary()
    assert "Group 1 [<b>a]:" in summary
    assert "<b>a" not in summary._repr_html_()
    assert "Group 2 [b &amp; c]" in summary._repr_html_()


def test_tiny_and_huge_numbers_keep_their_digits():
    data = holzinger().assign(x2=lambda frame: frame["x2"] * 1e6)
    small = lb.sem("x1 ~ x2", data, seed=1, cores=1)
    shown = float(line_of(small.summary(), "Regressions", "x2")[0])
    assert shown == pytest.approx(small.draws()["x1~x2"].mean(), rel=0.01)


def test_the_predictive_p_value_shows_for_a_posterior_only(fit):
    assert f"Posterior predictive p-value    {ppp(fit._posterior):.3f}\n" in fit.summary()
    prior = lb.Model("x1 ~ x2", holzinger()).sample_prior(draws=10, seed=1)
    assert "predictive" not in prior.summary()


@pytest.mark.parametrize("scale", ["theta", "delta"])
def test_ordinal_items_name_their_parameterization(scale):
    data = (holzinger()[["x1", "x2", "x3"]] > [5, 6, 2]).astype(int)
    model = lb.Model("f =~ x1 + x2 + x3", data, ordered=True, parameterization=scale)
    text = model.sample_prior(draws=10, seed=1).summary()
    assert re.search(f"Parameterization +{scale}", text)
    assert len(line_of(text, "Thresholds", "x2|t1")) == 7
