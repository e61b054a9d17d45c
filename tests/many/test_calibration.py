"""Calibration passes a right sampler and fails wrong ones."""

from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.backends.choose import sample_posterior, sample_prior
from lavbridge.backends.sampler import diagnose_rows
from lavbridge.many import calibration
from lavbridge.many.ranks import fractional_ranks, uniformity

SHORT = {"chains": 1, "draws": 120, "seed": 1, "cores": 1}


@pytest.fixture(scope="module")
def regression(frames):
    return lb.Model("y ~ b*x\nroot := sqrt(b)", frames[0])


def test_mirror_images_holes_and_a_modelled_covariate_pass():
    rng = np.random.default_rng(1)
    values = np.where(rng.random((40, 4)) < 0.1, np.nan, rng.standard_normal((40, 4)))
    priors = {"lambda": "normal(0,1)", "theta": "gamma(6,8)[sd]", "beta": "normal(0,.5)"}
    data = pd.DataFrame(values, columns=["a", "b", "c", "x"])
    model = lb.Model("f =~ a + b + c\nf ~ x", data, std_lv=True, priors=priors)
    result = model.calibrate(40, **SHORT)
    assert result.passed and "passed: 40 replications" in repr(result)
    assert {"f=~a", "x~~x", "log-likelihood"} <= set(result.table.index)
    figure = result.plot(["f=~a", "x~1"])
    assert [axes.get_title().split()[0] for axes in figure.axes] == ["f=~a", "x~1"]
    plt.close(figure)


def too_narrow(spec, settings):
    sample = sample_posterior(spec, settings)
    mean = sample.parameters.mean(axis=(0, 1))
    return replace(sample, parameters=mean + 0.5 * (sample.parameters - mean))


def sticky(spec, settings):
    """Right, but each draw comes 12 times."""
    sample = sample_posterior(spec, settings)
    parameters = np.repeat(sample.parameters[:, :30], 12, axis=1)
    return replace(sample, parameters=parameters, diagnostics=diagnose_rows(spec, parameters))


@pytest.mark.parametrize(
    ("sampler", "verdict"), [(too_narrow, "failed"), (sample_prior, "failed"), (sticky, "passed")]
)
def test_a_wrong_sampler_fails_and_a_slow_one_does_not(regression, monkeypatch, sampler, verdict):
    monkeypatch.setattr(calibration, "sample_posterior", sampler)
    result = regression.calibrate(30, **SHORT)
    assert result.verdict == verdict
    if sampler is sticky:
        assert result.n_draws.max() < 30 and not result.converged.any()
    else:
        assert result.p_value < 0.001 and "not uniform for" in repr(result)


def test_failures_are_reported_and_many_of_them_prevent_a_pass(regression, monkeypatch):
    def fragile(spec, settings):
        assert spec.prior_texts() == regression.spec.prior_texts()
        if settings.seed % 3 == 0:
            raise FloatingPointError
        return sample_posterior(spec, settings)

    monkeypatch.setattr(calibration, "sample_posterior", fragile)
    with pytest.warns(lb.LavbridgeWarning, match="failed.*FloatingPointError"):
        result = regression.calibrate(15, **SHORT)
    assert result.verdict == "inconclusive" and len(result.ranks) + len(result.failures) == 15


def test_empty_categories_are_fitted_and_constant_items_drawn_again(monkeypatch):
    def watched(spec, settings):
        counts.extend(spec.data.description.category_counts.values())
        return sample_posterior(spec, settings)

    counts = []
    monkeypatch.setattr(calibration, "sample_posterior", watched)
    items = pd.DataFrame(np.random.default_rng(1).integers(3, size=(15, 3)), columns=list("abc"))
    priors = {"lambda": "normal(1,.3)", "psi": "gamma(20,20)[sd]", "tau": "normal(0,1.5)"}
    result = lb.Model("f =~ a + b + c", items, ordered=True, priors=priors).calibrate(20, **SHORT)
    assert result.passed and result.n_redrawn and (np.array(counts) == 0).any()


def test_the_verdict_holds_its_error_rate_over_many_quantities_and_with_ties():
    rng = np.random.default_rng(1)
    points = rng.integers(3, size=(10, 30 * 8 * 40)).astype(float)
    ranks = fractional_ranks(points[0], points[1:], rng).reshape(40, 30, 8)
    rejected = sum(uniformity(pd.DataFrame(run))["p_adjusted"].min() < 0.1 for run in ranks)
    assert rejected <= 9  # the 99th percentile, if the rate were 0.1


def test_what_cannot_be_calibrated_is_refused(regression, frames):
    with pytest.raises(lb.DataError, match="only their moments"):
        lb.Model("y ~ x", sample_cov=frames[0].cov(), sample_nobs=30).calibrate()
    for keywords in ({"replications": 3}, {"alpha": 5}, {"chain": 1}):
        with pytest.raises(lb.ModelError, match=next(iter(keywords))):
            regression.calibrate(**keywords)
