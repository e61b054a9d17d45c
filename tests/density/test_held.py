"""The density of rows and their states: its gradient, and its integral over the states."""

import numpy as np
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.density.held import States, checked_items
from lavbridge.density.target import log_densities, new_target
from lavbridge.posterior.measures.likelihood import likelihood_of
from tests.support.chosen import fit_at
from tests.support.held import mixed_data
from tests.support.items import responses
from tests.support.r import r

ITEMS = ["y1", "y2", "y3", "y4", "y5"]
MIRT = """
model <- mirt::mirt.model("F1 = 1-2\\nF2 = 3-4\\nF3 = 1,5\\nCOV = F1*F2*F3")
pars <- mirt::mirt(frame, model, kind, pars = "values")
pars$value[match(keys, paste(pars$item, pars$name))] <- numbers
fit <- mirt::mirt(frame, model, kind, pars = pars, TOL = NaN, quadpts = 27, verbose = FALSE)
mirt::extract.mirt(fit, "logLik")
"""


@pytest.mark.parametrize("link", ["probit", "logit", "gpcm"])
def test_the_gradient_equals_finite_differences(link):
    frame, rng = mixed_data(300), np.random.default_rng(0)
    frame[["d", "e"]] = 3 + frame[["x"]].to_numpy() + rng.standard_normal((300, 2))
    spec = lb.Model(
        "f =~ y1 + y2 + c\n h =~ y3 + y4 + d + y1\n k =~ y5 + e\n k ~ f + x\n y2 ~ x + e\n c ~~ d",
        frame,
        ordered=ITEMS,
        link=link,
        latent_dist={"f": "student_t(4)", "k": "student_t(3)"},
        group="g",
        group_equal=["loadings", "thresholds"],
    ).spec
    held = States(spec, checked_items(spec)).likelihood
    held.work.state[:], held.answers.softness[:] = rng.standard_normal(held.work.state.shape), 0.3
    target, spread = new_target(spec, held), spec.program.spread
    u, steps = 0.1 * rng.standard_normal(len(spread)) / spread, 1e-5 * np.eye(len(spread))
    up, down = (log_densities(target, u + s, derive=False)[0] for s in (steps, -steps))
    np.testing.assert_allclose(log_densities(target, u)[1][0], (up - down) / 2e-5, atol=1e-5)


@pytest.mark.parametrize("df", [1, 2.5, 30])
def test_a_factor_seen_without_error_has_students_density(df):
    frame = mixed_data().assign(y=10 * np.random.default_rng(1).standard_t(df, 40))
    model = lb.Model("f =~ y\n f ~ x", frame, latent_dist={"f": f"student_t({df})"})
    fit = fit_at(model, {"f~x": 2.0, "f~~f": 81.0, "y~1": 1.0})
    exact = stats.t.logpdf(frame["y"], df, 1 + 2 * frame["x"], 9)
    np.testing.assert_allclose(fit.log_likelihood().iloc[0], exact, atol=0.02)


def test_rows_that_answer_all_one_way_keep_the_tail_of_their_factor():
    rng, cuts = np.random.default_rng(3), np.array([-0.5, 0, 0.5, 1])
    frame = responses(rng, rng.standard_t(3, (300, 1)), np.ones((4, 1)), cuts[:, None])
    model = lb.Model(
        "f =~ 1*y1 + 1*y2 + 1*y3 + 1*y4", frame, ordered=True, latent_dist={"f": "student_t(3)"}
    )
    fit = fit_at(model, {f"y{j + 1}|t1": cut for j, cut in enumerate(cuts)} | {"f~~f": 1.0})
    above = stats.norm.cdf(stats.t.ppf((np.arange(2000) + 0.5) / 2000, 3) - cuts[:, None])
    exact = np.log(
        np.where(frame.to_numpy()[..., None], above, 1 - above).prod(axis=1).mean(axis=1)
    )
    error = likelihood_of(fit._posterior).error
    assert error < 0.1
    assert fit.log_likelihood().iloc[0].sum() == pytest.approx(exact.sum(), abs=4 * error)


@pytest.mark.parametrize("link", ["logit", "gpcm"])
def test_three_factors_have_mirts_likelihood_at_each_draw(link):
    frame, factors = mixed_data(200)[ITEMS].astype(float), {"f": 1, "h": 2, "k": 3}
    syntax = "f =~ y1 + y2\n h =~ y3 + y4\n k =~ y1 + y5"
    model = lb.Model(syntax, frame, ordered=True, std_lv=True, link=link)
    fit = fit_at(model, {"h=~y3": 1.3, "f~~h": 0.4}, {"h=~y3": 1.7, "f~~h": 0.3})
    for draw, ours in zip(
        fit.draws().to_dict("records"), fit.log_likelihood().sum(axis=1), strict=True
    ):
        theirs = {
            "GROUP COV_21": draw["f~~h"],
            "GROUP COV_31": draw["f~~k"],
            "GROUP COV_32": draw["h~~k"],
        }
        theirs |= {f"{name[3:]} a{factors[name[0]]}": x for name, x in draw.items() if "=~" in name}
        for item in ITEMS:
            cuts = [x for name, x in draw.items() if name.startswith(f"{item}|")]
            intercepts = -np.cumsum(cuts) if link == "gpcm" else -np.array(cuts)
            theirs |= {f"{item} d{k + 1}": x for k, x in enumerate(intercepts)}
        kind, numbers = "graded" if link == "logit" else link, np.array(list(theirs.values()))
        exact = r(MIRT, frame=frame, kind=kind, keys=list(theirs), numbers=numbers)
        assert ours == pytest.approx(exact, abs=0.3)
