"""Intraclass correlations and each level's standardized solution, against lavaan."""

import numpy as np
import pytest

import lavbridge as lb
from lavbridge.posterior.icc import intraclass_correlations
from tests.support.clusters import EVERY_ROLE_IN_GROUPS, clustered, lavaan_at

FRAME = clustered([4, 6, 11] * 30)


@pytest.fixture(scope="module")
def fit():
    return lb.sem(EVERY_ROLE_IN_GROUPS, FRAME, cluster="school", group="sector", seed=1, cores=1)


def test_standardized_draws_equal_lavaans_at_each_level(fit):
    posterior = fit._posterior
    code = "lavaan::standardizedSolution(fit, se = FALSE)$est.std[ours]"
    theirs = lavaan_at(posterior.spec, FRAME, posterior.values[0, 0], code)
    np.testing.assert_allclose(posterior.reported(True)[0, 0], theirs, atol=1e-8)


def test_a_draws_correlations_come_from_lavaans_implied_variances():
    one = (
        lb.Model(EVERY_ROLE_IN_GROUPS, FRAME, cluster="school", group="sector")
        .sample_prior(draws=1, chains=1, seed=1)
        ._posterior
    )
    code = 'unname(lapply(lavaan::fitted(fit), function(x) diag(x$cov)[c("y1", "y2", "y3")]))'
    variances = np.array(lavaan_at(one.spec, FRAME, one.values[0, 0], code))
    found = intraclass_correlations(one)
    assert list(zip(found["group"], found["variable"], strict=True)) == [
        (group, name) for group in (1, 2) for name in ("y1", "y2", "y3")
    ]
    expected = variances[1::2] / (variances[::2] + variances[1::2])
    np.testing.assert_allclose(found["mean"], expected.ravel(), rtol=1e-8)


def test_the_summary_gives_each_groups_correlations_with_intervals(fit):
    text, table = fit.summary(prob=0.9), fit.icc(0.9)
    for group, lines in table.groupby("group"):
        part = text.split(f"Group {group} [{lines['group_label'].iloc[0]}], Both levels:")[1]
        title, header, *shown = part.strip().splitlines()[:5]
        assert (title, header.split()[2:4]) == ("Intraclass Correlations:", ["5%", "95%"])
        numbers = [[float(cell) for cell in line.split()[1:5]] for line in shown]
        np.testing.assert_allclose(numbers, lines[["mean", "sd", "lower", "upper"]], atol=5.1e-4)


def test_a_model_whose_variables_each_live_at_one_level_has_none():
    model = lb.Model("level: 1\n y4 ~ x\nlevel: 2\n v1 ~ w", FRAME, cluster="school")
    assert "Intraclass" not in model.sample_prior(draws=10, seed=1).summary()


def test_a_single_level_model_is_refused():
    prior = lb.Model("y1 ~ x", FRAME).sample_prior(draws=10, seed=1)
    with pytest.raises(lb.ModelError, match="two-level"):
        prior.icc()
