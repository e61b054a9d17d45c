"""Whole power studies."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lavbridge as lb

pytestmark = pytest.mark.filterwarnings("ignore::lavbridge.errors.ConvergenceWarning")
SHORT = {"chains": 1, "draws": 400, "seed": 1, "cores": 1}


def analytic_power(slope, n):
    """Of the t test, averaged over the chi-square of a standard normal predictor."""
    shift = slope * np.sqrt(stats.chi2.ppf((np.arange(200) + 0.5) / 200, n - 1))
    return stats.ncf.sf(stats.f.isf(0.05, 1, n - 2), 1, n - 2, shift**2).mean()


def test_a_simple_regression_has_its_analytic_power():
    study = lb.power("y ~ .3*x", "y ~ b*x", n=[40, 100], replications=120, **SHORT)
    for row in study.table.query("label == 'b'").itertuples():
        assert abs(row.power - analytic_power(0.3, row.n)) < 3 * row.power_mcse
        assert abs(row.bias) < 3 * row.bias_mcse and abs(row.coverage - 0.95) < 0.06
        assert row.bias_mcse == pytest.approx((120 * (row.n - 3)) ** -0.5, rel=0.2)
    assert study.table.query("parameter == 'y~~y'")["power"].isna().all()
    figure = study.plot()
    assert figure.axes[0].lines[0].get_xdata().tolist() == [40, 100]
    plt.close(figure)


def test_groups_items_and_a_reversed_factor_are_recovered_and_resume(tmp_path):
    population = "f =~ -.7*a + .7*b + .7*c\nf ~ c(.2, .5)*x\nb | -.5*t1 + .5*t2"
    analysis = "f =~ a + b + c\nf ~ c(p, q)*x\ngap := q - p"
    job = {"n": [(150, 100)], "std_lv": True, "checkpoint": tmp_path, **SHORT, "draws": 60}
    first = lb.power(population, analysis, replications=2, **job)
    study = lb.power(population, analysis, replications=4, truth={"a~1": 9}, **job)
    pd.testing.assert_frame_equal(first.estimates, study.estimates.query("replication < 2"))
    table = study.table.set_index("parameter")
    assert table.loc[["f=~a", "gap", "a~1"], "truth"].tolist() == pytest.approx([-0.7, 0.3, 9])
    assert (table.drop("a~1")["bias"].abs() < 2 * table.drop("a~1")["sd"]).all()
    assert (table["converged"] == 0).all() and (table["n_total"] == 250).all()
    with pytest.raises(lb.LavbridgeError, match="differs in population"):
        lb.power(population.replace(".2", ".3"), analysis, replications=4, **job)


def test_samples_that_cannot_be_fitted_are_counted():
    with pytest.warns(lb.LavbridgeWarning, match="failed.*constant"):
        study = lb.power("y ~ .3*x\ny | 1.5*t1", "y ~ x", 8, 8, **SHORT | {"draws": 20})
    assert 0 < len(study.failures) == 8 - study.table["replications"].iloc[0]
