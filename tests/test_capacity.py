"""Past a limit comes a refusal that names it, before lavaan is asked."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lavbridge as lb
from lavbridge import capacity
from lavbridge.bridge import lavaan, size
from tests.support.examples import HS


def names(letter, n):
    return " + ".join(f"{letter}{j}" for j in range(n))


def noise(n_rows, n_columns):
    values = np.random.default_rng(1).standard_normal((n_rows, n_columns))
    return pd.DataFrame(values).add_prefix("x")


TOO_LARGE = {
    "characters": "#" * 1_000_001,
    "tokens": f"y ~ {names('x', 400)}\n" * 80,
    "statement_tokens": "d := " + "a + " * 5000 + "a",
    "statements": "y ~ x;" * 5001,
    "expressions": "y ~ a*x\n" + "a > 0\n" * 2001,
    "terms": f"{names('y', 101)} ~ {names('x', 100)}",
    "token_characters": "y ~ " + "x" * 201,
    "modifiers": "y ~ " + "1*" * 21 + "x",
    "nesting": "y ~ " + "(" * 51 + "1" + ")" * 51 + "*x",
    "variables": f"f =~ {names('x', 1000)}",
    "rows": f"y ~ {names('x', 450)}",
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_oversized_syntax_never_reaches_lavaan(hs, monkeypatch, name):
    monkeypatch.delattr(lavaan, "call")
    most, what = capacity.CEILINGS[name][:2]
    with pytest.raises(lb.ModelError, match=f"{what}, and at most {most:,} are"):
        lb.Model(TOO_LARGE[name], hs)


def test_groups_and_the_rows_that_they_multiply(monkeypatch):
    ask = lavaan._about_model

    def all_but_the_table(function, **arguments):
        assert function != "model_layout"
        return ask(function, **arguments)

    monkeypatch.setattr(lavaan, "_about_model", all_but_the_table)
    data = noise(2004, 70)
    with pytest.raises(lb.DataError, match="'g' has 501 groups"):
        lb.Model("x0 ~ x1", data.assign(g=data.index % 501), group="g")
    with pytest.raises(lb.ModelError, match="rows in its parameter table"):
        lb.Model(f"f =~ {names('x', 70)}", data.assign(g=data.index % 500), group="g")


def test_parameters_count_once_if_tied(hs, monkeypatch):
    low = capacity.CEILINGS["parameters"]._replace(most=54)
    monkeypatch.setitem(capacity.CEILINGS, "parameters", low)
    assert len(lb.Model(HS, hs, group="sex", group_equal="loadings").spec.program.parameters) == 54
    with pytest.raises(lb.ModelError, match="60 free parameters"):
        lb.Model(HS, hs, group="sex")


@pytest.mark.parametrize(
    "syntax", [HS, "x1 + x2 + x3 ~ x4 + c(a, b)*x5 + x4:x5\nx1 ~ 1", f"{HS}\nspeed ~ visual + sex"]
)
def test_the_table_s_size_is_foreseen(hs, monkeypatch, syntax):
    actual, seen = len(lb.Model(syntax, hs, group="school").table), {}
    monkeypatch.setattr(capacity, "check", lambda name, count, *_: seen.update({name: count}))
    size.checked_rows(syntax, 2)
    assert actual <= seen["rows"] <= 1.2 * actual


@pytest.mark.parametrize("sampling", [{"draws": 10**9}, {"chains": 10**9}, {"draws": 10**400}])
def test_draws_that_would_not_fit_in_memory(hs, sampling):
    model = lb.Model(HS, hs)
    for sample in (model.sample, model.sample_prior, model.with_data([hs, hs]).sample):
        with pytest.raises(lb.ModelError, match="GiB allowed for draws"):
            sample(**sampling)


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[1] / "docs" / "limits.md").read_text()
    stated = [line.split("|")[2].strip() for line in page.splitlines() if line.startswith("| ")]
    expected = [f"{ceiling.most:,}" for ceiling in capacity.CEILINGS.values()]
    assert sorted(cell for cell in stated if cell[0].isdigit()) == sorted(expected)
    assert f"{capacity.DRAWS_BYTES // 2**30} GiB" in page
