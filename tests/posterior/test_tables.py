"""The table of summaries, with ArviZ's own defaults as the oracle."""

import numpy as np
import pytest
from arviz_stats.base import array_stats

import lavbridge as lb
from lavbridge.diagnostics import diagnose, monte_carlo_error

COLUMNS = (
    "lhs op rhs group level label free prior mean sd median lower upper rhat ess_bulk ess_tail mcse"
)


@pytest.fixture(scope="module")
def fit(_holzinger):
    return lb.cfa("f =~ x4 + a*x5 + x6\nd := a^2", _holzinger, seed=1, cores=1)


@pytest.mark.parametrize("n", [200, 201])
def test_diagnostics_equal_arviz_s_defaults(n):
    noise = np.random.default_rng(1).standard_normal((5, 4, n))
    shifted, wider = noise[1] + [[0], [0], [0], [1]], noise[2] * [[1], [1], [1], [3]]
    x = np.stack([noise[0].cumsum(axis=1), shifted, wider, noise[3].round(), np.exp(3 * noise[4])])
    found = diagnose(x.transpose(1, 2, 0))
    assert found.rhat == pytest.approx(array_stats.rhat(x))
    assert found.ess_bulk == pytest.approx(array_stats.ess(x, method="bulk"))
    assert found.ess_tail == pytest.approx(array_stats.ess(x, method="tail", prob=(0.05, 0.95)))
    assert monte_carlo_error(x.transpose(1, 2, 0)) == pytest.approx(array_stats.mcse(x))


def test_columns_and_fixed_rows(fit):
    table = fit.parameters()
    assert [name for name in table if name != "group_label"] == COLUMNS.split()
    assert list(table.iloc[0][["free", "mean", "sd", "lower"]]) == [False, 1, 0, 1]
    assert np.isnan(table.rhat[0]) and table.op.iloc[-1] == ":=" and table.ess_bulk.iloc[-1] > 400
    assert fit.draws().index.names == ["chain", "draw"]


def test_intervals(fit):
    draws = fit.draws().d
    eti, hdi = (fit.parameters(prob=0.8, interval=kind).iloc[-1] for kind in ("eti", "hdi"))
    assert [eti.lower, eti.upper] == pytest.approx(list(draws.quantile([0.1, 0.9])))
    assert draws.between(hdi.lower, hdi.upper).mean() == pytest.approx(0.8, abs=0.001)
    assert hdi.upper - hdi.lower < eti.upper - eti.lower
    for bad in ({"prob": 95}, {"interval": "hpd"}):
        with pytest.raises(lb.ModelError, match=next(iter(bad))):
            fit.parameters(**bad)


def test_a_standardized_constant_has_no_diagnostics(fit):
    row = fit.parameters(standardized=True).query("lhs == 'f' and op == '~~'").iloc[0]
    assert (row["mean"], row.sd) == (pytest.approx(1), 0) and np.isnan(row.rhat)
