"""Whole two-level fits, as users meet them."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp, softmax

import lavbridge as lb
from tests.support.agreement import assert_same_posterior
from tests.support.clusters import (
    ANOVA,
    EVERY_ROLE,
    EVERY_ROLE_IN_GROUPS,
    ONE_FACTOR,
    SINGULAR,
    as_ordinal,
    clustered,
    with_holes,
)

FRAME = clustered([1, 4, 6, 11] * 20)


def fit(syntax, frame, **options):
    return lb.sem(syntax, frame, cluster="school", cores=1, **{"seed": 1} | options)


def anova_posterior(frame, n):
    """The log posterior on a grid, and the mean and both variances there.

    The priors are normal(0,10) on the mean and gamma(1,1) on each SD.
    """
    means = frame.groupby("school")["y1"].mean()
    within_squares = ((frame["y1"] - frame["school"].map(means)) ** 2).sum()
    middles = (np.arange(120) + 0.5) / 120
    mean, within, between = np.meshgrid(-3 + 8 * middles, 3 * middles, 4 * middles, sparse=True)
    of_means = between**2 + within**2 / n
    log_density = (
        stats.norm.logpdf(mean, 0, 10) - within - between
        - (len(frame) - len(means)) * np.log(within) - within_squares / (2 * within**2)
        - len(means) * (np.log(of_means) + (means.var(ddof=0) + (means.mean() - mean) ** 2) / of_means) / 2
    )  # fmt: skip
    return log_density, {"y1~1.l2": mean, "y1~~y1": within**2, "y1~~y1.l2": between**2}


def probit_posterior(frame):
    """The same for a threshold under normal(0,1) and a cluster SD under gamma(2,2)."""
    middles, effect = (np.arange(60) + 0.5) / 60, np.linspace(-6, 6, 121)
    threshold, sd = np.meshgrid(-3 + 6 * middles, 6 * middles, sparse=True)
    eta = sd[..., None] * effect - threshold[..., None]
    yes, no = stats.norm.logcdf(eta), stats.norm.logcdf(-eta)
    log_density = stats.norm.logpdf(threshold) + stats.gamma.logpdf(sd, 2, scale=0.5)
    for ones, n in frame.groupby("school")["y1"].agg(["sum", "size"]).to_numpy():
        log_density += logsumexp(ones * yes + (n - ones) * no - effect**2 / 2, axis=-1)
    return log_density, {"y1|t1.l2": threshold, "y1~~y1.l2": sd**2}


def assert_follows(draws, log_density, quantities):
    """The first two moments equal those on a grid, within four Monte Carlo standard errors."""
    weight = softmax(log_density)
    for name, on_grid in quantities.items():
        for power in (1, 2):
            x = draws[name].to_numpy().reshape(4, -1) ** power
            assert abs(x.mean() - (weight * on_grid**power).sum()) < 4 * array_stats.mcse(x), name


@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
def test_one_variable_gives_the_random_intercept_anova(backend):
    frame = clustered([6] * 15)
    priors = {"nu": "normal(0,10)", "theta": "gamma(1,1)[sd]", "psi": "gamma(1,1)[sd]"}
    draws = fit(ANOVA, frame, priors=priors, backend=backend, draws=2000).draws()
    assert_follows(draws, *anova_posterior(frame, 6))


@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
def test_one_binary_item_gives_the_random_intercept_probit(backend):
    frame = as_ordinal(clustered([3, 8] * 8, between_sd=1.2), y1=2)
    priors = {"tau": "normal(0,1)", "theta": "gamma(2,2)[sd]", "psi": "gamma(2,2)[sd]"}
    syntax = "level: 1\n y1 ~~ 1*y1\nlevel: 2\n y1 ~~ y1"
    found = fit(syntax, frame, ordered=["y1"], priors=priors, backend=backend)
    assert_follows(found.draws(), *probit_posterior(frame))
    variance = found.draws()["y1~~y1.l2"]
    assert f"y1 (y*)  {(variance / (1 + variance)).mean():6.3f}" in found.summary()


def test_row_order_and_cluster_labels_do_not_matter():
    ordered = FRAME.assign(school=FRAME["school"].str[7:].astype(int)).sort_values("school")
    assert_same_posterior(fit(EVERY_ROLE, FRAME), fit(EVERY_ROLE, ordered, seed=2))


def test_group_equal_ties_loadings_within_each_level():
    syntax = "".join(f"group: {g}\n{ONE_FACTOR}\n" for g in (1, 2))
    draws = fit(syntax, clustered([6] * 200), group="sector", group_equal="loadings").draws()
    for item in ("y2", "y3"):
        assert draws[f"fw=~{item}"].equals(draws[f"fw=~{item}.g2"])
        assert draws[f"fb=~{item}.l2"].equals(draws[f"fb=~{item}.g2.l2"])
        assert not draws[f"fw=~{item}"].equals(draws[f"fb=~{item}.l2"])


def test_holes_at_both_levels_and_an_item_that_a_whole_cluster_lacks():
    frame = with_holes(FRAME, 0.01)
    found = fit(EVERY_ROLE, frame, backend="nuts")
    assert found.converged
    assert f"Number of observations used     {len(frame)}\n" in found.summary()
    assert_same_posterior(found, fit(EVERY_ROLE, frame, backend="gibbs"))


@pytest.mark.parametrize(
    ("syntax", "options"), [(EVERY_ROLE_IN_GROUPS, {"group": "sector"}), (SINGULAR, {})]
)
def test_nuts_and_gibbs_agree(syntax, options):
    frame = clustered([6] * 200)
    assert_same_posterior(*(fit(syntax, frame, backend=b, **options) for b in ("nuts", "gibbs")))


@pytest.mark.parametrize("syntax", [ANOVA, ONE_FACTOR])
@pytest.mark.parametrize("backend", ["nuts", "gibbs"])
@pytest.mark.filterwarnings("ignore:.*the marker of fb")
def test_twenty_clusters_that_hardly_differ_converge(syntax, backend):
    found = fit(syntax, clustered([15] * 20, between_sd=0.05), backend=backend)
    assert found.converged
    assert not np.any(found._posterior.sample.statistics.get("diverging", 0))


def test_nuts_and_gibbs_agree_on_ordinal_items_beside_continuous_ones():
    frame = as_ordinal(with_holes(clustered([1, 4, 7] * 6), 0.05), y1=4, y2=3)
    priors = {"lambda": "normal(1,.3)", "beta": "normal(0,.5)", "tau": "normal(0,1)"}
    priors |= dict.fromkeys(["theta", "psi"], "gamma(6,8)[sd]")
    syntax = "level: 1\n fw =~ y3 + y1 + y2\n fw ~ x\nlevel: 2\n fb =~ y3 + y1 + y2 + v1"
    options = {"ordered": ["y1", "y2"], "priors": priors}
    assert_same_posterior(*(fit(syntax, frame, backend=b, **options) for b in ("nuts", "gibbs")))


def test_stan_names_the_samplers_that_take_ordinal_items():
    with pytest.raises(lb.ModelError, match="gibbs"):
        fit(ONE_FACTOR, as_ordinal(FRAME, y1=3), ordered=["y1"], backend="stan")


def test_an_ordinal_item_at_level_2_alone_is_refused():
    with pytest.raises(lb.ModelError, match="level 2 alone, such as 'v1'"):
        fit(EVERY_ROLE, as_ordinal(FRAME, v1=3), ordered=["v1"])


def test_cluster_without_levels_shows_the_syntax():
    with pytest.raises(lb.ModelError, match="level: 1"):
        fit("f =~ y1 + y2 + y3", FRAME)


def test_a_level_2_variable_that_varies_names_its_cluster():
    frame = FRAME.copy()
    frame.loc[frame.index[frame["school"] == "school 7"][0], "v1"] += 1
    with pytest.raises(lb.DataError, match="school 7"):
        fit(EVERY_ROLE, frame)


def test_a_missing_cluster_label_names_its_row():
    frame = FRAME.set_index(pd.Index([f"pupil {i}" for i in FRAME.index]))
    frame.loc["pupil 12", "school"] = None
    with pytest.raises(lb.DataError, match="pupil 12"):
        fit(EVERY_ROLE, frame)
