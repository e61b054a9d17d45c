"""Fit indices, residuals and omega against lavaan."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import lavbridge as lb
from lavbridge.posterior.files.report import criticism
from lavbridge.posterior.measures.indices import deviances
from lavbridge.posterior.measures.polychoric import polychoric
from lavbridge.posterior.measures.saturated import baseline, saturated
from lavbridge.posterior.summary import facts
from tests.support import examples
from tests.support.chosen import fit_at
from tests.support.clusters import EVERY_ROLE, clustered
from tests.support.items import responses
from tests.support.measures import short_fit
from tests.support.r import r

SYNTAX = "f =~ y1 + y2 + y3 + y4 + y5"
INDICES = ["rmsea", "cfi", "tli", "srmr"]


def misfitting(n, seed=1):
    """Five indicators of which two share a residual, a covariate with a direct effect, and two groups."""
    rng = np.random.default_rng(seed)
    x, shared = rng.standard_normal((2, n))
    y = (0.5 * x + rng.standard_normal(n))[:, None] * [1, 0.8, 1.2, 0.7, 0.9] + rng.standard_normal(
        (n, 5)
    )
    y += np.outer(shared, [0.6, 0.6, 0, 0, 0]) + np.outer(x, [0, 0, 0, 0.3, 0])
    return pd.DataFrame(y, columns=[f"y{j}" for j in range(1, 6)]).assign(
        x=10 + x, g=rng.integers(1, 3, n)
    )


def lavaan_measures(syntax, data, names, options=""):
    code = f"""suppressWarnings(as.numeric(lavaan::fitMeasures(
        lavaan::sem(syntax, data, meanstructure = TRUE{options}), unlist(names))))"""
    return pd.Series(r(code, syntax=syntax, data=data, names=list(names)), names)


@pytest.mark.parametrize(
    ("more", "keywords", "options", "holes"),
    [
        (
            "",
            {"group": "g", "group_equal": ["loadings", "intercepts"]},
            ", group = 'g', group.equal = c('loadings', 'intercepts')",
            [],
        ),
        ("\n f ~ x", {}, "", []),
        ("\n f ~ x + g", {"fixed_x": False}, ", fixed.x = FALSE", []),
        ("\n f ~ x", {}, ", missing = 'ml'", ["y1", "y4"]),
        ("\n f ~ x", {}, ", missing = 'ml', fixed.x = FALSE", ["y1", "x"]),
    ],
)
def test_indices_are_lavaans_at_large_n(more, keywords, options, holes):
    data = misfitting(3000)
    for k, name in enumerate(holes):
        data.loc[data.index[k::4], name] = np.nan
    fit = short_fit(lb.Model(SYNTAX + more, data, **keywords), 300)
    indices = [f"{name}.robust" if holes and name != "srmr" else name for name in INDICES]
    theirs = lavaan_measures(
        SYNTAX + more, data, [*indices, "df", "baseline.chisq", "baseline.df"], options
    )
    table, found = fit.fit_indices(), deviances(fit._posterior)
    assert table["at_mean"].to_numpy() == pytest.approx(theirs[indices].to_numpy(), abs=0.005)
    assert table["mean"].to_numpy() == pytest.approx(theirs[indices].to_numpy(), abs=0.012)
    assert found.n_moments - len(fit._posterior.spec.program.parameters) == theirs["df"]
    assert found.n_moments - found.baseline_p_d == theirs["baseline.df"]
    full, null = saturated(fit._posterior), baseline(fit._posterior)
    assert 2 * (full.log_likelihood - null.log_likelihood) == pytest.approx(
        theirs["baseline.chisq"], abs=0.01
    )


def test_two_levels_against_lavaan():
    data = clustered([4, 7, 10] * 50)
    syntax = EVERY_ROLE.replace("y3 + y4", "y3 + 0.3*y4")
    fit = short_fit(lb.Model(syntax, data, cluster="school"), 200)
    names = ["rmsea", "cfi", "tli", "baseline.chisq", "baseline.df"]
    data["school"] = pd.factorize(data["school"])[0]
    theirs = lavaan_measures(syntax, data.drop(columns="sector"), names, ", cluster = 'school'")
    full, null = saturated(fit._posterior), baseline(fit._posterior)
    assert full.n_parameters - null.n_parameters == theirs["baseline.df"]
    assert 2 * (full.log_likelihood - null.log_likelihood) == pytest.approx(
        theirs["baseline.chisq"], abs=0.2
    )
    table = fit.fit_indices()
    assert table.loc[names[:3], "at_mean"].to_numpy() == pytest.approx(
        theirs[:3].to_numpy(), abs=0.01
    )
    assert table.loc["srmr", "mean"] == pytest.approx(
        table.loc[["srmr_within", "srmr_between"], "mean"].sum()
    )


def test_a_saturated_two_level_model_leads_with_no_misfit_and_counts_one_way():
    data = lb.dataset("Demo.twolevel")
    syntax = "level: 1\n y1 + y2 ~ y4\n y1 ~~ y2\n level: 2\n y1 + y2 ~ y4\n y1 ~~ y2"
    fit = short_fit(lb.Model(syntax, data, cluster="cluster"), 200)
    table = list(criticism.fit_indices(fit._posterior))[-1]
    srmr = next(row for row in table.rows if row[0] == "SRMR")
    assert float(srmr[1]) == pytest.approx(fit.fit_indices().iloc[:, 0]["srmr"], abs=0.001)
    assert float(srmr[1]) < float(srmr[2]) / 2
    assert facts(fit._posterior)["Number of model parameters"] == "12"
    assert fit.fit_measures("npar").item() == 12


def test_a_cluster_part_that_does_not_vary_is_no_misfit():
    syntax = "level: 1\n y1 ~ x1\n level: 2\n y1 ~ x1"
    fit = short_fit(lb.Model(syntax, lb.dataset("Demo.twolevel"), cluster="cluster"), 500)
    found = fit.residuals().query("level == 2 and lhs == rhs == 'x1'")
    assert abs(found["mean"].item()) < 0.25


def test_draws_and_summaries_agree(hs_fit):
    draws = hs_fit.fit_indices(draws=True)
    assert draws.index.names == ["chain", "draw"]
    pd.testing.assert_series_equal(draws.mean(), hs_fit.fit_indices()["mean"], check_names=False)


def test_a_just_identified_model_has_no_rmsea(hs):
    table = short_fit(lb.Model("x1 ~ x2 + x3", hs), 500).fit_indices()
    assert table["mean"].isna().to_dict() == {
        "rmsea": True,
        "cfi": False,
        "tli": True,
        "srmr": False,
    }


def test_residuals_are_lavaans(hs_fit, hs):
    code = "unclass(lavaan::lavResiduals(lavaan::cfa(syntax, data))$cov)[1:81]"
    theirs = np.reshape(r(code, syntax=examples.HS, data=hs.filter(regex=r"^x\d")), (9, 9))
    table = hs_fit.residuals()
    pairs = table[(table["op"] == "~~") & (table["lhs"] != table["rhs"])]
    i, j = (pairs[side].str[1].astype(int) - 1 for side in ("lhs", "rhs"))
    assert table["op"].value_counts().to_dict() == {"~~": 45, "~1": 9}
    assert pairs["observed"].to_numpy() == pytest.approx(
        hs.filter(regex=r"^x\d").corr().to_numpy()[i, j], abs=1e-4
    )
    assert pairs["mean"].to_numpy() == pytest.approx(theirs[i, j], abs=0.025)


def test_pairs_never_seen_together_are_no_moments():
    data = misfitting(400)
    data.loc[:199, "y1"] = data.loc[200:, "y2"] = np.nan
    fit = short_fit(lb.Model(SYNTAX, data))
    assert deviances(fit._posterior).n_moments == len(fit.residuals()) == 19


def coarsened(data):
    cuts = {"y1": [0.0], "y2": [-1, 0, 1], "y3": [-0.5, 1], "y4": [-1, -0.3, 0.3, 1]}
    return data.assign(
        **{name: np.searchsorted(own, data[name]) for name, own in cuts.items()}
    ), list(cuts)


def test_ordinal_indices_are_those_of_the_responses_behind_the_items():
    continuous = misfitting(4000)
    data = coarsened(continuous)[0].assign(y5=continuous["y5"] > 0)
    fit = short_fit(lb.Model(SYNTAX, data, ordered=True), 200)
    theirs = lavaan_measures(SYNTAX, continuous, INDICES)
    assert fit.fit_indices()["at_mean"].to_numpy() == pytest.approx(theirs.to_numpy(), abs=0.02)


def test_ordinal_indices_see_thresholds_that_are_wrongly_tied():
    """Binary items have fewer moments than y*, so the deviances that the misfit adds are compared."""
    n, tied = 30_000, ["loadings", "intercepts", "residuals"]
    code = """cov <- diag(5) + 1
    rownames(cov) <- colnames(cov) <- paste0("y", 1:5)
    as.numeric(lavaan::fitMeasures(lavaan::cfa(
        syntax, sample.cov = list(cov, cov), sample.mean = list(rep(0, 5), unlist(means)),
        sample.nobs = c(n, n), group.equal = unlist(tied)
    ), "chisq"))"""

    def deviance(means):
        groups = [binary_population(own, n).assign(g=g) for g, own in enumerate([[0] * 5, means])]
        options = {"ordered": True, "group": "g", "group_equal": [*tied, "thresholds"]}
        model = lb.Model(SYNTAX, pd.concat(groups, ignore_index=True), **options)
        return deviances(short_fit(model)._posterior).chisq.mean()

    shifted = [0.4, 0.4, 0.9, 0.4, 0.4]
    theirs = r(code, syntax=SYNTAX, means=shifted, n=n, tied=tied)
    assert deviance(shifted) - deviance([0.4] * 5) == pytest.approx(theirs, rel=0.1)


def test_at_the_true_values_the_mean_ordinal_deviance_is_the_number_of_moments():
    rng, excess = np.random.default_rng(1), []
    true = {f"f=~y{j}": 1.0 for j in range(1, 6)} | {f"y{j}|t1": 0.0 for j in range(1, 6)}
    for _ in range(100):
        data = responses(rng, rng.standard_normal((2000, 1)), [[1.0]] * 5, [[0.0]] * 5)
        found = deviances(
            fit_at(lb.Model(SYNTAX, data, ordered=True, std_lv=True), true)._posterior
        )
        excess.append(found.chisq.mean() - found.n_moments)
    error = np.std(excess) / 10
    assert abs(np.mean(excess)) < 3 * error < 7


@pytest.mark.parametrize("tied", [[], ["loadings", "thresholds"]])
def test_two_groups_of_ordinal_items_have_the_populations_misfit(tied):
    """Ties that hold add degrees of freedom and no misfit. lavaan's rmsea.robust leaves them out."""
    n, correlations = 10_000, 0.5 + 0.5 * np.eye(5)
    correlations[3, 4] = correlations[4, 3] = 0.7
    y = np.random.default_rng(1).multivariate_normal(np.zeros(5), correlations, 2 * n)
    y[n:] = 1.4 * y[n:] + 0.3
    names = [f"y{j}" for j in range(1, 6)]
    data = pd.DataFrame(np.digitize(y, [-0.8, 0, 0.8]), columns=names).assign(
        g=np.repeat([1, 2], n)
    )
    fit = short_fit(lb.Model(SYNTAX, data, ordered=True, group="g", group_equal=tied))
    code = """cov <- matrix(unlist(cov), 5, dimnames = list(unlist(names), unlist(names)))
    2 * as.numeric(lavaan::fitMeasures(lavaan::cfa(syntax, sample.cov = cov, sample.nobs = 1e6), "fmin"))"""
    misfit = r(code, syntax=SYNTAX, cov=correlations.ravel().tolist(), names=names)
    df, found = 50 - fit.fit_measures("npar").item(), fit.fit_indices()["at_mean"]
    assert found["rmsea"] == pytest.approx(np.sqrt(2 * misfit / df), abs=0.012)
    assert found["cfi"] == pytest.approx(1 + misfit / np.linalg.slogdet(correlations)[1], abs=0.006)


def binary_population(means, n):
    """Five items with unit loadings and residuals, in rows that have each pattern's exact share."""
    factor, weights = np.polynomial.hermite_e.hermegauss(60)
    patterns = np.array(list(product([0, 1], repeat=5)))
    chances = ndtr((2 * patterns[:, None] - 1) * (factor[:, None] + means)).prod(axis=2)
    counts = np.rint(n * chances @ weights / weights.sum()).astype(int)
    return pd.DataFrame(patterns.repeat(counts, axis=0), columns=[f"y{j}" for j in range(1, 6)])


@pytest.mark.filterwarnings("ignore:Stated priors")
def test_a_curved_posterior_keeps_its_degrees_of_freedom(hs):
    """The marker of speed is weak here, and the means of the other loadings lie far in their tails."""
    syntax = examples.HS + "\n visual =~ x9\n x7 ~~ x8"
    fit = short_fit(lb.Model(syntax, hs, priors=lb.dpriors()), 500)
    assert np.isnan(fit.fit_measures("p_dic").item())
    theirs = lavaan_measures(syntax, hs.filter(regex=r"^x\d"), INDICES[:3])
    ours = fit.fit_indices()["at_mean"]
    assert ours[INDICES[:3]].to_numpy() == pytest.approx(theirs.to_numpy(), abs=0.005)


@pytest.mark.parametrize("more", ["", "\n f ~ x"])
def test_polychoric_correlations_are_lavaans(more):
    data, ordered = coarsened(misfitting(300))
    fit = short_fit(lb.Model(SYNTAX + more, data, ordered=ordered), 20)
    code = "lavaan::lavInspect(lavaan::sem(syntax, data, ordered = unlist(items)), 'sampstat')[[1]][1:25]"
    theirs = np.reshape(r(code, syntax=SYNTAX + more, data=data, items=ordered), (5, 5))
    assert polychoric(fit._posterior).cov[0] == pytest.approx(theirs, abs=2e-3)
    assert (fit.residuals()["op"] == "|").sum() == 10
    if more:
        with pytest.raises(lb.ModelError, match="ordinal items with fixed covariates"):
            fit.fit_indices()


def test_an_empty_cell_of_two_binary_items_is_filled_as_in_lavaan():
    data = (misfitting(80).filter(like="y") > [1.5, -0.8, 0, 0, 0]).astype(int)
    data.loc[data["y1"] == 1, "y2"] = 1
    code = "suppressWarnings(lavaan::lavCor(data, ordered = names(data)))[1:25]"
    ours = polychoric(fit_at(lb.Model(SYNTAX, data, ordered=True))._posterior).cov[0]
    assert ours == pytest.approx(np.reshape(r(code, data=data), (5, 5)), abs=2e-3)


def test_an_item_that_a_group_answers_alike_has_no_correlations_there():
    data, ordered = coarsened(misfitting(200))
    data.loc[data["g"] == 2, "y1"] = 1
    fit = fit_at(lb.Model(SYNTAX, data, ordered=ordered, group="g"))
    assert fit.residuals().query("lhs == 'y1'")["group"].tolist() == [1] * 5
    with pytest.raises(lb.DataError, match="all defined"):
        fit.fit_indices()


def test_some_rows_give_the_sampling_error_of_all(monkeypatch):
    data = coarsened(misfitting(3000))[0]
    model = lb.Model(SYNTAX, data, ordered=["y1", "y2", "y3", "y4"])
    whole = polychoric(fit_at(model)._posterior).errors[0]
    monkeypatch.setattr("lavbridge.posterior.measures.polychoric._MOST_ROWS", 1000)
    some = polychoric(fit_at(model)._posterior).errors[0]
    assert len(some) == 1000
    assert np.sum(some**2) == pytest.approx(np.sum(whole**2), rel=0.15)


def test_omega_by_its_formula(hs_fit):
    draws = hs_fit.draws()
    explained = (1 + draws["textual=~x5"] + draws["textual=~x6"]) ** 2 * draws["textual~~textual"]
    omega = explained / (explained + draws[["x4~~x4", "x5~~x5", "x6~~x6"]].sum(axis=1))
    row = hs_fit.reliability().set_index("factor").loc["textual"]
    assert [row["mean"], row["sd"], row["n_items"]] == pytest.approx([omega.mean(), omega.std(), 3])


def test_omega_of_codes_against_simulated_parallel_forms():
    """Reliability is the correlation of two sums that share only the factor. y2 is keyed in reverse."""
    rng, cuts = np.random.default_rng(1), [[0.3], [-1, 0, 0.5], [-0.5, 1], [-1.0]]
    data = responses(rng, rng.standard_normal((2000, 1)), [[1.0], [-1.5], [0.8], [1.2]], cuts)
    fit = short_fit(lb.Model("f =~ y1 + y2 + y3 + y4", data, ordered=list(data), std_lv=True))
    means, scores = fit.draws().mean(), rng.standard_normal((200_000, 1))
    loadings, cuts = (
        means.filter(like="=~").to_numpy()[:, None],
        [means.filter(like=f"{y}|") for y in data],
    )
    forms = [responses(rng, scores, loadings, cuts) for _ in range(2)]
    for reverse, signs in [(True, [1, -1, 1, 1]), (False, [1, 1, 1, 1])]:
        row = fit.reliability(reverse=reverse).iloc[0]
        assert row["mean"] == pytest.approx(
            np.corrcoef([form @ signs for form in forms])[0, 1], abs=0.01
        )
        assert row["note"].endswith(": y2")
    total = abs(loadings).sum() ** 2
    assert fit.reliability(scale="link")["mean"][0] == pytest.approx(total / (total + 4), abs=0.005)


def test_omega_of_y_star_is_on_the_scale_of_the_table():
    data, ordered = coarsened(misfitting(100))
    model = lb.Model(
        "f =~ y1 + y2 + y3 + y4", data, ordered=ordered, std_lv=True, parameterization="delta"
    )
    fit = fit_at(model, {"f=~y1": 3.0})
    loadings = fit.draws().filter(like="=~").to_numpy()
    omega = loadings.sum() ** 2 / (loadings.sum() ** 2 + np.sum(1 - loadings**2))
    assert fit.reliability(scale="link")["mean"].item() == pytest.approx(omega)


def test_omega_needs_a_factor(hs):
    with pytest.raises(lb.ModelError, match="needs a factor"):
        short_fit(lb.Model("x1 ~ x2", hs), 20).reliability()
