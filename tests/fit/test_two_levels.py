"""Whole two-level fits, as users meet them."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import lavbridge as lb
from tests.support.agreement import assert_same_posterior
from tests.support.clusters import ANOVA, EVERY_ROLE, ONE_FACTOR, clustered, with_holes

FRAME = clustered([1, 4, 6, 11] * 20)


def fit(syntax, frame, **options):
    return lb.sem(syntax, frame, cluster="school", cores=1, **{"seed": 1} | options)


def anova_moments(frame, n):
    """The first two posterior moments of the mean and both variances, summed over a grid.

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
    weight = np.exp(log_density - log_density.max())
    quantities = {"y1~1.l2": mean, "y1~~y1": within**2, "y1~~y1.l2": between**2}
    return {
        (name, power): (weight * x**power).sum() / weight.sum()
        for name, x in quantities.items()
        for power in (1, 2)
    }


@pytest.mark.parametrize("backend", ["nuts"])
def test_one_variable_gives_the_random_intercept_anova(backend):
    frame = clustered([6] * 15)
    priors = {"nu": "normal(0,10)", "theta": "gamma(1,1)[sd]", "psi": "gamma(1,1)[sd]"}
    draws = fit(ANOVA, frame, priors=priors, backend=backend, draws=2000).draws()
    for (name, power), expected in anova_moments(frame, 6).items():
        x = draws[name].to_numpy().reshape(4, -1) ** power
        assert abs(x.mean() - expected) < 4 * array_stats.mcse(x), (name, power)


def test_row_order_and_cluster_labels_do_not_matter():
    ordered = FRAME.assign(school=FRAME["school"].str[7:].astype(int)).sort_values("school")
    assert_same_posterior(fit(EVERY_ROLE, FRAME), fit(EVERY_ROLE, ordered, seed=2))


def test_group_equal_ties_loadings_within_each_level_or_is_refused():
    syntax = "".join(f"group: {g}\n{ONE_FACTOR}\n" for g in (1, 2))
    draws = fit(syntax, FRAME, group="sector", group_equal="loadings").draws()
    for item in ("y2", "y3"):
        assert draws[f"fw=~{item}"].equals(draws[f"fw=~{item}.g2"])
        assert draws[f"fb=~{item}.l2"].equals(draws[f"fb=~{item}.g2.l2"])
        assert not draws[f"fw=~{item}"].equals(draws[f"fb=~{item}.l2"])


def test_holes_at_both_levels_and_an_item_that_a_whole_cluster_lacks():
    frame = with_holes(FRAME, 0.03)
    found = fit(EVERY_ROLE, frame)
    assert found.converged
    assert f"Number of observations used     {len(frame)}\n" in found.summary()
    assert found.compare_lavaan().query("op != '~~' or level == 1")["gap"].abs().max() < 0.5


@pytest.mark.parametrize("syntax", [ANOVA, ONE_FACTOR])
@pytest.mark.parametrize("backend", ["nuts"])
def test_twenty_clusters_that_hardly_differ_converge(syntax, backend):
    found = fit(syntax, clustered([15] * 20, between_sd=0.05), backend=backend)
    assert found.converged
    assert not np.any(found._posterior.sample.statistics.get("diverging", 0))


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
