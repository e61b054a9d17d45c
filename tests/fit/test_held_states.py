"""Heavy-tailed factors, and logistic items beyond the grid, through the methods of a fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb
from lavbridge.backends import choose
from tests.support.agreement import assert_same_posterior
from tests.support.chosen import fit_at
from tests.support.held import assert_rows_agree, continuous_rows, item_rows, mixed_data
from tests.support.items import responses

ITEMS = ["y1", "y2", "y3", "y4", "y5"]
T4 = {"f": "student_t(4)"}


def with_outcomes(n=40):
    frame, rng = mixed_data(n), np.random.default_rng(1)
    frame[["d", "e", "u", "v"]] = frame[["x"]].to_numpy() + rng.standard_t(3, (n, 4))
    return frame


def test_continuous_rows_against_a_grid_of_weights():
    frame = with_outcomes()
    frame.loc[0, ["d", "e"]] = 25, 30
    syntax = "f =~ d + e\n h =~ u + c\n k =~ v + e\n h ~ f + x\n f ~~ k\n d ~~ c"
    fit = fit_at(
        lb.Model(syntax, frame, group="g", latent_dist=T4 | {"h": "student_t(3)"}), repeats=400
    )
    rows = continuous_rows(fit._posterior.spec, fit._posterior.values[0, 0])
    assert_rows_agree(fit, rows, ["f", "h", "k"])


@pytest.mark.parametrize(
    ("syntax", "options", "n_points"),
    [
        ("f =~ y1 + y2 + c\n h =~ y3 + y4 + y5", {"latent_dist": {"f": "student_t(5)"}}, 41),
        ("f =~ y1 + y2 + c\n h =~ y3 + y4\n k =~ y5 + y1\n k ~ f + x", {"link": "gpcm"}, 19),
    ],
    ids=["t", "gpcm"],
)
def test_rows_with_items_against_a_grid_of_scores(syntax, options, n_points):
    model = lb.Model(f"{syntax}\n y2 ~ x", mixed_data(), ordered=ITEMS, group="g", **options)
    fit, factors = fit_at(model, repeats=400), list(model.spec.graph.latent)
    rows = item_rows(model.spec, fit._posterior.values[0, 0], factors, n_points=n_points, reach=6.0)
    assert_rows_agree(fit, rows, factors)


def test_held_scores_give_the_grids_posterior(monkeypatch):
    rng, loadings = np.random.default_rng(2), np.kron(np.eye(2), np.full((4, 1), 0.8))
    x = rng.standard_normal((200, 1))
    scores = rng.multivariate_normal([0, 0], [[1, 0.4], [0.4, 1]], 200) + 0.5 * x
    frame = responses(rng, scores, loadings, [[-0.7, 0.7], [-1, 0, 1]] * 4)
    frame = frame.mask(rng.random(frame.shape) < 0.1).assign(x=x)
    syntax = "f =~ y1 + y2 + y3 + y4\n h =~ y5 + y6 + y7 + y8\n f + h ~ x"
    model = lb.Model(syntax, frame, ordered=True, std_lv=True, link="logit")
    on_grid = model.sample(seed=1, cores=1, chains=2)
    monkeypatch.setattr(choose, "_marginal", lambda *_: None)
    assert_same_posterior(model.sample(seed=1, cores=1, chains=2), on_grid)


@pytest.fixture(scope="module")
def chosen():
    """Two t factors and a normal one, each seen without error, at chosen values."""
    frame = with_outcomes(4000)
    dist = {"f": "student_t(10)", "h": "student_t(6)"}
    model = lb.Model("f =~ d\n h =~ e\n k =~ u", frame, latent_dist=dist)
    return fit_at(model, {"f~~f": 4.0, "f~~h": 1.2, "h~~h": 1.0, "d~1": 3.0}, repeats=25)


def test_replicates_have_students_distribution(chosen):
    assert stats.kstest(chosen.simulate(1)[0]["d"], stats.t(10, 3, 2).cdf).pvalue > 0.01


def test_standardized_values_are_the_replicates_correlations(chosen):
    found, ours = pd.concat(chosen.simulate(25))[["d", "e", "u"]].corr(), chosen.draws(True).iloc[0]
    expected = [found["d"]["e"], found["d"]["u"], found["e"]["u"], 1.0]
    np.testing.assert_allclose(ours[["f~~h", "f~~k", "h~~k", "f~~f"]], expected, atol=0.012)
    assert ours["f~~h"] < 0.6 - 0.03


def test_a_t_factor_shrugs_off_outliers_and_wins_by_loo(tmp_path):
    rng = np.random.default_rng(4)
    f = np.append(rng.standard_normal(97), [15, -20, 40])
    frame = pd.DataFrame(f[:, None] + 0.6 * rng.standard_normal((100, 3)), columns=["a", "b", "c"])
    fit = lb.cfa("f =~ a + b + c", frame, latent_dist=T4, seed=1, cores=1, chains=2)
    assert fit.draws()["f~~f"].quantile(0.975) < 2 < 10 < f.var()
    assert fit.scores()["f"].iloc[-1] == pytest.approx(40, abs=2)
    normal = stats.multivariate_normal(frame.mean(), frame.cov()).logpdf(frame).sum()
    # The farthest row alone says much about the loadings.
    with pytest.warns(lb.LavbridgeWarning, match="Pareto"):
        assert fit.loo().elpd > normal + 50
    assert "student_t(4)" in str(fit.summary())
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lb.load(tmp_path / "fit.nc").simulate(1)[0], fit.simulate(1)[0])
    for refused in (fit.compare_lavaan, fit.to_r):
        with pytest.raises(lb.ModelError, match="latent_dist"):
            refused()


def test_a_rows_score_does_not_depend_on_its_company():
    frame = mixed_data()
    model = lb.Model("f =~ y1 + y2 + y3 + c", frame, ordered=ITEMS[:3], latent_dist=T4)
    fit = fit_at(model, repeats=5)
    np.testing.assert_allclose(fit.score_draws(frame[3:5]), fit.score_draws()[3:5], atol=1e-8)


def test_without_a_variance_only_standardized_results_are_refused():
    model = lb.Model(
        "f =~ y1 + y2 + y3", mixed_data(), ordered=True, latent_dist={"f": "student_t(2)"}
    )
    fit = fit_at(model, repeats=8)
    assert fit.draws().notna().all(axis=None)
    with pytest.raises(lb.ModelError, match="2 degrees of freedom"):
        fit.draws(standardized=True)


@pytest.mark.parametrize(
    ("syntax", "options", "words"),
    [
        ("y1 ~~ y2", {}, "no residual covariance"),
        ("x ~ y1", {}, "predict nothing"),
        ("y1 ~ c", {}, "missing cells"),
        ("h =~ y4 + y5\n h ~ f\n h ~~ 0*h", {}, "has no variance"),
        ("", {"backend": "gibbs"}, '"nuts"'),
        ("", {"backend": "stan"}, '"nuts"'),
        ("", {"parameterization": "delta", "latent_dist": {"f": "student_t(2)"}}, "delta"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(syntax, options, words):
    ordered = ITEMS if "y5" in syntax else ITEMS[:3]
    with pytest.raises(lb.ModelError, match=words) as refusal:
        lb.sem(
            f"f =~ y1 + y2 + y3\n {syntax}",
            mixed_data(),
            ordered=ordered,
            **{"latent_dist": T4} | options,
        )
    assert "latent_dist" in str(refusal.value)
