"""Codes for missing values are caught, and real values are not."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge.model.missing_codes import check_codes, count_ends

CODED = {
    "items of 1 to 6": (lambda rng, n: rng.integers(1, 7, n), [-99, -9, 9, 99, -999, 9999]),
    "binary items": (lambda rng, n: rng.integers(2, size=n), [-9, 8, 9, 99]),
    "z scores": (lambda rng, n: rng.normal(size=n), [-99, 99, 999.9]),
    "ages": (lambda rng, n: rng.integers(18, 90, n), [-9, -99, 999]),
    "incomes": (lambda rng, n: rng.lognormal(10, 0.7, n).round(), [-9, -99, 99999999]),
}
REAL = {
    "skewed": lambda rng, n: rng.lognormal(1, 1.5, n).round(),
    "counts": lambda rng, n: rng.negative_binomial(0.5, 0.25, n),
    "zero-inflated": lambda rng, n: rng.poisson(8, n) * (rng.random(n) < 0.1),
    "top-coded at 9": lambda rng, n: np.minimum(rng.geometric(0.35, n) - 1, 9),
    "top-coded at 99": lambda rng, n: np.minimum(rng.lognormal(2, 1.2, n).round(), 99),
    "rare dummy": lambda rng, n: 99 * (rng.random(n) < 0.03),
    "differences": lambda rng, n: rng.normal(0, 4, n).round(),
    "months": lambda rng, n: rng.choice([0, 1, 3, 9], n),
}


@pytest.mark.parametrize(("draw", "codes"), CODED.values(), ids=CODED)
def test_codes_are_caught(draw, codes):
    values = draw(np.random.default_rng(1), 300).astype(float)
    for code in codes:
        values[:6] = code
        with pytest.raises(lb.DataError, match=f"x: 6 cells hold {code},"):
            check_codes({"x": count_ends(values)}, ())


@pytest.mark.parametrize("draw", REAL.values(), ids=REAL)
def test_real_values_pass(draw):
    rng = np.random.default_rng(1)
    for n in (30, 100, 1000):
        for _ in range(20):
            check_codes({name: count_ends(draw(rng, n).astype(float)) for name in "abc"}, ())


@pytest.fixture
def items():
    frame = pd.DataFrame(np.random.default_rng(1).integers(1, 7, (200, 3)), columns=list("abc"))
    frame.loc[0, "a"] = frame.loc[150, "b"] = -99
    return frame


def test_every_source_is_checked(items):
    clean = lb.Model("a ~ b + c", items.replace(-99, np.nan))
    message = r"a, b: 2 cells hold -99.*1 to 6 in 'a'.*replace\(\[-99\].*--na=-99.*accept_codes"
    for given in (items, [items, items], dd.from_pandas(items, npartitions=3)):
        for syntax in ("f =~ a + b + c", "a ~ b:c"):
            with pytest.raises(lb.DataError, match=message):
                lb.Model(syntax, given)
        with pytest.raises(lb.DataError, match=message):
            clean.with_data(given)
    with pytest.raises(lb.DataError, match=message):
        lb.Model("f =~ a + b + c", items, ordered=True)


def test_an_accepted_code_is_a_number_and_its_fit_loads(items, tmp_path):
    model = lb.Model("a ~ b", items, accept_codes=-99).with_data(items)
    fit = model.sample(chains=2, cores=1, seed=1)
    fit.save(tmp_path / "fit.nc")
    assert lb.load(tmp_path / "fit.nc").parameters().equals(fit.parameters())
    assert np.array_equal(model.spec.data.cases.values, items[["a", "b"]])
    with pytest.raises(lb.ModelError, match="accept_codes must be a number"):
        lb.Model("a ~ b", items, accept_codes="x")
