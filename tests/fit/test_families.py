"""Every method of a fit, on every family: a right answer, or a refusal by name."""

import warnings
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_ndtr, ndtr, softmax

import lavbridge as lb
from lavbridge.posterior import beside_lavaan
from lavbridge.posterior.families import chained
from lavbridge.posterior.measures import (
    likelihood,
    polychoric,
    ppp,
    replicated,
    saturated,
    simulator,
)
from lavbridge.posterior.plots import parameters as plots_of_parameters

ITEMS = ["u1", "u2", "u3", "u4"]
FACTOR = "f =~ " + " + ".join(ITEMS)
Q = pd.DataFrame({"skill": 1}, ITEMS)
ORDINAL = {"ordered": True, "std_lv": True}
MODELS = {
    "logit": (FACTOR, ORDINAL | {"link": "logit"}),
    "gpcm": (FACTOR, ORDINAL | {"link": "gpcm"}),
    "t items": (FACTOR, ORDINAL | {"latent_dist": {"f": "student_t(4)"}}),
    "t": ("f =~ y1 + y2 + y3", {"latent_dist": {"f": "student_t(4)"}}),
    "classes": ("\n".join(f"{item} | t1" for item in ITEMS), {"classes": 2}),
    "factor mixture": ("f =~ y1 + y2 + y3", {"classes": 2, "class_covariates": ["x"]}),
    "cdm": ("", {}),
}
OF_ITEMS = ["logit", "gpcm", "t items", "classes", "cdm"]

NO_LAVAAN = {"compare_lavaan", "plot_lavaan", "to_r", "icc"}
NO_FACTOR = {"irt", "reliability", "plot_items"}
NO_SCORES = {"scores", "score_draws", "plot_scores"}
REFUSED = {
    "logit": NO_LAVAAN | {"classes"},
    "gpcm": NO_LAVAAN | {"classes"},
    "t items": NO_LAVAAN | {"classes"},
    "t": NO_LAVAAN | {"classes", "irt"},
    "classes": NO_LAVAAN | NO_FACTOR | NO_SCORES,
    "factor mixture": NO_LAVAAN | {"irt"},
    "cdm": NO_LAVAAN | NO_FACTOR | {"classes", "plot_paths", "paths_svg", "matrices", "r_squared"},
    "imputed": {"to_r", "icc", "irt", "classes", "fit_indices", "margloglik"},
    "moments": {"icc", "irt", "classes", "loo", "log_likelihood", "simulate", "impute", "predict"}
    | {"ppmc", "plot_ppmc", *NO_SCORES},
}


def people(n=200):
    """Two classes, and a factor within them. One row has holes."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal(n)
    high = x + rng.logistic(size=n) > 0
    y = (5 * high + rng.standard_normal(n))[:, None] + rng.standard_normal((n, 3))
    u = rng.random((n, 4)) < np.where(high, 0.8, 0.2)[:, None]
    frame = pd.DataFrame(np.column_stack([x, y, u]), columns=["x", "y1", "y2", "y3", *ITEMS])
    frame.loc[0, ["y1", "u1"]] = np.nan
    return frame.set_axis([f"p{i}" for i in range(n)])


@cache
def fitted(name):
    sampling, data = {"chains": 2, "draws": 60, "seed": 1, "cores": 1}, people()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.ConvergenceWarning)
        if name == "cdm":
            return lb.cdm(data, Q, **sampling)
        if name == "imputed":
            return lb.cfa(MODELS["t"][0], [data.fillna(0.0), data.fillna(3.0)], **sampling)
        if name == "moments":
            y = data[["y1", "y2", "y3"]].dropna()
            moments = {"sample_cov": y.cov(), "sample_mean": y.mean(), "sample_nobs": len(y)}
            return lb.cfa(MODELS["t"][0], **moments, **sampling)
        return lb.cfa(MODELS[name][0], data, **MODELS[name][1], **sampling)


def arguments(fit, folder):
    first = fit.draws().columns[0]
    return {
        "hypothesis": [f"`{first}` > 0"],
        "ppmc": ["item_means", 10],
        "plot_ppmc": [lambda data: data.iloc[:, -1].mean(), 10],
        "plot_trace": [first],
        "plot_prior_posterior": [first],
        "save": [folder / "fit.nc"],
        "to_rds": [folder / "fit.rds"],
    }


def forbid(*_, **__):
    raise AssertionError("The normal model's formula was used.")


@pytest.mark.filterwarnings("ignore::lavbridge.LavbridgeWarning")  # the draws are few
@pytest.mark.parametrize("name", REFUSED)
def test_every_method_answers_or_refuses(name, tmp_path, monkeypatch):
    monkeypatch.setattr(replicated, "_MOST_DRAWS", 5)
    monkeypatch.setattr(chained, "_MOST_ORDINAL_DRAWS", 40)
    monkeypatch.setattr(plots_of_parameters, "_PRIOR_DRAWS", 50)
    if name in MODELS:
        monkeypatch.setattr(saturated, "_maximize", forbid)
        monkeypatch.setattr(polychoric, "_probit", forbid)
        monkeypatch.setattr(simulator, "_pieces", forbid)
        monkeypatch.setattr(ppp, "_Block", forbid)
        monkeypatch.setattr(beside_lavaan, "estimates", forbid)
        monkeypatch.setattr(beside_lavaan, "lavaan_object", forbid)
    fit, refused = fitted(name), set()
    given = arguments(fit, tmp_path)
    # The report only gathers the other methods' results, and has its own test on each family.
    for method in {name for name in dir(lb.Fit) if name[0] != "_"} - {"report"}:
        try:
            found = getattr(fit, method)
            found = found(*given.get(method, [])) if callable(found) else found
        except lb.LavbridgeError:
            refused.add(method)
        else:
            if (name, method) == ("classes", "r_squared"):
                assert found.empty  # that model has no paths
            elif isinstance(found, pd.DataFrame) and "mean" in found:
                assert np.isfinite(found["mean"]).any(), method
    plt.close("all")
    assert refused == REFUSED[name]
    measures = fit.fit_measures()
    assert set(measures.index[measures.isna()]) == set(measures.attrs["notes"])
    # One continuous factor cannot give the y's their two peaks, which moments alone do not show.
    low, high = (0.0, 0.02) if name in ("t", "imputed") else (0.2, 0.8)
    assert low <= measures["ppp"] <= high


@pytest.mark.parametrize("name", OF_ITEMS)
def test_likelihood_simulation_and_prediction_describe_one_distribution(name):
    fit, data = fitted(name), people()[ITEMS][1:]
    rows = pd.concat([new[ITEMS][1:] for new in fit.simulate(120)]).to_numpy(float)
    shares = np.bincount((rows @ 2 ** np.arange(4)).astype(int)) / len(rows)
    pattern = (data.to_numpy() @ 2 ** np.arange(4)).astype(int)
    chances = np.exp(fit.log_likelihood()).mean()[data.index].to_numpy()
    assert np.abs((chances - shares[pattern]) / np.sqrt(chances / len(rows))).max() < 4
    given_rest = shares[pattern | 1] / (shares[pattern | 1] + shares[pattern & ~1])
    predicted = fit.predict(data, targets="u1")["u1=1"]
    assert np.abs(predicted - given_rest).mean() < 0.02


@pytest.mark.parametrize("name", [name for name in REFUSED if "scores" not in REFUSED[name]])
def test_scores_summarize_their_draws(name):
    fit = fitted(name)
    (mean, sd), draws = fit.scores().to_numpy().T, fit.score_draws()
    assert draws.index.equals(people().index)
    assert np.sqrt(np.mean((draws.mean(axis=1) - mean) ** 2) / np.mean(sd**2)) < 1.4 / np.sqrt(120)
    if name != "t items":  # whose sample variance has no standard error; the next test has them
        assert draws.var(axis=1).mean() == pytest.approx(np.mean(sd**2), rel=0.05)


def test_scores_of_a_t_factor_equal_a_sum_over_a_grid():
    fit, answers = fitted("t items"), people()[ITEMS].to_numpy()
    x, draws = np.sinh(np.linspace(-7, 7, 1401)), fit.draws().to_dict("series")
    eta = np.array([np.outer(x, draws[f"f=~{u}"]) - draws[f"{u}|t1"].to_numpy() for u in ITEMS]).T
    joint = (answers == 1) @ log_ndtr(eta).mT + (answers == 0) @ log_ndtr(-eta).mT
    weight = softmax(joint + stats.t.logpdf(x, 4) + np.log(np.gradient(x)), axis=2).mean(axis=0)
    mean, scores = weight @ x, fit.scores()
    sd = np.sqrt(weight @ x**2 - mean**2)
    assert (abs(scores["f"] - mean) / sd).max() < 0.1
    np.testing.assert_allclose(scores["f_sd"], sd, rtol=0.1)
    spread = (weight * abs(x - mean[:, None])).sum(axis=1).mean()
    assert abs(fit.score_draws().T - mean).to_numpy().mean() == pytest.approx(spread, rel=0.05)


@pytest.mark.parametrize("name", MODELS)
def test_cases_taken_in_parts_have_the_same_likelihood(name, monkeypatch):
    whole = fitted(name).log_likelihood()
    monkeypatch.setattr(likelihood, "_PART_CELLS", 120 * (70 if name not in OF_ITEMS else 9))
    assert np.allclose(fitted(name).log_likelihood(), whole, atol=1e-3)


@pytest.mark.parametrize("name", ["classes", "cdm"])
def test_margloglik_is_the_likelihoods_mean_over_the_prior(name):
    """That sums over the labellings of classes, and allows for the order of guess and slip."""
    data = people()[ITEMS][1:13]
    model = lb.cdm_model(data, Q) if name == "cdm" else lb.Model(MODELS[name][0], data, classes=2)
    prior = model.sample_prior(chains=1, draws=60_000, seed=1).draws()
    if name == "cdm":
        share = prior["prevalence.skill"].to_numpy()
        right = [prior.filter(like="guess"), 1 - prior.filter(like="slip")]
    else:
        share = expit(prior["class~1.g2"].to_numpy())
        right = [ndtr(-prior.filter(regex=ending)) for ending in ("t1$", "t1.g2")]
    y = data.to_numpy().T
    within = [
        np.exp(np.log(p) @ y + np.log1p(-p) @ (1 - y)) for p in np.clip(right, 1e-9, 1 - 1e-9)
    ]
    each = ((1 - share[:, None]) * within[0] + share[:, None] * within[1]).prod(axis=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lb.LavbridgeWarning)  # so few rows barely show two classes
        estimate, error = model.sample(chains=2, draws=1000, seed=1, cores=1).margloglik()
    both = np.hypot(error, each.std() / each.mean() / np.sqrt(len(each)))
    assert both < np.log(2) / 4
    assert estimate == pytest.approx(np.log(each.mean()), abs=3 * both)


def test_a_refusal_names_the_result_and_the_family():
    with pytest.raises(lb.ModelError, match=r"compare_lavaan\(\) is not available for a mixture"):
        fitted("classes").compare_lavaan()
    with pytest.raises(lb.ModelError, match=r"standardized.*cognitive diagnosis"):
        fitted("cdm").parameters(standardized=True)
    with pytest.raises(lb.ModelError, match=r'scale="response".*heavy-tailed'):
        fitted("t items").reliability(scale="response")


@pytest.mark.filterwarnings("ignore:LOO of")
def test_families_compare_with_each_other():
    table = lb.compare({name: fitted(name) for name in ("classes", "cdm", "logit")})
    # One attribute is two classes, up to the priors.
    assert table.loc["classes", "elpd"] == pytest.approx(table.loc["cdm", "elpd"], abs=1.5)


@pytest.mark.filterwarnings("ignore::lavbridge.ConvergenceWarning")
def test_new_rows_may_have_the_numbered_columns_that_were_fitted():
    data = people()[ITEMS].set_axis(range(4), axis=1)
    fit = lb.cdm(data, Q.to_numpy(), chains=1, draws=10, seed=1)
    pd.testing.assert_frame_equal(fit.scores(data[:3]), fit.scores()[:3])
    pd.testing.assert_frame_equal(fit.predict(data[:3]), fit.predict()[:3])
