import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import lavbridge as lb
from tests.support.chosen import fit_at
from tests.support.examples import HS, bfi, holzinger

ITEMS = ["A2", "A3", "A4", "A5"]


@pytest.fixture(scope="module")
def ordinal():
    frame = bfi()[:300].dropna(subset=ITEMS).assign(A2=lambda d: d["A2"] ** 2)
    model = lb.Model(f"f =~ {' + '.join(ITEMS)}\nf ~ age", frame, ordered=ITEMS)
    return fit_at(model, {"f~age": 0.0})


def correlations(data):
    return data[ITEMS].corr().to_numpy()[np.triu_indices(4, 1)]


def item_total(data):
    return {name: data[name].corr(data[ITEMS].drop(columns=name).mean(axis=1)) for name in ITEMS}


def category_shares(data):
    values = {name: np.arange(1, 7) ** (2 if name == "A2" else 1) for name in ITEMS}
    return [(data[name].dropna() == value).mean() for name in ITEMS for value in values[name]]


@pytest.mark.parametrize(
    ("name", "fn"),
    [
        ("item_means", lambda data: data[ITEMS].mean()),
        ("item_total", item_total),
        ("correlations", correlations),
        ("category_shares", category_shares),
    ],
)
def test_ready_made_checks_equal_their_definitions_in_pandas(ordinal, name, fn):
    np.testing.assert_allclose(ordinal.ppmc(name, 10), ordinal.ppmc(fn, 10), atol=1e-12)


def test_ppp_is_the_share_of_simulated_sets_above_the_observed(ordinal):
    def fives(data):
        return (data["A3"] == 5).sum()

    found, counts = ordinal.ppmc(fives, 20).iloc[0], [fives(new) for new in ordinal.simulate(20)]
    assert found["observed"] == fives(bfi()[:300].dropna(subset=ITEMS))
    assert found["replicated"] == pytest.approx(np.mean(counts))
    assert found["ppp"] == np.mean(np.array(counts) > found["observed"])


def test_a_discrepancy_gets_the_parameters_of_its_own_replicate():
    frame = holzinger()[:20]
    settings = [{"x1~1": mean, "x1~~x1": 1.0} for mean in (5.0, 50.0)]
    fixed = fit_at(lb.Model("x1 ~~ x1", frame), *settings, repeats=200)
    found = fixed.ppmc(lambda data, params: ((data["x1"] - params["x1~1"]) ** 2).sum(), 400).iloc[0]
    observed = [((frame["x1"] - mean) ** 2).sum() for mean in (5.0, 50.0)]
    assert found["observed"] == pytest.approx(np.mean(observed))
    assert found["replicated"] == pytest.approx(20, abs=4 * (40 / 400) ** 0.5)
    assert found["ppp"] == pytest.approx(chi2.sf(observed, 20).mean(), abs=4 * 0.25 / 200**0.5)


def test_checks_find_a_missing_factor_and_pass_what_the_model_fits():
    fit = lb.cfa("g =~ x1 + x2 + x3 + x4 + x5 + x6", holzinger(), seed=1, cores=1)
    assert fit.ppmc("correlations", 200).loc["x1~~x3", "ppp"] < 0.01
    assert fit.ppmc("item_means", 200)["ppp"].between(0.35, 0.65).all()


def test_groups_are_checked_apart():
    frame = holzinger()
    found = fit_at(lb.Model(HS, frame, group="school")).ppmc("item_means", 2)
    expected = frame.query("school == 'Pasteur'")["x4"].mean()
    assert found.loc["x4 (Pasteur)", "observed"] == pytest.approx(expected)


def test_a_function_may_return_a_frame_and_spoil_its_argument(ordinal):
    def spoil(data, digits=3):
        result = data[ITEMS[:2]].cov().round(digits)
        data["A2"] = 0
        return result

    found = ordinal.ppmc(spoil, 3)
    assert found.index.tolist() == ["A2, A2", "A2, A3", "A3, A2", "A3, A3"]
    pd.testing.assert_frame_equal(found, ordinal.ppmc(spoil, 3))


def test_undefined_replicates_are_reported(ordinal):
    results = iter([1.0, np.nan, 2.0, 0.0])
    with pytest.warns(lb.LavbridgeWarning, match="1 of 3"):
        assert ordinal.ppmc(lambda _: next(results), 3)["ppp"].item() == 0.5


@pytest.mark.parametrize(
    ("fn", "message"),
    [
        ("correlation", "Did you mean 'correlations'"),
        ("category_shares", "needs ordinal items"),
        (3, "must be a function"),
        (lambda _: None, "must return a number"),
        (lambda _: [], "at least one number"),
    ],
)
def test_refusals(fn, message):
    with pytest.raises(lb.ModelError, match=message):
        fit_at(lb.Model(HS, holzinger())).ppmc(fn, 2)
