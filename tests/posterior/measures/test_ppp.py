"""The posterior predictive p-value against replicated data sets and lavaan's likelihoods."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.density.values import as_rows, implied_moments
from lavbridge.posterior.measures.indices import deviances
from lavbridge.posterior.measures.ppp import cheap_ppp, ppp
from tests.support.clusters import EVERY_ROLE, ONE_FACTOR, clustered, with_holes
from tests.support.measures import short_fit


def likelihood_ratio(y, z, mean, cov):
    left = y - z @ np.linalg.lstsq(z, y)[0]
    distance = np.sum((y - mean) @ np.linalg.inv(cov) * (y - mean))
    return (
        distance
        - y.size
        + len(y) * np.log(np.linalg.det(cov) / np.linalg.det(left.T @ left / len(y)))
    )


def test_against_replicated_data_at_a_small_n(hs):
    data, rng = hs[:25], np.random.default_rng(1)
    posterior = short_fit(lb.Model("f =~ x4 + x5 + x6 + x1\n f ~ ageyr", data), 1000)._posterior
    graph = posterior.spec.graph
    centred = data[[*graph.covariates, *graph.observed]].to_numpy() - graph.center[0, 1:6]
    z, y, above = np.column_stack([np.ones(25), centred[:, 0]]), centred[:, 1:], []
    for mean, cov in zip(*implied_moments(graph, as_rows(posterior.values)), strict=True):
        mean, cov = z @ mean[0, :4].T, cov[0, :4, :4]
        new = mean + rng.standard_normal((25, 4)) @ np.linalg.cholesky(cov).T
        above.append(likelihood_ratio(new, z, mean, cov) > likelihood_ratio(y, z, mean, cov))
    assert 0.05 < np.mean(above) < 0.95
    assert cheap_ppp(posterior) == pytest.approx(np.mean(above), abs=0.05)


def test_balanced_clusters_give_the_ratio_against_the_saturated_model():
    """With many clusters the replicated ratio is chi-square, on as many df as there are moments."""
    from scipy.stats import chi2

    posterior = short_fit(
        lb.Model(ONE_FACTOR, clustered([6] * 300), cluster="school"), 500
    )._posterior
    found = deviances(posterior)
    assert ppp(posterior) == pytest.approx(chi2.sf(found.chisq, found.n_moments).mean(), abs=0.04)


@pytest.mark.parametrize("level", [1, 2])
def test_misfit_is_seen_at_either_level_through_holes(level):
    data = with_holes(clustered([3, 5, 8] * 30))
    right = short_fit(lb.Model(EVERY_ROLE, data, cluster="school"))._posterior
    wrong = EVERY_ROLE.replace(*[("+ y4", "+ 0*y4"), ("+ v1", "+ 0*v1")][level - 1])
    assert 0.05 < ppp(right) < 0.95
    assert ppp(short_fit(lb.Model(wrong, data, cluster="school"))._posterior) < 0.02
    assert cheap_ppp(right) is None


def test_more_variables_than_rows_have_no_saturated_model(hs):
    fit = short_fit(lb.Model("f =~ x1 + x2 + x3 + x4 + x5 + x6", hs[:6]), 30)
    found = fit.fit_measures(["ppp", "waic"])
    assert np.isnan(found["ppp"]) and np.isfinite(found["waic"])
    assert "fewer cases than variables" in found.attrs["notes"]["ppp"]
    assert cheap_ppp(fit._posterior) is None
    with pytest.raises(lb.DataError, match="saturated model"):
        fit.fit_indices()
